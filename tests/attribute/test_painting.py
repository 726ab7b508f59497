"""`paint` equals asking who wins each instant."""

import numpy as np
import pytest

from nntrace_cli.attribute.painting import Claims, paint
from nntrace_cli.columns.arrays import stack_rows

from support.columns import draws, few_of


def winners(claims, window_start, window_end):
    """(instant, row), by context and time. A start counts from where the window cuts it."""
    found = []
    for context, (low, high) in enumerate(zip(window_start, window_end, strict=True)):
        for now in range(low, high):
            rows = np.flatnonzero((claims.context == context) & (claims.start <= now) & (now < claims.end)).tolist()
            if rows:
                found.append((now, max((claims.tier[row], max(claims.start[row], low), row) for row in rows)[-1]))
    return found


def painted(claims, window_start, window_end):
    stretches = list(zip(*paint(claims, window_start, window_end), strict=True))
    assert all(length > 0 for _, _, length in stretches)
    return [(now, row) for row, start, length in stretches for now in range(start, start + length)]


@pytest.mark.parametrize("origin", [-20, 17 * 10**17])
@pytest.mark.parametrize("top_tier", [0, 131, 2**27], ids=["one tier", "tiers", "over 31 bits"])
def test_paint(origin, top_tier):
    """Windows overlap or are empty. Claims lie outside them, are empty, or end before they start."""
    for chance, size in draws():
        contexts = chance.integers(bool(size), 5)
        window_start = origin + chance.integers(0, 20, contexts)
        window_end = window_start + chance.choice([0, 5, 30], contexts)
        start = origin + chance.integers(-5, 45, size)
        end = start + chance.integers(-2, chance.choice([4, 40]), size)
        tier = few_of(chance, size, 0, top_tier, distinct=3, dtype=np.int32)
        claims = Claims(chance.integers(0, contexts or 1, size), start, end, tier, np.zeros(size, np.int8))
        assert painted(claims, window_start, window_end) == winners(claims, window_start, window_end)


def test_the_highest_tier_wins_then_the_latest_start_then_the_later_row():
    def claim(start, end, tier):
        return Claims(*np.array([[0], [start], [end], [tier], [0]]))

    claims = stack_rows(claim(0, 2, 1), claim(3, 4, 0), claim(1, 6, 0), claim(1, 5, 0))
    assert painted(claims, np.array([0]), np.array([7])) == list(enumerate([0, 0, 3, 1, 3, 2]))
