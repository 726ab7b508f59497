"""Questions about a forest held as a `parent` column. Pointer doubling keeps deep nesting cheap."""

import numpy as np

from nntrace_cli.columns.arrays import Bools, Ints, without

# More than any forest needs. It ends the search where guessed links between threads have made a loop.
_MOST_DOUBLINGS = 40


def nearest(parent: Ints, marked: Bools) -> Ints:
    """For each row, itself if marked, else its nearest marked ancestor, else -1."""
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
    """The nearest marked ancestor of each of `rows`, else -1."""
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
    """`nearest`, for only some rows."""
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
    """Combine each row's value with those of all its ancestors."""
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
