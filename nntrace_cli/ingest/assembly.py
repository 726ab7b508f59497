"""From marks and whole slices in file order to one sorted, nested table."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Bools, Codes, Ints, firsts, gather, ints, last_true, lookup, max_by
from nntrace_cli.columns.intervals import count_up_to
from nntrace_cli.columns.sorting import order_by, sort_stretches, stable_order
from nntrace_cli.ingest.endless_invokes import PairedMarks, missing_ends
from nntrace_cli.ingest.nesting import count_overlaps, find_parents
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.ingest.pairing import pair, pair_by_name
from nntrace_cli.model.diagnostics import Diagnostics, TraceNote
from nntrace_cli.model.timeline import Gaps, Kind, Track
from nntrace_cli.support.limits import MAX_TIME_NS

NO_TIME = np.iinfo(np.int64).min


@dataclass
class MarkTable:
    time: Ints
    track: Ints
    kind: Ints
    is_begin: Bools

    def keep(self, rows: Ints) -> None:
        """In place, a column at a time, since marks are the largest thing in memory."""
        for name in vars(self):
            setattr(self, name, gather(getattr(self, name), rows))


class Slices(NamedTuple):
    track: Ints
    start: Ints
    end: Ints
    kind: Ints
    finished: Bools
    correlation: Ints | None = None
    shape: Ints | None = None

    def take(self, rows: Ints) -> Slices:
        return Slices._make(None if column is None else gather(column, rows) for column in self)

    def followed_by(self, other: Slices) -> Slices:
        def joined(own: Ints | None, others: Ints | None) -> Ints | None:
            if own is None and others is None:
                return None
            sides = ((own, len(self.track)), (others, len(other.track)))
            return np.concatenate([np.full(count, -1, np.int8) if each is None else each for each, count in sides])

        return Slices._make(map(joined, self, other, strict=True))


def assemble(
    marks: MarkTable,
    whole: Slices,
    gaps: Gaps,
    kinds: list[Kind],
    tracks: list[Track],
    unnested: Collection[int],
    diagnostics: Diagnostics,
) -> tuple[Slices, Ints]:
    """The slices in the order of a `Timeline`, and each one's parent. It uses up `marks`."""
    if unnested:
        _drop_repeated_begins(marks, unnested, diagnostics)
    slices, parent, unstacked_tracks = _pair_marks(marks, gaps, kinds, tracks, diagnostics)
    if len(whole.track) or len(unstacked_tracks):
        slices, parent = _nest_by_time(slices, parent, whole, unstacked_tracks, gaps, diagnostics)
    diagnostics.add(ReadNote.UNFINISHED_SLICE, np.count_nonzero(~slices.finished))
    return slices, parent


def _drop_repeated_begins(marks: MarkTable, unnested: Collection[int], diagnostics: Diagnostics) -> None:
    rows = np.flatnonzero(np.isin(marks.track, ints(unnested)))
    rows = rows[order_by(marks.track[rows], marks.time[rows])]
    repeats = rows[marks.is_begin[rows] & ~firsts(marks.track[rows], marks.is_begin[rows])]
    if len(repeats):
        diagnostics.add(ReadNote.REPEATED_ASYNC_BEGIN, len(repeats))
        marks.keep(np.delete(np.arange(len(marks.time)), repeats))


def _pair_marks(
    marks: MarkTable, gaps: Gaps, kinds: list[Kind], tracks: list[Track], diagnostics: Diagnostics
) -> tuple[Slices, Ints, Ints]:
    """Slices, their parents by the stack, and the tracks on which the stack does not give the hierarchy."""
    untimed = _sort(marks)
    starts_stack = _stack_starts(marks, gaps)
    pairs = pair(marks.is_begin, starts_stack)
    after = missing_ends(PairedMarks(marks.track, marks.kind, marks.is_begin, starts_stack, pairs), kinds, tracks)
    if len(after):
        diagnostics.add(ReadNote.END_SUPPLIED, len(after))
        rows = np.insert(np.arange(len(starts_stack)), after + 1, after)
        marks.keep(rows)
        supplied = ~firsts(rows)
        marks.is_begin[supplied], marks.kind[supplied] = False, -1
        starts_stack, untimed = starts_stack[rows] & ~supplied, None if untimed is None else untimed[rows]
        pairs = pair(marks.is_begin, starts_stack)
    begin, end = pairs.begin, pairs.end

    # A slice left open is known to last until the last mark of its stack.
    stack_ends = np.append(np.flatnonzero(starts_stack), [len(starts_stack)]) - 1
    unstacked = np.zeros(len(end), np.bool_)
    renamed = None
    if np.any((marks.kind >= 0) & ~marks.is_begin):
        name = lookup(Codes[str]().of(kind.name for kind in kinds), marks.kind)
        if renamed := pair_by_name(pairs, name, marks.is_begin, starts_stack):
            unstacked, end = renamed.end != end, renamed.end
            diagnostics.add(ReadNote.MISMATCHED_END, renamed.unknown_names)
    finished = end >= 0
    left_open = np.flatnonzero(~finished)
    end[left_open] = stack_ends[np.searchsorted(stack_ends, begin[left_open])]
    if renamed:
        cut_off = left_open[renamed.cut_off_by[left_open] >= 0]
        end[cut_off] = renamed.cut_off_by[cut_off]
    diagnostics.add(ReadNote.UNMATCHED_END, len(marks.time) - len(end) - np.count_nonzero(finished))

    track, start, kind = (gather(column, begin) for column in (marks.track, marks.time, marks.kind))
    slices = Slices(track, start, gather(marks.time, end), kind, finished)
    marks.keep(ints())
    if untimed is None:
        return slices, pairs.parent, np.unique(track[unstacked])
    finished &= ~untimed[end]
    unstacked_tracks = np.unique(track[unstacked | untimed[begin] | untimed[end]])
    kept = np.flatnonzero(~untimed[begin])
    return slices.take(kept), _renumbered(pairs.parent, kept), unstacked_tracks


def _sort(marks: MarkTable) -> Bools | None:
    """Sort by track and time, keeping file order among equals. Returns which marks had no time, if any."""
    untimed = marks.time == NO_TIME
    if any_untimed := untimed.any():
        # Such a mark borrows the time of the one before it on its track, so that it stays in place.
        by_track = stable_order(marks.track)
        lender = last_true(~untimed[by_track] | firsts(marks.track[by_track]))
        marks.time[by_track] = marks.time[by_track[lender]]
    order = stable_order(marks.track)
    marks.keep(order)
    rows, sources = sort_stretches(firsts(marks.track), marks.time)
    for column in (order, marks.time, marks.kind, marks.is_begin):
        column[rows] = column[sources]
    return untimed[order] if any_untimed else None


def _stack_starts(marks: MarkTable, gaps: Gaps) -> Bools:
    """Stacks start empty on each track, and again after each gap."""
    starts = firsts(marks.track)
    everywhere = gaps.track < 0
    if everywhere.any():
        starts |= firsts(np.searchsorted(np.sort(gaps.end[everywhere]), marks.time, "right"))
    after_gap = count_up_to(marks.track, marks.time, gaps.track[~everywhere], gaps.end[~everywhere] - 1)
    starts[after_gap[after_gap < len(starts)]] = True
    return starts


def _nest_by_time(
    paired: Slices, parent: Ints, whole: Slices, unstacked_tracks: Ints, gaps: Gaps, diagnostics: Diagnostics
) -> tuple[Slices, Ints]:
    """Find the hierarchy from times, on the tracks where the stack alone cannot give it."""
    by_time = np.isin(paired.track, whole.track) | np.isin(paired.track, unstacked_tracks)
    mixed = whole
    if by_time.any():
        moved = paired.take(np.flatnonzero(by_time))
        # What is open at a track's last mark may also hold whole slices that come after it.
        last_mark = max_by(moved.track, moved.end, int(moved.track.max()) + 1)[moved.track]
        open_at_last = ~moved.finished & (moved.end == last_mark)
        moved.end[open_at_last] = moved.start[open_at_last] - 1
        mixed = moved.followed_by(whole)
    still_open = np.flatnonzero(mixed.end < mixed.start)
    if len(still_open):
        last_moment = max_by(mixed.track, np.maximum(mixed.start, mixed.end), int(mixed.track.max()) + 1)
        track = mixed.track[still_open]
        mixed.end[still_open] = np.minimum(last_moment[track], _next_gap(gaps, track, mixed.start[still_open]))
    mixed = mixed.take(order_by(mixed.track, mixed.start, -mixed.end))
    if len(still_open):
        _end_with_enclosing(mixed)
        mixed = mixed.take(order_by(mixed.track, mixed.start, -mixed.end))
    mixed_parent = find_parents(mixed.track, mixed.start, mixed.end)
    diagnostics.add(TraceNote.OVERLAPPING_SLICES, count_overlaps(mixed.track, mixed.start, mixed.end, mixed_parent))
    stacked = np.flatnonzero(~by_time)
    if not len(stacked):
        return mixed, mixed_parent

    slices = paired.take(stacked).followed_by(mixed)
    parent = np.append(_renumbered(parent, stacked), np.where(mixed_parent < 0, -1, mixed_parent + len(stacked)))
    order = stable_order(slices.track)
    return slices.take(order), _renumbered(parent, order)


def _next_gap(gaps: Gaps, track: Ints, time: Ints) -> Ints:
    """When the first gap after each time ends, on its own track or on all. Nothing stays open past that."""
    order = order_by(gaps.track, gaps.end)
    gap_track, gap_end = np.append(gaps.track[order], [-2]), np.append(gaps.end[order], [MAX_TIME_NS])
    ends = []
    for on in (track, np.full(len(track), -1)):
        following = count_up_to(gap_track[:-1], gap_end, on, time)
        ends.append(np.where(gap_track[following] == on, gap_end[following], MAX_TIME_NS))
    earliest: Ints = np.minimum(*ends)
    return earliest


def _end_with_enclosing(slices: Slices) -> None:
    """An unfinished slice lasts no longer than the finished one in which it starts."""
    opening = np.where(slices.finished, slices.end, slices.start)
    order = order_by(slices.track, slices.start, -opening)
    parent = find_parents(slices.track[order], slices.start[order], opening[order])
    inside = ~slices.finished[order] & (parent >= 0)
    rows = order[inside]
    holder = order[parent[inside]]
    end = np.minimum(slices.end[rows], opening[holder])
    slices.end[rows] = end


def _renumbered(parent: Ints, rows: Ints) -> Ints:
    """The parent column of a table that is cut down or reordered to `rows`."""
    new_row = np.full(len(parent) + 1, -1, np.int32)
    new_row[rows] = np.arange(len(rows))
    return new_row[parent[rows]]
