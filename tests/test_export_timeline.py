"""An exported timeline reads back as the trace that it came from."""

import io
import json
import os
import random
import subprocess
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pytest

import nntrace_cli
from nntrace_cli import NntraceError

ROOT = Path(__file__).parents[1]
SAMPLES = sorted(path for path in (ROOT / "sample_traces").iterdir() if path.suffix not in (".md", ".toml"))

pytestmark = pytest.mark.parametrize("suffix", [".json", ".pftrace"])


def exported(trace, folder, suffix):
    path = folder / f"exported{suffix}"
    trace.export(path)
    return path


def from_events(events, **options):
    return nntrace_cli.load(io.BytesIO(json.dumps({"traceEvents": events}).encode()), **options)


def whole(name, start, length, **more):
    return {"ph": "X", "name": name, "ts": start, "dur": length, "pid": 1, "tid": 1, **more}


def assert_same(before, after):
    for table in ("slices", "counters", "diagnostics"):
        pd.testing.assert_frame_equal(getattr(before, table), getattr(after, table), check_exact=True, obj=table)
    assert before.runtimes == after.runtimes
    old, new = before.attribution.timeline, after.attribution.timeline
    assert (old.tracks, old.counters.series) == (new.tracks, new.counters.series)
    assert old.end.tolist() == new.end.tolist()
    for old, new in ((before.stats(), after.stats()), (before.stats(by="name"), after.stats(by="name"))):
        for field in fields(old):
            if isinstance(table := getattr(old, field.name), pd.DataFrame):
                pd.testing.assert_frame_equal(table, getattr(new, field.name), check_exact=True, obj=field.name)


def assert_round_trip(trace, folder, suffix):
    assert_same(trace, nntrace_cli.load(exported(trace, folder, suffix)))


def readable(folder):
    for path in sorted(each for each in folder.rglob("*") if each.is_file()):
        try:
            trace = nntrace_cli.load(path)
        except NntraceError:
            continue
        if len(trace.slices):
            yield path, trace


def tangled_events(seed):
    """Overlapping, equal, empty and unfinished slices, with odd ids and names."""
    pick = random.Random(seed)
    events = []
    for _ in range(150):
        pid, tid = pick.choice([(1, 1), (2, 1), ("GPU", "stream 7"), (0, 0), (-3, 2**40)])
        name = pick.choice(["a", "", 'q"\\\n', "é😀", '"},{"ph":"B"'])
        events.append(whole(name, pick.randrange(-20, 40), pick.choice([0, 0, 1, 5, 30]), pid=pid, tid=tid, cat="x,y"))
    events += [whole("step", start, 50, tid=3) for start in range(20) for _ in range(2)]
    events += [{"ph": phase, "name": "stack", "ts": 7, "pid": 1, "tid": 4} for phase in "BBEBEEBB"]
    events += [{"ph": "b", "name": "job", "cat": "c", "id": 1, "ts": 1, "pid": 1}]
    events += [{"ph": "e", "name": "job", "cat": "c", "id": 1, "ts": 9.001, "pid": 1}]
    events += [whole("outer", 0, 9, tid=5), {"ph": "B", "name": "open", "ts": 1, "pid": 1, "tid": 5}]
    events += [whole("later", 20, 1, tid=5)]
    for category, value in (("one", 0.1 + 0.2), ("two", -1e300)):
        events.append({"ph": "C", "name": "twin", "cat": category, "pid": "GPU", "ts": -30, "args": {"v": value}})
    return events


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_samples_read_back(path, suffix, tmp_path):
    assert_round_trip(nntrace_cli.load(path), tmp_path, suffix)


@pytest.mark.parametrize("folder", ["cases", "traces/synthetic", "traces/recorded", "traces/public"])
def test_corpus_reads_back(shared, folder, suffix, tmp_path):
    wrong = {}
    for path, trace in readable(shared / folder):
        try:
            assert_round_trip(trace, tmp_path, suffix)
        except (AssertionError, NntraceError) as error:
            wrong[path.name] = str(error)[:300]
    assert not wrong


@pytest.mark.parametrize("seed", range(3))
def test_tangled_slices_read_back(seed, suffix, tmp_path):
    assert_round_trip(from_events(tangled_events(seed)), tmp_path, suffix)


def test_an_export_can_be_exported(suffix, tmp_path):
    trace = from_events(tangled_events(0))
    trace.export(tmp_path / "first.pftrace")
    assert_same(trace, nntrace_cli.load(exported(nntrace_cli.load(tmp_path / "first.pftrace"), tmp_path, suffix)))


def test_a_manifest_of_many_pieces(suffix, tmp_path):
    events = [whole(f"é{number}", number, 1, tid=f"thread {number}") for number in range(3000)]
    assert_round_trip(from_events(events), tmp_path, suffix)


def test_lost_events_still_exclude_an_inference_and_stop_the_gate(suffix, tmp_path):
    def mark(microseconds, text):
        return f"app-7 (7) [000] .... 1.{microseconds:06}: tracing_mark_write: {text}\n"

    begin = "B|7|[NN_LR_PE]ANeuralNetworksExecution_compute"
    lines = ["# tracer: nop\n", mark(0, begin), mark(10, "E|7"), mark(20, begin), "CPU:0 [LOST 5 EVENTS]\n"]
    lines += [mark(40, "E|7"), mark(50, begin), mark(60, "E|7")]
    trace = nntrace_cli.load(io.BytesIO("".join(lines).encode()))
    path = exported(trace, tmp_path, suffix)
    after = nntrace_cli.load(path)
    assert_same(trace, after)
    assert after.attribution.inferences.dur.tolist() == [10_000, 10_000]
    assert {"events_lost", "inference_in_gap"} <= set(after.diagnostics["code"])
    (tmp_path / "budget.toml").write_text('version = 1\n[[budget]]\nmax = "1s"\n')
    with pytest.raises((AssertionError, NntraceError), match="lost"):
        nntrace_cli.assert_budget(path, tmp_path / "budget.toml")


def test_the_process_filter_applies(suffix, tmp_path):
    counters = [{"ph": "C", "name": "c", "pid": pid, "ts": 0, "args": {"v": pid}} for pid in (1, 2, 3)]
    events = [whole("left out", 0, 5), whole("kept", 0, 5, pid=2), *counters]
    after = nntrace_cli.load(exported(from_events(events, process="2"), tmp_path, suffix))
    assert (after.slices["name"].tolist(), after.counters["value"].tolist()) == (["kept"], [2])
    after = nntrace_cli.load(exported(from_events(events, process="3"), tmp_path, suffix))
    assert (len(after.slices), after.counters["value"].tolist()) == (0, [3])


def test_the_model_filter_applies(suffix, tmp_path):
    category = "nntrace:application:execution:inference"
    events = [whole("all", 0, 99), whole("a", 1, 5, cat=category), whole("b", 9, 7, cat=category), whole("in", 9, 1)]
    after = nntrace_cli.load(exported(from_events(events, model="b"), tmp_path, suffix))
    assert (after.slices["name"].tolist(), after.slices["depth"].tolist()) == (["b", "in"], [0, 1])


def test_a_damaged_manifest_is_refused(suffix, tmp_path):
    path = exported(from_events([whole("a", 0, 5)]), tmp_path, suffix)
    path.write_bytes(path.read_bytes().replace(b"origin_ns", b"origin_xx"))
    with pytest.raises(NntraceError, match="Export it again"):
        nntrace_cli.load(path)


def test_other_tools_see_backends_and_arguments(suffix, tmp_path):
    node = {"cat": "Node", "args": {"op_name": "Conv", "provider": "CPUExecutionProvider"}}
    trace = from_events([whole("model_run", 0, 9, cat="Session"), whole("conv_kernel_time", 1, 5, **node)])
    data = exported(trace, tmp_path, suffix).read_bytes()
    if suffix == ".json":
        events = json.loads(data)["traceEvents"]
        tracks = {each["tid"]: each["args"]["name"] for each in events if each.get("name") == "thread_name"}
        track, args = next((each["tid"], each["args"]) for each in events if each.get("name") == "conv")
    else:
        from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

        packets = Trace.FromString(data).packet
        tracks = {each.track_descriptor.uuid: each.track_descriptor.name for each in packets}
        event = next(each.track_event for each in packets if each.track_event.name == "conv")
        track, args = (
            event.track_uuid,
            {each.name: each.string_value or each.int_value for each in event.debug_annotations},
        )
    assert tracks[track] == "CPUExecutionProvider"
    assert args.items() >= {"layer": "cpu", "phase": "computation", "operator": "conv", "inference": 0}.items()


def trace_processor_view(path):
    """Slices, their total time, counter samples and import errors."""
    real = "from slice where category is not 'nntrace.backend'"
    errors = "select coalesce(group_concat(name, ' '), '') from stats where severity != 'info' and value > 0"
    parts = (f"select count(*) {real}", f"select sum(max(dur, 0)) {real}", "select count(*) from counter", errors)
    sql = "select " + ", ".join(f"({part})" for part in parts)
    command = [os.environ["TRACE_PROCESSOR"], "query", str(path), sql]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split("\n")[1]


def expected_view(trace):
    return f'{len(trace.slices)},{trace.slices["dur_ns"].sum()},{len(trace.counters)},""'


@pytest.mark.skipif("TRACE_PROCESSOR" not in os.environ, reason="TRACE_PROCESSOR does not name trace_processor_shell")
def test_perfetto_loads_it(suffix, tmp_path):
    for trace in (*map(nntrace_cli.load, SAMPLES), from_events(tangled_events(0))):
        assert trace_processor_view(exported(trace, tmp_path, suffix)) == expected_view(trace)
