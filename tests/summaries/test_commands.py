"""Every command on files that have no timeline."""

import json
from pathlib import Path

import pandas as pd
import pytest

import nntrace_cli

from support.budgets import budget_file
from support.cli import cli_json, run_cli
from support.ort import ort
from support.paths import SAMPLES

LAYERS = {"conv": 6.0, "pool": 1.0, "gemm": 2.0, "softmax": 1.0}  # ms


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def trtexec(folder, layers=LAYERS, count=100, latencies=()):
    """Its profile of means, and with `latencies`, the times of another run."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    whole = sum(layers.values())
    rows = [
        {"name": name, "timeMs": ms * count, "averageMs": ms, "percentage": 100 * ms / whole}
        for name, ms in layers.items()
    ]
    Path(folder, "net.profile.json").write_text(json.dumps([{"count": count}, *rows]))
    if latencies:
        times = [{"startComputeMs": 300 + at, "computeMs": ms, "latencyMs": ms} for at, ms in enumerate(latencies)]
        Path(folder, "net.times.json").write_text(json.dumps(times))
    return folder


def check(traces, budget, **rest):
    [row] = nntrace_cli.check(traces, budget_file(Path(), budget.replace("; ", "\n")), **rest).budgets.to_dict(
        "records"
    )
    return row


def test_no_inference_and_no_percentile_is_invented():
    stats = cli_json("stats", trtexec("a"))
    assert {value for key, value in stats["latency"][0].items() if key != "model"} == {None}
    first = stats["operators"][0]
    assert [first[key] for key in ("name", "per_inference_ns", "count", "self_ns", "p50_ns")] == [
        "conv",
        6e6,
        100,
        6e8,
        None,
    ]
    assert stats["backends"][0]["per_inference_ns"] == 10e6


@pytest.mark.parametrize(
    ("command", "missing"),
    [
        (["inferences", "a"], "lists no inference"),
        (["inferences", "a", 0], "no timeline"),
        (["export", "a", "-o", "t.json"], "no timeline"),
        (["stats", "a", "--by", "thread"], "no timeline"),
        (["stats", "a", "--sort", "p90"], "only means"),
        (["stats", "a", "--inference-marker", "x"], "acts on a timeline"),
    ],
)
def test_what_needs_more_is_refused(command, missing):
    trtexec("a")
    result = run_cli(*command)
    assert (result.exit_code, missing in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("budget", "status", "measured"),
    [
        ('operator = "conv"; max = "5ms"', "fail", 6e6),
        ('operator = "*"; stat = "total"; max = "2s"', "pass", 1e9),
        ('figure = "calls"; max = 3', "fail", 4),
        ('backend = "cpu"; stat = "count"; max = 0', "pass", 0),
        ('operator = "conv"; stat = "p50"; max = "1s"', "error", None),
        ('operator = "conv"; max = "99%"', "error", None),
        ('operator = "conv"; figure = "uninterrupted"; max = "1s"', "error", None),
        ('op_type = "Conv"; stat = "count"; max = 0', "error", None),
        ('backend = "portable"; stat = "count"; max = 0', "error", None),
        ('max = "1s"', "error", None),
    ],
)
def test_budgets_on_means(budget, status, measured):
    row = check(trtexec("a"), budget)
    assert (row["status"], None if pd.isna(row["measured"]) else row["measured"]) == (status, measured)


def test_a_budget_says_that_it_took_the_mean():
    row = check(trtexec("a"), 'operator = "conv"; max = "1s"')
    assert row["name"].endswith("avg")
    assert "the mean" in row["message"]


def test_the_files_of_one_recording_are_no_repeats():
    both = trtexec("a", latencies=[9, 11, 10, 30, 10])
    assert cli_json("check", both, "--budget", budget_file(Path(), 'max = "10ms"'))["trace_count"] == 1
    assert check(both, 'stat = "max"; max = "1s"')["measured"] == 30e6
    assert check(both, 'operator = "pool"; max = "1s"')["measured"] == 1e6
    assert [(row["dur_ns"], row["start_ns"]) for row in cli_json("inferences", both)["inferences"]][:2] == [
        (9e6, None),
        (11e6, None),
    ]


@pytest.mark.parametrize(("count", "verdict"), [(10, "inconclusive"), (1000, "slower")])
def test_one_stall_can_move_a_mean(count, verdict):
    """2 ms in each of ten inferences is one stall of 20 ms."""
    base, new = trtexec("a", count=count), trtexec("b", LAYERS | {"pool": 3}, count)
    assert nntrace_cli.diff(base, new).operators.loc[0, ["name", "verdict"]].tolist() == ["pool", verdict]
    status = check(new, 'operator = "pool"; max_increase = "10%"', baseline=base)["status"]
    assert status == verdict.replace("slower", "fail")


@pytest.mark.parametrize("latencies", [(), [9, 11, 10, 10]])
def test_a_baseline_stands_for_its_files(latencies):
    base, new = (
        trtexec("a", latencies=latencies),
        trtexec("b", LAYERS | {"conv": 18}, latencies=[2 * each for each in latencies]),
    )
    nntrace_cli.save_baseline(base, "base.json")
    assert nntrace_cli.diff("base.json", new).to_json() == nntrace_cli.diff(base, new).to_json()
    assert nntrace_cli.diff("base.json", new).headline.startswith("conv got slower by 12.0 ms")


def test_a_written_budget_passes_its_files_and_no_slower_ones():
    nntrace_cli.suggest_budget(trtexec("a"), "b.toml")
    assert [nntrace_cli.check(each, "b.toml").exit_code for each in ("a", trtexec("b", LAYERS | {"conv": 18}))] == [
        0,
        1,
    ]


def test_batch_and_trend():
    for build in range(8):
        conv = 18 if build >= 5 else 6
        trtexec(f"farm/build={build}", LAYERS | {"conv": conv}, latencies=[conv + 4] * 5)
    nntrace_cli.batch("farm", "t.parquet", jobs=1)
    trend = nntrace_cli.trend("t.parquet")
    assert trend.points["traces"].tolist() == [1] * 8
    assert trend.steps[["build", "cause"]].to_numpy().tolist() == [["5", "conv"]]


@pytest.mark.parametrize("folder", ["litert", "openvino"])
def test_the_samples_have_a_report_and_are_never_overwritten(folder):
    nntrace_cli.report(SAMPLES / folder, "r.html", baseline=SAMPLES / folder)
    assert "No change beyond noise" in Path("r.html").read_text(encoding="utf-8")
    assert run_cli("baseline", ort(Path("t.json")), "-o", Path(trtexec("a"), "net.profile.json")).exit_code == 2


def test_work_that_a_file_cannot_show_passes_no_budget(shared):
    [qnn] = (shared / "traces/public/qnn").glob("*.csv")
    assert check(qnn, 'backend = "cpu"; stat = "count"; max = 0')["status"] == "error"


def test_repeats_are_pooled_and_not_added():
    stats = cli_json("stats", trtexec("a", count=100), trtexec("b", LAYERS | {"conv": 10}, count=300))
    assert [(row["name"], row["count"], row["per_inference_ns"]) for row in stats["operators"][:1]] == [
        ("conv", 400, 9e6)
    ]
    assert stats["backends"][0]["per_inference_ns"] == 13e6


def test_another_engine_is_no_repeat():
    engines = [trtexec("a", latencies=[4] * 5), trtexec("b", LAYERS | {"reformat": 0.01}, latencies=[12] * 5)]
    assert check(engines, 'max = "10ms"')["measured"] == 12e6
    for each in engines:
        Path(each, "net.profile.json").unlink()
    assert check(engines, 'max = "10ms"')["measured"] == 12e6


def test_operators_that_were_not_recorded_are_not_removed():
    base, new = trtexec("a", latencies=[10] * 5), trtexec("b", latencies=[10] * 5)
    result = nntrace_cli.diff(base, Path(new, "net.times.json"))
    assert (len(result.operators), result.remarks) == (
        0,
        ["The new side records no operators, so only latency is compared."],
    )


def test_trend_does_not_take_the_operators_sum_for_latency():
    for build in range(8):
        trtexec(f"farm/build={build}", latencies=[5] * 5 * (build < 4))
    nntrace_cli.batch("farm", "t.parquet", jobs=1)
    assert nntrace_cli.trend("t.parquet").steps.empty
