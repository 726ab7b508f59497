"""What to write, whatever the format: slices on lanes, their arguments, counter samples and the manifest."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nntrace_cli.analysis.slices import slice_cells
from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.attribute.membership import chosen_pids
from nntrace_cli.columns.arrays import Bools, Codes, Floats, Ints, bools, firsts, ints, lookup
from nntrace_cli.columns.sorting import group_codes, order_by
from nntrace_cli.columns.trees import nearest_above
from nntrace_cli.ingest.manifest import MIRROR, VERSION, CounterTrack, Lane, Manifest
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.model.diagnostics import TraceNote, all_notes
from nntrace_cli.model.timeline import Counters, Series
from nntrace_cli.model.vocabulary import LAYER_NAMES, PHASE_NAMES
from nntrace_cli.store.timeline.lanes import Lanes
from nntrace_cli.store.timeline.stacking import depths, marks_in_order, spread_out, unstacked_tracks
from nntrace_cli.support.limits import MAX_TIME_NS

_EVENTS_PER_BLOCK = 1 << 16
_MOST_KINDS_LISTED = 1 << 16
# Reading the export finds these again.
_FOUND_AGAIN = {
    ReadNote.UNFINISHED_SLICE,
    ReadNote.OVERLAPPING_SLICES,
    *(note for note in all_notes().values() if note not in (*ReadNote, TraceNote.EVENT_CAP)),
}


class Style(NamedTuple):
    """What many slices have in common."""

    name: str
    category: str
    args: dict[str, str]


class Marks(NamedTuple):
    """Begins and ends. A number that a slice does not have is -1."""

    is_begin: Bools
    time: Ints
    lane: Ints
    style: Ints
    inference: Ints
    correlation: Ints
    duration: Ints  # only of finished slices on lanes that are read by time


@dataclass(frozen=True)
class Layout:
    manifest: Manifest
    lanes: Lanes
    styles: list[Style]
    _found: Attribution
    _row: Ints  # of the timeline, by lane and with parents first; a mirrored slice is here twice
    _lane: Ints
    _depth: Ints
    _style: Ints
    _counters: Counters

    def marks(self) -> Iterator[Marks]:
        timeline = self._found.timeline
        by_time = bools(lane.by_time for lane in self.lanes.listed)
        owners, begins = marks_in_order(self._depth)
        for block in _blocks(len(owners)):
            written = begins[block] | timeline.finished[self._row[owners[block]]]
            owner, is_begin = owners[block][written], begins[block][written]
            row, lane = self._row[owner], self._lane[owner]
            start, end, is_whole = timeline.start[row], timeline.end[row], by_time[lane] & timeline.finished[row]
            yield Marks(
                is_begin,
                np.where(is_begin, start, end) - self.manifest.origin_ns,
                lane,
                self._style[owner],
                self._found.inference[row],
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


def lay_out(found: Attribution, latest_ns: int = MAX_TIME_NS) -> Layout:
    """Times are kept if they lie between 0 and `latest_ns`. Otherwise the file counts from the first."""
    timeline, rows, counters = found.timeline, np.flatnonzero(found.selected), _chosen_counters(found)
    tracks = [timeline.tracks[each] for each in np.unique(timeline.track[rows]).tolist()]
    pids = dict.fromkeys(each.pid for each in (*tracks, *counters.series))
    lanes = Lanes(timeline, pids)
    placed = [(rows, *_on_tracks(found, rows, lanes)), *_on_backends(found, rows, lanes)]
    row, lane, depth = map(np.concatenate, zip(*placed, strict=True))
    order = order_by(lane)
    row, lane, depth = row[order], lane[order], depth[order]
    style, styles = _styles(found, row, lane, lanes.listed)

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
        _carried_diagnostics(found),
    )
    return Layout(manifest, lanes, styles, found, row, lane, depth, style, counters)


def _on_tracks(found: Attribution, rows: Ints, lanes: Lanes) -> tuple[Ints, Ints]:
    """The lane and depth of each slice."""
    timeline = found.timeline
    parent = lookup(np.cumsum(found.selected) - 1, nearest_above(timeline.parent, found.selected, rows))
    by_time = unstacked_tracks(timeline, rows, parent)
    track, lane, depth = timeline.track[rows], np.zeros(len(rows), np.int32), depths(parent)
    bounds = np.append(np.flatnonzero(firsts(track)), len(rows)).tolist()
    for own in map(slice, bounds, bounds[1:]):
        code, count = int(track[own.start]), 1
        if by_time[code]:
            # To a viewer, an unfinished slice lasts for ever.
            end = np.where(timeline.finished[rows[own]], timeline.end[rows[own]], MAX_TIME_NS + 1)
            lane[own], depth[own] = spread_out(timeline.start[rows[own]], end)
            count += int(lane[own].max())
        lane[own] += lanes.add_track(code, count, by_time=bool(by_time[code]))
    return lane, depth


def _on_backends(found: Attribution, rows: Ints, lanes: Lanes) -> Iterator[tuple[Ints, Ints, Ints]]:
    """The operators again, on a track for each backend: their rows, lanes and depths."""
    timeline, labels = found.timeline, found.labels
    rows = rows[(labels.operator[rows] >= 0) & timeline.finished[rows]]
    backends = Codes[str]()
    backend = backends.of(each.backend for each in labels.operators)[labels.operator[rows]]
    for name, code in backends.items():
        if len(own := rows[backend == code]):
            own = own[order_by(timeline.start[own], -timeline.end[own])]
            lane, depth = spread_out(timeline.start[own], timeline.end[own])
            yield own, lane + lanes.add_backend(name or "unknown backend", int(lane.max()) + 1), depth


def _styles(found: Attribution, row: Ints, lane: Ints, lanes: list[Lane]) -> tuple[Ints, list[Style]]:
    timeline, operators = found.timeline, list(found.labels.operators)
    layers, phases = slice_cells(found)
    is_mirror = ints(each.track == MIRROR for each in lanes)[lane]
    columns = (timeline.kind[row], layers[row], phases[row], found.labels.operator[row], is_mirror)
    code, first = group_codes(*columns)

    def style(kind_code: int, layer: int, phase: int, operator_code: int, is_mirror: int) -> Style:
        kind = timeline.kinds[kind_code]
        args = {"layer": LAYER_NAMES[layer] if layer >= 0 else "", "phase": PHASE_NAMES[phase] if phase >= 0 else ""}
        name, category = kind.name, kind.category
        if operator_code >= 0:
            operator = operators[operator_code]
            args |= {"operator": operator.name, "op_type": operator.op_type, "backend": operator.backend}
            if is_mirror:
                name, category = operator.name, "nntrace.backend"
        if not is_mirror:
            args.update(kind.args)
        return Style(name, category, {key: value for key, value in args.items() if value})

    return code, list(map(style, *(column[first].tolist() for column in columns)))


def _chosen_counters(found: Attribution) -> Counters:
    counters = found.timeline.counters
    if found.filters.process is None:
        return counters
    pids = chosen_pids(found.timeline, found.filters.process)
    chosen = bools(each.pid in pids for each in counters.series)
    rows = chosen[counters.of_series]
    series = [each for each in counters.series if each.pid in pids]
    return Counters(series, np.cumsum(chosen)[counters.of_series[rows]] - 1, counters.time[rows], counters.value[rows])


def _counter_tracks(series: list[Series], lanes: Lanes) -> list[CounterTrack]:
    tracks: dict[tuple[int, str], CounterTrack] = {}
    for number, each in enumerate(series):
        pid, label = lanes.pids[each.pid], each.name or "counter"
        while (pid, label) in tracks:
            label = f"{label} #{number}"
        tracks[pid, label] = CounterTrack(pid, label, each)
    return list(tracks.values())


def _carried_diagnostics(found: Attribution) -> dict[str, int]:
    again = set(_FOUND_AGAIN)
    if not found.selected.all():
        again.remove(TraceNote.INFERENCE_IN_GAP)  # the filter may have taken away the slices that show the loss
    elif "onnxruntime" in found.runtimes:
        again.add(TraceNote.EVENT_CAP)
    return {note.code: count for note, count in found.timeline.diagnostics.counts.items() if note not in again}
