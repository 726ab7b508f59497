"""Arm NN's JSON and text report."""

import json
import re
from collections import defaultdict

import pytest

from nntrace_cli.support.errors import TraceError

from support.armnn import Operator, cells, durations, models, names, notes, operator_calls, read, recorded, slices
from support.paths import SAMPLES
from support.seen import load

BEFORE = (SAMPLES / "armnn_before.json").read_bytes()
REPORT = (SAMPLES / "armnn_report.txt").read_bytes()
RUNS = {
    "v20.08_console.log": 3,
    "v20.08_cpuref_base.json": 10,
    "v20.08_cpuref_heavy.json": 10,
    "v20.08_twonets.json": 5,
    "v23.08_console.log": 3,
    "v23.08_cpuref_base.json": 10,
    "v23.08_mixed_details.json": 5,
    "v23.08_oddnames.json": 2,
}


def measurement(name, values, unit="us"):
    raw = ",\n".join(map(str, values))
    return f'"{name}_#1": {{\n"type": "Measurement",\n"raw": [\n{raw}\n],\n"unit": "{unit}"\n}}'


def timed(name, starts, lengths, *children, kernels=(), stops=None):
    stops = stops or [start + length for start, length in zip(starts, lengths, strict=True)]
    clock = zip(("", " (Start)", " (Stop)"), (lengths, starts, stops), strict=True)
    parts = [*(measurement(*kernel) for kernel in kernels), *(measurement(f"Wall clock time{a}", b) for a, b in clock)]
    return f'"{name}_#1": {{\n"type": "Event",\n' + ",\n".join([*parts, *children]) + "\n}"


def profile(starts, lengths, *workloads, stops=None):
    execute = timed("Execute", starts, lengths, *workloads, stops=stops)
    inference = timed("inference_measurements", starts, lengths, execute, stops=stops)
    return f'{{\n\t"ArmNN": {{\n{inference}\n}}\n}}\n'.encode()


def report(*rows):
    lines = [
        f"{name:>50} {end - start:20.6f}{start:20.6f}{end:20.6f}{device:>20}\n" for name, start, end, device in rows
    ]
    header = "Event Sequence - Name | Duration (ms) | Start (ms) | Stop (ms) | Device\n"
    return f"{header}{''.join(lines)}\nEvent Stats - Name | Avg (ms)\n\n".encode()


def inference_rows(start, *workloads):
    rows = [(name, start + 1 + index, start + 2 + index, device) for index, (name, device) in enumerate(workloads)]
    return [("EnqueueWorkload", start, start + 10, "Unknown"), ("Execute", start + 1, start + 9, "Unknown"), *rows]


def own_statistics(text):
    """Min, max, total and count by name, from the first stats table of each report."""
    pooled = defaultdict(list)
    for table in re.findall(r"Event Stats[^\n]*\n((?:\t[^\n]*\n)*)\n\n\*\*\*", text.decode()):
        for line in table.splitlines():
            name, _, *figures = line.strip().rsplit(None, 5)
            pooled[name].append(list(map(float, figures)))
    combine = min, max, sum, sum
    return {
        name: [how(column) for how, column in zip(combine, zip(*rows, strict=True), strict=True)]
        for name, rows in pooled.items()
    }


@pytest.mark.parametrize("name", RUNS)
def test_both_outputs_give_the_reports_own_statistics(shared, name):
    text = recorded(shared, name.rpartition(".")[0] + ".txt")
    from_json, from_text = read(recorded(shared, name)), read(text)
    for trace in (from_json, from_text):
        ours = {name: times for name, times in durations(trace).items() if "KernelTimer" not in name}
        expected = own_statistics(text)
        assert ours.keys() == expected.keys()
        for key, times in ours.items():
            figures = [min(times) / 1000, max(times) / 1000, sum(times) / 1000, len(times)]
            assert figures == pytest.approx(expected[key], rel=1e-5)
        assert len(models(trace)) == RUNS[name]
        assert notes(trace).keys() <= {"reconstructed_positions", "json_repaired"}
    assert [each for each in slices(from_json) if "KernelTimer" not in each[0]] == slices(from_text)
    assert (operator_calls(from_json), models(from_json)) == (operator_calls(from_text), models(from_text))


def test_same_named_workloads_stay_apart():
    calls = operator_calls(read(BEFORE))
    execute = json.loads(BEFORE)["ArmNN"]["inference_measurements_#1"]["Execute_#4"]
    second = execute["RefConvolution2dWorkload_Execute_#13"]["Wall clock time_#13"]["raw"]
    assert calls[Operator("RefConvolution2dWorkload_Execute (2)", "Convolution2d", "CpuRef")] == [
        round(value * 1000) for value in second
    ]
    assert len(calls) == 13  # eleven layers and two copies


def test_cells_of_a_mixed_network(shared):
    trace = read(recorded(shared, "v23.08_mixed_details.json"))
    found = cells(trace)
    assert found["Optimizer"] == found["LoadedNetwork"] == ("runtime", "compilation")
    assert found["EnqueueWorkload"] == ("runtime", "execution")
    assert found["CopyMemGeneric_Execute"] == ("cpu", "io")
    assert found["fc_NeonFullyConnectedWorkload_Execute"] == ("cpu", "computation")
    assert not [name for name in found if "KernelTimer" in name or name.startswith(("Sync", "Working"))]
    calls = operator_calls(trace)
    assert {len(times) for times in calls.values()} == {5}  # the constants that ran while loading are not calls
    assert Operator("_NeonPooling2dWorkload_Execute", "Pooling2d", "CpuAcc") in calls
    assert durations(trace)["NeonKernelTimer/0: CpuTransposeKernel"] == [1_524_408]  # later zeros did not run


def test_independent_documents_are_networks(shared):
    assert models(read(recorded(shared, "v20.08_twonets.json"))) == [f"network {n}" for n in (1, 2, 1, 2, 1)]


def test_the_public_gpu_log_ranks_convolutions_first(shared):
    trace = read((shared / "traces/public/armnn/public_v21.05_gpuacc_executenetwork.log").read_bytes())
    operators = trace.stats().operators
    on_gpu = operators[operators["backend"] == "GpuAcc"]
    assert (len(on_gpu), set(operators["count"])) == (65, {1})
    assert on_gpu["self_ns"].sum() == pytest.approx(546_727_719, abs=102)
    assert all("Convolution" in op_type for op_type in operators.nlargest(10, "self_ns")["op_type"])
    assert operators["self_ns"].sum() <= durations(trace)["EnqueueWorkload"][0]
    assert notes(trace) == {"reconstructed_positions": 102}


def callers_of_kernels(tree, start):
    """When the call above each kernel began, in µs. The tree's inference began at `start`."""
    began, found = {}, {}
    for call in tree.itertuples():
        began[call.depth] = start + call.offset_ns // 1000
        if "Kernel" in call.name:
            found[call.name[-1]] = began[call.depth - 1]
    return found


def test_gpu_kernels_queue_up_and_the_copy_waits_for_them():
    kernels = [("OpenClKernelTimer/0: a", [10, 0]), ("OpenClKernelTimer/1: b", [20, 5])]
    data = profile(
        [0, 100],
        [50, 50],
        timed("ClAWorkload_Execute", [1, 101], [2, 2], kernels=kernels),
        timed("ClAWorkload_Execute", [4, 110], [2, 2], kernels=[("OpenClKernelTimer/0: c", [7, 7])]),
        timed("CopyMemGeneric_Execute", [8, 113], [40, 6]),
    )
    trace = read(data)
    on_gpu = [(name[-1], start // 1000, end // 1000) for name, start, end in slices(trace) if "Kernel" in name]
    assert on_gpu == [("a", 1, 11), ("b", 11, 31), ("c", 31, 38), ("b", 101, 106), ("c", 110, 117)]
    callers = [callers_of_kernels(trace.inference(index).tree, start) for index, start in enumerate((0, 100))]
    assert callers == [{"a": 1, "b": 1, "c": 4}, {"b": 101, "c": 110}]
    both, second = (load(data, warmup=each).stats().operators.set_index("name") for each in (0, 1))
    order = ["CopyMemGeneric_Execute", "ClAWorkload_Execute", "ClAWorkload_Execute (2)"]
    assert both["count"].to_dict() == dict.fromkeys(order, 2)
    assert (both["self_ns"] - second["self_ns"])[order].tolist() == [10_000, 30_000, 7_000]
    assert second["self_ns"][order].tolist() == [2_000, 5_000, 7_000]
    assert cells(trace)["ClAWorkload_Execute"] == ("runtime", "execution")
    assert cells(trace)["OpenClKernelTimer/0: a"] == ("driver", "computation")


def test_without_kernel_times_the_gpu_workload_is_the_operator():
    workload = timed("ClAWorkload_Execute", [1], [2], kernels=[("OpenClKernelTimer/0: a", [0])])
    for data in (profile([0], [9], workload), report(*inference_rows(0, ("ClAWorkload_Execute", "GpuAcc")))):
        trace = read(data)
        assert list(operator_calls(trace)) == [Operator("ClAWorkload_Execute", "A", "GpuAcc")]
        assert notes(trace) == {"no_kernel_times": 1}


def test_other_backends_keep_their_workloads():
    assert cells(read(profile([0], [9], timed("ClipRun", [1], [2]))))["ClipRun"] == ("other", "computation")
    assert cells(read(report(*inference_rows(0, ("ClipRun", "VsiNpu")))))["ClipRun"] == ("driver", "computation")


def test_the_old_layout_keeps_repeated_keys(shared):
    data = (shared / "traces/synthetic/synthetic_armnn_v19.05.json").read_bytes()
    trace = read(data + data)
    assert [each for each in slices(trace) if each[0] == "EnqueueWorkload"] == [
        ("EnqueueWorkload", 0, 3_100_000),
        ("EnqueueWorkload", 3_100_000, 5_500_000),
    ]
    microseconds = [[time // 1000 for time in times] for times in operator_calls(trace).values()]
    assert microseconds == [[30, 10], [900, 500], [60, 40], [2000, 1800], [10, 4]]
    assert notes(trace).keys() == {"reconstructed_positions"}
    assert durations(read(data.replace(b'"us"', b'"ms"')))["Execute"] == [3_050_000_000, 2_380_000_000]


@pytest.mark.parametrize(
    "data",
    [
        BEFORE.replace(b"\n", b"\r\n"),
        json.dumps(json.loads(BEFORE), separators=(",", ":")).encode(),
        json.dumps(json.loads(BEFORE), indent=2, sort_keys=True).encode(),
        b"Info: ArmNN v22.0.0\n" + b"0.5 " * 100_000 + b"\n" + BEFORE + b"Info: Shutdown time: 1 ms\n",
        BEFORE + BEFORE[:9000],
        BEFORE.replace(b'\t\t\t"Execute', b'Warning: from another thread\n\t\t\t"Execute'),
        BEFORE + REPORT,
        REPORT.replace(b"\n", b"\r\n"),
        re.sub(rb" +", b" ", REPORT),
        b"Info: ArmNN v22.0.0\n" + REPORT + REPORT,
    ],
    ids=[
        "crlf",
        "minified",
        "sorted",
        "late",
        "cut reprint",
        "log line",
        "both",
        "text crlf",
        "squeezed",
        "text twice",
    ],
)
def test_ways_of_saving_change_nothing(data):
    trace, clean = read(data), read(BEFORE)
    assert (slices(trace), operator_calls(trace)) == (slices(clean), operator_calls(clean))


@pytest.mark.parametrize("name", ['say "x": {y', "dir\\new", "a_#7", "end\\", "caf\udce9"])
def test_names_are_taken_as_printed(name):
    data = BEFORE.replace(b"RefSoftmax", name.encode(errors="surrogateescape") + b"_RefSoftmax")
    assert name.replace("\udce9", "\ufffd") + "_RefSoftmaxWorkload_Execute" in names(read(data))


def test_names_that_a_tool_escaped_are_unescaped():
    text = json.dumps(json.loads(BEFORE)).replace("RefSoftmax", 'caf\\u00e9 \\"x\\"_RefSoftmax')
    assert 'café "x"_RefSoftmaxWorkload_Execute' in names(read(text.encode()))


def test_children_nest_despite_noise_and_keep_their_durations():
    def noisy(name, start, length, stop):
        return timed(name, [f"1700000000000{start}"], [length], stops=[f"1700000000000{stop}"])

    first, second = noisy("A", "000.000", "5.001", "005.250"), noisy("B", "005.250", "4.998", "010.250")
    trace = read(profile(["1700000000000000.125"], ["10"], first, second, stops=["1700000000000010.25"]))
    relative = [(name, start % 10**9, end % 10**9) for name, start, end in slices(trace)]
    assert relative[1:] == [("Execute", 125, 10_125), ("A", 125, 5_126), ("B", 5_127, 10_125)]
    assert trace.slices["parent"].fillna(-1).tolist() == [-1, 0, 1, 1]


def test_values_filed_under_the_wrong_keys_are_put_back():
    # The second inference has one kernel, of 3 us, in a workload from 101 to 105.
    kernels = [("NeonKernelTimer/0: prepare", [2, 3]), ("NeonKernelTimer/1: run", [4, 4])]
    workload = timed("NeonAWorkload_Execute", [1, 105], [7, 101], kernels=kernels, stops=[8])
    found = durations(read(profile([0, 100], [9, 9], workload)))
    assert found["NeonAWorkload_Execute"] == [7000, 4000]
    assert (found["NeonKernelTimer/1: run"], found["NeonKernelTimer"]) == ([4000], [3000])


def test_an_inference_with_fewer_events_has_no_operators():
    trace = read(profile([0, 100], [9, 9], timed("A", [1, 101], [2, 2]), timed("B", [4], [2])))
    assert list(operator_calls(trace).values()) == [[2000], [2000]]
    assert (notes(trace), cells(trace)["Execute"]) == ({"unplaced_measurement": 1}, ("other", "execution"))


def test_the_workloads_that_a_cut_loses_are_not_called_runtime():
    trace = read(BEFORE[: BEFORE.index(b"RefSoftmax")])
    assert (len(models(trace)), len(operator_calls(trace)), notes(trace)) == (10, 11, {"file_cut": 1})
    assert cells(trace)["Execute"] == ("other", "execution")


@pytest.mark.parametrize("start", [10**12, 10**14])
def test_wide_numbers_in_a_report_may_touch(start):
    trace = read(report(*inference_rows(start, ("v1.5 2.000000_RefAWorkload_Execute", "CpuRef"))))
    assert slices(trace)[2] == ("v1.5 2.000000_RefAWorkload_Execute", start * 1000 + 1000, start * 1000 + 2000)


def test_one_report_tells_networks_apart_by_their_workloads():
    a, b, copy = ("A_Execute", "CpuRef"), ("B_Execute", "CpuRef"), ("CopyMemGeneric_Execute", "Unknown")
    trace = read(report(*inference_rows(0, a), *inference_rows(20, a, b), *inference_rows(40, copy, a)))
    assert models(trace) == ["network 1", "network 2", "network 1"]


def test_a_damaged_row_costs_only_its_inference():
    trace = read(re.sub(rb"(RefSoftmaxWorkload_Execute +)\d", rb"\1?", REPORT, count=1))
    assert (models(trace), notes(trace)) == (["network 1"] * 9, {"bad_event": 1, "inference_in_gap": 1})


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("v20.08_no_inferences.json", "no inferences"),
        ("v20.08_no_inferences.txt", "no inferences"),
        ("v23.08_details_only.json", "DetailsWithEvents"),
    ],
)
def test_recordings_with_nothing_to_time_are_refused(shared, name, cause):
    with pytest.raises(TraceError, match=cause):
        read(recorded(shared, name))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"Cannot write profiling stats. Unexpected errors were found\n", "still open"),
        (b"Info: ArmNN v22.0.0\nInfo: Inference time: 3 ms\n", "with -e"),
        (b'{"ArmNN": {"inference_measurements_#1": {' + b'"a_#2": {' * 200_000, "nest deeper"),
        (profile([10**17], [1]), "beyond the limit"),
    ],
    ids=["open event", "no profile", "deep", "late"],
)
def test_bad_input_is_refused(data, cause):
    with pytest.raises(TraceError, match=cause):
        read(data)
