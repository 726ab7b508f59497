"""Keeping a long recording's slices for a sample of its inferences. The others borrow theirs.

Inferences borrow only within a group that has one workload and the same calls, so every count stays exact. Operators
are never sampled, since every verdict rests on their low percentiles and their tails.
"""

from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import (
    Bools,
    ColumnTuple,
    Ints,
    join,
    mask_of,
    max_by,
    min_by,
    ranges,
    spread,
    sum_by,
    take_rows,
)
from nntrace_cli.columns.sorting import group_codes, order_by
from nntrace_cli.model.profile import AmountTable, Profile
from nntrace_cli.support.parallel import map_ranges

MOST_INFERENCES = 10_000  # a model is kept whole unless it has more than these,
MOST_ROWS = 500_000  # and more slices than these
_ROWS_WANTED = 150_000
_FEWEST_SAMPLED = 500
_FEWEST_OF_A_GROUP = 3
_ALWAYS_KEPT = 50  # of the first inferences, and of the slowest


class Sample(NamedTuple):
    group: Ints  # of each inference; all of group 0 are kept
    kept: Ints

    def lenders(self, latency: Ints) -> Ints:
        """For each inference, the kept one of its group that is nearest in the order of latency."""
        order = order_by(self.group, latency)
        place, group = np.arange(len(order)), self.group[order]
        kept = np.flatnonzero(mask_of(self.kept, len(order))[order])
        after = np.searchsorted(kept, place)
        before, after = kept.take(after - 1, mode="clip"), kept.take(after, mode="clip")
        distance = [np.where(group[each] == group, abs(each - place), len(order)) for each in (before, after)]
        if (np.minimum(*distance) == len(order)).any():
            raise ValueError("a group of inferences has none in the sample")
        lenders = np.empty_like(order)
        lenders[order] = order[np.where(distance[0] < distance[1], before, after)]
        return lenders

    def rows_of[Table: ColumnTuple](self, table: Table) -> Table:
        """Those of the kept inferences, which are numbered anew."""
        part, inference, *rest = take_rows(table, mask_of(self.kept, len(self.group))[table[1]])
        return type(table)(*(part, np.searchsorted(self.kept, inference), *rest))


def sample_of(profile: Profile) -> Sample | None:
    """For one model. None if its slices are to be kept whole."""
    latency, spans = profile.inferences.latency, profile.spans
    times, rows = AmountTable(spans.name, spans.inference, spans.end - spans.start), len(spans.name)
    count = len(latency)
    if count <= MOST_INFERENCES or rows <= MOST_ROWS:
        return None
    group, first = group_codes(profile.inferences.workload, _fingerprints(times, spans.slices, count))
    # What a figure of one inference reads: the first, the last and the longest; and warm-up, which is set-up.
    is_ordinary = profile.counted & (np.arange(count) >= _ALWAYS_KEPT)
    longest = _longest(times, is_ordinary)
    last = max_by(group, np.arange(count), len(first))
    is_ordinary[join([first, last, np.argsort(latency, kind="stable")[-_ALWAYS_KEPT:], longest])] = False
    group = np.where(is_ordinary, group + 1, 0)

    sizes, wanted = np.bincount(group), max(_ROWS_WANTED * count // rows, _FEWEST_SAMPLED)
    shares = np.maximum(sizes * wanted // count, max(wanted // (2 * len(first)), _FEWEST_OF_A_GROUP))
    shares = np.append(sizes[0], np.minimum(sizes, shares)[1:])
    own, step = spread(0 * shares, shares)
    middles = (np.cumsum(sizes) - sizes)[own] + (2 * step + 1) * sizes[own] // (2 * shares[own])
    return Sample(group, np.sort(order_by(group, latency)[middles])) if 2 * len(middles) < count else None


def _fingerprints(times: AmountTable, calls: Ints, count: int) -> Ints:
    """Equal for inferences that call each part equally often. The sums wrap around."""
    weights = np.random.PCG64(0).random_raw(int(times.part.max(initial=0)) + 1).view(np.int64)

    def of(rows: slice) -> Ints:
        return sum_by(times.inference[rows], weights.take(times.part[rows]) * calls[rows], count)

    return sum(map_ranges(of, len(calls)), np.zeros(count, np.int64))


def _longest(times: AmountTable, among: Bools) -> Ints:
    """The inference in which each part takes most time."""
    parts, count = int(times.part.max(initial=0)) + 1, len(among)
    if parts * count > 8 * len(times.part):  # too sparse for a table
        visit, first = group_codes(times.part, times.inference)
        part, inference = times.part[first], times.inference[first]
        time = sum_by(visit, times.amount, len(first)) * among[inference]
        is_longest = time == max_by(part, time, parts)[part]
        return min_by(part[is_longest], inference[is_longest], parts, count - 1)
    place = np.multiply(times.part, count, dtype=np.int64)
    place += times.inference
    table = sum_by(place, times.amount, parts * count).reshape(parts, count)
    table[:, ~among] = 0
    return np.asarray(table.argmax(axis=1))


def borrowed[Table: ColumnTuple](table: Table, lenders: Ints) -> Table:
    """With its lender's rows for every inference, by inference and part."""
    table = take_rows(table, order_by(table[1], table[0]))
    bounds = np.searchsorted(table[1], np.arange(len(lenders) + 1))
    part, _, *rest = take_rows(table, ranges(bounds[lenders], bounds[lenders + 1]))
    inference = np.repeat(np.arange(len(lenders), dtype=np.int32), np.diff(bounds)[lenders])
    return type(table)(*(part, inference, *rest))


def borrowers(lenders: Ints) -> AmountTable:
    """`Profile.borrowers`."""
    inference = np.flatnonzero(lenders != np.arange(len(lenders)))
    return AmountTable(0 * inference, inference, np.bincount(lenders)[lenders[inference]])
