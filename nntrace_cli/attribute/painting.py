"""Giving each instant to exactly one of the intervals that claim it."""

from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Ints
from nntrace_cli.columns.sorting import stable_order


class Claims(NamedTuple):
    """Intervals that compete within each context. The highest tier wins, then the latest start, then the later row."""

    context: Ints
    start: Ints
    end: Ints
    tier: Ints
    cell: Ints


class Painted(NamedTuple):
    """Disjoint stretches of time, sorted by context and start."""

    claim: Ints  # the row that won it
    start: Ints
    length: Ints


def paint(claims: Claims, window_start: Ints, window_end: Ints) -> Painted:
    """Resolve the claims, each cut to the window of its context."""
    # The windows are laid end to end on one axis, so that one sort serves them all.
    length = window_end - window_start
    shift = (np.cumsum(length) - length - window_start).take(claims.context)
    low, high = window_start.take(claims.context), window_end.take(claims.context)
    start = np.minimum(np.maximum(claims.start, low), high)
    points = np.concatenate([start + shift, np.maximum(np.minimum(claims.end, high), start) + shift])
    order = stable_order(points)
    points = points.take(order)
    position = np.empty(len(order), np.int32)
    position[order] = np.arange(len(order), dtype=np.int32)
    first, stop = position[: len(start)], position[len(start) :]

    position_bits = len(order).bit_length()
    narrow: type[np.signedinteger] = (
        np.int32 if position_bits + int(claims.tier.max(initial=0)).bit_length() < 32 else np.int64
    )
    best = _highest_over(first, stop, claims.tier.astype(narrow) << position_bits | first, len(order))
    width = np.diff(points)
    won = np.flatnonzero((best[:-1] >= 0) & (width > 0))
    claim = order.take(best.take(won) & ((1 << position_bits) - 1))
    return Painted(claim, points.take(won) - shift.take(claim), width.take(won))


def _highest_over(first: Ints, stop: Ints, value: Ints, count: int) -> Ints:
    """For each position, the highest value of the ranges [first, stop) that hold it, or -1.

    Two blocks of the same power of two cover a range. Blocks hand their value to their halves, largest first.
    """
    level = (np.frexp((stop - first).astype(np.float64))[1] - 1).astype(np.int8)
    best = np.full(count, -1, value.dtype)
    for height in range(level.max(initial=0), -1, -1):
        size = 1 << height
        best[size:] = np.maximum(best[size:], best[:-size])
        rows = np.flatnonzero(level == height)
        np.maximum.at(best, first.take(rows), value.take(rows))
        if height:
            np.maximum.at(best, stop.take(rows) - size, value.take(rows))
    return best
