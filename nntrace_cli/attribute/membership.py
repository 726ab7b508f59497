"""Which inferences and runs count, and which slices each holds."""

from typing import NamedTuple

import numpy as np

from nntrace_cli.attribute.callers import RemoteWork
from nntrace_cli.columns.arrays import (
    Bools,
    Column,
    Ints,
    firsts,
    last_true,
    lookup,
    mask_of,
    max_by,
    min_by,
    take_rows,
    unique,
    without,
)
from nntrace_cli.columns.intervals import count_up_to, overlap
from nntrace_cli.columns.sorting import group_codes, order_by
from nntrace_cli.model.annotation import Annotation, Spans
from nntrace_cli.model.diagnostics import Diagnostics, TraceNote
from nntrace_cli.model.timeline import Gaps, Timeline
from nntrace_cli.runtimes.linking import innermost_in_process


class Stretches(NamedTuple):
    """Inferences or runs, sorted by row. On its own thread, each holds the slices from `row` up to `stop`."""

    row: Ints
    stop: Ints
    start: Ints
    end: Ints
    finished: Bools
    naming: Column

    def holding(self, rows: Ints) -> Ints:
        """The position of the stretch that holds each row, or -1. Of several, it is the latest to start."""
        if not len(self.row):
            return np.full(len(rows), -1, np.int32)
        latest = np.searchsorted(self.row, rows, "right") - 1
        lasts_longest = last_true(self.stop == np.maximum.accumulate(self.stop))
        holder = np.where(self.stop[latest] > rows, latest, lasts_longest[latest])
        return np.where((latest >= 0) & (self.stop[holder] > rows), holder, -1).astype(np.int32)

    def of_every_slice(self, count: int, numbers: Ints | None = None) -> Ints:
        """`holding` for all rows, or `numbers` at those positions."""
        # The answer only changes where a stretch starts or stops.
        edges = unique(np.concatenate([[0], self.row, self.stop]))
        holder = self.holding(edges)
        return np.repeat(holder if numbers is None else lookup(numbers, holder), np.diff(edges, append=count))

    def of_slices(self, remote: RemoteWork, numbers: Ints | None = None) -> Ints:
        """`of_every_slice`, with work on other threads in the stretch that it serves."""
        holder = self.of_every_slice(len(remote.is_local), numbers)
        holder[~remote.is_local] = -1
        holder[remote.row] = holder[remote.call]
        return holder


def stretches(timeline: Timeline, spans: Spans) -> Stretches:
    row, end = spans.row, spans.end
    stop = np.maximum(count_up_to(timeline.track, timeline.start, timeline.track[row], end - 1), row + 1)
    # Slices of no length at its very end are still inside it, if the stack says so.
    growing = np.flatnonzero(stop < len(timeline))
    while len(growing):
        following = stop[growing]
        growing = growing[(timeline.parent[following] >= row[growing]) & (timeline.end[following] <= end[growing])]
        stop[growing] += 1
        growing = growing[stop[growing] < len(timeline)]
    return Stretches(row, stop, timeline.start[row], end, spans.finished, spans.naming)


def find_runs(annotation: Annotation, notes: Diagnostics) -> Stretches:
    """A cut run lasts to its thread's last mark, or to that thread's next run."""
    timeline = annotation.timeline
    runs = take_rows(annotation.runs, order_by(annotation.runs.row))
    if not runs.finished.all():
        track = timeline.track[runs.row]
        until = max_by(timeline.track, timeline.end, len(timeline.tracks))[track]
        has_next = np.flatnonzero(~firsts(track)) - 1
        until[has_next] = timeline.start[runs.row[has_next + 1]]
        runs = runs._replace(end=np.where(runs.finished, runs.end, until))
        notes.add(TraceNote.INCOMPLETE_RUN, np.count_nonzero(~runs.finished))
    return stretches(timeline, runs)


def run_of(timeline: Timeline, runs: Stretches, rows: Ints, notes: Diagnostics) -> Ints:
    """The run that holds each slice of a calling thread, or that it joins by its start; -1 if there is none."""
    run = runs.holding(rows)
    others = np.flatnonzero(run < 0)
    run[others] = innermost_in_process(timeline, rows[others], runs.row, runs.end, notes)
    return run


def whole_inferences(
    annotation: Annotation, remote: RemoteWork, selected: Bools, notes: Diagnostics
) -> tuple[Stretches, list[tuple[str, int]]]:
    """The selected ones that the trace holds from start to end; and the name and length so far of those that it cut."""
    timeline, inferences = annotation.timeline, stretches(annotation.timeline, annotation.inferences)
    inferences, selected = _after_lost_start(annotation, inferences, remote, selected, notes)
    cut = [("", ns) for ns in _unmarked_inferences(annotation, inferences, remote, selected, notes)]
    inferences = _without_their_kernels(annotation, inferences, remote, notes)
    in_gap = _touch_a_gap(annotation, inferences, remote, timeline.gaps)
    notes.add(TraceNote.INFERENCE_IN_GAP, np.count_nonzero(in_gap))
    inferences = take_rows(inferences, selected[inferences.row] & ~in_gap)
    is_whole = inferences.finished & (inferences.end > inferences.start)
    # Only the last of a thread can have been cut by the end of the recording.
    track = timeline.track[inferences.row]
    last_whole = max_by(track[is_whole], inferences.row[is_whole], len(timeline.tracks))
    is_cut = ~inferences.finished & (inferences.row > last_whole[track])
    notes.add(TraceNote.CUT_INFERENCE, np.count_nonzero(is_cut))
    notes.add(TraceNote.LOST_INFERENCE, np.count_nonzero(~is_whole & ~is_cut))
    names = (each.name for each in inferences.naming[is_cut])
    cut += zip(names, (timeline.recorded_until - inferences.start[is_cut]).tolist(), strict=True)
    return take_rows(inferences, is_whole), cut


def _after_lost_start(
    annotation: Annotation, inferences: Stretches, remote: RemoteWork, selected: Bools, notes: Diagnostics
) -> tuple[Stretches, Bools]:
    """A ring buffer that overwrote the start cuts inferences as a later start would. Their slices prove nothing."""
    timeline = annotation.timeline
    if not len((gaps := timeline.gaps.at_start).end):
        return inferences, selected
    is_early = _touch_a_gap(annotation, inferences, remote, gaps)
    notes.add(TraceNote.CUT_INFERENCE, np.count_nonzero(is_early & selected[inferences.row]))
    early = lookup(is_early, inferences.of_slices(remote), False) | gaps.in_lost_start(timeline.track, timeline.start)
    return take_rows(inferences, ~is_early), selected & ~early


def _without_their_kernels(
    annotation: Annotation, inferences: Stretches, remote: RemoteWork, notes: Diagnostics
) -> Stretches:
    """The recording may end before the last inference's kernels. Any other that lacks some has lost them."""
    if not len(annotation.idle_launches) or not len(inferences.row):
        return inferences
    lacking = inferences.of_slices(remote)[annotation.idle_launches]
    lacking = lacking[lacking >= 0]
    is_cut = (lacking == inferences.start.argmax()) & (len(inferences.row) > 1)
    notes.add(TraceNote.LOST_DEVICE_WORK, np.count_nonzero(~is_cut))
    return inferences._replace(finished=inferences.finished & ~mask_of(lacking[is_cut], len(inferences.row)))


def _unmarked_inferences(
    annotation: Annotation, inferences: Stretches, remote: RemoteWork, selected: Bools, notes: Diagnostics
) -> list[int]:
    """Operators outside all inferences show one that lost its mark. Returns the lengths of those at the edges."""
    timeline = annotation.timeline
    if not (annotation.marks_every_inference and len(inferences.row)) or annotation.inferences_are_the_users:
        return []
    rows = np.flatnonzero((inferences.of_slices(remote) < 0) & (annotation.operator >= 0) & selected)
    rows = without(rows, annotation.device_work)
    if not len(rows):
        return []
    # A calling thread is judged by its own inferences, and a helper by all.
    track, caller, tracks = timeline.track[rows], timeline.track[inferences.row], len(timeline.tracks)
    track = np.where(mask_of(caller, tracks)[track], track, tracks)
    first = np.append(min_by(caller, inferences.start, tracks), inferences.start.min())[track]
    last = np.append(max_by(caller, inferences.start, tracks), inferences.start.max())[track]
    start, end = timeline.start[rows], timeline.end[rows]
    is_between = (start > first) & (start < last)
    notes.add(TraceNote.LOST_INFERENCE, len(np.unique(np.searchsorted(np.sort(inferences.start), start[is_between]))))
    edge, examples = group_codes(track[~is_between], (start > first)[~is_between].astype(np.int8))
    notes.add(TraceNote.CUT_INFERENCE, len(examples))
    lengths = max_by(edge, end[~is_between], len(examples)) - min_by(edge, start[~is_between], len(examples))
    return list(map(int, lengths))


def _touch_a_gap(annotation: Annotation, inferences: Stretches, remote: RemoteWork, gaps: Gaps) -> Bools:
    """A gap on a calling thread touches only its own inferences. One on a worker or a driver can touch any."""
    timeline = annotation.timeline
    if not len(gaps.track):
        return np.zeros(len(inferences.row), np.bool_)
    serves_others = mask_of(timeline.track[np.append(remote.row, annotation.unlinked)], len(timeline.tracks))
    track = np.where(lookup(serves_others, gaps.track, True), -1, gaps.track)
    # Doubled, so that a gap between two marks of the same time still has a length.
    is_instant = gaps.start == gaps.end
    gap_start, gap_end = 2 * gaps.start - is_instant, 2 * gaps.end
    # A cut inference ends with its last mark before the gap.
    start, end = 2 * inferences.start, 2 * inferences.end + ~inferences.finished
    own = timeline.track[inferences.row].astype(np.int64)
    touched: Bools = overlap(own, start, end, track, gap_start, gap_end) > 0
    return touched | (overlap(np.full(len(own), -1), start, end, track, gap_start, gap_end) > 0)
