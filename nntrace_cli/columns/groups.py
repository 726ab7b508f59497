"""Statistics of many groups at once."""

from functools import partial

import numpy as np

from nntrace_cli.columns.arrays import Column, Floats, Ints
from nntrace_cli.columns.sorting import order_by
from nntrace_cli.support.parallel import map_ranges

STATISTICS = ("count", "min_ns", "avg_ns", "max_ns", "total_ns", "std_ns", "p50_ns", "p90_ns", "p99_ns")


class Groups:
    """Non-negative integers, sorted within groups 0 to `count` - 1. Figures of an empty group are NaN."""

    def __init__(self, group: Ints, values: Ints, count: int) -> None:
        value_bits = int(values.max(initial=0)).bit_length()
        if value_bits + count.bit_length() < 63:
            self._values = np.left_shift(group, value_bits, dtype=np.int64)
            self._values |= values
            self._values.sort()
            bounds = np.searchsorted(self._values, np.arange(count + 1) << value_bits)
            self._values &= (1 << value_bits) - 1
        else:
            order = order_by(group, values)
            self._values, bounds = values[order], np.searchsorted(group[order], np.arange(count + 1))
        self.count = np.diff(bounds)
        self._filled = np.flatnonzero(self.count)
        self._first = bounds[self._filled]

    def _by_group(self, figures: Column, empty: float = np.nan) -> Column:
        column = np.full(len(self.count), empty)
        column[self._filled] = figures
        return column

    def total(self) -> Ints:
        return self._by_group(np.add.reduceat(self._values, self._first), 0)

    def percentile(self, percent: float) -> Floats:
        """By linear interpolation between the two nearest values, as numpy's is."""
        position = (self.count[self._filled] - 1) * percent / 100
        low, high = (self._values[self._first + nearest(position).astype(np.int64)] for nearest in (np.floor, np.ceil))
        return self._by_group(low + (high - low) * (position % 1))

    def _squared_deviations(self, average: Floats, part: slice) -> tuple[slice, Floats]:
        values = self._values[part]
        groups = slice(np.searchsorted(self._first, part.start, "right") - 1, np.searchsorted(self._first, part.stop))
        first = np.maximum(self._first[groups] - part.start, 0)
        deviation = values - np.repeat(average[groups], np.diff(first, append=len(values)))
        return groups, np.add.reduceat(deviation * deviation, first)

    def statistics(self) -> dict[str, Column]:
        """The columns of `STATISTICS`. The standard deviation is the sample's. An empty group's min and max are 0."""
        size, total = self.count[self._filled], self.total()
        average = total[self._filled] / size
        squares = np.zeros(len(size))
        for groups, sums in map_ranges(partial(self._squared_deviations, average), len(self._values)):
            squares[groups] += sums
        return {
            "count": self.count,
            "min_ns": self._by_group(self._values[self._first], 0),
            "avg_ns": self._by_group(average),
            "max_ns": self._by_group(self._values[self._first + size - 1], 0),
            "total_ns": total,
            "std_ns": self._by_group(np.sqrt(squares / np.where(size > 1, size - 1, np.nan))),
            **{f"p{percent}_ns": self.percentile(percent) for percent in (50, 90, 99)},
        }
