"""Bad input gets one line and exit 2 from the real command, under a cap on memory and time."""

import gzip
import random
import subprocess
import sys
from compression import zstd
from functools import reduce

import pytest

from nntrace_cli.support import limits
from nntrace_cli.support.limits import MAX_RECORD_BYTES, MIB

from support.seen import load
from support.timelines import read
from support.wire import field, varint

# It caps the heap rather than the address space, of which threads and allocators reserve far more than they use.
CAPPED = """
import runpy, sys
if sys.platform == "linux":
    import resource
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
runpy.run_module("nntrace_cli", run_name="__main__")
"""
PACKETS = b"\x0a\x04\x40\x01\x50\x01" * 9


def refusal(path):
    done = subprocess.run([sys.executable, "-c", CAPPED, "stats", path], capture_output=True, timeout=120, check=False)
    assert (done.returncode, done.stdout) == (2, b""), done.stderr
    (line,) = done.stderr.decode(errors="replace").splitlines()
    assert line.startswith(f"nntrace: {path}: ")
    return line


def bare_packet(time, kind):
    return field(1, b"\x40" + varint(time) + field(11, bytes([9 << 3, kind])))


def bomb(start):
    """64 GiB of spaces, in 2 MB."""
    return zstd.compress(start) + zstd.compress(b" " * (16 * MIB)) * 4096


BAD = {
    "empty": (lambda: b"", "is empty"),
    "noise": (lambda: random.Random(1).randbytes(MIB), "not a trace"),
    "other JSON": (lambda: b'{"nodes": []}', "no traceEvents"),
    "absurd length": (lambda: PACKETS + b"\x0a" + varint(2**62) + b"x", "byte 54: a packet claims"),
    "absurd inner length": (lambda: PACKETS + field(1, b"\x5a" + varint(2**63) + b"x"), "Damaged events"),
    "time in JSON": (lambda: b'[{"ph":"X","ts":1e19,"dur":1}]', "the time 1e19 is beyond"),
    "time in text": (lambda: b"worker-1 [000] 99999999999.000001: 0: E\n", "the time 99999999999.000001 is beyond"),
    "time in a packet": (lambda: PACKETS + bare_packet(2**64 - 1, 1), f"the time {2**64 - 1} ns is beyond"),
    "long line": (lambda: b"# tracer: nop\n" + b"x" * (MAX_RECORD_BYTES + 9), "byte 14: a line is longer"),
    "long event": (lambda: b'[{"name":"' + b"x" * (MAX_RECORD_BYTES + 9), "byte 1: an event is longer"),
    "deep JSON": (lambda: b'[{"ph":"X","args":' + b"[" * 10**6, "byte 1: an event is nested deeper"),
    "endless faults": (lambda: b"[" + b'{"ph" ' * 10**5, "no whole event"),
    "bomb": (lambda: bomb(b'{"a":'), "inflates to more than"),
    "bomb in a packet": (lambda: PACKETS + field(1, field(133, bomb(b""))), "inflates to more than"),
    "many wrappers": (lambda: reduce(lambda data, _: gzip.compress(data), range(5), b"[]"), "4 times over"),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_input(name, tmp_path):
    make, cause = BAD[name]
    (path := tmp_path / "trace").write_bytes(make())
    line = refusal(path)
    path.unlink()  # some are large, and pytest keeps its folders
    assert cause in line


def test_an_empty_folder(tmp_path):
    assert "no files are there" in refusal(tmp_path)


def test_json_as_deep_as_the_limit_is_read():
    deep = b"[" * limits.MAX_JSON_DEPTH + b"nan" + b"]" * limits.MAX_JSON_DEPTH
    assert len(read(b'[{"ph":"X","ts":1,"dur":1,"args":{"x":%b}}]' % deep)) == 1


DEPTH = 200_000
TIMES = range(2 * DEPTH)
NESTED = {
    "text": lambda: b"".join(b"worker-1 [000] 1.%06d: 0: %b\n" % (t, b"B|1|a" if t < DEPTH else b"E") for t in TIMES),
    "marks": lambda: b"[" + b",".join(b'{"ph":"%c","ts":%d}' % (b"BE"[t >= DEPTH], t) for t in TIMES),
    "slices": lambda: b"[" + b",".join(b'{"ph":"X","ts":%d,"dur":%d}' % (-t, 2 * t + 1) for t in range(DEPTH)),
    "packets": lambda: b"".join(bare_packet(t, 1 + (t >= DEPTH)) for t in TIMES),
}


@pytest.mark.parametrize("name", NESTED)
def test_deep_nesting(name):
    """At this depth, recursion would overflow the stack and a quadratic step would never end."""
    trace = load(NESTED[name]())
    assert (trace.slices.depth.tolist(), len(trace.diagnostics)) == (list(range(DEPTH)), 0)
    assert trace.slices.self_ns.sum() == trace.slices.dur_ns[0]
    assert trace.stats().to_json()
