"""The figures of `stats`, `inferences` and `counters`."""

import pandas as pd
import pytest

from support.atrace import systrace
from support.chrome import chrome_json, counter, event
from support.cli import cli_json, run_cli
from support.nnapi import COMPUTE, SYNC, client, server
from support.paths import SAMPLES
from support.seen import Seen
from support.threads import APP, DRIVER

NNAPI, ORT = SAMPLES / "nnapi_simulated.txt", SAMPLES / "onnxruntime_before.json.gz"


def test_statistics_are_numpys():
    durations = [5, 1, 9, 2, 40, 7, 7]
    trace = chrome_json(event(100 * at, 100 * at + each, "work") for at, each in enumerate(durations))
    (row,) = cli_json("stats", "-", stdin=trace)["events"]
    times = pd.Series(durations) * 1000
    expected = [7, 1000, times.mean(), 40000, 71000, times.std(), *times.quantile([0.5, 0.9, 0.99])]
    keys = ("count", "min_ns", "avg_ns", "max_ns", "total_ns", "std_ns", "p50_ns", "p90_ns", "p99_ns")
    assert [row[key] for key in keys] == pytest.approx(expected)


def test_waiting_for_another_thread_is_not_a_marks_own_time():
    trace = systrace({APP: [(0, 100, COMPUTE), (10, 90, client(SYNC))], DRIVER: [(20, 70, server(SYNC))]})
    waiting = {row["name"]: row["waiting_ns"] for row in Seen(trace).stats["events"]}
    assert waiting == {COMPUTE: 0, client(SYNC): 50_000, server(SYNC): 0}
    assert "Shares are of 100 µs" in run_cli("stats", "-", stdin=trace).stdout


def test_an_inference_is_explained_by_the_call_that_grew():
    callers, drivers = [], []
    for start, busy in ((0, 30), (200, 31), (400, 90), (600, 29), (800, 30)):
        callers += [(start, start + busy + 20, COMPUTE), (start + 5, start + busy + 15, client(SYNC))]
        drivers.append((start + 10, start + busy + 10, server(SYNC)))
    trace = systrace({APP: callers, DRIVER: drivers})
    assert [row["outlier"] for row in cli_json("inferences", "-", stdin=trace)["inferences"]] == [0, 0, 1, 0, 0]
    result = cli_json("inferences", "-", 2, stdin=trace)
    assert [(call["depth"], call["self_delta_ns"]) for call in result["tree"]] == [(0, 0), (1, 0), (2, 60_000)]
    assert f"driver execution, led by {server(SYNC)}" in result["finding"]
    assert run_cli("inferences", "-", 5, stdin=trace).exit_code == 2


def test_prefixes_add_up_to_the_operators():
    result = cli_json("stats", ORT, "--depth", 1)
    block = sum(row["self_ns"] for row in result["operators"] if row["name"].startswith("/block.1/"))
    assert {row["name"]: row["self_ns"] for row in result["prefixes"]}["/block.1"] == block > 0


def test_counters_are_summarised_in_time_order():
    samples = [counter(ts, "heap", mb=mb) for ts, mb in ((3, 4), (1, 2), (2, 9))]
    (row,) = cli_json("counters", "-", stdin=chrome_json(samples))["counters"]
    assert [row[key] for key in ("name", "first", "last", "min", "avg", "max")] == ["heap mb", 2, 4, 2, 5, 9]
    assert run_cli("counters", NNAPI).exit_code == run_cli("stats", "-", stdin=chrome_json(samples)).exit_code == 2
