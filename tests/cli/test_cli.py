import csv
import io
import json
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
from rich.cells import cell_len

import nntrace_cli
from nntrace_cli.cli.main import main, run
from nntrace_cli.ingest import stream

from support.chrome import chrome_json, event
from support.cli import cli_json, run_cli, run_process
from support.paths import SAMPLES
from support.seen import load

NNAPI, ORT = SAMPLES / "nnapi_simulated.txt", SAMPLES / "onnxruntime_before.json.gz"


def test_help_and_completion_import_nothing_heavy():
    for arguments, environment in (
        (["--help"], {}),
        (["diff", "--help"], {}),
        ([], {"_NNTRACE_COMPLETE": "zsh_source"}),
    ):
        done = run_process(*arguments, environment=environment | {"PYTHONPROFILEIMPORTTIME": "1"})
        assert done.returncode == 0
        assert b"nntrace" in done.stdout
        assert b"numpy" not in done.stderr


@pytest.mark.parametrize("command", main.commands)
def test_help_has_an_example(command):
    assert f"  nntrace {command} " in run_cli(command, "--help").stdout


def test_every_public_name_exists():
    assert [name for name in nntrace_cli.__all__ if not hasattr(nntrace_cli, name)] == []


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
def test_tables_fit_the_terminal(arguments, width):
    lines = run_cli(*arguments, COLUMNS=str(width)).stdout.splitlines()
    assert len(lines) > 5
    # The first line of a diff is its answer, and is never wrapped.
    assert [line for line in lines[arguments[0] == "diff" :] if cell_len(line) > width] == []


def test_a_console_without_our_symbols_gets_ascii():
    done = run_process("stats", NNAPI, environment={"PYTHONIOENCODING": "ascii"})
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


def test_a_table_says_what_it_leaves_out():
    trace = chrome_json(event(100 * each, 101 * each, f"step {each}") for each in range(1, 5))
    text = " ".join(run_cli("stats", "-", "--top", 2, stdin=trace).stdout.split())
    assert "Top 2 of 4 names" in text
    assert "Left out: 2 names, 3.00 µs (30%)" in text
    assert "--inference-marker" in text


def test_csv_holds_every_row_of_the_chosen_table():
    rows = list(csv.DictReader(io.StringIO(run_cli("stats", ORT, "--by", "op-type", "--format", "csv").stdout)))
    expected = cli_json("stats", ORT, "--by", "op-type")["op_types"]
    assert [(row["name"], int(row["self_ns"])) for row in rows] == [(row["name"], row["self_ns"]) for row in expected]


def test_results_show_in_a_notebook_as_text():
    trace = load(chrome_json([event(0, 5, "<script>")]))
    assert "&lt;script&gt;" in trace.stats()._repr_html_()
    assert "<script>" in repr(trace.stats())


def test_a_baseline_replaces_a_baseline_but_not_a_trace(tmp_path):
    trace, baseline = tmp_path / "trace.json", tmp_path / "baseline.json"
    trace.write_bytes(recording := (SAMPLES / "nnapi_simulated.json").read_bytes())
    assert run_cli("baseline", ORT, "-o", trace).exit_code == run_cli("report", ORT, "-o", trace).exit_code == 2
    assert trace.read_bytes() == recording
    assert [run_cli("baseline", ORT, "-o", baseline).exit_code for _ in range(2)] == [0, 0]
    assert run_cli("baseline", ORT, "-o", "-").stdout_bytes == baseline.read_bytes()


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


def test_a_quoted_glob_stays_one_argument_on_windows(monkeypatch, capsys):
    monkeypatch.chdir(SAMPLES)
    monkeypatch.setattr("click.core.os", SimpleNamespace(name="nt", environ={}))
    monkeypatch.setattr("sys.argv", ["nntrace", "stats", "onert.json", "--model", "*"])
    for name in ("gc", "signal", "prepare_streams"):
        monkeypatch.setattr(f"nntrace_cli.cli.main.{name}", MagicMock())
    with pytest.raises(SystemExit, match="0"):
        run()
    assert "runtime onert" in capsys.readouterr().out
