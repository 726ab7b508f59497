"""Each function equals a walk up the parents."""

from functools import reduce

import numpy as np
import pytest

from nntrace_cli.columns import trees

from support.columns import draws


@pytest.fixture(params=["bushy", "deep", "shuffled"])
def forests(request):
    """Parents, marks, and each row's path to its root. Links between threads put parents after their children."""

    def make(chance, size, share):
        reach = size if request.param == "bushy" else 2
        parent = np.array([chance.integers(max(row - reach, -1), row) for row in range(size)], np.int32)
        if request.param == "shuffled":
            new = chance.permutation(size)
            parent[new] = np.where(parent >= 0, new[parent], -1)
        return parent, chance.random(size) < share, [path(parent, row) for row in range(size)]

    return [make(chance, size, share) for chance, size in draws(2) for share in (0, 0.03, 0.4, 1)]


def path(parent, row):
    return [row, *path(parent, int(parent[row]))] if row >= 0 else []


def first_marked(marked, rows):
    return next((row for row in rows if marked[row]), -1)


def test_nearest_and_its_relatives(forests):
    for parent, marked, paths in forests:
        before = parent.tolist()
        assert trees.nearest(parent, marked).tolist() == [first_marked(marked, each) for each in paths]
        for rows in (np.arange(0), np.arange(len(parent)).repeat(2)[::-3]):
            assert trees.nearest_of(parent, marked, rows).tolist() == [first_marked(marked, paths[row]) for row in rows]
            above = [first_marked(marked, paths[row][1:]) for row in rows]
            assert trees.nearest_above(parent, marked, rows).tolist() == above
        assert parent.tolist() == before


def test_a_mark_at_every_distance():
    """The search changes its method after 16 steps."""
    parent, rows = np.arange(-1, 39), np.arange(40)
    assert trees.nearest_above(parent, rows == 0, rows).tolist() == [-1] + [0] * 39
    assert trees.nearest_above(parent, rows == 39, rows).tolist() == [-1] * 40


def test_outermost_and_innermost(forests):
    for parent, marked, paths in forests:
        rows = np.flatnonzero(marked).tolist()
        ancestors = {above for row in rows for above in paths[row][1:]}
        assert trees.outermost(parent, marked).tolist() == [row for row in rows if not marked[paths[row][1:]].any()]
        assert trees.innermost(parent, marked).tolist() == [row for row in rows if row not in ancestors]


@pytest.mark.parametrize("combine", [np.add, np.minimum, np.maximum])
def test_accumulate(forests, combine):
    chance = np.random.default_rng(0)
    for parent, _, paths in forests[::4]:
        values = chance.integers(-99, 99, len(parent))
        expected, before = [reduce(combine, values[each]) for each in paths], (parent.tolist(), values.tolist())
        assert trees.accumulate(parent, values, combine).tolist() == expected
        assert (parent.tolist(), values.tolist()) == before


def test_a_loop_ends_the_search():
    # Rows 0 to 2 are a loop, from which row 3 hangs.
    parent, rows = np.array([1, 2, 0, 0, -1]), np.arange(5)
    assert trees.nearest(parent, rows == 4).tolist() == [-1, -1, -1, -1, 4]
    assert trees.nearest(parent, rows == 2).tolist() == [2, 2, 2, 2, -1]
    assert trees.nearest_above(parent, rows == 4, rows).tolist() == [-1] * 5
    assert trees.accumulate(parent, rows, np.maximum).tolist() == [2, 2, 2, 3, 4]
