"""Pairing begins with ends, for every format."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Bools, Ints, firsts, join, last_true, lookup, mask_of
from nntrace_cli.columns.sorting import stable_order
from nntrace_cli.support.parallel import map_ranges


class Pairs(NamedTuple):
    """A row for each begin, in the order of the marks."""

    begin: Ints  # its position among the marks
    end: Ints  # the position of its end, or -1
    parent: Ints  # the row that was open when it began, or -1


def pair(is_begin: Bools, starts_stack: Bools) -> Pairs:
    """Each end closes the innermost open begin. The stack is emptied wherever `starts_stack` holds.

    Most slices begin and end within one part of the marks, so parts are paired on their own, in parallel. The few marks
    that are left over are then paired with each other. Here one slice holds another, and a third is left open:

    >>> [each.tolist() for each in pair(np.array([mark == "B" for mark in "BBEEB"]), np.arange(5) == 0)]
    [[0, 1, 4], [3, 2, -1], [-1, 0, -1]]
    """
    rows_before = np.cumsum([0, *map_ranges(lambda part: np.count_nonzero(is_begin[part]), len(is_begin))])
    begin, end, parent = (np.empty(rows_before[-1], np.int32) for _ in Pairs._fields)

    def pair_part(part: slice) -> tuple[Ints, Ints]:
        first_row = rows_before[part.start // (part.stop - part.start)]
        own = _pair_at_once(is_begin[part], starts_stack[part])
        rows, is_open, is_root = slice(first_row, first_row + len(own.begin)), own.end < 0, own.parent < 0
        begin[rows], end[rows], parent[rows] = own.begin + part.start, own.end + part.start, own.parent + first_row
        left_over = ~mask_of(own.end, len(is_begin[part]) + 1)[:-1] & ~is_begin[part]
        left_over[own.begin[is_open]] = True
        return np.flatnonzero(left_over) + part.start, np.flatnonzero(is_root) + first_row

    parts = map_ranges(pair_part, len(is_begin))
    marks, roots = join([each[0] for each in parts], np.int32), join([each[1] for each in parts])
    stack_starts = np.flatnonzero(starts_stack)
    stack = np.searchsorted(stack_starts, marks, "right")
    across = _pair_at_once(is_begin[marks], firsts(stack))
    rows = np.searchsorted(begin, marks[across.begin])
    end[rows] = lookup(marks, across.end)

    # A part's root is a child of whatever is open after the last left-over mark before it.
    open_after = np.full(len(marks), -1)
    open_after[across.begin] = rows
    open_after[across.end[across.end >= 0]] = lookup(rows, across.parent[across.end >= 0])
    last = np.searchsorted(marks, begin[roots]) - 1
    is_same_stack = lookup(stack, last) == np.searchsorted(stack_starts, begin[roots], "right")
    parent[roots] = np.where(is_same_stack, lookup(open_after, last), -1)
    return Pairs(begin, end, parent)


def _pair_at_once(is_begin: Bools, starts_stack: Bools) -> Pairs:
    depth = _depths(is_begin, starts_stack)
    begin = np.flatnonzero(is_begin).astype(np.int32)
    row_of_mark = np.cumsum(is_begin, dtype=np.int32)
    row_of_mark -= 1

    # Among the marks of one depth, each end directly follows its begin. Orphan ends, at depth -1, sort first.
    by_depth = stable_order(depth)
    begins_by_depth = is_begin.take(by_depth)
    at = np.flatnonzero(begins_by_depth)
    rows = row_of_mark.take(by_depth.take(at))
    del row_of_mark
    at += 1
    end = np.empty(len(begin), np.int32)
    end[rows] = np.where(np.append(begins_by_depth, True).take(at), -1, by_depth.take(at, mode="clip"))
    del at, by_depth

    # A begin that directly follows another is its first child. Later children have their elder sibling's parent.
    is_root = depth.take(begin) == 0
    is_eldest = (is_root | is_begin.take(begin - 1)).take(rows)
    parent = np.empty(len(begin), np.int32)
    parent[rows] = rows.take(last_true(is_eldest)) - 1
    parent[is_root] = -1
    return Pairs(begin, end, parent)


def _depths(is_begin: Bools, starts_stack: Bools) -> Ints:
    """The depth of the slice that each mark opens or closes; -1 for an end with nothing open."""
    step = np.zeros(len(is_begin), np.int32)
    step[1:] = is_begin[:-1].view(np.int8) * 2 - 1
    # The height is measured from its lowest point so far. Dropping it below all of the last stack empties the stack.
    resets = np.flatnonzero(starts_stack)
    step[resets] = -np.diff(resets, prepend=0)
    height = np.cumsum(step, out=step)
    height -= np.minimum.accumulate(height)
    height -= ~is_begin
    return height


class Renamed(NamedTuple):
    end: Ints
    cut_off_by: Ints  # for a begin left open: the end that closed a slice around it, or -1
    unknown_names: int


def pair_by_name(pairs: Pairs, name: Ints, is_begin: Bools, starts_stack: Bools) -> Renamed | None:
    """Correct `pairs` so that an end with a name (not -1) closes the innermost slice of that name.

    Returns None if they are right already. A slice that holds no mismatch is right as it is, so only the few marks
    around a fault go through the loop.
    """
    end_name = lookup(name, pairs.end)
    wrong = (end_name >= 0) & (end_name != name[pairs.begin])
    if not wrong.any():
        return None
    wrong_before = np.append([0], np.cumsum(wrong))
    rows_through_end = np.searchsorted(pairs.begin, pairs.end)
    sound = (pairs.end >= 0) & (wrong_before[rows_through_end] == wrong_before[:-1])
    in_doubt = np.ones(len(name), np.bool_)
    in_doubt[pairs.begin[sound]] = in_doubt[pairs.end[sound]] = False
    marks = np.flatnonzero(in_doubt)

    end, cut_off_by, unknown_names = np.where(sound, pairs.end, -1), np.full(len(sound), -1), 0
    columns = (marks, np.cumsum(starts_stack)[marks], is_begin[marks], name[marks], np.cumsum(is_begin)[marks] - 1)
    current_stack = -1
    open_rows: dict[int, int] = {}
    for mark, stack, begins, mark_name, row in zip(*(column.tolist() for column in columns), strict=True):
        if stack != current_stack:
            current_stack, open_rows, enclosed = stack, {}, []
            by_name: defaultdict[int, list[int]] = defaultdict(list)
        if begins:
            open_rows[row] = mark_name
            by_name[mark_name].append(row)
            enclosed.append(row)
        elif open_rows:
            if not by_name[mark_name]:
                unknown_names += mark_name >= 0
                innermost_row, mark_name = open_rows.popitem()
                open_rows[innermost_row] = mark_name
            closed = by_name[mark_name].pop()
            del open_rows[closed]
            end[closed] = mark
            while enclosed and enclosed[-1] >= closed:
                cut_off_by[enclosed.pop()] = mark
    return Renamed(end, cut_off_by, unknown_names)
