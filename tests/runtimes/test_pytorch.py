"""PyTorch's profiler, against `key_averages()` and the events of real CUDA traces."""

import gzip
import json
from collections import Counter

import pytest

from support.chrome import chrome_json, event
from support.paths import SAMPLES
from support.seen import Seen

GPU = (0, 7)
INFERENCES = {
    "cnn_bare": 0,
    "cnn_schedule": 10,
    "cnn_schedule_stack": 5,
    "cnn_slow_op": 10,
    "transformer_no_schedule_memory": 10,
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
        if row["name"].startswith("aten::") and seen.stats["inference_basis"] in ("", "ProfilerStep#N"):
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
    """It runs on into the next step. Its operator keeps the whole time, and the cells only what is inside."""
    steps = [label(0, 50, "ProfilerStep#1"), operator(5, 20, "mm"), label(50, 100, "ProfilerStep#2")]
    seen = Seen(chrome_json([*steps, *launch(10, 15, 70, 1), *launch(60, 70, 80, 2, "gpu_memcpy")]))
    assert seen.cells == [
        {"application/execution": 5, "cpu/computation": 8, "runtime/execution": 2, "driver/computation": 35},
        {"application/execution": 38, "runtime/execution": 2, "driver/io": 10},
    ]
    assert seen.table("backends", "self_ns") == {"cuda": (65,), "cpu": (13,)}


def test_the_repeated_outermost_label_with_the_most_time_is_the_inference():
    labels = [label(0, 500, "load"), label(500, 510, "pre"), label(510, 540, "model"), label(515, 520, "block")]
    trace = chrome_json([*labels, label(600, 610, "pre"), label(610, 630, "model")])
    seen = Seen(trace)
    assert (seen.latencies, "'model'" in seen.stats["inference_basis"]) == ([30, 20], True)
    assert Seen(trace, inference_marker="pre").latencies == [10, 10]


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
