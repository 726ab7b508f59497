"""The column-wise pairing and nesting equal slow, obvious versions."""

import numpy as np
import pytest

from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.nesting import find_parents
from nntrace_cli.ingest.pairing import pair, pair_by_name
from nntrace_cli.model.timeline import Kind, Track
from nntrace_cli.support import parallel


def random_marks(seed):
    chance = np.random.default_rng(seed)
    count = chance.integers(1, 70)
    is_begin, starts_stack = chance.random(count) < chance.uniform(0.3, 0.7), chance.random(count) < 0.05
    starts_stack[0] = True
    name = np.where(is_begin, chance.integers(0, 3, count), chance.integers(-3, 4, count).clip(-1))
    return is_begin, starts_stack, name


def by_stack(is_begin, starts_stack, name):
    """Each begin's position, end and parent, and how many ends named no open slice."""
    begin, end, parent, stack, unknown_names = [], [], [], [], 0
    for mark in range(len(is_begin)):
        if starts_stack[mark]:
            stack = []
        if is_begin[mark]:
            parent.append(stack[-1] if stack else -1)
            stack.append(len(begin))
            begin.append(mark)
            end.append(-1)
        elif stack:
            named = [row for row in stack if name[begin[row]] == name[mark]]
            unknown_names += name[mark] >= 0 and not named
            closed = (named or stack)[-1]
            stack.remove(closed)
            end[closed] = mark
    return begin, end, parent, unknown_names


@pytest.mark.parametrize("rows_per_part", [1, 3, 16, 1000])
def test_pair(rows_per_part, monkeypatch):
    monkeypatch.setattr(parallel, "ROWS_PER_PART", rows_per_part)
    monkeypatch.setenv(parallel.JOBS_VARIABLE, "2" if rows_per_part == 16 else "1")
    for seed in range(100):
        is_begin, starts_stack, _ = random_marks(seed)
        expected = by_stack(is_begin, starts_stack, np.where(is_begin, 0, -1))[:3]
        assert tuple(column.tolist() for column in pair(is_begin, starts_stack)) == expected, seed


def test_pair_by_name():
    for seed in range(600):
        is_begin, starts_stack, name = random_marks(seed)
        pairs = pair(is_begin, starts_stack)
        renamed = pair_by_name(pairs, name, is_begin, starts_stack)
        _, end, _, unknown_names = by_stack(is_begin, starts_stack, name)
        assert ((renamed or pairs).end.tolist(), renamed.unknown_names if renamed else 0) == (end, unknown_names), seed


def test_find_parents():
    for seed in range(300):
        chance = np.random.default_rng(seed)
        count = chance.integers(1, 70)
        track, start = chance.integers(0, 2, count), chance.integers(-5, 40, count)
        end = start + chance.integers(0, chance.choice([3, 10, 60]), count)
        order = np.lexsort((-end, start, track))
        track, start, end = track[order], start[order], end[order]
        expected = [
            max((p for p in range(c) if track[p] == track[c] and start[c] < end[p] and end[c] <= end[p]), default=-1)
            for c in range(count)
        ]
        assert find_parents(track, start, end).tolist() == expected, seed


def test_an_unfinished_whole_slice_holds_nothing_after_a_gap():
    builder = TimelineBuilder()
    track = np.full(3, builder.tracks[Track("1", "1")])
    kind = builder.kinds.of(map(Kind, ("open", "before", "after")))
    builder.add_slices(np.array([0, 10, 60]), np.array([-1, 20, 70]), track, kind)
    builder.add_gap(30, 50)
    assert builder.build("test").parent.tolist() == [-1, 0, -1]
