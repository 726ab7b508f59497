"""The inputs are what the user thinks, and outputs destroy none of them."""

import os
import shutil
from pathlib import Path

import pytest

import nntrace_cli

from support.budgets import budget_file
from support.cli import run_cli, run_process
from support.ort import ort

LIMIT = 'stat = "max"; max = "3ms"'
TEN_PERCENT = 'max_increase = "10%"'


@pytest.fixture
def runs():
    ort(Path("runs/0.json"))
    return Path("runs")


def test_the_base_cannot_be_among_the_new_traces(check, runs):
    base = ort(Path("runs/old/base.json"))
    assert "among both" in check(runs, TEN_PERCENT, baseline=base).stderr
    nntrace_cli.save_baseline(base, "runs/baseline.json")
    assert "among the new traces" in check(runs, LIMIT).stderr


def test_links_are_followed_once(check, runs):
    (runs / "slow").symlink_to(ort(Path("elsewhere/0.json"), scale=5).parent.resolve())
    (runs / "back").symlink_to(runs.resolve())
    result = check(runs, LIMIT)
    assert (result.exit_code, "in 2 traces" in result.stdout) == (1, True)


@pytest.mark.parametrize("target", ["gone.json", "odd.json"], ids=["dangling", "a loop"])
def test_a_broken_link_is_named(check, runs, target):
    (runs / "odd.json").symlink_to(target)
    result = check(runs, LIMIT)
    assert (result.exit_code, "odd.json" in result.stderr) == (2, True)


def test_a_pipe_in_a_folder_is_named(check, runs):
    os.mkfifo(runs / "odd")
    assert "odd: it is no file or folder" in check(runs, LIMIT).stderr


def test_a_baseline_can_be_piped_in(runs):
    saved = run_cli("baseline", runs, "-o", "-").stdout
    budget = budget_file(Path(), TEN_PERCENT)
    slow = ort(Path("slow.json"), scale=5)
    assert [
        run_cli("check", each, "--budget", budget, "--baseline", "-", stdin=saved).exit_code for each in (runs, slow)
    ] == [0, 1]


@pytest.mark.parametrize("victim", ["trace", "baseline", "budget"])
@pytest.mark.parametrize(
    ("command", "suffix"),
    [
        (["check", "--budget", "budget.toml", "--junit"], "xml"),
        (["baseline", "-o"], "json"),
        (["export", "-o"], "json"),
        (["export", "-o"], "csv"),
        (["report", "-o"], "html"),
        (["budget", "-o"], "toml"),
        (["batch", "-o"], "csv"),
    ],
)
def test_an_output_replaces_only_its_own_kind(runs, command, suffix, victim):
    kept = {"trace": ort(Path("other.json")), "baseline": "saved.json"}
    kept["budget"] = budget_file(Path(), 'max = "1s"')
    nntrace_cli.save_baseline(runs, "saved.json")
    output = Path(shutil.copy(kept[victim], f"out.{suffix}"))
    result = run_cli(*command, output, "runs/0.json")
    if (command[0], victim) == ("baseline", "baseline"):
        assert result.exit_code == 0
    else:
        assert (result.exit_code, output.read_bytes()) == (2, Path(kept[victim]).read_bytes())


def test_an_export_does_not_replace_a_batch_table(runs):
    nntrace_cli.batch(runs, "table.csv", jobs=1)
    assert "it is a batch table" in run_cli("export", "runs/0.json", "-o", "table.csv").stderr


def test_a_fault_of_ours_is_no_exceeded_budget(check, runs, monkeypatch):
    monkeypatch.setattr("nntrace_cli.analysis.budgets.checking.partners", lambda *_: 1 / 0)
    result = check(runs, LIMIT)
    assert (result.exit_code, "ZeroDivisionError" in result.stderr) == (2, True)


@pytest.mark.parametrize("format_name", ["table", "json"])
def test_a_latin_1_file_name(format_name):
    traces = [ort(Path(os.fsdecode(b"caf\xe9%d.json" % index)), scale=index) for index in (1, 9)]
    budget = budget_file(Path(), 'stat = "max"\nmax = "3ms"')
    done = run_process("check", *traces, "--budget", budget, "--junit", "out.xml", "--format", format_name)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.parametrize("stream", [0, 1, 2])
def test_a_closed_standard_stream(runs, stream):
    budget = budget_file(Path(), 'max = "1s"')
    assert run_process("check", runs, "--budget", budget, preexec_fn=lambda: os.close(stream)).returncode == 0


def test_a_binary_file_may_be_a_trace_of_another_tool(check, runs):
    Path("model.etdp").write_bytes(content := b"\x24\0\0\0ED00")
    assert (check(runs, LIMIT, more=["--junit", "model.etdp"]).exit_code, Path("model.etdp").read_bytes()) == (
        2,
        content,
    )
