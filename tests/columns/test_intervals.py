"""Each function equals arithmetic on sets of instants."""

import numpy as np
import pytest

from nntrace_cli.columns import intervals

from support.columns import draws

GROUPS, TICKS = 4, 40


@pytest.fixture(
    params=[(0, 1), (-25, 1), (17 * 10**17, 1000), (-(2**61), 2**62 // TICKS)],
    ids=["small", "negative", "epoch", "over 63 bits"],
)
def clock(request):
    """An origin, and the length of a tick. With the longest, groups do not fit end to end on one axis."""
    return request.param


def some(chance, size):
    """Groups, starts and ends in ticks. Some are empty, and many touch."""
    start = chance.integers(0, TICKS - 8, size)
    return chance.integers(0, GROUPS, size, np.int32), start, start + chance.integers(0, chance.choice([2, 8]), size)


def timed(clock, group, *ticks):
    origin, tick = clock
    return group, *(origin + each * tick for each in ticks)


def instants(group, start, end):
    """The (group, tick) pairs of each interval."""
    return [{(each, at) for at in range(low, high)} for each, low, high in zip(group, start, end, strict=True)]


def union(*columns):
    return set().union(*instants(*columns))


def test_on_one_axis_keeps_order_and_ties(clock):
    for chance, size in draws():
        parts = [
            timed(clock, chance.integers(-1, GROUPS, n), chance.integers(0, TICKS, n)) for n in (size, 0, size // 2)
        ]
        pairs = [pair for group, time in parts for pair in zip(group.tolist(), time.tolist(), strict=True)]
        found = intervals.on_one_axis(*map(list, zip(*parts, strict=True)))
        assert list(map(len, found)) == [size, 0, size // 2]
        points = np.concatenate(found).tolist()
        assert list(map(sorted(points).index, points)) == list(map(sorted(pairs).index, pairs))


@pytest.mark.parametrize("latest", [2**62 - 2, 2**62 - 1, 2**62, 2**63 - 1])
def test_on_one_axis_at_the_edge_of_63_bits(latest):
    (points,) = intervals.on_one_axis([np.array([0, 0, 1, 1])], [np.array([0, latest, 0, latest])])
    assert points.tolist() == sorted(set(points.tolist()))


def test_count_up_to(clock):
    for chance, size in draws():
        group, time, _ = some(chance, size)
        order = np.lexsort((time, group))
        rows = timed(clock, group[order], time[order])
        count = chance.integers(20)
        queries = timed(clock, chance.integers(-1, GROUPS + 1, count), chance.integers(-1, TICKS, count))
        expected = [sum(row <= query for row in zip(*rows, strict=True)) for query in zip(*queries, strict=True)]
        assert intervals.count_up_to(*rows, *queries).tolist() == expected


def test_merge_joins_those_that_touch(clock):
    for chance, size in draws():
        columns, expected = timed(clock, *some(chance, size)), []
        for group, start, end in sorted(zip(*columns, strict=True)):
            if expected and expected[-1][0] == group and start <= expected[-1][2]:
                expected[-1][2] = max(expected[-1][2], end)
            else:
                expected.append([group, start, end])
        assert list(map(list, zip(*intervals.merge(*columns), strict=True))) == expected


def test_covered_leaves_out_group_minus_one(clock):
    for chance, size in draws():
        group, start, end = some(chance, size)
        held = [each for each, _ in union(group - 1, start, end)]
        found = intervals.covered(*timed(clock, group - 1, start, end), GROUPS)
        assert found.tolist() == [held.count(each) * clock[1] for each in range(GROUPS)]


@pytest.mark.usefixtures("any_parts")
def test_overlap(clock):
    for chance, size in draws(2):
        for others in (0, 3, 40):
            own, of = some(chance, min(size, 20)), some(chance, others)
            cover = union(*of)
            found = intervals.overlap(*timed(clock, *own), *timed(clock, *of))
            assert found.tolist() == [len(each & cover) * clock[1] for each in instants(*own)]


def test_overlaps_another(clock):
    for chance, size in draws():
        group, start, end = some(chance, size)
        own = instants(group, start, end + 1)
        expected = [any(each & other for other in own if other is not each) for each in own]
        assert intervals.overlaps_another(*timed(clock, group, start, end + 1)).tolist() == expected


def test_an_empty_interval_overlaps_one_around_it_but_not_one_that_ends_there():
    group, start, end = np.array([[0, 0, 1, 1], [0, 5, 0, 9], [9, 5, 9, 9]])
    assert intervals.overlaps_another(group, start, end).tolist() == [True, True, False, False]
