"""What to write, whatever the format: slices on lanes, their arguments, counter samples and the manifest."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.columns.arrays import Bools, Codes, Floats, Ints, bools, firsts, ints, lookup
from nntrace_cli.columns.sorting import group_codes, order_by
from nntrace_cli.columns.trees import depths, nearest_above
from nntrace_cli.ingest.manifest import MIRROR, VERSION, CounterTrack, Lane, Manifest
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.model.diagnostics import TraceNote
from nntrace_cli.model.shapes import shape_text
from nntrace_cli.model.timeline import CounterSamples, Series
from nntrace_cli.model.vocabulary import LAYER_NAMES, PHASE_NAMES
from nntrace_cli.recorder.categories import SHAPES_ARG
from nntrace_cli.store.timeline.lanes import Lanes
from nntrace_cli.store.timeline.stacking import marks_in_order, spread_out, unstacked_tracks
from nntrace_cli.support.limits import MAX_TIME_NS

_EVENTS_PER_BLOCK = 1 << 16
_MOST_KINDS_LISTED = 1 << 16


class Style(NamedTuple):
    """What many slices have in common."""

    name: str
    category: str
    args: dict[str, str]


class ExportedMarks(NamedTuple):
    """Begins and ends. A number that a slice does not have is -1."""

    is_begin: Bools
    time: Ints
    lane: Ints
    style: Ints
    inference: Ints
    correlation: Ints
    duration: Ints  # only of finished slices on lanes that are read by time


@dataclass(frozen=True)
class ExportLayout:
    manifest: Manifest
    lanes: Lanes
    styles: list[Style]
    _attributed: Attribution
    _row: Ints  # of the timeline, by lane and with parents first; a mirrored slice is here twice
    _lane: Ints
    _depth: Ints
    _style: Ints
    _counters: CounterSamples

    def marks(self) -> Iterator[ExportedMarks]:
        timeline = self._attributed.timeline
        by_time = bools(lane.by_time for lane in self.lanes.listed)
        owners, begins = marks_in_order(self._depth)
        for block in _blocks(len(owners)):
            written = begins[block] | timeline.finished[self._row[owners[block]]]
            owner, is_begin = owners[block][written], begins[block][written]
            row, lane = self._row[owner], self._lane[owner]
            start, end, is_whole = timeline.start[row], timeline.end[row], by_time[lane] & timeline.finished[row]
            yield ExportedMarks(
                is_begin,
                np.where(is_begin, start, end) - self.manifest.origin_ns,
                lane,
                self._style[owner],
                self._attributed.inference[row],
                np.full(len(row), -1) if timeline.correlation is None else timeline.correlation[row],
                np.where(is_whole, end - start, -1),
            )

    def samples(self) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Positions in the manifest's counters, times and values."""
        counters = self._counters
        for block in _blocks(len(counters.time)):
            yield counters.of_series[block], counters.time[block] - self.manifest.origin_ns, counters.value[block]


def _blocks(count: int) -> Iterator[slice]:
    return (slice(start, start + _EVENTS_PER_BLOCK) for start in range(0, count, _EVENTS_PER_BLOCK))


def lay_out(attributed: Attribution, latest_ns: int = MAX_TIME_NS) -> ExportLayout:
    """Times are kept if they lie between 0 and `latest_ns`. Otherwise the file counts from the first."""
    timeline, rows, counters = attributed.timeline, np.flatnonzero(attributed.selected), attributed.counters
    tracks = [timeline.tracks[each] for each in np.unique(timeline.track[rows]).tolist()]
    pids = dict.fromkeys(each.pid for each in (*tracks, *counters.series))
    lanes = Lanes(timeline, pids)
    placed = [(rows, *_on_tracks(attributed, rows, lanes)), *_on_backends(attributed, rows, lanes)]
    row, lane, depth = map(np.concatenate, zip(*placed, strict=True))
    order = order_by(lane)
    row, lane, depth = row[order], lane[order], depth[order]
    style, styles = _styles(attributed, row, lane, lanes.listed)

    times = np.concatenate([timeline.start[rows], timeline.end[rows], counters.time])
    fits = times.min(initial=0) >= 0 and times.max(initial=0) <= latest_ns
    gaps, shown = timeline.gaps, set(tracks)
    manifest = Manifest(
        VERSION,
        0 if fits else int(times.min()),
        timeline.tracks,
        lanes.listed,
        [timeline.kinds[each] for each in np.unique(timeline.kind[rows])[:_MOST_KINDS_LISTED].tolist()],
        [each for each in timeline.thread_names.items() if each[0] in shown],
        {pid: name for pid, name in timeline.process_names.items() if pid in pids or len(rows) == len(timeline)},
        _counter_tracks(counters.series, lanes),
        list(zip(gaps.start.tolist(), gaps.end.tolist(), gaps.track.tolist(), strict=True)),
        _carried_diagnostics(attributed),
        timeline.recorded_until,
    )
    return ExportLayout(manifest, lanes, styles, attributed, row, lane, depth, style, counters)


def _on_tracks(attributed: Attribution, rows: Ints, lanes: Lanes) -> tuple[Ints, Ints]:
    """The lane and depth of each slice."""
    timeline = attributed.timeline
    parent = lookup(np.cumsum(attributed.selected) - 1, nearest_above(timeline.parent, attributed.selected, rows))
    by_time = unstacked_tracks(timeline, rows, parent)
    track, lane, depth = timeline.track[rows], np.zeros(len(rows), np.int32), depths(parent)
    bounds = [*np.flatnonzero(firsts(track)).tolist(), len(rows)]
    for own in map(slice, bounds[:-1], bounds[1:], strict=True):
        code, count = int(track[own.start]), 1
        if by_time[code]:
            # To a viewer, an unfinished slice lasts for ever.
            end = np.where(timeline.finished[rows[own]], timeline.end[rows[own]], MAX_TIME_NS + 1)
            lane[own], depth[own] = spread_out(timeline.start[rows[own]], end)
            count += int(lane[own].max())
        lane[own] += lanes.add_track(code, count, by_time=bool(by_time[code]))
    return lane, depth


def _on_backends(attributed: Attribution, rows: Ints, lanes: Lanes) -> Iterator[tuple[Ints, Ints, Ints]]:
    """The operators again, on a track for each backend: their rows, lanes and depths."""
    timeline, annotation = attributed.timeline, attributed.annotation
    rows = rows[(annotation.operator[rows] >= 0) & timeline.finished[rows]]
    backends = Codes[str]()
    backend = backends.of(each.backend for each in annotation.operators)[annotation.operator[rows]]
    for name, code in backends.items():
        if len(own := rows[backend == code]):
            own = own[order_by(timeline.start[own], -timeline.end[own])]
            lane, depth = spread_out(timeline.start[own], timeline.end[own])
            yield own, lane + lanes.add_backend(name or "unknown backend", int(lane.max()) + 1), depth


def _styles(attributed: Attribution, row: Ints, lane: Ints, lanes: list[Lane]) -> tuple[Ints, list[Style]]:
    timeline, operators = attributed.timeline, list(attributed.annotation.operators)
    layers, phases = attributed.slice_cells
    is_mirror = ints(each.track == MIRROR for each in lanes)[lane]
    shape = np.full(len(row), -1) if timeline.shape is None else np.where(is_mirror, -1, timeline.shape[row])
    text_of = cache(lambda code: shape_text(timeline.shapes[code]) if code >= 0 else "")
    columns = (timeline.kind[row], layers[row], phases[row], attributed.annotation.operator[row], is_mirror, shape)
    code, first = group_codes(*columns)

    def style(kind_code: int, layer: int, phase: int, operator_code: int, is_mirror: int, shape: int) -> Style:
        kind = timeline.kinds[kind_code]
        args = {"layer": LAYER_NAMES[layer] if layer >= 0 else "", "phase": PHASE_NAMES[phase] if phase >= 0 else ""}
        name, category = kind.name, kind.category
        if operator_code >= 0:
            operator = operators[operator_code]
            args |= {"operator": operator.name, "op_type": operator.op_type, "backend": operator.backend}
            if is_mirror:
                name, category = operator.name, "nntrace.backend"
        if not is_mirror:
            args |= {**dict(kind.args), SHAPES_ARG: text_of(shape)}
        return Style(name, category, {key: value for key, value in args.items() if value})

    return code, list(map(style, *(column[first].tolist() for column in columns), strict=True))


def _counter_tracks(series: list[Series], lanes: Lanes) -> list[CounterTrack]:
    tracks: dict[tuple[int, str], CounterTrack] = {}
    for number, each in enumerate(series):
        pid, label = lanes.pids[each.pid], each.name or "counter"
        while (pid, label) in tracks:
            label = f"{label} #{number}"
        tracks[pid, label] = CounterTrack(pid, label, each)
    return list(tracks.values())


def _carried_diagnostics(attributed: Attribution) -> dict[str, int]:
    """Those that reading the export will not find again."""
    carried = {note.code: count for note, count in attributed.timeline.diagnostics.counts.items()}
    if not attributed.selected.all():  # a filter may have taken away the slices that show a loss
        carried |= {each.code: each.count for each in attributed.diagnostics if each.is_loss}
    for note in (ReadNote.UNFINISHED_SLICE, TraceNote.OVERLAPPING_SLICES):
        carried.pop(note.code, None)
    return carried
