"""Names stay text, files are whole or absent, and an interrupted command leaves nothing behind."""

import csv
import io
import os
import re
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.files import replacing

from support.chrome import chrome_json, event
from support.cli import NNTRACE, run_cli, run_process, start_process
from support.paths import SAMPLES

TRACE = SAMPLES / "nnapi_simulated.txt"
NAMES = ["[red]a[/]", "\x1b[2Jb\x9b", "=1+1", "@c", "-d", "e|f\ng", "<img>*h*", "[i](j)", "\u202ek", "::error::l"]
NAMED = chrome_json(event(10 * at, 10 * at + 5, name) for at, name in enumerate(NAMES))
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, links and pipes")


def names_as(output_format):
    return run_cli("stats", "-", "--by", "name", "--top", "20", "--format", output_format, stdin=NAMED).stdout


def test_names_stay_text_in_a_terminal():
    text = names_as("table")
    assert all(each in text for each in ("[red]a[/]", r"\x1b[2Jb\x9b", r"e|f\ng", r"\u202ek"))
    assert not re.search(r"[\x1b\x9b\u202e]|^\s*::", text, re.MULTILINE)


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    run_cli("export", "-", "-o", tmp_path / "out.csv", stdin=NAMED)
    for text in (names_as("csv"), (tmp_path / "out.csv").read_text(encoding="utf-8")):
        cells = {cell for row in csv.reader(io.StringIO(text)) for cell in row}
        assert {"'=1+1", "'@c", "'-d"} <= cells
        assert not any(cell.startswith(("=", "@", "-", "+")) for cell in cells)


def test_names_stay_text_in_markdown():
    text = names_as("markdown")
    assert all(each in text for each in (r"e\|f\\ng", r"&lt;img&gt;\*h\*", r"\[i\](j)", "@&#8203;c"))


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    (output := tmp_path / "out").write_bytes(b"old")
    for failure, raised in [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space"), NntraceError)]:
        with pytest.raises(raised), replacing(output) as file:
            file.write(b"new")
            file.flush()
            assert output.read_bytes() == b"old"
            raise failure
        assert (output.read_bytes(), list(tmp_path.iterdir())) == (b"old", [output])


@posix
@pytest.mark.parametrize("command", ["export", "report", "baseline"])
def test_an_output_never_replaces_an_input(command, tmp_path):
    (trace := tmp_path / "trace.json").write_bytes(content := (SAMPLES / "nnapi_simulated.json").read_bytes())
    (tmp_path / "soft.json").symlink_to(trace)
    (tmp_path / "hard.json").hardlink_to(trace)
    for output in ("trace.json", "soft.json", "hard.json"):
        result = run_cli(command, trace, "-o", tmp_path / output)
        assert (result.exit_code, "also an input" in result.stderr, trace.read_bytes()) == (2, True, content)


def test_nor_the_file_on_standard_input(tmp_path):
    (trace := tmp_path / "trace.json").write_bytes(NAMED)
    with trace.open("rb") as file:
        done = run_process("export", "-", "-o", trace, stdin=file)
    assert (done.returncode, trace.read_bytes()) == (2, NAMED)


@posix
def test_writing_through_a_link_keeps_the_link_and_the_mode(tmp_path):
    (target := tmp_path / "target").touch(0o600)
    (link := tmp_path / "link").symlink_to(target)
    with replacing(link) as file:
        file.write(b"new")
    assert (link.is_symlink(), target.read_bytes(), target.stat().st_mode & 0o777) == (True, b"new", 0o600)


@posix
def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = run_process("stats", TRACE, stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk(tmp_path):
    with Path("/dev/full").open("wb") as full:
        done = run_process("stats", TRACE, stdout=full)
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)
    for suffix in ("csv", "parquet", "jsonl", "json", "pftrace"):
        (output := tmp_path / f"out.{suffix}").symlink_to("/dev/full")
        result = run_cli("export", TRACE, "-o", output)
        assert (result.exit_code, result.stderr.count("\n"), "cannot write" in result.stderr) == (2, 1, True)


@posix
@pytest.mark.parametrize("to_group", [True, False], ids=["ctrl-c", "kill"])
def test_an_interruption_leaves_no_worker_or_file(to_group, tmp_path):
    command = [*NNTRACE, "export", "-", "-o", tmp_path / "out.csv"]
    with start_process(command, stdin=subprocess.PIPE, env=os.environ | {"NNTRACE_JOBS": "2"}) as process:
        while len(workers := psutil.Process(process.pid).children()) < 2:
            process.stdin.write(TRACE.read_bytes() * 50)
            process.stdin.flush()
        os.killpg(process.pid, signal.SIGINT) if to_group else process.terminate()
        errors = process.communicate(timeout=120)[1]
    assert (process.returncode, errors.strip()) == (130, b"")
    assert not psutil.wait_procs(workers, timeout=60)[1]
    assert not list(tmp_path.iterdir())
