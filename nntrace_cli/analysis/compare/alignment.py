"""Lining up two sequences of like nodes, of which one has more."""

import math
from collections.abc import Sequence

import numpy as np

_OTHER_NAME = 0.1  # against the logarithm of a ratio of times, so that names decide where times are alike
_MOST_CELLS = 1 << 24

type Item = tuple[str, float]  # a name and a time


def aligned(base: Sequence[Item], new: Sequence[Item]) -> list[tuple[int | None, int | None]]:
    """Pairs of positions. Order is kept, and the nodes left out are those that make the rest most alike.

    >>> aligned([("a1", 10), ("a2", 50)], [("a1", 10), ("a2", 900), ("a3", 50)])
    [(0, 0), (1, 2), (None, 1)]
    """
    if len(base) > len(new):
        return [(before, after) for after, before in aligned(new, base)]
    if are_reordered(base, new):
        return list(zip(*(np.argsort([time for _, time in side]).tolist() for side in (base, new)), strict=True))
    spare = len(new) - len(base)
    partners = _best_partners(base, new) if 0 < spare * len(base) < _MOST_CELLS else list(range(len(base)))
    return [*enumerate(partners), *((None, each) for each in sorted(set(range(len(new))) - set(partners)))]


def are_reordered(base: Sequence[Item], new: Sequence[Item]) -> bool:
    """Whether both have the same times, at other places."""
    if len(base) != len(new):
        return False
    before, after = (np.log1p([time for _, time in side]) for side in (base, new))
    in_place, by_time = np.ptp(after - before), np.ptp(np.sort(after) - np.sort(before))
    return bool(by_time < 2 * _OTHER_NAME and in_place > 4 * _OTHER_NAME)


def _best_partners(few: Sequence[Item], many: Sequence[Item]) -> list[int]:
    names, logs = np.array([name for name, _ in many], object), np.log1p([time for _, time in many])
    width = len(many) - len(few) + 1
    costs = np.zeros((len(few) + 1, width))  # of the first nodes, by how many have been skipped
    for at, (name, time) in enumerate(few):
        window = slice(at, at + width)
        step = np.abs(logs[window] - math.log1p(time)) + _OTHER_NAME * (names[window] != name)
        costs[at + 1] = np.minimum.accumulate(costs[at]) + step
    partners, skipped = [], width - 1
    for at in reversed(range(len(few))):
        skipped = int(np.argmin(costs[at + 1, : skipped + 1]))
        partners.append(at + skipped)
    return partners[::-1]
