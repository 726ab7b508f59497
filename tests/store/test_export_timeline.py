"""An exported timeline reads back as the trace that it came from."""

import json
import os
import random
import subprocess

import pandas as pd
import pytest

import nntrace_cli
from nntrace_cli import NntraceError

from support import internals
from support.atrace import systrace
from support.chrome import chrome_json, counter, event, mark
from support.nnapi import COMPUTE
from support.ort import model_run, node
from support.paths import SAMPLE_TRACES
from support.seen import load
from support.threads import APP

pytestmark = pytest.mark.parametrize("suffix", [".json", ".pftrace"])


def exported(trace, folder, suffix):
    path = folder / f"exported{suffix}"
    trace.export(path)
    return path


def from_events(events, **options):
    return load(chrome_json(events), **options)


def assert_same(before, after):
    for table in ("slices", "counters", "diagnostics"):
        pd.testing.assert_frame_equal(getattr(before, table), getattr(after, table), check_exact=True, obj=table)
    assert before.runtimes == after.runtimes
    old, new = internals.timeline_of(before), internals.timeline_of(after)
    assert (old.tracks, old.counters.series) == (new.tracks, new.counters.series)
    assert old.end.tolist() == new.end.tolist()
    for old, new in ((before.stats(), after.stats()), (before.stats(by="name"), after.stats(by="name"))):
        for table in ("latency", "layer_phase", "runs", "run_cells", "events", "operators", "backends", "groups"):
            pd.testing.assert_frame_equal(getattr(old, table), getattr(new, table), check_exact=True, obj=table)


def assert_round_trip(trace, folder, suffix):
    assert_same(trace, load(exported(trace, folder, suffix)))


def readable(folder):
    for path in sorted(each for each in folder.rglob("*") if each.is_file()):
        try:
            has_slices = len((trace := load(path)).slices)
        except NntraceError:
            continue
        if has_slices:
            yield path, trace


def tangled_events(seed):
    """Overlapping, equal, empty and unfinished slices, with odd ids and names."""
    pick = random.Random(seed)
    events = []
    for _ in range(150):
        thread = pick.choice([(1, 1), (2, 1), ("GPU", "stream 7"), (0, 0), (-3, 2**40)])
        name = pick.choice(["a", "", 'q"\\\n', "é😀", '"},{"ph":"B"'])
        start = pick.randrange(-20, 40)
        events.append(event(start, start + pick.choice([0, 0, 1, 5, 30]), name, "x,y", thread))
    events += [event(start, start + 50, "step", thread=(1, 3)) for start in range(20) for _ in range(2)]
    events += [mark(phase, 7, "stack", tid=4) for phase in "BBEBEEBB"]
    events += [{"ph": "b", "name": "job", "cat": "c", "id": 1, "ts": 1, "pid": 1}]
    events += [{"ph": "e", "name": "job", "cat": "c", "id": 1, "ts": 9.001, "pid": 1}]
    events += [event(0, 9, "outer", thread=(1, 5)), mark("B", 1, "open", tid=5)]
    events += [event(20, 21, "later", thread=(1, 5))]
    for category, value in (("one", 0.1 + 0.2), ("two", -1e300)):
        events.append(counter(-30, "twin", category, "GPU", v=value))
    return events


@pytest.mark.parametrize("path", SAMPLE_TRACES, ids=lambda path: path.name)
def test_samples_read_back(path, suffix, tmp_path):
    assert_round_trip(load(path), tmp_path, suffix)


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
    assert_same(trace, load(exported(load(tmp_path / "first.pftrace"), tmp_path, suffix)))


def test_a_manifest_of_many_pieces(suffix, tmp_path):
    events = [event(number, number + 1, f"é{number}", thread=(1, f"thread {number}")) for number in range(3000)]
    assert_round_trip(from_events(events), tmp_path, suffix)


def test_lost_events_still_exclude_an_inference_and_stop_the_gate(suffix, tmp_path):
    trace = load(systrace({APP: [(0, 10, COMPUTE), (20, 40, COMPUTE), (50, 60, COMPUTE)]}, lost=[30]))
    path = exported(trace, tmp_path, suffix)
    after = load(path)
    assert_same(trace, after)
    assert after.inferences().inferences["dur_ns"].tolist() == [10_000, 10_000]
    assert {"events_lost", "inference_in_gap"} <= set(after.diagnostics["code"])
    (tmp_path / "budget.toml").write_text('version = 1\n[[budget]]\nmax = "1s"\n')
    with pytest.raises((AssertionError, NntraceError), match="lost"):
        nntrace_cli.assert_budget(path, tmp_path / "budget.toml")


def test_the_process_filter_applies(suffix, tmp_path):
    counters = [counter(0, "c", pid=pid, v=pid) for pid in (1, 2, 3)]
    events = [event(0, 5, "left out"), event(0, 5, "kept", thread=(2, 1)), *counters]
    after = load(exported(from_events(events, process="2"), tmp_path, suffix))
    assert (after.slices["name"].tolist(), after.counters["value"].tolist()) == (["kept"], [2])
    after = load(exported(from_events(events, process="3"), tmp_path, suffix))
    assert (len(after.slices), after.counters["value"].tolist()) == (0, [3])


def test_the_model_filter_applies(suffix, tmp_path):
    category = "nntrace:application:execution:inference"
    events = [event(0, 99, "all"), event(1, 6, "a", category), event(9, 16, "b", category), event(9, 10, "in")]
    after = load(exported(from_events(events, model="b"), tmp_path, suffix))
    assert (after.slices["name"].tolist(), after.slices["depth"].tolist()) == (["b", "in"], [0, 1])


def test_a_damaged_manifest_is_refused(suffix, tmp_path):
    path = exported(from_events([event(0, 5, "a")]), tmp_path, suffix)
    path.write_bytes(path.read_bytes().replace(b"origin_ns", b"origin_xx"))
    with pytest.raises(NntraceError, match="Export it again"):
        load(path)


def test_other_tools_see_backends_and_arguments(suffix, tmp_path):
    trace = from_events([model_run(0, 9), node(1, 6, "conv", "Conv")])
    data = exported(trace, tmp_path, suffix).read_bytes()
    if suffix == ".json":
        events = json.loads(data)["traceEvents"]
        tracks = {each["tid"]: each["args"]["name"] for each in events if each.get("name") == "thread_name"}
        track, args = next((each["tid"], each["args"]) for each in events if each.get("name") == "conv")
    else:
        from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

        packets = Trace.FromString(data).packet
        tracks = {each.track_descriptor.uuid: each.track_descriptor.name for each in packets}
        found = next(each.track_event for each in packets if each.track_event.name == "conv")
        track, args = (
            found.track_uuid,
            {each.name: each.string_value or each.int_value for each in found.debug_annotations},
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
    for trace in (*map(load, SAMPLE_TRACES), from_events(tangled_events(0))):
        assert trace_processor_view(exported(trace, tmp_path, suffix)) == expected_view(trace)
