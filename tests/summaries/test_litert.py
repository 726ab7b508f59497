"""The tables of LiteRT and TFLite."""

import json
import re

import pytest
from pytest import approx

from nntrace_cli.support.errors import TraceError

from support.paths import SAMPLES
from support.summaries import from_paths, microseconds, notes, only, places, recordings
from support.summary_texts import (
    LITERT_CSV,
    LITERT_HEADING,
    LITERT_LOG,
    LITERT_LOOP,
    LITERT_RESULT,
    LITERT_START,
    litert_report,
)

CONV = "Convolution (NHWC, F32) IGEMM"
MEANS = {CONV: 2000, "left, right": 500, f"{CONV} (#2)": 1500}
XNNPACK, GPU = ("TfLiteXNNPackDelegate", "cpu"), ("TfLiteGpuDelegateV2", "driver")
SUMMARY = (SAMPLES / "litert/summary.txt").read_text()


def prefixed(prefix, text):
    return "".join(prefix + line for line in text.splitlines(keepends=True))


FORMS = {
    "console": LITERT_LOG,
    "windows": LITERT_LOG.replace("\n", "\r\n").encode("utf-16"),
    "pasted": LITERT_LOG.expandtabs(),
    "from a web page": LITERT_LOG.expandtabs().replace(" ", "\N{NO-BREAK SPACE}").replace("\xa0type", " type"),
    "stray NUL": LITERT_LOG.replace("STARTING!\n", "STARTING!\n\0"),
    "single spaces": re.sub(r"[ \t]+", " ", LITERT_LOG),
    "logcat": prefixed("05-31 10:31:13.022 21767 21767 I tflite  : ", LITERT_LOG),
    "brief logcat": prefixed("I/tflite  ( 767): ", LITERT_LOG.expandtabs()),
    "another program's line": LITERT_LOG.replace("right]:7\n", "right]:7\nbattery at 5%, was 6%\n%%\n"),
    "csv": LITERT_START + LITERT_CSV,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_log_gives_the_regular_runs(form):
    summary = only(FORMS[form])
    assert microseconds(summary.means) == MEANS
    assert [each.calls for each in summary.means] == [2, 1, 1]
    assert places(summary.means) == [XNNPACK, ("cpu", "cpu"), XNNPACK]
    stated = {"first": 9000, "min": 3900, "p5": 3900, "p50": 4050, "avg": 4100, "p95": 4500, "max": 4500, "std": 80}
    assert summary.stated_latency == {"count": 10} | {stat: us * 1000 for stat, us in stated.items()}
    assert (summary.model, summary.averaged_over, list(summary.set_up.values())) == ("net", 10, [7e6])
    assert notes(summary) == {"merged_operators"}


def test_the_sum_of_the_rows_is_no_latency():
    summary = only(LITERT_CSV)
    assert (microseconds(summary.means), summary.stated_latency, summary.model) == (MEANS, {}, "")


@pytest.mark.parametrize("text", [LITERT_LOG, LITERT_CSV, LITERT_LOOP, SUMMARY], ids=["log", "csv", "loop", "summary"])
def test_no_cut_gives_other_figures_in_silence(text):
    whole, first_row = only(text), text.index("%", text.index("times called"))
    for size in range(first_row, len(text)):
        try:
            summary = only(text[:size])
        except TraceError:
            continue
        if not notes(summary, "error"):
            total = sum(each.time_ns for each in summary.means)
            assert total == approx(sum(each.time_ns for each in whole.means), rel=0.01), size
            assert summary.averaged_over in (None, whole.averaged_over), size


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (re.sub(".*SPLIT.*\n", "", LITERT_LOG), "rows_missing"),
        (LITERT_LOG.partition(LITERT_HEADING)[0], "rows_missing"),
        (LITERT_LOG.replace("avg=4000", "avg=2000"), "rows_missing"),
        (LITERT_LOOP.partition("Subgraph")[0], "rows_missing"),
        (LITERT_LOG.replace("        1\t[left", "        0\t[left"), "miscounted_runs"),
        (SUMMARY.replace("200   [Builtin]", "199   [Builtin]"), "miscounted_runs"),
        (SUMMARY.replace("L2_NORMALIZATION", "WHILE"), "mixed_graphs"),
        (LITERT_START + "Warning: Dropping ProfileBuffer event.\n" + LITERT_CSV, "profile_events_dropped"),
        (LITERT_LOG + "STARTING!\nGraph: [crashes.tflite]\n", "benchmark_without_results"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_loss_is_an_error(text, code):
    assert notes(only(text), "error") == {code}


def test_warm_up_is_never_taken_for_the_latency():
    with pytest.raises(TraceError, match="no latency"):
        only("Running benchmark for at least 1 iterations\ncount=3 first=9 curr=4 min=4 max=9 avg=6 std=2\n")


def test_decimal_commas_are_refused():
    with pytest.raises(TraceError, match=r"line 3: '1,000' is not a plain number"):
        only(litert_report([("ADD", "[a]:0", 1, 1)]).replace(".000", ",000").replace("100,000%", "100%"))


def test_subgraphs_come_out_of_their_callers():
    # The callers have 10 ms, of which the subgraphs have 6 and, in half of the runs, 4.
    summary = only(LITERT_LOOP)
    wanted = {"loop": 1400, "choice": 600, "sum": 2000, "sum (subgraph 1)": 6000, "product (subgraph 2)": 2000}
    assert microseconds(summary.means) == wanted
    assert [each.calls for each in summary.means] == [1, 1, 1, 3, 0.5]
    assert notes(summary) == {"subgraphs_taken_out"}


@pytest.mark.parametrize("heading", ["Delegate internal: \n", "Subgraph (index: 1, name: x) profile:\n"])
def test_the_inside_of_a_partition_is_not_added_to_it(heading):
    partition = litert_report([("TfLiteHexagonDelegate", "[out]:9", 5, 1)])
    summary = only(partition + heading + litert_report([("DelegateOpInvoke", "Delegate/Conv:1", 4, 1)]))
    assert microseconds(summary.means) == {"out": 5000}
    assert notes(summary) == {"inner_tables_left_out"}


@pytest.mark.parametrize(
    ("log", "place", "note"),
    [
        ("", ("", "other"), "unknown_device"),
        ("EXTERNAL delegate created.\n", ("", "other"), "unknown_device"),
        ("Created TensorFlow Lite delegate for GPU.\n", GPU, "inflated_latency"),
        ("Replacing 3 out of 4 node(s) with delegate (LITERT_CL) node\n", ("LITERT_CL", "driver"), "inflated_latency"),
    ],
)
def test_only_the_log_says_whose_a_kernel_is(log, place, note):
    kernel = litert_report([("convolution_2d 0 -> relu 1", "Delegate/convolution_2d 0 -> relu 1:0", 1, 1)])
    summary = only(log + LITERT_START + kernel)
    assert (places(summary.means), notes(summary)) == ([place], {note})


def test_the_runtimes_own_rows_are_no_fall_back():
    rows = [
        ("AllocateTensors", "AllocateTensors/0", 1, 1),
        ("LiteRT::Run[Buffer sync]", "LiteRT::Run[Buffer sync]/0", 1, 1),
    ]
    summary = only(litert_report([*rows, ("ADD", "[a]:0", 1, 1)]))
    assert [each.operator.is_cpu_work for each in summary.means] == [False, False, True]


def test_each_benchmark_of_a_log_is_a_recording():
    found = recordings({"log": LITERT_LOG + LITERT_LOG.replace("net.", "other.") + LITERT_CSV + LITERT_CSV})
    assert {source: (each.model, microseconds(each.means)) for source, each in found.items()} == {
        "log": ("net", MEANS),
        "log (2)": ("other", MEANS),
        "log (3)": ("", MEANS),
        "log (4)": ("", MEANS),
    }


def test_a_latency_that_was_rounded_to_zero_is_unknown():
    summary = only(LITERT_RESULT)
    assert (summary.stated_latency, notes(summary)) == ({"count": 9, "avg": 10_000}, {"rounded_latency"})


def test_litert_summaries_against_their_raw_events(shared):
    folder = shared / "traces/recorded/litert"
    for name, want in json.loads((folder / "expected.json").read_text()).items():
        summary, runs = from_paths([folder / name]), want["inferences"]
        assert (summary.averaged_over, summary.stated_latency, notes(summary, "error")) == (runs, {}, set())
        assert [(each.operator.op_type, each.calls, each.time_ns) for each in summary.means] == [
            (each["type"], each["count"] / runs, approx(each["sum_us"] * 1000 / runs, abs=30))
            for each in want["operators"]
        ]


def test_litert_benchmarks_log_and_json_agree(shared):
    log, result = (from_paths([shared / f"traces/recorded/litert/litert_benchmark.{end}"]) for end in ("log", "json"))
    assert (log.stated_latency, log.model, log.set_up) == (result.stated_latency, "model", result.set_up)
    assert (log.stated_latency["count"], log.stated_latency["p50"]) == (25, 300_000)


def test_public_logs_against_their_totals(shared):
    folder = shared / "traces/public/litert"
    for name, want in json.loads((folder / "expected.json").read_text()).items():
        summary = from_paths([folder / name])
        assert notes(summary, "error") == ({"miscounted_runs"} if "miscounted" in name else set())
        assert sum(each.calls for each in summary.means) == want["nodes"]
        assert summary.stated_latency.get("avg", 0) == approx(want.get("latency_us", {}).get("avg", 0) * 1000)
        if total := want.get("operator_total_us"):
            wanted = total["first" if "old" in name else "avg"] * 1000
            assert sum(each.time_ns for each in summary.means) == approx(wanted, rel=0.001)
