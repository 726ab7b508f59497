"""Questions about a forest held as a `parent` column. Pointer doubling keeps deep nesting cheap."""

import numpy as np

from nntrace_cli.columns.arrays import Bools, Ints, without
from nntrace_cli.columns.sorting import stable_order

# More than any forest needs. It ends the search where guessed links between threads have made a loop.
_MOST_DOUBLINGS = 40


def nearest(parent: Ints, marked: Bools) -> Ints:
    """For every row: itself if marked, else its nearest marked ancestor, else -1.

    >>> nearest(parent=np.array([-1, 0, 1, 2]), marked=np.array([False, True, False, True])).tolist()
    [-1, 1, 1, 3]
    """
    # The extra last entry is where -1 points, so that a finished search stays finished.
    link = np.append(parent, parent.dtype.type(-1))
    rows = np.flatnonzero(marked)
    if not len(rows):
        return np.full_like(parent, -1)
    link[rows] = rows
    searching = np.flatnonzero(~marked)
    settled = np.append(marked, True)
    for _ in range(_MOST_DOUBLINGS):
        if not len(searching):
            break
        above = link.take(searching)
        unsettled = ~settled.take(above)
        searching = searching[unsettled]
        link[searching] = link.take(above[unsettled])
    link[searching] = -1
    return link[:-1]


def nearest_above(parent: Ints, marked: Bools, rows: Ints) -> Ints:
    """Only for `rows`, and unlike `nearest` and `nearest_of`, never the row itself: a marked ancestor, else -1.

    >>> nearest_above(np.array([-1, 0, 1, 2]), np.array([False, True, False, True]), rows=np.array([1, 3])).tolist()
    [-1, 1]
    """
    ancestor = parent[rows]
    searching = np.arange(len(rows))
    # Most answers are a few steps up. Only a deep search pays for a pass over every row.
    for _ in range(16):
        above = ancestor[searching]
        searching = searching[(above >= 0) & ~marked[above]]
        if not len(searching):
            return ancestor
        ancestor[searching] = parent[ancestor[searching]]
    searching = searching[ancestor[searching] >= 0]
    ancestor[searching] = nearest(parent, marked)[ancestor[searching]]
    return ancestor


def nearest_of(parent: Ints, marked: Bools, rows: Ints) -> Ints:
    """`nearest(parent, marked)[rows]`, without the pass over every row. A marked row is its own answer."""
    nearest_row = rows.copy()
    unmarked = np.flatnonzero(~marked[rows])
    nearest_row[unmarked] = nearest_above(parent, marked, rows[unmarked])
    return nearest_row


def outermost(parent: Ints, marked: Bools) -> Ints:
    """The marked rows that have no marked ancestor."""
    rows = np.flatnonzero(marked)
    return rows[nearest_above(parent, marked, rows) < 0]


def innermost(parent: Ints, marked: Bools) -> Ints:
    """The marked rows that have no marked descendant."""
    rows = np.flatnonzero(marked)
    return without(rows, nearest_above(parent, marked, rows))


def accumulate(parent: Ints, values: Ints, combine: np.ufunc) -> Ints:
    """Combine each row's value with those of all its ancestors.

    >>> accumulate(parent=np.array([-1, 0, 1, 0]), values=np.array([1, 10, 100, 20]), combine=np.add).tolist()
    [1, 11, 111, 21]
    """
    total, above = values.copy(), parent.copy()
    rows = np.flatnonzero(above >= 0)
    for _ in range(_MOST_DOUBLINGS):
        if not len(rows):
            break
        step = above[rows]
        total[rows] = combine(total[rows], total[step])
        step = above[rows] = above[step]
        rows = rows[step >= 0]
    return total


def depths(parent: Ints) -> Ints:
    return accumulate(parent, (parent >= 0).astype(np.int32), np.add)


def siblings(track: Ints, parent: Ints) -> tuple[Ints, Ints]:
    """Each row that has a younger sibling, and the next one. Roots are siblings if they share a track."""
    order = stable_order(parent)
    elder, younger = order[:-1], order[1:]
    related = (parent[elder] == parent[younger]) & (track[elder] == track[younger])
    return elder[related], younger[related]
