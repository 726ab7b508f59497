"""The statistics that stand in for slower ones of numpy and scipy."""

import numpy as np
import pytest
from scipy.stats import binom

from nntrace_cli.analysis.compare.delays import chance_of_at_least
from nntrace_cli.analysis.statistics import medians_of, percentile


@pytest.mark.parametrize("size", [1, 2, 3, 10, 101])
def test_percentiles_and_medians_are_numpys(size):
    table = np.random.default_rng(size).lognormal(10, 1, (size, 4))
    table[0, 3] = np.nan
    assert np.array_equal(medians_of(table), np.median(table, axis=0), equal_nan=True)
    for column in (*table.T, table[:, 0].astype(np.int64)):
        for percent in (0, 5, 50, 90, 99.9, 100):
            assert np.array_equal(percentile(column, percent), np.percentile(column, percent), equal_nan=True)


@pytest.mark.parametrize("trials", [1, 7, 5000])
def test_the_binomial_tail_is_scipys(trials):
    chance = np.random.default_rng(trials)
    hits, share = chance.integers(1, trials + 1, 50), np.append(chance.random(49), 1)
    expected = binom.sf(hits - 1, trials, share)
    assert chance_of_at_least(hits, trials, share) == pytest.approx(expected, rel=1e-6, abs=1e-200)
