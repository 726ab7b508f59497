"""benchmark_app's reports."""

import json

import pytest
from pytest import approx

from nntrace_cli.runtimes.registry import could_mean, stable_name
from nntrace_cli.support.errors import TraceError

from support.summaries import from_paths, microseconds, notes, only, places, recordings
from support.summary_texts import OPENVINO_COUNTERS as COUNTERS
from support.summary_texts import OPENVINO_CPP_CSV, OPENVINO_CPP_JSON
from support.summary_texts import OPENVINO_SUMMARY as SUMMARY

MEANS = {"a;b, c": 1250, "quick": 0, "Total": 500}


def test_counters_and_summary_are_one_recording():
    summary = only({"counters": COUNTERS, "summary": SUMMARY})
    assert microseconds(summary.means) == MEANS
    assert summary.stated_latency == {"count": 50, "first": 9e6, "min": 1.7e6, "p50": 1.8e6, "avg": 2e6, "max": 4e6}
    assert {cell.phase: ns for cell, ns in summary.set_up.items()} == {"preparation": 5e6, "compilation": 60e6}
    assert (summary.model, summary.averaged_over) == ("net", 50)
    assert notes(summary) == {"cold_run_in_means", "layers_not_run"}


@pytest.mark.parametrize(
    ("device", "place"),
    [("CPU", ("openvino-cpu", "cpu")), ("NPU", ("openvino-npu", "driver")), ("HETERO:GPU,CPU", ("", "other"))],
)
def test_only_the_summary_tells_the_device(device, place):
    summary = only({"counters": COUNTERS, "summary": SUMMARY.replace("CPU", device)})
    assert set(places(summary.means)) == {place}
    assert set(places(only(COUNTERS).means)) == {("", "other")}
    assert ("unknown_device" in notes(summary)) == (not place[0])
    assert not place[0] or could_mean("backend", place[0], {"another"}, ["openvino"])


def test_requests_are_averaged_but_for_those_that_never_ran():
    slower = COUNTERS.replace("1.250", "2.250").replace("1.750", "2.750")
    idle = COUNTERS.replace("1.250", "0").replace("0.500", "0").replace("1.750", "0")
    assert microseconds(only(COUNTERS + slower + idle).means) == MEANS | {"a;b, c": 1750}


@pytest.mark.parametrize("files", [OPENVINO_CPP_CSV, OPENVINO_CPP_JSON], ids=["csv", "json"])
def test_the_cpp_dialect(files):
    summary = only(dict(zip(("counters", "report"), files, strict=True)))
    assert (microseconds(summary.means), places(summary.means)) == ({"conv": 1500}, [("openvino-gpu", "driver")])
    assert (summary.model, summary.stated_latency) == ("net", {"count": 50, "avg": 2e6, "p90": 3e6})


def test_a_groups_latency_is_not_the_runs():
    assert only(SUMMARY.replace("throughput", "group;x\navg latency;7.00\nthroughput")).stated_latency["avg"] == 2e6


def test_a_thousand_from_a_spreadsheet_does_not_pass():
    assert notes(only(COUNTERS.replace("1.250", "1250").replace("1.750", "1750")), "error") == {"rows_missing"}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ([COUNTERS.replace(".250", ",250")], "line 3: '1,250' is not a plain number"),
        ([COUNTERS.partition("Total;;")[0]], "line 6: OpenVINO's table ends before its total"),
        ([COUNTERS + COUNTERS.replace("quick", "other")], "different layers"),
        ([SUMMARY.partition("min latency")[0]], "ends before its results"),
        ([SUMMARY + "error;no such device\n"], "failed with 'no such device'"),
        ([SUMMARY + SUMMARY], "second OpenVINO report"),
        ([COUNTERS, SUMMARY.replace("-m;", "-report_type;no_counters\n-m;")], "left from another run"),
        ([COUNTERS, COUNTERS, SUMMARY], "which counter report and which summary report"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(files, cause):
    with pytest.raises(TraceError, match=cause):
        recordings(dict(zip(("counters", "report", "summary"), files, strict=False)))


def test_repeats_pair_by_folder_or_by_name():
    files = {}
    for count, start in enumerate(["a/", "b/", "c/1_", "c/2_"], 1):
        files[f"{start}benchmark_detailed_counters_report.csv"] = COUNTERS
        files[f"{start}benchmark_report.csv"] = SUMMARY.replace(";50\n", f";{count}\n")
    assert [each.averaged_over for each in recordings(files).values()] == [1, 2, 3, 4]


def test_generated_names_match_between_builds():
    assert stable_name("Convert_42_abcd_acdb_stem") == stable_name("Convert_7_abcd_acdb_stem")
    assert stable_name("Conv_42") != stable_name("Conv_7")


def test_recordings_against_the_console_and_the_executed_graph(shared):
    folder = shared / "traces/recorded/openvino"
    expected = json.loads((folder / "expected.json").read_text())
    with pytest.raises(TraceError, match=r"OpenVINO.*only the first layer"):
        from_paths((folder / "base_average_json").iterdir())
    for name in expected.keys() - {"base_average_json"}:
        summary, want = from_paths((folder / name).iterdir()), expected[name]
        latency = [summary.stated_latency[stat] / 1e6 for stat in ("p50", "avg", "min", "max")]
        assert latency == approx([want["latency_ms"][stat] for stat in ("median", "average", "min", "max")])
        assert (summary.averaged_over, notes(summary, "error")) == (want["inferences"], set())
        totals = [float(each.split()[0]) * 1e6 for each in want["console_totals"]]
        assert sum(each.time_ns for each in summary.means) == approx(sum(totals) / len(totals), rel=0.01)
        if "two_requests" not in name:
            timed = [each for each in want["executed_graph"] if each["execTimeMcs"].isdecimal()]
            assert microseconds(summary.means) == {each["name"]: int(each["execTimeMcs"]) for each in timed}


def test_the_sorted_report_alone_has_the_same_layers(shared):
    counters, _, in_order = sorted((shared / "traces/recorded/openvino/base_sorted_csv").iterdir())
    assert microseconds(from_paths([in_order]).means) == microseconds(from_paths([counters]).means)


def test_files_of_two_runs_are_not_joined():
    with pytest.raises(TraceError, match="their names do not say"):
        recordings(dict(zip(("1_counters", "2_report"), OPENVINO_CPP_CSV, strict=True)))
