"""Each function equals a loop over lists."""

import pickle

import numpy as np
import pytest

from nntrace_cli.columns import arrays

from support.columns import draws, few_of

INT64 = np.iinfo(np.int64)


def test_codes_number_by_first_sight():
    codes = arrays.Codes()
    assert codes.of([]).tolist() == []
    assert codes.of(iter("bab")).tolist() == [0, 1, 0]
    assert (codes["c"], codes["a"], codes.get("z")) == (2, 1, None)
    assert list(codes) == ["b", "a", "c"]


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64, np.float64, np.bool_])
def test_growing_holds_its_parts_in_its_own_type(dtype):
    column, expected = arrays.Growing(dtype), []
    assert column.view().tolist() == []
    for chance, size in draws(1):
        part = chance.integers(-100, 100, 2 * size)[::2]  # not contiguous
        column.append(part)
        expected += part.astype(dtype).tolist()
    assert (column.view().tolist(), column.view().dtype) == (expected, dtype)


def test_ints_and_bools():
    assert (arrays.ints().tolist(), arrays.ints().dtype) == ([], np.int64)
    assert arrays.ints(iter([INT64.min, 0, INT64.max])).tolist() == [INT64.min, 0, INT64.max]
    assert (arrays.bools([]).tolist(), arrays.bools([]).dtype) == ([], np.bool_)
    assert arrays.bools(iter(["", "x", None, 2, [0]])).tolist() == [False, True, False, True, True]


def test_join():
    assert (arrays.join([]).tolist(), arrays.join([]).dtype, arrays.join([], np.bool_).dtype) == (
        [],
        np.int64,
        np.bool_,
    )
    # An empty part of floats must not round its neighbours.
    parts = [np.array([-1], np.int8), np.array([]), np.array([2**62 + 1]), np.array([2**62 + 3], np.uint64)]
    assert arrays.join(parts).tolist() == [-1, 2**62 + 1, 2**62 + 3]


def test_narrow_at_the_edge_of_each_type():
    types = [np.iinfo(each) for each in (np.int8, np.int16, np.int32, np.int64)]
    edges = [edge + step for each in types for edge in (each.min, each.max) for step in (-1, 0, 1)]
    for values in [[], *([0, each] for each in edges if INT64.min <= each <= INT64.max)]:
        smallest = next(each for each in types if all(each.min <= value <= each.max for value in values))
        found = arrays.narrow(np.array(values, np.int64))
        assert (found.tolist(), found.dtype) == (values, smallest.dtype)


def test_mask_of():
    for chance, size in draws():
        rows = chance.integers(0, size or 1, size // 2)
        assert arrays.mask_of(rows, size).tolist() == [row in rows for row in range(size)]


@pytest.mark.usefixtures("any_parts")
@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.bool_])
def test_gather(dtype):
    for chance, size in draws(2):
        column = chance.integers(-2, 3, size).astype(dtype)
        rows = chance.integers(-1, size, chance.integers(2 * size + 1))
        found = arrays.gather(column, rows)
        assert (found.tolist(), found.dtype) == ([column[row] for row in rows], dtype)


@pytest.mark.parametrize("function", [arrays.lookup, arrays.pick])
@pytest.mark.parametrize(("dtype", "missing"), [(np.int8, -1), (np.int64, 7), (np.bool_, False), (np.float64, 0)])
def test_lookup_and_pick(function, dtype, missing):
    for chance, size in draws():
        values, rows = chance.integers(-99, 99, size).astype(dtype), chance.integers(-1, size, chance.integers(9))
        found = function(values, rows) if missing == -1 else function(values, rows, missing)
        assert (found.tolist(), found.dtype) == ([values[row] if row >= 0 else missing for row in rows], dtype)


@pytest.mark.parametrize(("dtype", "largest"), [(np.int8, 127), (np.int64, 2**56 - 1)])
def test_figures_by_group_are_exact_and_skip_group_minus_one(dtype, largest):
    for chance, size in draws():
        count = int(chance.integers(6))
        group, values = chance.integers(-1, count, size), few_of(chance, size, -largest, largest, dtype=dtype)
        values = pickle.loads(pickle.dumps(values))  # as they come from a worker
        members = [values[group == each].tolist() for each in range(count)]
        assert arrays.sum_by(group, values, count).tolist() == list(map(sum, members))
        for function, best, default in ((arrays.max_by, max, INT64.min), (arrays.min_by, min, INT64.max)):
            assert function(group, values, count).tolist() == [best(each, default=default) for each in members]
            assert function(group, values, count, 3).tolist() == [best([3, *each]) for each in members]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_firsts(count):
    for chance, size in draws():
        keys = chance.integers(0, 2, (count, size))
        rows = keys.T.tolist()
        assert arrays.firsts(*keys).tolist() == [at == 0 or rows[at] != rows[at - 1] for at in range(size)]


@pytest.mark.parametrize("share", [0, 0.2, 1])
def test_last_true(share):
    for chance, size in draws():
        mask = chance.random(size) < share
        expected = [max((row for row in range(at + 1) if mask[row]), default=-1) for at in range(size)]
        assert arrays.last_true(mask).tolist() == expected


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_ranges_and_spread_with_empty_and_backward_ranges(dtype):
    for chance, size in draws():
        low, high = chance.integers(0, 9, (2, size), dtype)
        expected = [(row, at) for row in range(size) for at in range(low[row], high[row])]
        assert arrays.ranges(low, high).tolist() == [at for _, at in expected]
        assert list(zip(*arrays.spread(low, high), strict=True)) == expected


def test_unique_and_without():
    for chance, size in draws():
        values, others = chance.integers(-9, 9, size), chance.integers(-9, 9, chance.integers(6))
        listed = values.tolist()
        assert arrays.unique(values).tolist() == sorted(set(listed))
        assert arrays.without(values, others).tolist() == [each for each in listed if each not in others]
        assert values.tolist() == listed
