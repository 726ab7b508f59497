"""Random columns for property tests."""

import numpy as np

SIZES = (0, 1, 2, 3, 5, 8, 17, 40, 100)


def draws(rounds=6):
    """A seeded generator and a length, for each of several lengths from 0 up."""
    for seed in range(rounds):
        for size in SIZES:
            yield np.random.default_rng([seed, size]), size


def few_of(chance, size, low, high, distinct=6, dtype=np.int64):
    """A few distinct values from `low` to `high`, both among them, so that ties and extremes are common."""
    values = np.append(np.array([low, high], dtype), chance.integers(low, high, distinct - 2, dtype, endpoint=True))
    return chance.choice(values, size)
