"""ONNX Runtime's profiles, against its own summary and the caller's stopwatch."""

import json
from collections import Counter

import numpy as np
import pytest

from support.chrome import chrome_json, event
from support.ort import GPU, model_run, node
from support.seen import Seen
from support.threads import WORKER, WORKER_2

TIMED = """cnn_base cnn_base_again cnn_intra2 cnn_opt_off cnn_slow_op cnn_two_callers cnn_v1_17 control_flow odd_names
odd_names_v1_17_invalid openvino_cpu_fallback transformer_dynamic_seq transformer_opt_off transformer_parallel
transformer_unnamed"""


@pytest.fixture
def recorded(shared):
    return shared / "traces/recorded/ort"


def run(start, end, inset=1):
    return [event(start + inset, end - inset, "SequentialExecutor::Execute", "Session"), model_run(start, end)]


@pytest.mark.parametrize("name", TIMED.split())
def test_inference_counts(recorded, name):
    calls = json.loads((recorded / f"wall/{name}.wall.json").read_text())["wall_us_per_caller"]
    stopwatch = sorted(time for caller in calls for time in caller)
    seen = Seen(recorded / f"{name}.json")
    assert len(seen.latencies) == len(stopwatch)
    assert all(ours <= theirs + 1 for ours, theirs in zip(sorted(seen.latencies), stopwatch, strict=True))
    assert all(cells["cpu/computation"] > 0 for cells in seen.cells)


@pytest.mark.parametrize(
    "name", ["cnn_base", "cnn_opt_off", "cnn_slow_op", "cnn_v1_17", "control_flow", "openvino_cpu_fallback"]
)
def test_its_own_summary(recorded, name):
    """The oracle leaves out Loop and If, merges nodes of one name, and counts fences as calls of a node."""
    text = (recorded / f"oracle/{name}.txt").read_text(encoding="utf-8")
    rows = [[cell.strip() for cell in line.split("\t")] for line in text.splitlines() if line.strip()[:1].isdigit()]
    operators = [
        row for row in Seen(recorded / f"{name}.json").stats["operators"] if row["op_type"] not in ("Loop", "If")
    ]
    calls, by_type, by_name = Counter(), Counter(), Counter()
    for row in operators:
        calls[row["op_type"]] += row["count"]
        by_type[row["op_type"]] += row["self_ns"] // 1000
        by_name[row["name"]] += row["total_ns"] // 1000
    assert {key: (by_type[key], calls[key]) for key in calls} == {
        row[7]: (int(row[2]), int(row[4])) for row in rows if len(row) == 8
    }
    if name not in ("cnn_v1_17", "openvino_cpu_fallback"):
        assert by_name == {row[6]: int(row[0]) for row in rows if len(row) == 7}


def test_control_flow_counts_nothing_twice(recorded):
    seen = Seen(recorded / "control_flow.json")
    assert sorted(row["count"] for row in seen.stats["operators"] if row["name"] == "proj") == [30, 90]
    assert sum(row["self_ns"] for row in seen.stats["operators"]) <= 1000 * sum(seen.latencies)


@pytest.mark.parametrize("name", ["cnn_two_callers", "transformer_parallel"])
def test_every_operator_finds_its_inference(recorded, name):
    assert {row["count"] for row in Seen(recorded / f"{name}.json").stats["operators"]} == {30}


def test_failed_calls_and_the_event_cap(recorded):
    assert len(Seen(recorded / "failed_runs.json").latencies) == 8
    text = (recorded / "event_cap_EXCERPT.json").read_text()
    seen = Seen(recorded / "event_cap_EXCERPT.json")
    assert (len(seen.latencies), "event_cap" in seen.notes) == (text.count('"model_run"'), True)


def test_a_fall_back_is_named(recorded):
    (finding,) = (each for each in Seen(recorded / "openvino_cpu_fallback.json").findings if "on the CPU" in each)
    assert "Det" in finding
    assert "16%" in finding


def test_cells():
    set_up = [event(0, 5, "model_loading_uri", "Session"), event(5, 20, "session_initialization", "Session")]
    nodes = [node(32, 40, "a"), node(40, 45, "copy", "MemcpyFromHost", GPU), node(45, 65, "b", "Conv", GPU)]
    seen = Seen(chrome_json([*set_up, *nodes, *run(30, 70)]))
    assert seen.cells == [{"runtime/execution": 7, "cpu/computation": 8, "driver/io": 5, "driver/computation": 20}]
    assert seen.total == seen.cells[0] | {"runtime/preparation": 5, "runtime/compilation": 15}


def test_overlapping_operators_count_once_with_the_driver_first():
    nodes = [node(10, 50, "npu", provider="QNNExecutionProvider", thread=WORKER), node(30, 80, "host", thread=WORKER_2)]
    seen = Seen(chrome_json([*nodes, *run(0, 100)]))
    assert seen.cells == [{"runtime/execution": 30, "driver/computation": 40, "cpu/computation": 30}]
    assert seen.table("operators", "self_ns") == {"npu": (40,), "host": (50,)}


@pytest.mark.parametrize(("start", "end", "inset"), [(0, 10, 0), (1, 9, 1), (1, 9, 0)])
def test_a_node_as_long_as_its_parents(start, end, inset):
    """Children come first in the file."""
    seen = Seen(
        chrome_json(each for at in (0, 20) for each in (node(at + start, at + end, "a"), *run(at, at + 10, inset)))
    )
    assert seen.latencies == [10, 10]
    assert [cells["cpu/computation"] for cells in seen.cells] == [end - start] * 2
    assert seen.table("operators", "count", "self_ns") == {"a": (2, 2 * (end - start))}


def test_a_body_as_long_as_its_branch():
    body = [node(11, 20, "inner"), event(10, 20, "SequentialExecutor::Execute", "Session"), node(10, 20, "if", "If")]
    seen = Seen(chrome_json([*body, *run(0, 30)]))
    assert seen.cells == [{"runtime/execution": 20, "cpu/computation": 10}]
    assert seen.table("operators", "scope", "self_ns") == {"inner": ("if", 9), "if": ("", 1)}


def test_a_node_that_overhangs_its_inference_by_rounding():
    seen = Seen(chrome_json([node(5, 11, "a"), *run(0, 10, 0), node(25, 29, "a"), *run(20, 30)]))
    assert [cells["cpu/computation"] for cells in seen.cells] == [5, 4]
    assert seen.table("operators", "count", "self_ns") == {"a": (2, 10)}


def test_a_fresh_recording(tmp_path):
    onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    make = onnx.helper
    x, y = (make.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [64, 64]) for name in "xy")
    nodes = [make.make_node("MatMul", ["x", "x"], ["h"], "square"), make.make_node("Softmax", ["h"], ["y"], "scale")]
    model = make.make_model(
        make.make_graph(nodes, "g", [x], [y]), opset_imports=[make.make_opsetid("", 17)], ir_version=8
    )
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix, options.intra_op_num_threads = True, str(tmp_path / "p"), 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    for _ in range(7):
        session.run(None, {"x": np.ones((64, 64), np.float32)})
    path = tmp_path / session.end_profiling()
    events, seen = json.loads(path.read_text()), Seen(path)
    assert seen.latencies == [each["dur"] for each in events if each["name"] == "model_run"]
    assert seen.table("operators", "count", "total_ns") == {
        name: (7, sum(each["dur"] for each in events if each["name"] == f"{name}_kernel_time"))
        for name in ("square", "scale")
    }
