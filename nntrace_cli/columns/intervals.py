"""Half-open intervals in groups, such as slices on threads."""

import numpy as np

from nntrace_cli.columns.arrays import Bools, Ints, join, sum_by
from nntrace_cli.columns.sorting import order_by
from nntrace_cli.support.parallel import map_ranges


def on_one_axis(groups: list[Ints], times: list[Ints]) -> list[Ints]:
    """Map (group, time) pairs to single integers in the same order, so that one search serves every group.

    >>> on_one_axis([np.array([0, 0, 1, 1])], [np.array([10, 19, 10, 12])])[0].tolist()
    [0, 9, 10, 12]
    """
    group, time = join(groups), join(times)
    if len(time):
        group -= group.min()
        span = int(time.max()) - int(time.min()) + 1
        if span * (int(group.max()) + 1) >> 63:
            time, span = np.unique(time, return_inverse=True)[1], len(time)
        time = group * span + (time - time.min())
    return np.split(time, np.cumsum([len(part) for part in times])[:-1])


def count_up_to(group: Ints, time: Ints, at_group: Ints, at_time: Ints) -> Ints:
    """For rows sorted by group and time: how many come at or before each (at_group, at_time).

    It is a binary search of all the queries at once, and never touches most rows.

    >>> count_up_to(np.array([0, 1, 1]), np.array([50, 10, 30]), np.array([1]), np.array([20])).tolist()
    [2]
    """
    at_group = at_group.astype(group.dtype)
    low, high = np.searchsorted(group, at_group, "left"), np.searchsorted(group, at_group, "right")
    for step in (1 << power for power in reversed(range(int((high - low).max(initial=0)).bit_length()))):
        low += step * ((low + step <= high) & (time.take(low + (step - 1), mode="clip") <= at_time))
    return low


def merge(group: Ints, start: Ints, end: Ints) -> tuple[Ints, Ints, Ints]:
    """The union of each group's intervals, as disjoint intervals sorted by group and start.

    >>> [each.tolist() for each in merge(np.array([0, 0, 1]), start=np.array([0, 3, 2]), end=np.array([5, 8, 4]))]
    [[0, 1], [0, 2], [8, 4]]
    """
    if not len(group):
        return group, start, end
    order = order_by(group, start)
    group, start, end = group[order], start[order], end[order]
    axis_start, axis_end = on_one_axis([group, group], [start, end])
    begins = np.flatnonzero(np.append(True, axis_start[1:] > np.maximum.accumulate(axis_end)[:-1]))
    return group[begins], start[begins], np.maximum.reduceat(end, begins)


def covered(group: Ints, start: Ints, end: Ints, count: int) -> Ints:
    """How much time the intervals of each of `count` groups cover."""
    group, start, end = merge(group, start, end)
    return sum_by(group, end - start, count)


def overlap(group: Ints, start: Ints, end: Ints, of_group: Ints, of_start: Ints, of_end: Ints) -> Ints:
    """How much of each interval the `of_` intervals of its group cover."""
    of_group, of_start, of_end = merge(of_group, of_start, of_end)
    if not len(of_group):
        return np.zeros(len(group), np.int64)
    through: Ints = np.append([0], np.cumsum(of_end - of_start))

    def covered_before(own_group: Ints, time: Ints) -> Ints:
        starts, moments = on_one_axis([of_group, own_group], [of_start, time])
        last = np.searchsorted(starts, moments, "right") - 1
        to_come: Ints = np.maximum(of_end.take(last) - time, 0) * ((last >= 0) & (of_group.take(last) == own_group))
        return through.take(last + 1) - to_come

    parts = map_ranges(
        lambda part: covered_before(group[part], end[part]) - covered_before(group[part], start[part]), len(group)
    )
    return join(parts)


def overlaps_another(group: Ints, start: Ints, end: Ints) -> Bools:
    """Whether each interval shares time with another of its group."""
    order = order_by(group, start)
    axis_start, axis_end = on_one_axis([group[order]] * 2, [start[order], end[order]])
    shared = np.zeros(len(order), np.bool_)
    shared[order[1:]] = axis_start[1:] < np.maximum.accumulate(axis_end)[:-1]
    shared[order[:-1]] |= axis_start[1:] < axis_end[:-1]
    return shared
