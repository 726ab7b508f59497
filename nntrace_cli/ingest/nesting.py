"""The hierarchy of slices that come with a start and an end, but no stack."""

import numpy as np

from nntrace_cli.columns.arrays import Ints, firsts, last_true, lookup
from nntrace_cli.columns.trees import siblings


def find_parents(track: Ints, start: Ints, end: Ints) -> Ints:
    """The innermost earlier slice that wholly contains each, for slices sorted by track, start and longest first."""
    # A slice of no length at another's end is its sibling.
    reach_needed = np.maximum(end, start + 1)
    # Only a slice that is still open when the next one starts can be a parent.
    can_hold = np.zeros(len(start), np.bool_)
    can_hold[:-1] = (end[:-1] > start[1:]) & (track[:-1] == track[1:])
    holders = np.flatnonzero(can_hold).astype(np.int32)
    holders_before = np.cumsum(can_hold, dtype=np.int32) - can_hold
    parent = lookup(holders, _last_reaching(end[holders], holders_before, reach_needed))
    parent[parent < last_true(firsts(track))] = -1
    return parent


def _last_reaching(values: Ints, stop: Ints, needed: Ints) -> Ints:
    """For each query, the last position before `stop` whose value is at least `needed`; -1 if there is none.

    It searches a tree of maxima, leftwards and up and then down, so that no nesting costs more than n log n.

    >>> _last_reaching(np.array([9, 4, 6, 2]), stop=np.array([4, 4, 2]), needed=np.array([5, 10, 5])).tolist()
    [2, -1, 0]
    """
    position = stop - 1
    if not len(values):
        return position
    levels = [values]
    while len(levels[-1]) > 1:
        levels.append(np.maximum.reduceat(levels[-1], np.arange(0, len(levels[-1]), 2)))

    hopeless = (position < 0) | (np.maximum.accumulate(values)[position] < needed)
    position[hopeless] = -1
    searching = np.flatnonzero(~hopeless & (values[position] < needed))
    reached_at = []
    for level in levels:
        # All to the right of this node has been ruled out, and so the node above its left neighbour comes next.
        node = position[searching]
        reaches = level[node] >= needed[searching]
        node[~reaches] -= 1
        reaches |= level[node] >= needed[searching]
        node[~reaches] = (node[~reaches] - 1) >> 1
        position[searching] = node
        reached_at.append(searching[reaches])
        searching = searching[~reaches]
    for height in range(len(levels) - 1, 0, -1):
        searching = np.append(searching, reached_at[height])
        below = levels[height - 1]
        right = np.minimum(position[searching] * 2 + 1, len(below) - 1)
        position[searching] = right - (below[right] < needed[searching])
    return position


def count_overlaps(track: Ints, start: Ints, end: Ints, parent: Ints) -> int:
    """How many slices start before their elder sibling has ended."""
    elder, younger = siblings(track, parent)
    return int(np.count_nonzero(start[younger] < end[elder]))
