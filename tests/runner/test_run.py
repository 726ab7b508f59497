"""`run`, with a harness that copies prepared traces."""

import os
import shlex
import signal
import sys
from pathlib import Path

import psutil
import pytest

import nntrace_cli
from nntrace_cli import NntraceError

from support.budgets import budget_file
from support.cli import NNTRACE, run_cli, start_process
from support.moody import until
from support.ort import TIMES, ort

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the commands are for a POSIX shell")
SLEEP = (
    f"{shlex.quote(sys.executable)} -c 'import os, time; os.setpgrp(); print(os.getpid(), flush=True); time.sleep(99)'"
)


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def build(name, times=TIMES, scale=1, drift=1.02):
    """Its command. The machine gets slower with every process, whichever build runs."""
    for turn in range(1, 25):
        ort(Path(name, f"{turn}.json"), times, scale=scale * drift**turn, jitter=0.01, seed=turn)
    return f"echo {name} >> order; cp {name}/$(wc -l < order | tr -d ' ').json {{trace}}"


def is_running(pid):
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


def test_repeats_are_recorded_and_held_to_a_budget():
    budget = budget_file(Path(), 'max = "1ms"')
    result = run_cli("run", build("a") + "; echo said", "-o", "runs", "--repeat", 3, "--budget", budget)
    assert (result.exit_code, result.stdout[:4]) == (1, "FAIL")
    assert "Recording 3 of 3." in result.stderr
    assert nntrace_cli.check("runs", budget).trace_count == 3
    assert Path("runs/.logs/new-002.log").read_text() == "said\n"


@pytest.mark.parametrize(("scale", "code"), [(1, 0), (1.08, 1)])
def test_pairs_cancel_drift_and_stop_early(scale, code):
    result = run_cli("run", build("b", scale=scale), "--against", build("a"), "-o", "runs", "--fail-on-regression")
    order = "".join(Path("order").read_text().split())
    assert (result.exit_code, order[:8]) == (code, "abbaabba")
    assert 18 <= len(order) <= 20
    again = nntrace_cli.diff("runs/base", "runs/new")
    assert again.latency["decided_by"][0] == ("pairs" if code else "threshold")
    assert result.stdout.startswith(again.headline)
    assert (
        nntrace_cli.check("runs/new", budget_file(Path(), 'max_increase = "3%"'), baseline="runs/base").exit_code
        == code
    )
    with pytest.raises(NntraceError, match="two builds"):
        nntrace_cli.check("runs", "budget.toml")


def test_pairs_confirm_waiting():
    def with_a_lock(index):
        name = list(TIMES)[index % len(TIMES)]
        return TIMES | {name: TIMES[name] + 1000}

    result = nntrace_cli.run(build("b", with_a_lock), "runs", against=build("a"))
    assert result.regressed
    assert "waiting" in result.diff.headline


@pytest.mark.parametrize(
    "command",
    [
        "cp t.json {trace}",
        'cp t.json "{trace}"',
        "cp t.json '{trace}'",
        "cp t.json {trace}_2027.json",
        "sh -c 'cp t.json {trace}'",
        ["cp", "t.json", "{trace}"],
    ],
)
def test_the_path_is_one_argument(command):
    ort(Path("t.json"))
    folder = Path("a b'\"$(touch x)`touch x`; {trace} [*\n")
    assert nntrace_cli.run(command, folder, repeat=1).count == 1
    assert (len(list((folder / "new").iterdir())), Path("x").exists()) == (1, False)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("cp t.json {trace}; echo oh no; exit 7", "exited with 7, after writing 'oh no'"),
        ("true {trace}", "wrote no trace"),
        ("echo nonsense > {trace}", "not a trace"),
        ("true", "has no {trace}"),
    ],
)
def test_a_failure_stops_it_with_the_cause(command, cause):
    ort(Path("t.json"))
    result = run_cli("run", command, "-o", "runs")
    assert (result.exit_code, cause in result.stderr) == (2, True)
    assert not list(Path().glob("runs/new/*"))


def test_older_traces_are_neither_mixed_in_nor_lost():
    old = ort(Path("runs/new/old.json"))
    assert run_cli("run", build("a"), "-o", "runs").exit_code == 2
    assert list(Path("runs").rglob("*.json")) == [old]


def test_a_hang_is_stopped_with_its_children():
    result = run_cli("run", f"{SLEEP} {{trace}} & wait", "-o", "runs", "--timeout", "2s")
    assert (result.exit_code, "stopped after 2 s" in result.stderr) == (2, True)
    for pid in Path("runs/.logs/new-001.log").read_text().split():
        until(lambda pid=pid: not is_running(int(pid)))


def test_ctrl_c_leaves_no_child_and_keeps_what_was_recorded():
    ort(Path("t.json"))
    command = f"cp t.json {{trace}}; if test -e done; then {SLEEP}; fi; touch done"
    process, log = start_process([*NNTRACE, "run", command, "-o", "runs"]), Path("runs/.logs/new-002.log")
    until(lambda: log.exists() and log.read_text().endswith("\n"))
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert (process.returncode, [each.name for each in Path("runs/new").iterdir()]) == (130, ["trace-001.json"])
    until(lambda: not is_running(int(log.read_text())))


def test_the_command_gets_the_users_environment():
    """nntrace limits its own libraries' threads. That would slow the model under test."""
    Path("record.py").write_text("import os; open('seen', 'w').write(os.environ.get('OPENBLAS_NUM_THREADS', 'unset'))")
    environment = {name: value for name, value in os.environ.items() if name != "OPENBLAS_NUM_THREADS"}
    command = [*NNTRACE, "run", f"{shlex.quote(sys.executable)} record.py {{trace}}", "-o", "runs"]
    start_process(command, env=environment).communicate()
    assert Path("seen").read_text() == "unset"
