"""Column arithmetic that numpy lacks. Nothing here knows about traces."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
import numpy.typing as npt
import pyarrow as pa

# The aliases tell the reader what a column holds. Widths vary, to save memory.
Column: TypeAlias = npt.NDArray[Any]
Ints: TypeAlias = Column
Floats: TypeAlias = Column
Bools: TypeAlias = Column

Key = TypeVar("Key", bound=Hashable)

_LONG = 1 << 18


class Codes(dict[Key, int], Generic[Key]):
    """Numbers distinct values from 0 in order of first sight: `codes[value]`. `list(codes)` decodes."""

    def __missing__(self, key: Key) -> int:
        code = self[key] = len(self)
        return code

    def of(self, keys: Iterable[Key]) -> Ints:
        return np.fromiter(map(self.__getitem__, keys), np.int32)


class Growing:
    """A column that is appended to. Unlike a list of parts, it needs no second copy at the end."""

    def __init__(self, dtype: npt.DTypeLike) -> None:
        self._dtype = dtype
        self._bytes = bytearray()

    def append(self, values: Column) -> None:
        self._bytes += np.ascontiguousarray(values, self._dtype).data.cast("B") if len(values) else b""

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


def lookup(values: Column, rows: Ints, missing: int = -1) -> Column:
    """`values[rows]`, with `missing` where a row is -1."""
    return np.append(values, np.array(missing).astype(values.dtype)).take(rows)


def pick(values: Column, rows: Ints, missing: int = -1) -> Column:
    """`lookup` for a few rows of a long column, which it does not copy."""
    picked = np.full(len(rows), missing).astype(values.dtype)
    present = rows >= 0
    picked[present] = values[rows[present]]
    return picked


def _as_int64(values: Ints) -> Ints:
    """`ufunc.at` is twenty times slower unless the dtype is numpy's own object, which an unpickled one is not."""
    return values.astype(np.int64, copy=False).view(np.int64)


def sum_by(group: Ints, values: Ints, count: int) -> Ints:
    """Exact sums for groups 0 to count - 1. Values in group -1 are left out."""
    sums = np.zeros(count + 1, np.int64)
    np.add.at(sums, group, _as_int64(values))
    return sums[:count]


def max_by(group: Ints, values: Ints, count: int, initial: int = np.iinfo(np.int64).min) -> Ints:
    highest = np.full(count + 1, initial, np.int64)
    np.maximum.at(highest, group, _as_int64(values))
    return highest[:count]


def min_by(group: Ints, values: Ints, count: int, initial: int = np.iinfo(np.int64).max) -> Ints:
    lowest = np.full(count + 1, initial, np.int64)
    np.minimum.at(lowest, group, _as_int64(values))
    return lowest[:count]


def firsts(*keys: Column) -> Bools:
    """True where a stretch of equal keys begins."""
    first = np.ones(len(keys[0]), np.bool_)
    np.not_equal(keys[0][1:], keys[0][:-1], out=first[1:])
    for key in keys[1:]:
        first[1:] |= key[1:] != key[:-1]
    return first


def last_true(mask: Bools) -> Ints:
    """For each position, the latest one at or before it where `mask` holds; -1 before the first."""
    rows = np.flatnonzero(mask).astype(np.int32)
    return np.repeat(np.append(np.int32(-1), rows), np.diff(rows, prepend=0, append=len(mask)))


def ranges(low: Ints, high: Ints) -> Ints:
    """Every position of the ranges [low, high), one range after another."""
    length = np.maximum(high - low, 0)
    positions = np.repeat(low - (np.cumsum(length) - length), length)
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


def stable_order(key: Ints) -> Ints:
    """A stable argsort of integers.

    numpy sorts plain integers several times faster than it argsorts them, so the position rides in the low bits.
    """
    if not len(key):
        return ints()
    if len(key) > _LONG and np.count_nonzero(begins := firsts(key)) < len(key) // 4:
        # Long stretches of one key, such as a thread's marks, move as one.
        start = np.flatnonzero(begins)
        order = stable_order(key.take(start))
        return ranges(start.take(order), np.append(start[1:], len(key)).take(order))
    low, position_bits = int(key.min()), len(key).bit_length()
    key_bits = (int(key.max()) - low).bit_length()
    if key_bits <= 8:
        return np.argsort((key - key.min()).astype(np.uint8), kind="stable")
    if key_bits + position_bits > 63:
        return np.argsort(key, kind="stable")
    packed = np.subtract(key, low, dtype=np.int64)
    packed <<= position_bits
    packed |= np.arange(len(key), dtype=np.int32)
    packed.sort()
    packed &= (1 << position_bits) - 1
    return packed


def order_by(*keys: Ints) -> Ints:
    """A stable argsort by several keys, the first being the most significant."""
    order = stable_order(keys[0])
    if len(keys) > 1:
        begins = firsts(keys[0].take(order))
        for key in keys[1:]:
            rows, sources = sort_stretches(begins, key.take(order))
            order[rows] = order[sources]
            if len(keys) > 2:
                begins |= firsts(key.take(order))
    return order


def sort_stretches(begins: Bools, key: Ints) -> tuple[Ints, Ints]:
    """The move, `column[rows] = column[sources]`, that sorts by `key` within each stretch.

    Traces are mostly in order already, so only the stretches that need it are touched.
    """
    disorder = np.flatnonzero((key[1:] < key[:-1]) & ~begins[1:])
    if not len(disorder):
        return disorder, disorder
    bounds = np.append(np.flatnonzero(begins), len(key))
    unsorted = unique(np.searchsorted(bounds, disorder, "right") - 1)
    stretch, rows = spread(bounds[unsorted], bounds[unsorted + 1])
    by_key = stable_order(key.take(rows))
    return rows, rows.take(by_key.take(stable_order(stretch.take(by_key))))


def _first_sight_codes(values: Ints) -> Ints:
    # Through buffers, since `pyarrow.array` imports pandas.
    array = pa.Array.from_buffers(pa.int64(), len(values), [None, pa.py_buffer(np.ascontiguousarray(values, np.int64))])
    return np.frombuffer(array.dictionary_encode().indices.buffers()[1], np.int32, len(values))


def group_codes(*keys: Ints) -> tuple[Ints, Ints]:
    """Number the distinct combinations of keys by first sight: each row's code, and each code's first row."""
    combined, span = np.zeros(len(keys[0]), np.int64), 1
    for key in keys if len(combined) else ():
        if key.strides == (0,):  # one value, broadcast
            continue
        low = key.min()
        width = int(key.max()) - int(low) + 1
        if width == 1:
            continue
        if span * width >> 62:
            combined, span = _first_sight_codes(combined).astype(np.int64), len(key)
            key, low, width = _first_sight_codes(key), 0, len(key)
        combined *= width
        combined += (key - low).astype(np.int64, copy=False)
        span *= width
    if span == 1:
        return np.zeros(len(combined), np.int32), np.zeros(min(len(combined), 1), np.int64)
    if span < len(combined) // 8:  # a table is quicker than hashing
        first = min_by(combined, np.arange(len(combined)), span)
        first = np.sort(first[first < len(combined)])
        code = np.empty(span, np.int32)
        code[combined[first]] = np.arange(len(first))
        return code.take(combined), first
    codes = _first_sight_codes(combined)
    return codes, np.flatnonzero(firsts(np.maximum.accumulate(codes)))


def running_totals(group: Ints, values: Column) -> Column:
    """A cumulative sum within each group, in row order."""
    order = stable_order(group)
    total = np.cumsum(values[order])
    totals = np.empty_like(total)
    totals[order] = total - (total - values[order])[last_true(firsts(group[order]))]
    return totals


def occurrence(*keys: Ints) -> Ints:
    """How many earlier rows have the same keys."""
    order = order_by(*keys)
    position = np.empty(len(order), np.int32)
    position[order] = np.arange(len(order), dtype=np.int32) - last_true(firsts(*(key.take(order) for key in keys)))
    return position
