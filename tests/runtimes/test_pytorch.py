"""PyTorch's profiler, against `key_averages()` and the events of real CUDA traces."""

import gzip
import json
from collections import Counter

import pytest

import nntrace_cli

from support.budgets import budget_file
from support.chrome import chrome_json, event, mark, write_events
from support.paths import SAMPLES
from support.seen import Seen

GPU = (0, 7)
INFERENCES = {
    "cnn_bare": 0,
    "cnn_schedule": 10,
    "cnn_schedule_stack": 5,
    "cnn_slow_op": 10,
    "transformer_no_schedule_memory": 30,
}


def label(start, end, name):
    return event(start, end, name, "user_annotation")


def operator(start, end, name):
    return event(start, end, f"aten::{name}", "cpu_op")


def launch(at, start, end, correlation, category="kernel"):
    return [
        event(at, at + 2, "cudaLaunchKernel", "cuda_runtime", correlation=correlation),
        event(start, end, "void ns::gemm<float>(int)", category, GPU, correlation=correlation),
    ]


@pytest.mark.parametrize("name", INFERENCES)
def test_key_averages(shared, name):
    """`aten::div_` calls itself: two slices, but one operator call. Some of the oracle's self times are negative."""
    path = shared / f"traces/recorded/torch/{name}.json"
    oracle, seen = json.loads(path.with_suffix(".key_averages.json").read_text()), Seen(path)
    assert len(seen.latencies) == INFERENCES[name]
    by_type = {row.name: row for row in seen.trace.stats(by="op-type").groups.itertuples()}
    events = seen.table("events", "count", "total_ns", "self_ns")
    for row in oracle:
        expected = pytest.approx((row["count"], row["cpu_time_total_us"], row["self_cpu_time_total_us"]), abs=0.01)
        if row["name"] == "ProfilerStep*":
            assert sum(seen.latencies) == pytest.approx(row["cpu_time_total_us"], abs=0.01)
        elif row["name"] in events and row["name"] != "aten::div_" and row["self_cpu_time_total_us"] >= 0:
            assert events[row["name"]] == expected, row["name"]
        if row["name"].startswith("aten::"):
            ours = by_type[row["name"]]
            assert (ours.count, ours.total_ns / 1000, ours.self_ns / 1000) == expected, row["name"]


@pytest.mark.parametrize("name", ["2021_resnet50", "2022_inference", "b200_stacks", "triton"])
def test_cuda_kernels_are_the_drivers_operators(shared, name):
    data = gzip.decompress((shared / f"traces/public/json/kineto_{name}.json.gz").read_bytes())
    events = json.loads(data)
    events = events["traceEvents"] if isinstance(events, dict) else events
    kernels = [each for each in events if each.get("ph") == "X" and each.get("cat", "").lower() == "kernel"]
    seen = Seen(data)
    ours = seen.trace.slices[seen.trace.slices.category.isin(["kernel", "Kernel"])]
    assert Counter(zip(ours.layer, ours.phase, ours.backend, strict=True)) == {
        ("driver", "computation", "cuda"): len(kernels)
    }
    assert ours.dur_ns.sum() == sum(round(each["dur"] * 1000) for each in kernels)
    assert 0 < seen.total["driver/computation"] <= ours.dur_ns.sum() / 1000


def test_a_kernel_belongs_to_the_step_that_launched_it():
    """It runs on into the next step, and its own is over only then."""
    steps = [label(0, 50, "ProfilerStep#1"), operator(5, 20, "mm"), label(50, 100, "ProfilerStep#2")]
    seen = Seen(chrome_json([*steps, *launch(10, 15, 70, 1), *launch(60, 70, 80, 2, "gpu_memcpy")]))
    assert seen.cells == [
        {"application/execution": 5, "cpu/computation": 8, "runtime/execution": 2, "driver/computation": 55},
        {"application/execution": 38, "runtime/execution": 2, "driver/io": 10},
    ]
    assert seen.table("backends", "self_ns") == {"cuda": (65,), "cpu": (13 + 2,)}  # with the launch in no operator


def test_every_outermost_label_that_repeats_is_a_model():
    labels = [label(0, 500, "load"), label(500, 510, "pre"), label(510, 540, "model"), label(515, 520, "block")]
    trace = chrome_json([*labels, operator(100, 300, "copy_"), label(600, 610, "pre"), label(610, 630, "model")])
    seen = Seen(trace)
    assert (seen.latencies, [row["model"] for row in seen.stats["latency"]]) == ([10, 30, 10, 20], ["pre", "model"])
    assert seen.findings[-1].startswith("200 µs of operator time (100%) lies outside every inference")
    assert Seen(trace, inference_marker="pre").latencies == [10, 10]
    assert Seen(trace, inference_marker=["load", "model"]).latencies == [500, 30, 20]


def frame(start, end, name):
    return event(start, end, f"nn.Module: {name}", "python_function")


@pytest.mark.parametrize(
    ("events", "latencies"),
    [
        ([label(0, 90, "once"), frame(5, 80, "Net_0")], [90]),
        ([label(0, 90, "benchmark"), label(5, 45, "run"), label(50, 85, "run")], [40, 35]),
        ([label(0, 90, "run"), label(5, 15, "attention"), label(50, 60, "attention")], [90]),
        ([label(0, 10, "frame 1"), label(20, 40, "frame 2"), label(50, 99, "save")], [10, 20]),
        ([frame(0, 30, "Net_0"), frame(5, 9, "Conv2d_0"), frame(40, 60, "Net_0"), operator(6, 8, "mm")], [30, 20]),
        ([event(at, at + 7, "Torch-Compiled Region: 0/0", "cpu_op") for at in (0, 10)], [7, 7]),
        (
            [
                label(0, 99, "decode"),
                label(1, 9, "decode_step"),
                label(20, 25, "decode_step"),
                label(100, 130, "prefill"),
            ],
            [8, 5, 30],
        ),
        (
            [
                label(at + start, at + end, name)
                for at in (0, 100)
                for start, end, name in ((0, 90, "request"), (1, 21, "vision"), (30, 40, "prefill"))
            ],
            [20, 10] * 2,
        ),
        ([label(0, 99, "ProfilerStep#1"), label(5, 45, "prefill"), label(50, 55, "decode")], [40, 5]),
    ],
)
def test_the_best_thing_there_is_stands_for_an_inference(events, latencies):
    assert Seen(chrome_json(events)).latencies == latencies


def network(path, first_stage, slow=100):
    """Two stages of convolutions of 100 µs, each in a module that spends 4 µs more. The last takes `slow`."""
    events, now = [], 0
    for _ in range(10):
        root, number = now, 0
        for stage, times in enumerate(([100] * first_stage, [100, slow])):
            begin = now = now + 1
            for time in times:
                events += [
                    frame(now + 1, now + 5 + time, f"Conv2d_{number}"),
                    operator(now + 3, now + 3 + time, "conv2d"),
                ]
                now, number = now + 6 + time, number + 1
            events.append(frame(begin, now, f"Stage_{stage}"))
        events.append(frame(root, now := now + 1, "Net_0"))
    return write_events(path, events)


def test_time_rolls_up_by_module(tmp_path):
    trace = nntrace_cli.load(network(tmp_path / "t.json", 1))
    rows = trace.stats(by="module", depth=2).modules
    assert dict(zip(rows["name"], rows["avg_ns"] / 1000, strict=True)) == {
        "Net_0/Stage_1": 212,
        "Net_0/Stage_0": 106,
        "Net_0": 3,
    }
    selectors = [
        'module = "Stage_1"',
        'module = "Net_0/Stage_1"\nop_type = "aten::conv2d"',
        'operator = "aten::conv2d#3"',
    ]
    budget = budget_file(tmp_path, *(f'{each}\nmax = "1s"' for each in selectors))
    nntrace_cli.save_baseline(trace, tmp_path / "saved.json")
    for traces in (trace, tmp_path / "saved.json"):
        assert nntrace_cli.check(traces, budget).budgets["measured"].tolist() == [212e3, 200e3, 100e3]


def test_an_inserted_layer_renumbers_nothing_in_a_diff(tmp_path):
    base, new = network(tmp_path / "a.json", 1, slow=900), network(tmp_path / "b.json", 2, slow=900)
    result = nntrace_cli.diff(base, new, by="module", depth=3)
    verdicts = dict(zip(result.operators["name"], result.operators["verdict"], strict=True))
    assert verdicts == {f"aten::conv2d#{at}": "added" if at == 2 else "unchanged" for at in range(1, 5)}
    assert result.modules[result.modules["verdict"] != "unchanged"]["name"].tolist()[0] == "Net_0/Stage_0/Conv2d_1"


def test_a_module_budget_is_refused_where_its_number_went_to_another(tmp_path):
    base, new = network(tmp_path / "a.json", 1), network(tmp_path / "b.json", 2, slow=900)
    budget = budget_file(tmp_path, *(f'module = "{each}"\nmax_increase = "10%"' for each in ("Conv2d_2", "Stage_1")))
    assert nntrace_cli.check(new, budget, baseline=base).budgets["status"].tolist() == ["error", "fail"]


def test_an_images_shape_is_taken_before_the_model_pads_it():
    calls = [("constant_pad_nd", [[1, 3, 70, 70]]), ("convolution", [[1, 3, 96, 96], [8, 3, 3, 3]])]
    events = [
        event(10 * at + 1, 10 * at + 9, f"aten::{name}", "cpu_op", **{"Input Dims": dims})
        for at, (name, dims) in enumerate(calls)
    ]
    assert Seen(chrome_json([label(0, 50, "run"), *events])).stats["shapes"][0]["shape"] == "1x3x70x70"


def test_memory_events_are_counters():
    def memory(time, device, total):
        args = {"Device Type": device, "Device Id": 0, "Total Allocated": total, "Total Reserved": 4096}
        return mark("i", time, "[memory]", cat="cpu_instant_event", args=args)

    trace = chrome_json([operator(0, 9, "mm"), memory(1, 0, 64), memory(2, 1, 512), memory(3, 1, 256)])
    counters = Seen(trace).trace.counter_stats().counters
    assert counters[["name", "count", "max"]].to_numpy().tolist() == [
        ["memory allocated (cpu)", 1, 64],
        ["memory allocated (cuda:0)", 2, 512],
        ["memory reserved (cuda:0)", 2, 4096],
    ]


def test_with_no_label_there_is_a_hint():
    seen = Seen(chrome_json([operator(0, 10, "mm"), operator(20, 25, "mm")]))
    assert "--inference-marker" in seen.findings[0]
    assert seen.table("operators", "count", "self_ns") == {"aten::mm": (2, 15)}


def test_position_tells_nodes_apart():
    events = []
    for at in (0, 100):
        events += [label(at, at + 90, f"ProfilerStep#{at}"), operator(at + 1, at + 11, "conv")]
        events += [operator(at + 20, at + 50, "conv"), operator(at + 25, at + 45, "mm")]
    expected = {"aten::conv#1": (2, 20), "aten::conv#2": (2, 20), "aten::conv#2/aten::mm": (2, 40)}
    assert Seen(chrome_json(events)).table("operators", "count", "self_ns") == expected


def test_the_sample():
    assert len(Seen(SAMPLES / "pytorch.json.gz").latencies) == 10
