"""Sorting and grouping rows by integer keys."""

import numpy as np
import pyarrow as pa

from nntrace_cli.columns.arrays import (
    Bools,
    Column,
    Ints,
    firsts,
    ints,
    join,
    last_true,
    min_by,
    ranges,
    spread,
    unique,
)

_LONG = 1 << 18


def stable_order(key: Ints) -> Ints:
    """A stable argsort of integers.

    numpy sorts plain integers several times faster than it argsorts them, so the position rides in the low bits.

    >>> stable_order(ints([900, 5, 900, 7])).tolist()
    [1, 3, 0, 2]
    """
    if not len(key):
        return ints()
    if len(key) > _LONG and np.count_nonzero(begins := firsts(key)) < len(key) // 4:
        # Long stretches of one key, such as a thread's marks, move as one.
        bounds = np.append(np.flatnonzero(begins), [len(key)]).astype(np.int32)
        order = stable_order(key.take(bounds[:-1]))
        return ranges(bounds.take(order), bounds.take(order + 1))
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

    >>> [each.tolist() for each in sort_stretches(np.array([True, False, True, False]), ints([1, 2, 9, 8]))]
    [[2, 3], [3, 2]]
    """
    disorder = np.flatnonzero((key[1:] < key[:-1]) & ~begins[1:])
    if not len(disorder):
        return disorder, disorder
    bounds = np.append(np.flatnonzero(begins), [len(key)])
    unsorted = unique(np.searchsorted(bounds, disorder, "right") - 1)
    stretch, rows = spread(bounds[unsorted], bounds[unsorted + 1])
    by_key = stable_order(key.take(rows))
    return rows, rows.take(by_key.take(stable_order(stretch.take(by_key))))


def _first_sight_codes(values: Ints) -> Ints:
    # Through buffers, since `pyarrow.array` imports pandas.
    array = pa.Array.from_buffers(pa.int64(), len(values), [None, pa.py_buffer(np.ascontiguousarray(values, np.int64))])
    return np.frombuffer(array.dictionary_encode().indices.buffers()[1], np.int32, len(values))


def _as_one_key(*keys: Ints) -> tuple[Ints, int]:
    """Equal where all keys are, and from 0 up to the number that comes with it."""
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
        combined += np.subtract(key, low, dtype=np.int64, casting="unsafe")
        span *= width
    return combined, span


def group_codes(*keys: Ints) -> tuple[Ints, Ints]:
    """Number the distinct combinations of keys by first sight: each row's code, and each code's first row.

    >>> [each.tolist() for each in group_codes(ints([7, 7, 3, 7]), ints([1, 1, 1, 2]))]
    [[0, 0, 1, 2], [0, 2, 3]]
    """
    combined, span = _as_one_key(*keys)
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


def split_by(group: Ints, values: Column, count: int) -> list[Column]:
    """The values of each of `count` groups, in row order. Group -1 is left out."""
    order = stable_order(group)
    return np.split(values[order], np.searchsorted(group[order], np.arange(count)))[1:]


def running_totals(group: Ints, values: Column) -> Column:
    """A cumulative sum within each group, in row order.

    >>> running_totals(ints([0, 1, 0, 1]), ints([1, 10, 2, 20])).tolist()
    [1, 10, 3, 30]
    """
    order = stable_order(group)
    total, begins = np.cumsum(values[order]), firsts(group[order])
    totals = np.empty_like(total)
    if values.dtype.kind == "f":  # one sum over all would let a large group round a small one
        totals[order] = join(list(map(np.cumsum, np.split(values[order], np.flatnonzero(begins)))), totals.dtype)
    else:
        totals[order] = total - (total - values[order])[last_true(begins)]
    return totals


def occurrence(*keys: Ints) -> Ints:
    """How many earlier rows have the same keys.

    >>> occurrence(ints([7, 3, 7, 7])).tolist()
    [0, 0, 1, 2]
    """
    key = keys[0] if len(keys) == 1 else _as_one_key(*keys)[0]
    order = stable_order(key)
    position = np.empty(len(order), np.int32)
    position[order] = np.arange(len(order), dtype=np.int32) - last_true(firsts(key.take(order)))
    return position
