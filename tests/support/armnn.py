"""Reading Arm NN's three formats."""

from collections import defaultdict

import numpy as np

from nntrace_cli.ingest import stream
from nntrace_cli.ingest.armnn import JSON_FORMAT, REPORT_FORMAT, STREAM_FORMAT
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.model.vocabulary import LAYER_NAMES, PHASE_NAMES
from nntrace_cli.runtimes.armnn import RUNTIME
from nntrace_cli.runtimes.labels import Labels

FORMATS = {"armnn_before.json": JSON_FORMAT, "armnn_report.txt": REPORT_FORMAT, "armnn_stream.bin": STREAM_FORMAT}


def formats_of(data):
    return [each for each in FORMATS.values() if each.recognises(data[: 1 << 18])]


def read(data):
    """The labels of a file's content, once its timeline has passed the checks that every timeline must."""
    (chosen,) = formats_of(data)
    builder = TimelineBuilder(RUNTIME.args)
    chosen.read(stream.Stream([data]), builder)
    timeline = builder.build(chosen.name)
    child = np.flatnonzero(timeline.parent >= 0)
    assert timeline.finished.all()
    assert (timeline.end >= timeline.start).all()
    assert (timeline.start[child] >= timeline.start[timeline.parent[child]]).all()
    assert (timeline.end[child] <= timeline.end[timeline.parent[child]]).all()
    assert {key for kind in timeline.kinds for key, _ in kind.args} <= set(RUNTIME.args)
    labels = Labels(timeline)
    RUNTIME.label(labels)
    return labels


def recorded(shared, name):
    return (shared / "traces/recorded/armnn" / name).read_bytes()


def names(labels):
    return [labels.timeline.kinds[kind].name for kind in labels.timeline.kind]


def slices(labels):
    timeline = labels.timeline
    return list(zip(names(labels), timeline.start.tolist(), timeline.end.tolist(), strict=True))


def durations(labels):
    by_name = defaultdict(list)
    for name, start, end in slices(labels):
        by_name[name].append(end - start)
    return dict(by_name)


def operator_calls(labels):
    """The self time of each call of each operator."""
    own = labels.timeline.end - labels.timeline.start
    for rows, waited in labels.waiting:
        own[rows] -= waited
    operators, calls = list(labels.operators), defaultdict(list)
    for row in np.flatnonzero(labels.operator >= 0):
        times = calls[operators[labels.operator[row]]]
        times.append(int(own[row]) + (times.pop() if labels.continues_call[row] else 0))
    return dict(calls)


def cells(labels):
    return {
        name: (LAYER_NAMES[labels.layer[row]], PHASE_NAMES[labels.phase[row]])
        for row, name in enumerate(names(labels))
        if labels.classified[row]
    }


def models(labels):
    """The model of each inference, by start."""
    order = np.argsort(labels.timeline.start[labels.inferences.row])
    return [list(labels.names)[code] for code in labels.inferences.name[order]]


def notes(labels):
    return {note.code: count for note, count in labels.diagnostics.counts.items()}
