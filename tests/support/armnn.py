"""Reading Arm NN's three formats. Times are nanoseconds."""

from collections import defaultdict, namedtuple

from nntrace_cli.ingest.armnn import JSON_FORMAT, REPORT_FORMAT, STREAM_FORMAT

from support import internals, timelines
from support.seen import load

FORMATS = {"armnn_before.json": JSON_FORMAT, "armnn_report.txt": REPORT_FORMAT, "armnn_stream.bin": STREAM_FORMAT}

Operator = namedtuple("Operator", ["name", "op_type", "backend"])


def formats_of(data):
    return [each for each in FORMATS.values() if each.recognises(data[: 1 << 18])]


def read(data):
    """The trace in a file's content, once it has passed the checks that every one of Arm NN's must."""
    assert len(formats_of(data)) == 1
    trace = load(data)
    timeline = timelines.sound(internals.timeline_of(trace))
    assert timeline.finished.all()
    keys = {key for kind in timeline.kinds for key, _ in kind.args}
    assert keys <= {key for key in internals.wanted_args() if key.startswith("armnn_")}
    return trace


def recorded(shared, name):
    return (shared / "traces/recorded/armnn" / name).read_bytes()


def _rows(table, *columns):
    return list(zip(*(table[each].tolist() for each in columns), strict=True))


def names(trace):
    return trace.slices["name"].tolist()


def slices(trace):
    """(name, start, end), by track and start."""
    return [(name, start, start + dur) for name, start, dur in _rows(trace.slices, "name", "start_ns", "dur_ns")]


def durations(trace):
    by_name = defaultdict(list)
    for name, dur in _rows(trace.slices, "name", "dur_ns"):
        by_name[name].append(dur)
    return dict(by_name)


def operator_calls(trace):
    """The duration of each slice of each operator. Where a GPU's kernels are timed, use `stats` instead."""
    table, calls = trace.slices[trace.slices["operator"].notna()], defaultdict(list)
    for name, op_type, backend, dur in _rows(table, "operator", "op_type", "backend", "dur_ns"):
        calls[Operator(name, op_type if isinstance(op_type, str) else "", backend)].append(dur)
    return dict(calls)


def cells(trace):
    """The layer and phase of each name that has its own."""
    classified = {name for name, is_classified in _rows(trace.stats().events, "name", "classified") if is_classified}
    return {
        name: (layer, phase)
        for name, layer, phase in _rows(trace.slices, "name", "layer", "phase")
        if name in classified
    }


def models(trace):
    """The model of each inference, by start."""
    return trace.inferences().inferences["model"].tolist() if len(trace.slices) else []


def notes(trace):
    return dict(_rows(trace.diagnostics, "code", "count"))
