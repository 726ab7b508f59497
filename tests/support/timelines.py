"""Reading bytes into a timeline, and what must hold for every one. The fuzzer uses this too."""

import numpy as np

from nntrace_cli.ingest import stream
from nntrace_cli.ingest.registry import read_timeline

from support import internals


def read(data):
    size = stream.BLOCK_BYTES
    return sound(read_timeline((data[at : at + size] for at in range(0, len(data), size)), internals.wanted_args()))


def sound(timeline):
    """The timeline, if it keeps the promises in its class's docstring."""
    track, start, end = timeline.track, timeline.start, timeline.end
    assert np.all(end >= start)
    assert np.all((track[1:] > track[:-1]) | ((track[1:] == track[:-1]) & (start[1:] >= start[:-1])))
    assert np.all((timeline.kind >= 0) & (timeline.kind < len(timeline.kinds)))
    child = np.flatnonzero(timeline.parent >= 0)
    parent = timeline.parent[child]
    assert np.all((parent < child) & (track[parent] == track[child]))
    assert np.all((start[parent] <= start[child]) & (end[child] <= end[parent]))
    assert np.all(np.isfinite(timeline.counters.value))
    if timeline.scheduler:
        for group, start, end, *_ in (timeline.scheduler.states, timeline.scheduler.on_core):
            assert np.all(end > start)
            assert np.all((group[1:] > group[:-1]) | ((group[1:] == group[:-1]) & (start[1:] >= end[:-1])))
    return timeline


def table(columns):
    """The rows of a named tuple of columns."""
    return list(zip(*(each.tolist() for each in columns), strict=True))


def slices(timeline):
    """(name, start, duration), in time order and outermost first. An unfinished slice has the duration None."""
    columns = (timeline.kind, timeline.start, timeline.end, timeline.finished)
    rows = sorted(zip(*(each.tolist() for each in columns), strict=True), key=lambda row: (row[1], -row[2]))
    return [(timeline.kinds[kind].name, start, end - start if done else None) for kind, start, end, done in rows]


def tracks(timeline):
    """The track of each name."""
    pairs = zip(timeline.kind.tolist(), timeline.track.tolist(), strict=True)
    return {timeline.kinds[kind].name: timeline.tracks[track] for kind, track in pairs}


def parents(timeline):
    names = [timeline.kinds[kind].name for kind in timeline.kind]
    return {name: names[parent] if parent >= 0 else None for name, parent in zip(names, timeline.parent, strict=True)}


def samples(timeline):
    """(name, time, value) of each counter sample."""
    found = timeline.counters
    names = [found.series[each].name for each in found.of_series]
    return list(zip(names, found.time.tolist(), found.value.tolist(), strict=True))


def notes(timeline):
    return {each.code: each.count for each in timeline.diagnostics.listed()}


def rows(timeline):
    """Each slice, without the codes that depend on the order of reading."""
    columns = (timeline.track, timeline.kind, timeline.start, timeline.end, timeline.finished, timeline.parent)
    return sorted(
        (timeline.tracks[track], start, end, timeline.kinds[kind], finished, row - parent if parent >= 0 else 0)
        for row, (track, kind, start, end, finished, parent) in enumerate(
            zip(*(each.tolist() for each in columns), strict=True)
        )
    )


def everything(timeline):
    gaps = sorted(zip(timeline.gaps.start.tolist(), timeline.gaps.end.tolist(), strict=True))
    names = timeline.thread_names, timeline.process_names
    states = timeline.scheduler and table(timeline.scheduler.states)
    return timeline.format, rows(timeline), sorted(samples(timeline)), names, gaps, notes(timeline), states or []
