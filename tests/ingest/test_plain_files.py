"""A plain file is cut into blocks without being read, and its workers may be copies of the process."""

import subprocess
import sys

import pytest

from nntrace_cli.ingest import stream
from nntrace_cli.inputs.summaries import read_file
from nntrace_cli.support import parallel

COUNT = 3000
EVENTS = ",\n".join(
    f'{{"ph":"X","name":"n{n % 7}","pid":1,"tid":1,"ts":{10 * n},"dur":{1 + n % 5}}}' for n in range(COUNT)
)
LINES = "".join(
    f"{'worker':>16}-1 [000] 1.{micros:06}: tracing_mark_write: {mark}\n"
    for n in range(COUNT)
    for micros, mark in ((10 * n, f"B|1|n{n % 7}"), (10 * n + 1 + n % 5, "E|1"))
)
FRAMES = ",".join(f'{{"name":"frame {n}"}}' for n in range(COUNT))
FILES = {
    "array": f"[{EVENTS}]",
    "byte order mark": f"\ufeff[{EVENTS}]",
    "values that look like events": f'{{"traceEvents":[{EVENTS}],"frames":[{FRAMES}]}}',
    "two arrays": f'{{"traceEvents":[],"frames":[{FRAMES}],"systemTraceEvents":"{LINES}"}}'.replace("\n", "\\n"),
    "text": f"# tracer: nop\n{LINES}",
    "a long line": "TRACE:\n" + LINES.replace("1.010001: tracing_mark_write: E|1", f"1.010001: 0: E\n#{'x' * 40_000}"),
}
EXPECTED = [(f"n{n % 7}", 1000 * (1 + n % 5)) for n in range(COUNT)]


@pytest.mark.parametrize(("jobs", "block_bytes"), [(1, 9_000), (1, 25_601), (2, 16_384)])
@pytest.mark.parametrize("name", FILES)
def test_every_slice_comes_once(name, jobs, block_bytes, tmp_path, monkeypatch):
    (path := tmp_path / "trace").write_text(FILES[name], encoding="utf-8")
    monkeypatch.setattr(stream, "BLOCK_BYTES", block_bytes)
    monkeypatch.setenv(parallel.JOBS_VARIABLE, str(jobs))
    timeline = read_file(path)
    names = [timeline.kinds[kind].name for kind in timeline.kind]
    assert list(zip(names, (timeline.end - timeline.start).tolist(), strict=True)) == EXPECTED
    assert not timeline.diagnostics.counts


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
@pytest.mark.parametrize("piped", [False, True])
def test_the_command_line_copies_itself_for_workers(piped, tmp_path):
    (path := tmp_path / "trace").write_text(FILES["text"])
    script = """
import os, sys
from nntrace_cli.cli import main

@main.main.result_callback()
def report(_):
    print("forks:", len(forks))

def small_blocks(group=main.main, **options):
    from nntrace_cli.ingest import stream
    stream.BLOCK_BYTES = 16_384
    group(**options)

forks = []
os.register_at_fork(after_in_parent=lambda: forks.append(1))
os.environ["NNTRACE_JOBS"], main.main = "2", small_blocks
main.run()
"""
    command = [sys.executable, "-c", script, "stats", "-" if piped else path, "--format", "csv"]
    done = subprocess.run(command, input=FILES["text"], capture_output=True, text=True, check=True)
    assert done.stdout.endswith("forks: 2\n")
    assert done.stdout.count(f",{sum(ns for name, ns in EXPECTED if name == 'n3')},") >= 1
