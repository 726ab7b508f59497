"""QNN's CSV."""

import json
import re

import pytest
from pytest import approx

from nntrace_cli.support.errors import TraceError

from support.summaries import from_paths, microseconds, notes, only, recordings
from support.summary_texts import QNN_FINALIZE, QNN_HEADER, QNN_INFERENCE, QNN_ORT, QNN_VIEWER

CELLS = {"runtime/execution": 100, "ipc/execution": 300, "driver/execution": 200, "driver/computation": 400}
SHARES = {"Input": 50, "a,b": 250, "a,b (#2)": 100}
BASIC = re.sub(".*CYCLES.*\n", "", QNN_INFERENCE)


def cells(inference):
    return {"/".join(cell): ns / 1000 for cell, ns in inference.cells.items()}


def test_nested_totals_become_cells_and_cycles_shares():
    summary = only(QNN_ORT)
    assert [(cells(each), microseconds(each.operators)) for each in summary.inferences] == [(CELLS, SHARES)] * 2
    assert list(summary.set_up.items()) == [(("runtime", "compilation"), 5e6)]
    assert notes(summary) == {"estimated_from_cycles", "inflated_latency", "cpu_work_hidden"}


def test_the_viewer_names_its_graphs_and_times_their_calls():
    prefill, decode = recordings({"viewer": QNN_VIEWER}).values()
    assert [(each.model, len(each.inferences)) for each in (prefill, decode)] == [("prefill", 1), ("decode", 2)]
    assert cells(decode.inferences[1]) == CELLS | {"application/execution": 50}
    assert microseconds(decode.inferences[1].operators) == SHARES


def test_sessions_and_graphs_stay_apart():
    other = QNN_INFERENCE.replace("a,b", "c")
    found = recordings({"csv": QNN_ORT + QNN_FINALIZE * 2 + (QNN_INFERENCE + other) * 3})
    assert [(len(each.inferences), bool(each.set_up)) for each in found.values()] == [(2, True), (3, False), (3, False)]


def test_time_below_a_missing_total_is_in_no_known_layer():
    [inference] = only(QNN_HEADER + re.sub(".*RPC.*\n", "", BASIC)).inferences
    assert cells(inference) == {"other/execution": 400, "driver/execution": 200, "driver/computation": 400}


def test_a_total_above_its_outer_one_is_cut_down():
    summary = only(QNN_HEADER + BASIC.replace("900", "1200"))
    assert cells(summary.inferences[0]) == CELLS | {"runtime/execution": 0, "ipc/execution": 400}
    assert notes(summary) == {"totals_not_nested", "cpu_work_hidden"}


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (QNN_ORT.rpartition("0,EXECUTE")[0], "rows_missing"),
        (QNN_VIEWER.rpartition("3,EXECUTE,400")[0], "rows_missing"),
        (re.sub(".*Input.*\n", "", QNN_ORT), "rows_missing"),
        (QNN_HEADER + QNN_FINALIZE * 2 + BASIC * 2, "mixed_graphs"),
    ],
    ids=["cut", "viewer cut", "node lost", "nameless graphs"],
)
def test_loss_is_an_error(text, code):
    assert {frozenset(notes(each, "error")) for each in recordings({"csv": text}).values()} == {frozenset([code])}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (QNN_HEADER + QNN_FINALIZE, "no whole inference"),
        (QNN_ORT.replace("1000,US", "1.000,US"), "line 13: '1.000' is not a whole number"),
        (QNN_ORT.replace("900,US", "900,MS"), "line 5: .* unknown unit 'MS'"),
        (QNN_ORT.replace("NODE", "Node"), "line 8: .* damaged"),
        (QNN_ORT + "0,BACKEND,9", "line 24: .* cut short"),
    ],
    ids=["no inference", "thousands", "unit", "keyword", "cut row"],
)
def test_refusals(text, cause):
    with pytest.raises(TraceError, match=cause):
        only(text)


def test_resnet_against_its_totals_and_qhas(shared):
    [(name, want)] = json.loads((shared / "traces/public/qnn/expected.json").read_text()).items()
    inferences = from_paths([shared / "traces/public/qnn" / name]).inferences
    assert [sum(cells(each).values()) for each in inferences] == want["latency_us"]
    ipc = [rpc - inside for rpc, inside in zip(want["rpc_us"], want["qnn_accelerator_us"], strict=True)]
    assert [cells(each)["ipc/execution"] for each in inferences] == ipc
    assert [sum(node.time_ns for node in each.operators) / 1000 for each in inferences] == approx(
        want["accelerator_us"]
    )
    longest = sorted((each.time_ns for each in inferences[0].operators), reverse=True)[:10]
    ns_per_cycle = want["accelerator_us"][0] * 1000 / want["accelerator_cycles"][0]
    assert longest == approx(
        [each * ns_per_cycle for each in want["first_inference_from_qhas"]["node_cycles"].values()]
    )
