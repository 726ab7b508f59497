"""Column arithmetic that numpy lacks. Nothing here knows about traces."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from nntrace_cli.support.parallel import map_ranges

# The aliases tell the reader what a column holds. Widths vary, to save memory.
type Column = npt.NDArray[Any]
type Ints = Column
type Floats = Column
type Bools = Column

type ColumnTuple = tuple[Any, ...]


class Codes[Key: Hashable](dict[Key, int]):
    """Numbers distinct values from 0 in order of first sight: `codes[value]`. `list(codes)` has them all."""

    def __missing__(self, key: Key) -> int:
        code = self[key] = len(self)
        return code

    def of(self, keys: Iterable[Key]) -> Ints:
        return np.fromiter(map(self.__getitem__, keys), np.int32)

    def decode(self, codes: Ints) -> Iterable[Key]:
        return map(list(self).__getitem__, codes.tolist())


class Growing:
    """A column that is appended to. Unlike a list of parts, it needs no second copy at the end."""

    def __init__(self, dtype: npt.DTypeLike) -> None:
        self._dtype = dtype
        self._bytes = bytearray()

    def append(self, values: Column) -> None:
        self._bytes += np.ascontiguousarray(values, self._dtype).data.cast("B") if len(values) else b""

    def convert(self, change: Callable[[Column], Column]) -> None:
        """In place. `change` may return its argument, if it has nothing to do."""
        values = self.view()
        if (changed := change(values)) is not values:
            values[:] = changed

    def view(self) -> Column:
        """It cannot grow while this is in use."""
        return np.frombuffer(self._bytes, self._dtype)


def ints(values: Iterable[int] = ()) -> Ints:
    return np.fromiter(values, np.int64)


def bools(values: Iterable[object]) -> Bools:
    return np.fromiter(map(bool, values), np.bool_)


def join(parts: Sequence[Column], dtype: npt.DTypeLike = np.int64) -> Column:
    """Concatenate, also when there are no parts."""
    return np.concatenate([np.empty(0, dtype), *parts], dtype=dtype, casting="unsafe")


def narrow(values: Ints) -> Ints:
    """In the smallest signed type that holds them."""
    largest = max(int(values.max(initial=0)), -int(values.min(initial=0)) - 1)
    return values.astype(np.min_scalar_type(-largest - 1), copy=False)


def mask_of(rows: Ints, length: int) -> Bools:
    mask = np.zeros(length, np.bool_)
    mask[rows] = True
    return mask


def gather(column: Column, rows: Ints) -> Column:
    """`column[rows]`, on every core."""
    gathered = np.empty(len(rows), column.dtype)
    map_ranges(lambda part: column.take(rows[part], out=gathered[part], mode="wrap"), len(rows))
    return gathered


def take_rows[Table: ColumnTuple](table: Table, rows: Ints | Bools | slice) -> Table:
    """Some rows of a named tuple of columns."""
    return type(table)(*(column[rows] for column in table))


def stack_rows[Table: ColumnTuple](*tables: Table) -> Table:
    """Named tuples of columns, one after another."""
    if len(tables) == 1:
        return tables[0]
    return type(tables[0])(*map(np.concatenate, zip(*tables, strict=True)))


def lookup(values: Column, rows: Ints, missing: int = -1) -> Column:
    """`values[rows]`, with `missing` where a row is -1. It copies `values`, so use it for many rows; else `pick`."""
    return np.append(values, np.array(missing).astype(values.dtype)).take(rows)


def pick(values: Column, rows: Ints, missing: int = -1) -> Column:
    """The same result as `lookup`, but slower for each row and with no copy: for a few rows of a long column."""
    picked = np.full(len(rows), missing).astype(values.dtype)
    present = rows >= 0
    picked[present] = values[rows[present]]
    return picked


def _reduce_by(combine: np.ufunc, group: Ints, values: Ints, count: int, initial: int) -> Ints:
    figures = np.full(count + 1, initial, np.int64)  # the extra last one takes group -1
    # `ufunc.at` is twenty times slower unless the dtype is numpy's own object, which an unpickled one is not.
    combine.at(figures, group, values.astype(np.int64, copy=False).view(np.int64))
    return figures[:count]


def sum_by(group: Ints, values: Ints, count: int) -> Ints:
    """Exact sums for groups 0 to count - 1. Values in group -1 are left out."""
    return _reduce_by(np.add, group, values, count, 0)


def max_by(group: Ints, values: Ints, count: int, initial: int = np.iinfo(np.int64).min) -> Ints:
    return _reduce_by(np.maximum, group, values, count, initial)


def min_by(group: Ints, values: Ints, count: int, initial: int = np.iinfo(np.int64).max) -> Ints:
    return _reduce_by(np.minimum, group, values, count, initial)


def firsts(*keys: Column) -> Bools:
    """True where a stretch of equal keys begins."""
    first = np.ones(len(keys[0]), np.bool_)
    np.not_equal(keys[0][1:], keys[0][:-1], out=first[1:])
    for key in keys[1:]:
        first[1:] |= key[1:] != key[:-1]
    return first


def last_true(mask: Bools) -> Ints:
    """For each position, the latest one at or before it where `mask` holds; -1 before the first.

    >>> last_true(bools([0, 1, 0, 0, 1])).tolist()
    [-1, 1, 1, 1, 4]
    """
    rows = np.flatnonzero(mask).astype(np.int32)
    return np.repeat(np.append(np.int32(-1), rows), np.diff(rows, prepend=0, append=len(mask)))


def ranges(low: Ints, high: Ints) -> Ints:
    """Every position of the ranges [low, high), one range after another.

    >>> ranges(ints([7, 2]), ints([9, 5])).tolist()
    [7, 8, 2, 3, 4]
    """
    length = np.maximum(high - low, 0)
    positions = np.repeat(low - (np.cumsum(length, dtype=np.promote_types(length.dtype, np.int32)) - length), length)
    positions += np.arange(len(positions), dtype=np.int32)
    return positions


def spread(low: Ints, high: Ints) -> tuple[Ints, Ints]:
    """`ranges`, and before it the range that each position came from."""
    return np.repeat(np.arange(len(low)), np.maximum(high - low, 0)), ranges(low, high)


def unique(values: Ints) -> Ints:
    """The distinct integers, ascending. Sorting is several times quicker than the hashing of `np.unique`."""
    values = np.sort(values)
    return values[firsts(values)]


def without(rows: Ints, others: Ints) -> Ints:
    """`rows` in their order, less those among `others`."""
    return rows[~np.isin(rows, others)]
