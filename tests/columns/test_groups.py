"""The statistics of many groups equal those of each group alone."""

import math
import statistics

import numpy as np
import pytest

from nntrace_cli.columns.groups import STATISTICS, Groups

from support.columns import draws, few_of

EXACT = ("count", "min_ns", "max_ns", "total_ns")


def percentile(values, percent):
    return np.percentile(values, percent) if values else math.nan


def figures_of(values):
    return {
        "count": len(values),
        "min_ns": min(values, default=0),
        "avg_ns": statistics.mean(values) if values else math.nan,
        "max_ns": max(values, default=0),
        "total_ns": sum(values),
        "std_ns": statistics.stdev(values) if len(values) > 1 else math.nan,
        **{f"p{percent}_ns": percentile(values, percent) for percent in (50, 90, 99)},
    }


def assert_statistics(group, values, count):
    before = group.tolist(), values.tolist()
    found = Groups(group, values, count).statistics()
    expected = [figures_of(values[group == each].tolist()) for each in range(count)]
    assert tuple(found) == STATISTICS
    for name in STATISTICS:
        column = [each[name] for each in expected]
        slack = 1e-12 * max(before[1], default=0)
        assert found[name].tolist() == (column if name in EXACT else pytest.approx(column, abs=slack, nan_ok=True)), (
            name
        )
    assert (group.tolist(), values.tolist()) == before


@pytest.mark.usefixtures("any_parts")
@pytest.mark.parametrize(
    ("largest", "dtype"), [(0, np.int64), (127, np.int8), (10**9, np.int32), (2**56 - 1, np.int64)]
)
def test_statistics(largest, dtype):
    for chance, size in draws(2):
        count = int(chance.integers(bool(size), 9))
        group = few_of(chance, size, 0, max(count - 1, 0), distinct=4, dtype=np.int8)
        assert_statistics(group, few_of(chance, size, 0, largest, distinct=20, dtype=dtype), count)


@pytest.mark.usefixtures("any_parts")
@pytest.mark.parametrize("count", [63, 64, 128, 300])
def test_a_group_and_a_value_around_63_bits(count):
    """With values of 56 bits, up to 63 groups are packed beside them."""
    for chance, size in draws(1):
        assert_statistics(few_of(chance, size, 0, count - 1), few_of(chance, size, 0, 2**56 - 1), count)


def test_a_small_spread_of_large_values():
    values = 10**15 + np.array([1, 2, 3])
    assert Groups(np.zeros(3, np.int32), values, 1).statistics()["std_ns"].tolist() == [1]


@pytest.mark.parametrize("percent", [0, 25, 99.9, 100])
def test_count_total_and_any_percentile(percent):
    for chance, size in draws():
        group, values = chance.integers(0, 4, size), chance.integers(0, 1000, size)
        groups, members = Groups(group, values, 5), [values[group == each].tolist() for each in range(5)]
        assert (groups.count.tolist(), groups.total().tolist()) == (list(map(len, members)), list(map(sum, members)))
        assert groups.percentile(percent).tolist() == pytest.approx(
            [percentile(each, percent) for each in members], nan_ok=True
        )
