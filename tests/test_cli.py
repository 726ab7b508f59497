import csv
import io
import json
import os
import subprocess
import sys

import pandas as pd
import pytest
from rich.cells import cell_len
from tracing import APP, COMPUTE, DRIVER, SAMPLES, Seen, chrome_json, cli_json, client, event, run_cli, server, systrace

import nntrace_cli
from nntrace_cli.cli.main import main
from nntrace_cli.ingest import stream

NNAPI, ORT = SAMPLES / "nnapi_simulated.txt", SAMPLES / "onnxruntime_before.json.gz"
EXECUTE = "IPreparedModel::executeSynchronously"


def in_a_process(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, env=os.environ | environment, check=False)


def test_help_and_completion_import_nothing_heavy():
    for arguments, environment in (
        (["--help"], {}),
        (["diff", "--help"], {}),
        ([], {"_NNTRACE_COMPLETE": "zsh_source"}),
    ):
        done = in_a_process("-X", "importtime", "-m", "nntrace_cli", *arguments, **environment)
        assert done.returncode == 0
        assert b"nntrace" in done.stdout
        assert b"numpy" not in done.stderr


@pytest.mark.parametrize("command", main.commands)
def test_help_has_an_example(command):
    assert f"  nntrace {command} " in run_cli(command, "--help").stdout


def test_every_public_name_exists():
    assert [name for name in nntrace_cli.__all__ if not callable(getattr(nntrace_cli, name))] == []


@pytest.mark.parametrize("width", [60, 80, 200])
@pytest.mark.parametrize(
    "arguments",
    [
        ("stats", NNAPI),
        ("stats", NNAPI, "--per-execution", "--total-times"),
        ("stats", SAMPLES / "pytorch.json.gz"),
        ("stats", SAMPLES / "armnn_before.json", "--sort", "p90"),
        ("inferences", NNAPI),
        ("inferences", NNAPI, 3),
        ("counters", SAMPLES / "armnn_stream.bin"),
        ("diff", SAMPLES / "armnn_before.json", SAMPLES / "armnn_after.json"),
    ],
    ids=lambda arguments: " ".join(getattr(each, "name", str(each)) for each in arguments),
)
def test_tables_fit_the_terminal(arguments, width, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(width))
    lines = run_cli(*arguments).stdout.splitlines()
    assert len(lines) > 5
    # The first line of a diff is its answer, and is never wrapped.
    assert [line for line in lines[arguments[0] == "diff" :] if cell_len(line) > width] == []


def test_a_console_without_our_symbols_gets_ascii():
    done = in_a_process("-m", "nntrace_cli", "stats", NNAPI, PYTHONIOENCODING="ascii")
    assert done.returncode == 0
    assert " us " in done.stdout.decode("ascii")
    assert b"?" not in done.stdout
    assert b"\x1b" not in done.stdout


def test_the_formats_of_one_workload_agree():
    results = [cli_json("stats", SAMPLES / f"nnapi_simulated.{suffix}") for suffix in ("txt", "json", "pftrace")]
    assert [each.pop("format") for each in results] == ["systrace", "chrome-json", "perfetto"]
    for each in results:
        each["events"].sort(key=lambda row: row["name"])
    assert results[0] == results[1] == results[2]


def test_statistics_are_numpys():
    durations = [5, 1, 9, 2, 40, 7, 7]
    trace = chrome_json(event(100 * at, 100 * at + each, "work") for at, each in enumerate(durations))
    (row,) = cli_json("stats", "-", stdin=trace)["events"]
    times = pd.Series(durations) * 1000
    expected = [7, 1000, times.mean(), 40000, 71000, times.std(), *times.quantile([0.5, 0.9, 0.99])]
    keys = ("count", "min_ns", "avg_ns", "max_ns", "total_ns", "std_ns", "p50_ns", "p90_ns", "p99_ns")
    assert [row[key] for key in keys] == pytest.approx(expected)


def test_a_table_says_what_it_leaves_out():
    trace = chrome_json(event(100 * each, 101 * each, f"step {each}") for each in range(1, 5))
    text = " ".join(run_cli("stats", "-", "--top", 2, stdin=trace).stdout.split())
    assert "Top 2 of 4 names" in text
    assert "Left out: 2 names, 3.00 µs (30%)" in text
    assert "--inference-marker" in text


def test_waiting_for_another_thread_is_not_a_marks_own_time():
    trace = systrace({APP: [(0, 100, COMPUTE), (10, 90, client(EXECUTE))], DRIVER: [(20, 70, server(EXECUTE))]})
    waiting = {row["name"]: row["waiting_ns"] for row in Seen(trace).stats["events"]}
    assert waiting == {COMPUTE: 0, client(EXECUTE): 50_000, server(EXECUTE): 0}
    assert "Shares are of 100 µs" in run_cli("stats", "-", stdin=trace).stdout


def test_an_inference_is_explained_by_the_call_that_grew():
    callers, drivers = [], []
    for start, busy in ((0, 30), (200, 31), (400, 90), (600, 29), (800, 30)):
        callers += [(start, start + busy + 20, COMPUTE), (start + 5, start + busy + 15, client(EXECUTE))]
        drivers.append((start + 10, start + busy + 10, server(EXECUTE)))
    trace = systrace({APP: callers, DRIVER: drivers})
    assert [row["outlier"] for row in cli_json("inferences", "-", stdin=trace)["inferences"]] == [0, 0, 1, 0, 0]
    result = cli_json("inferences", "-", 2, stdin=trace)
    assert [(call["depth"], call["self_delta_ns"]) for call in result["tree"]] == [(0, 0), (1, 0), (2, 60_000)]
    assert f"driver execution, led by {server(EXECUTE)}" in result["finding"]
    assert run_cli("inferences", "-", 5, stdin=trace).exit_code == 2


def test_csv_holds_every_row_of_the_chosen_table():
    rows = list(csv.DictReader(io.StringIO(run_cli("stats", ORT, "--by", "op-type", "--format", "csv").stdout)))
    expected = cli_json("stats", ORT, "--by", "op-type")["op_types"]
    assert [(row["name"], int(row["self_ns"])) for row in rows] == [(row["name"], row["self_ns"]) for row in expected]


def test_prefixes_add_up_to_the_operators():
    result = cli_json("stats", ORT, "--depth", 1)
    block = sum(row["self_ns"] for row in result["operators"] if row["name"].startswith("/block.1/"))
    assert {row["name"]: row["self_ns"] for row in result["prefixes"]}["/block.1"] == block > 0


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
def test_exported_tables_keep_every_nanosecond(suffix, tmp_path):
    trace = b"""[{"ph":"X","name":"run","pid":1,"tid":2,"ts":1750000000000000.001,"dur":9.998},
                 {"ph":"B","name":"open","pid":1,"tid":3,"ts":1750000000000001}]"""
    output = tmp_path / f"slices.{suffix}"
    assert run_cli("export", "-", "-o", output, stdin=trace).exit_code == 0
    if suffix == "jsonl":
        table = pd.DataFrame(map(json.loads, output.read_text().splitlines()))
    else:
        table = getattr(pd, f"read_{suffix}")(output)
    assert table["start_ns"].tolist() == [1750000000000000001, 1750000000000001000]
    assert table["tid"].tolist() == [2, 3]
    assert table["dur_ns"][0] == 9998
    assert table["dur_ns"].isna().tolist() == [False, True]


def test_counters_are_summarised_in_time_order():
    samples = [
        {"ph": "C", "name": "heap", "pid": 1, "ts": ts, "args": {"mb": mb}} for ts, mb in ((3, 4), (1, 2), (2, 9))
    ]
    (row,) = cli_json("counters", "-", stdin=chrome_json(samples))["counters"]
    assert [row[key] for key in ("name", "first", "last", "min", "avg", "max")] == ["heap mb", 2, 4, 2, 5, 9]
    assert run_cli("counters", NNAPI).exit_code == run_cli("stats", "-", stdin=chrome_json(samples)).exit_code == 2


def test_results_show_in_a_notebook_as_text():
    trace = nntrace_cli.load(io.BytesIO(chrome_json([event(0, 5, "<script>")])))
    assert "&lt;script&gt;" in trace.stats()._repr_html_()
    assert "<script>" in repr(trace.stats())


def test_a_baseline_replaces_a_baseline_but_not_a_trace(tmp_path):
    trace, baseline = tmp_path / "trace.json", tmp_path / "baseline.json"
    trace.write_bytes(recording := (SAMPLES / "nnapi_simulated.json").read_bytes())
    assert run_cli("baseline", ORT, "-o", trace).exit_code == run_cli("report", ORT, "-o", trace).exit_code == 2
    assert trace.read_bytes() == recording
    assert [run_cli("baseline", ORT, "-o", baseline).exit_code for _ in range(2)] == [0, 0]
    assert run_cli("baseline", ORT, "-o", "-").stdout_bytes == baseline.read_bytes()


def test_stalls_inside_operators_are_not_time_outside_them():
    def profile(stall):
        events = []
        for index in range(31):
            start = now = 10_000 * index
            for node in range(3):  # each inference stalls in another node, so no node's median moves
                end = now + 100 + stall * (index % 3 == node)
                events.append(event(now, end, f"n{node}_kernel_time", "Node", op_name="Conv"))
                now = end
            events.append(event(start, now + 10, "model_run", "Session"))
        return nntrace_cli.load(io.BytesIO(chrome_json(events)))

    latency = nntrace_cli.diff(profile(0), profile(500)).latency.iloc[0]
    assert latency[["delta_ns", "outside_operators_ns", "stalls_ns"]].tolist() == pytest.approx([500_000, 0, 500_000])


@pytest.mark.parametrize("suffix", ["txt", "json", "pftrace"])
def test_workers_that_read_the_file_themselves_give_the_same_slices(suffix, tmp_path, monkeypatch):
    path = tmp_path / "trace"
    mark = b"" if suffix == "pftrace" else b"\xef\xbb\xbf"  # it shifts every offset
    path.write_bytes(mark + (SAMPLES / f"nnapi_simulated.{suffix}").read_bytes())
    expected = nntrace_cli.load(path).stats().to_json()
    monkeypatch.setattr(stream, "BLOCK_BYTES", 1000)
    monkeypatch.setenv("NNTRACE_JOBS", "2")
    results = [json.loads(each) for each in (expected, nntrace_cli.load(path).stats().to_json())]
    for each in results:
        each["events"].sort(key=lambda row: row["name"])
    assert results[0] == results[1]
