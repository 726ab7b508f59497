"""Viewers want slices that nest. These functions say which do, and spread the others over several rows."""

from heapq import heappush, heapreplace

import numpy as np

from nntrace_cli.columns.arrays import Bools, Ints, ints, mask_of
from nntrace_cli.columns.intervals import count_up_to
from nntrace_cli.columns.sorting import order_by, stable_order
from nntrace_cli.columns.trees import siblings
from nntrace_cli.model.timeline import Gaps, Timeline

_NESTING_ROWS = 8  # further rows hold no children, so that thousands of overlaps still cost n log n


def unstacked_tracks(timeline: Timeline, rows: Ints, parent: Ints) -> Bools:
    """The tracks that begins and ends alone would not bring back as they are. `parent` is a position in `rows`."""
    track, start, end, finished = (
        each[rows] for each in (timeline.track, timeline.start, timeline.end, timeline.finished)
    )
    first_stack, last_stack = (_gaps_before(timeline.gaps, track, time) for time in (start, end))
    odd = (first_stack != last_stack) | (~finished & (parent >= 0) & finished[parent])
    elder, younger = siblings(track, parent)
    left_open = ~finished[elder] & (first_stack[elder] == first_stack[younger])
    odd[elder[left_open | (start[younger] < end[elder])]] = True
    if timeline.correlation is not None:
        odd |= timeline.correlation[rows] >= 0
    return mask_of(track[odd], len(timeline.tracks))


def _gaps_before(gaps: Gaps, track: Ints, time: Ints) -> Ints:
    """A number that changes wherever a reader empties the track's stack."""
    count = np.searchsorted(np.sort(gaps.end[gaps.track < 0]), time, "right")
    if len(own := np.flatnonzero(gaps.track >= 0)):
        own = own[order_by(gaps.track[own], gaps.end[own])]
        count += count_up_to(gaps.track[own], gaps.end[own], track, time)
    return count


def spread_out(start: Ints, end: Ints) -> tuple[Ints, Ints]:
    """A row and a depth for each slice, such that every row nests. They are sorted by start, and longest first."""
    if np.all(end[:-1] <= start[1:]):
        return np.zeros(len(start), np.int64), np.zeros(len(start), np.int64)
    stacks: list[list[int]] = [[] for _ in range(_NESTING_ROWS)]
    flat: list[tuple[int, int]] = []  # when each further row is free
    rows: list[int] = []
    levels: list[int] = []
    previous = None
    for times in zip(start.tolist(), end.tolist(), strict=True):
        begins, ends = times
        for row, stack in enumerate(stacks):  # noqa: B007 - the row is the answer
            while stack and stack[-1] <= begins:
                stack.pop()
            if not stack or ends <= stack[-1]:
                level = len(stack)
                stack.append(ends)
                break
        else:
            if times == previous:  # of two equal slices, the first must stay the parent
                row, level = rows[-1], levels[-1] + 1
            elif flat and flat[0][0] <= begins:
                row, level = flat[0][1], 0
                heapreplace(flat, (ends, row))
            else:
                row, level = _NESTING_ROWS + len(flat), 0
                heappush(flat, (ends, row))
        rows.append(row)
        levels.append(level)
        previous = times
    return ints(rows), ints(levels)


def marks_in_order(depth: Ints) -> tuple[Ints, Bools]:
    """For a forest with parents before children: the slice of each begin and end as a stack meets them, and which."""
    is_begin = mask_of(2 * np.arange(len(depth)) - depth, 2 * len(depth))
    ends = np.flatnonzero(~is_begin)
    depth_of_end = ends - 2 * np.arange(len(ends)) - 1
    owner = np.empty(len(is_begin), np.int64)
    owner[is_begin] = np.arange(len(depth))
    owner[ends[stable_order(depth_of_end)]] = stable_order(depth)  # within one depth, slices end in order
    return owner, is_begin
