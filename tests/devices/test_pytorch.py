"""An inference is over when its device work is. All but the last two tests use simulated traces."""

import gzip
import json
import random
import shutil
from decimal import Decimal
from pathlib import Path

import pytest

import nntrace_cli
from nntrace_cli import TraceError

from support import slow_devices
from support.budgets import budget_file
from support.chrome import event, mark
from support.kineto import launch, loop, save, step
from support.paths import DATA


def loaded(events, **keys):
    return nntrace_cli.load(save(Path("t.json"), events, **keys))


def times(trace):
    rows = trace.inferences().inferences[["dur_ns", "host_ns", "device_ns", "queued_ns"]]
    return (rows.to_numpy() / 1000).tolist()


def figures(stats, code):
    return next(each.figures for each in stats.finding_details if each.code == code)


def checked(trace, *budgets, **options):
    return nntrace_cli.check(
        trace, budget_file(Path(), *(each.replace("; ", "\n") for each in budgets)), **options
    ).budgets


def test_latency_runs_to_the_last_kernel():
    assert times(loaded(loop(1000, 5000, 9000, 2))) == [[5100, 1000, 5000, 0]] * 2


def test_a_loops_backlog_is_no_latency():
    assert times(loaded(loop(200, 5000, 300, 3))) == [
        [5100, 200, 5000, 0],
        [5200, 200, 5000, 4600],
        [5200, 200, 5000, 9300],
    ]


def overlapping(kernel, period):
    """Labels of 4 ms, whose one kernel is launched at their start."""
    return save(Path(f"{kernel}_{period}.json"), loop(4000, kernel, period, 20))


def test_comparisons_do_not_depend_on_the_backlog():
    """Ready after 70 µs, a 6 ms kernel ends at 6.07 ms at the soonest; with a synchronise, it ended at 6.1 ms."""
    nntrace_cli.save_baseline(overlapping(6000, 4000), "saved.json")
    assert figures(nntrace_cli.load("6000_4000.json").stats(), "backlog")["held_back_ns"] > 3e6
    for base in ("6000_4000.json", "saved.json"):
        for kernel, period, ends in ((6000, 7000, 6100), (9000, 10_000, 9100), (6900, 4000, 6970)):
            row = checked(overlapping(kernel, period), 'max_increase = "10%"', baseline=base, noise="1%").iloc[0]
            assert row["measured"] == pytest.approx(100 * (ends / 6070 - 1))
            assert row["status"] == ("pass" if kernel == 6000 else "fail")


def test_a_late_launch_would_be_late_on_an_idle_device_too():
    late = [step(1, 300, 4400), *launch(300, 2, 9000, 9010), *launch(4300, 3, 9010, 15_010)]
    save(Path("t.json"), [step(0, 0, 200), *launch(0, 1, 100, 9000), *late])
    stats = nntrace_cli.load("t.json", warmup=1).stats()
    assert figures(stats, "backlog")["held_back_ns"] == (4400 + 6010 - (4370 + 6000)) * 1000


def test_devices_that_share_an_inference_count_as_one():
    events = [step(0, 0, 10_200), *launch(0, 1, 100, 10_000), *launch(10_000, 2, 10_100, 10_120, stream=(1, 7))]
    assert figures(loaded(events).stats(), "bottleneck")["running_share"] == pytest.approx(9920 / 10_200)


@pytest.mark.parametrize(("delay", "expected"), [(300, [5100, 1100]), (10, None)])
def test_processes_that_repeat_each_others_ids(delay, expected):
    other = [each | {"pid": each["pid"] + 1, "ts": each["ts"] + delay} for each in loop(500, 1000, 9000, 3)]
    trace = loaded([*loop(500, 5000, 9000, 3), *other])
    if expected:
        assert [row[0] for row in times(trace)] == expected * 3
    else:
        assert checked(trace, 'max = "1s"')["status"][0] == "error"


def test_only_its_own_streams_hold_it_back():
    """Between its kernels, its stream runs 300 µs of another's work, and another stream 900 µs."""
    own = [step(0, 0, 300), *launch(0, 1, 100, 1000), *launch(150, 2, 2000, 2500, category="gpu_memcpy")]
    other = [step(1, 400, 700), *launch(400, 3, 1200, 1500), *launch(550, 4, 1000, 1900, stream=(0, 8))]
    trace = loaded([*own, *other])
    assert times(trace)[0] == [2200, 300, 1400, 300]
    cells = trace.inferences().layer_phase.query("index == 0").set_index(["layer", "phase"])["self_ns"] / 1000
    assert [cells["driver", "computation"], cells["driver", "io"], cells["runtime", "execution"]] == [
        900,
        500,
        20 + 700,
    ]


@pytest.mark.parametrize("seed", range(20))
def test_cells_add_up_and_latency_is_never_below_either_time(seed):
    chance, events, free = random.Random(seed), [], [0, 0]
    for number in range(6):
        events.append(step(number, 1000 * number, 1000 * number + chance.randint(700, 1000)))
        for at in range(1000 * number, 1000 * number + 600, 150):
            stream = chance.randrange(2)
            start = max(free[stream], at + 60) + chance.randint(0, 50)
            free[stream] = start + chance.randint(1, 100 * (seed + 1))
            events += launch(at, at + 1, start, free[stream], stream=(0, stream))
    trace = loaded(events)
    cells = trace.inferences().layer_phase
    assert (cells["self_ns"] > 0).all()
    by_layer = cells.pivot_table("self_ns", "index", "layer", "sum") / 1000
    for (latency, host, device, _), (_, own) in zip(times(trace), by_layer.iterrows(), strict=True):
        assert (own.sum(), own["driver"], latency >= max(host, device)) == (latency, device, True)


@pytest.mark.parametrize(("kernel", "bound_by", "culprit"), [(100, "host", "host"), (5000, "device", "GPU")])
def test_the_first_answer_is_who_holds_it_up(kernel, bound_by, culprit):
    events = loop(1000, kernel, 6000)
    stats = loaded(events).stats()
    assert stats.latency["bound_by"].tolist() == [bound_by]
    assert stats.to_text().splitlines()[2].startswith(f"The {culprit} is the bottleneck")
    unmarked = loaded([each for each in events if each["cat"] != "user_annotation"]).stats()
    assert figures(unmarked, "bottleneck")["bound_by"] == bound_by


def test_idle_time_is_split_by_what_the_host_does():
    item = [event(600, 900, "aten::item", "cpu_op"), event(610, 890, "aten::_local_scalar_dense", "cpu_op")]
    wait = event(650, 850, "cudaStreamSynchronize", "cuda_runtime", correlation=9)
    stats = loaded([step(0, 0, 1000), *launch(100, 1, 180, 190), *item, wait]).stats()
    idle = {"launching": 70 + 10 + 100, "in Python": 100 + 400 + 100, "waiting": 200, "queued": 10}
    assert figures(stats, "device_idle")["idle_ns"] == {cause: 1000 * time for cause, time in idle.items()}
    assert figures(stats, "device_waits")["wait_ns"] == {"aten::item": 200e3}
    assert [figures(stats, "launches")[key] for key in ("launches", "short_kernels")] == [1, 1]


def test_operators_own_their_kernels():
    outer = [
        event(at, at + 200, name, category)
        for at in range(0, 90_000, 9000)
        for name, category in (("nn.Module: Net_0", "python_function"), ("aten::linear", "cpu_op"))
    ]
    trace = loaded([*outer, *loop(1000, 5000, 9000)])
    types = trace.stats(by="op-type").groups.set_index("name")["device_ns"]
    assert (types["aten::mm"], types.sum(), trace.stats().modules["device_ns"].sum()) == (50e6, 50e6, 50e6)
    nntrace_cli.save_baseline(trace, "saved.json")
    selectors = [
        'op_type = "aten::mm"',
        'op_type = "aten::linear"',
        'op_type = "*"',
        'module = "Net_0"',
        'op_type = "aten::mm"; backend = "cpu"',
    ]
    for each in (trace, "saved.json"):
        rows = checked(
            each,
            *(f'{selector}; max = "1s"' for selector in selectors),
            'op_type = "aten::mm"; stat = "count"; max = 10',
        )
        assert rows["measured"].tolist() == [5080e3, 5100e3, 5180e3, 5200e3, 80e3, 10]


def test_a_replayed_graphs_kernels_belong_to_its_launch():
    graph = [
        *launch(0, 1, 100, 400, operator=None, api="hipGraphLaunch"),
        event(400, 900, "softmax", "kernel", (0, 7), correlation=1),
    ]
    types = loaded([step(0, 0, 200), *graph]).stats(by="op-type").groups.set_index("name")
    assert types.loc["hipGraphLaunch", "device_ns"] == 800e3


@pytest.mark.parametrize(
    ("api", "category", "backend"),
    [
        ("cudaLaunchKernel", "cuda_runtime", "cuda"),
        ("hipLaunchKernel", "cuda_runtime", "rocm"),
        ("urEnqueueKernelLaunch", "xpu_runtime", "xpu"),
    ],
)
def test_a_backend_is_named_for_its_vendor(api, category, backend):
    trace = loaded(loop(1000, 500, 2000, api=api, api_category=category))
    assert set(trace.stats().backends["name"]) == {"cpu", backend}
    for row in checked(
        trace, 'backend = "cuda"; max = "1s"', 'backend = "cuda"; stat = "count"; max = 10'
    ).itertuples():
        assert (row.status, backend in row.message) == (("pass", False) if backend == "cuda" else ("error", True))


def test_ascends_kernels_are_joined_by_their_flows():
    hardware = {"pid": 800, "tid": 3}
    events = [
        {"ph": "M", "name": "process_name", "args": {"name": "Ascend Hardware"}, **hardware},
        event(0, 500, "ProfilerStep#1", "cpu_op"),
        event(100, 200, "aten::mm", "cpu_op"),
        mark("s", 100, "torch_to_npu", cat="async_npu", id=77),
        mark("f", 400, "torch_to_npu", cat="async_npu", id=77, **hardware),
        mark("X", 400, "MatMulV2", dur=600, **hardware),
    ]
    trace = loaded(events)
    trace.export("again.json")
    for each in (trace, nntrace_cli.load("again.json")):
        assert times(each) == [[1000, 500, 600, 0]]
        assert each.stats().findings[0].startswith("The NPU is the bottleneck")


def test_an_unknown_category_of_device_work_counts_and_is_reported():
    trace = loaded(loop(1000, 5000, 9000, 2, category="accelerator_task"))
    assert (times(trace)[0][0], "unknown_device_work" in trace.diagnostics["code"].tolist()) == (5100, True)


@pytest.mark.parametrize("damage", ["no times", "no length", "overlong", "missing", "no launch", "buffer full"])
def test_damaged_kernels_are_loss(damage):
    events = loop(6000, 5000, 7000)
    kernel = [each for each in events if each["cat"] == "kernel"][3]
    kernel |= {"no times": {"ts": 0, "dur": 0}, "overlong": {"dur": 10**6}, "missing": {"ph": "i"}}.get(damage, {})
    kernel |= {"no length": {"dur": 0}}.get(damage, {})
    events = [each for each in events if damage != "no launch" or (each["cat"], each["ts"]) != ("cuda_runtime", 21_050)]
    trace = loaded(events, WARNING=["Exceeded max GPU buffer count (33 >= 33)"] * (damage == "buffer full"))
    assert trace.stats().backends.set_index("name").loc["cuda", "max_ns"] == 5e6
    assert checked(trace, 'max = "1s"')["status"][0] == "error"


def test_a_kernel_may_not_overrun_its_graph():
    kernels = [event(200 + 10 * each, 210 + 10 * each, "add", "kernel", (0, 7), correlation=1) for each in range(9)]
    graph = [step(0, 0, 200), *launch(0, 1, 100, 400, api="cudaGraphLaunch"), *kernels]
    assert checked(loaded(graph), 'max = "1s"')["status"][0] == "error"


def test_a_capture_excuses_only_its_own_launches():
    begin, end = (
        event(at, at + 1, f"cudaStream{name}Capture", "cuda_runtime", correlation=at)
        for at, name in ((500, "Begin"), (800, "End"))
    )
    events = [begin, *launch(600, 99, 0, 0)[:2], end, *loop(1000, 500, 2000, 4)]
    assert checked(loaded(events), 'max = "1s"')["status"][0] == "pass"
    lost = [each for each in events if (each["cat"], each["ts"]) != ("kernel", 2100)]
    assert checked(loaded(lost), 'max = "1s"')["status"][0] == "error"


@pytest.mark.parametrize("missing", ["gpu_memcpy", "cuda_runtime"])
def test_copies_and_launches_may_not_be_missing_throughout(missing):
    events = loop(1000, 5000, 9000, operator="aten::copy_", api="cudaMemcpyAsync", category="gpu_memcpy")
    assert checked(loaded([each for each in events if each["cat"] != missing]), 'max = "1s"')["status"][0] == "error"


@pytest.mark.parametrize(("host", "status", "exit_code"), [(1000, "error", 2), (50_000, "fail", 1)])
def test_a_profile_without_the_device_is_no_faster_build(host, status, exit_code):
    nntrace_cli.save_baseline(loaded(loop(1000, 5000, 9000)), "saved.json")
    new = loaded([each for each in loop(host, 5000, 60_000, api="cudaGetDevice") if each["cat"] != "kernel"])
    assert checked(new, 'max_increase = "10%"', baseline="saved.json")["status"][0] == status
    assert nntrace_cli.diff("saved.json", new).exit_code == exit_code


def test_rows_of_version_1_are_a_history_of_their_own():
    """The table has builds 0 to 3 of `loop(1000, 5000, 9000)`, at 1 ms."""
    shutil.copy(DATA / "batch_v1_gpu.csv", "table.csv")
    for build in range(4, 8):
        Path(f"new/build={build}").mkdir(parents=True)
        save(Path(f"new/build={build}/t.json"), loop(1000, 5000, 9000))
    nntrace_cli.batch("new", "table.csv")
    trend = nntrace_cli.trend("table.csv", over="build")
    assert (trend.points.groupby("series")["latency_ns"].max().tolist(), len(trend.steps)) == ([1e6, 5.1e6], 0)


def test_the_last_step_may_be_empty_or_end_before_its_kernel():
    events = loop(1000, 500, 2000, 4)
    empty = [step(4, 8000, 8020), event(8005, 8015, "cudaDeviceSynchronize", "cuda_runtime", correlation=99)]
    for trace, count in ((loaded([*events, *empty]), 4), (loaded(events[:-1]), 3)):
        assert checked(trace, 'stat = "count"; min = 1').loc[0, ["status", "measured"]].tolist() == ["pass", count]


def test_a_version_1_baseline_asks_for_a_new_one():
    """It is of `loop(1000, 5000, 9000)`, at 1 ms."""
    row = checked(loaded(loop(1000, 5000, 9000)), 'max_increase = "10%"', baseline=DATA / "baseline_v1_gpu.json").iloc[
        0
    ]
    assert (row["status"], row["message"].endswith("Save a new baseline.")) == ("error", True)


def test_xplane_is_refused_by_name():
    Path("t.pb").write_bytes(b"\x0a\x10\x12\x0e/host:metadata")
    with pytest.raises(TraceError, match="XPlane"):
        nntrace_cli.load("t.pb")


@pytest.mark.parametrize(
    "name",
    [
        "accelerators/bert_h100",
        "accelerators/bert_mi300",
        "accelerators/vllm_decode_graph",
        "accelerators/sglang_decode",
        "json/kineto_b200_stacks",
    ],
)
def test_real_files_against_a_slow_computation(shared, name):
    path = shared / f"traces/public/{name}.json.gz"
    events = json.loads(gzip.decompress(path.read_bytes()), parse_float=Decimal)["traceEvents"]
    stats = nntrace_cli.load(path).stats(by="op-type")
    ours = {row.name: row.device_ns for row in stats.groups.itertuples() if row.device_ns}
    assert ours == {key: round(1000 * time) for key, time in slow_devices.kernel_time_by_operator(events).items()}
    [own] = [
        each
        for each in events
        if each.get("cat") == "user_annotation" and each["name"].startswith(("ProfilerStep", "execute_"))
    ]
    assert sum(figures(stats, "device_idle")["idle_ns"].values()) == round(1000 * slow_devices.idle_time(events, own))


def test_real_kernels_keep_what_tells_them_apart(shared):
    names = nntrace_cli.load(shared / "traces/public/accelerators/bert_h100.json.gz").stats(by="op-type").groups["name"]
    assert (names.str.startswith("cutlass_80").sum(), names.str.len().max() <= 72) == (3, True)
