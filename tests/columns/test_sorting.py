"""Each function equals Python's stable `sorted`, or a loop with a dict."""

from itertools import accumulate, product

import numpy as np
import pytest

from nntrace_cli.columns import sorting

from support.columns import draws, few_of

# The spread of a key decides how it is sorted and grouped.
KEYS = {
    "constant": (5, 5, np.int64),
    "two values": (-1, 0, np.int32),
    "8 bits": (2**40, 2**40 + 255, np.int64),
    "9 bits": (-1, 255, np.int16),
    "all of int8": (-128, 127, np.int8),
    "all of int16": (-(2**15), 2**15 - 1, np.int16),
    "all of int32": (-(2**31), 2**31 - 1, np.int32),
    "too wide for long columns": (0, 2**59 - 1, np.int64),
    "all of int64": (-(2**63), 2**63 - 1, np.int64),
}
every_key = pytest.mark.parametrize("kind", KEYS)


def key_of(kind, chance, size):
    low, high, dtype = KEYS[kind]
    return few_of(chance, size, low, high, dtype=dtype)


def any_keys(chance, size, count):
    return [key_of(kind, chance, size) for kind in chance.choice(list(KEYS), count)]


def rows_of(keys):
    return list(zip(*(key.tolist() for key in keys), strict=True))


def order_of(*keys):
    return sorted(range(len(keys[0])), key=rows_of(keys).__getitem__)


def assert_codes(*keys):
    rows = rows_of(keys)
    distinct = list(dict.fromkeys(rows))
    codes, first = sorting.group_codes(*keys)
    assert codes.tolist() == list(map(distinct.index, rows))
    assert first.tolist() == list(map(rows.index, distinct))


@every_key
def test_stable_order(kind):
    for chance, size in draws():
        key = key_of(kind, chance, size)
        before = key.tolist()
        assert (sorting.stable_order(key).tolist(), key.tolist()) == (order_of(key), before)


@pytest.mark.parametrize("bits", [62, 63, 64, 65])
def test_a_key_and_a_position_around_63_bits(bits):
    for chance, size in draws():
        if size.bit_length() > 1:
            key = few_of(chance, size, 0, 2 ** (bits - size.bit_length()) - 1)
            assert sorting.stable_order(key).tolist() == order_of(key)


@every_key
@pytest.mark.parametrize("longest", [2, 20])
def test_a_long_column_of_short_or_long_stretches(kind, longest, monkeypatch):
    monkeypatch.setattr(sorting, "_LONG", 4)
    for chance, size in draws(2):
        key = np.repeat(key_of(kind, chance, size), chance.integers(1, longest + 1, size))
        assert sorting.stable_order(key).tolist() == order_of(key)


@pytest.mark.parametrize("count", [1, 2, 3, 4])
@pytest.mark.parametrize("long", [4, sorting._LONG])
def test_order_by_and_occurrence(count, long, monkeypatch):
    monkeypatch.setattr(sorting, "_LONG", long)
    for chance, size in draws(12):
        keys = any_keys(chance, size, count)
        rows = rows_of(keys)
        assert sorting.order_by(*keys).tolist() == order_of(*keys)
        assert sorting.occurrence(*keys).tolist() == [rows[:at].count(row) for at, row in enumerate(rows)]


def test_sort_stretches_touches_only_those_out_of_order():
    for chance, size in draws():
        begins, key = chance.random(size) < 0.3, chance.integers(0, 4, size)
        begins[:1] = True
        stretch, column = np.cumsum(begins), np.arange(size)
        rows, sources = sorting.sort_stretches(begins, key)
        column[rows] = column[sources]
        assert column.tolist() == order_of(stretch, key)
        assert set(stretch[rows]) == set(stretch[column != np.arange(size)])


@every_key
def test_group_codes_of_one_key(kind):
    for chance, size in draws():
        assert_codes(key_of(kind, chance, size))


def test_group_codes_of_every_pair_of_keys():
    """Wide pairs do not fit one integer, and are numbered in steps."""
    for kinds in product(KEYS, repeat=2):
        for chance, size in draws(1):
            assert_codes(*(key_of(kind, chance, size) for kind in kinds))


def test_group_codes_of_many_keys():
    for chance, size in draws(12):
        assert_codes(*any_keys(chance, size, 5))


@pytest.mark.parametrize("size", [90, 103, 104, 500])
def test_group_codes_by_hashing_and_by_table(size):
    """Twelve combinations, of which some never occur, take the table from 104 rows on."""
    for seed in range(10):
        chance = np.random.default_rng(seed)
        assert_codes(chance.choice([-2, -1, 1], size), chance.integers(7, 10, size, np.int8))


@pytest.mark.parametrize(
    "keys",
    [[[-1, 0, 127, 1] * 300], [[1, 0, 0, 0], [28, -27, -100, 100]]],
    ids=["by table", "by hashing"],
)
def test_group_codes_of_a_key_whose_spread_overflows_its_type(keys):
    """From -1 to 127 is 128, which no int8 holds."""
    assert_codes(*np.array(keys, np.int8))


def test_group_codes_of_broadcast_and_strided_keys():
    for chance, size in draws():
        same = np.broadcast_to(np.int32(3), size)
        assert_codes(same)
        assert_codes(same, chance.integers(0, 5, 2 * size)[::2], same)


def test_split_by():
    for chance, size in draws():
        count = int(chance.integers(bool(size), 7))
        group, values = chance.integers(0, count or 1, size), chance.random(size)
        found = sorting.split_by(group, values, count)
        assert [each.tolist() for each in found] == [values[group == each].tolist() for each in range(count)]


@pytest.mark.parametrize(("dtype", "largest"), [(np.int8, 127), (np.int64, 2**56 - 1), (np.float64, 1000)])
def test_running_totals(dtype, largest):
    for chance, size in draws():
        group, values = chance.integers(-1, 3, size), few_of(chance, size, -largest, largest).astype(dtype)
        found = sorting.running_totals(group, values)
        assert len(found) == size
        for each in set(group):
            assert found[group == each].tolist() == list(accumulate(values[group == each].tolist()))


def test_a_large_total_does_not_round_another_groups():
    """Such as a counter of bytes beside one of fractions."""
    found = sorting.running_totals(np.array([0, 1, 1]), np.array([1e17, 0.5, 0.25]))
    assert found.tolist() == [1e17, 0.5, 0.75]
