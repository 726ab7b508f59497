"""How far a reading from a baseline's sample may be from that of its traces. No budget passes within that."""

import math

import numpy as np

from nntrace_cli.analysis.budgets.outcomes import Outcome
from nntrace_cli.analysis.budgets.readings import Reading
from nntrace_cli.analysis.budgets.spec import Budget
from nntrace_cli.analysis.finding import Finding
from nntrace_cli.analysis.statistics import percent_of, statistic
from nntrace_cli.columns.arrays import Column, Ints, sum_by
from nntrace_cli.support.errors import UnmeasurableError

_STANDARD_ERRORS = 3
_UNBOUNDED = 1e30  # a median cannot take infinity


def unless_in_doubt(outcome: Outcome, fails_at_worst: bool) -> Outcome:
    if outcome.status != "pass" or not fails_at_worst:
        return outcome
    return outcome._replace(status="inconclusive").because(Finding("within_sampling_error"))


def at_their_edge(budget: Budget, readings: list[Reading], direction: int) -> list[Reading]:
    """Each at the most that its traces could give, for a `direction` of 1, or at the least, for -1."""
    return [each._replace(value=each.value * _factor(budget, each, direction)) for each in readings]


def _factor(budget: Budget, reading: Reading, direction: int) -> float:
    if budget.counts or "name" not in budget.parts or not reading.repeat:
        return 1
    profile = reading.repeat.profile
    if not profile.counted[profile.borrowers.inference].all():  # then counted inferences borrow from warm-up too
        raise UnmeasurableError("the baseline holds a sample of its slices. Save it again with this warm-up.")
    sharers = sum_by(profile.borrowers.inference, profile.borrowers.amount, len(profile.counted))[reading.rows]
    if not sharers.any():
        return 1
    stats = ["p5", budget.stat] if budget.figure == "uninterrupted" else [budget.stat]
    factors = (_edge(reading.values, sharers, each, direction) for each in stats)
    return max(factors) if direction > 0 else min(factors)


def _edge(values: Column, sharers: Ints, stat: str, direction: int) -> float:
    """As a multiple of the statistic. `sharers` is 0 for an inference that has its own values."""
    stat, unknown = "avg" if stat == "total" else stat, _UNBOUNDED if direction > 0 else 0
    error = _STANDARD_ERRORS * math.sqrt(sharers.sum()) / len(values)  # for a spread of 1
    if stat in ("first", "last"):
        return unknown if statistic(sharers, stat) else 1
    if stat == "avg":
        edge = max(values.mean() + direction * error * values.std(), 0)
    elif (share := percent_of(stat) / 100) == (direction < 0):  # an extreme is at least that of the sample
        edge = statistic(values[sharers == 0], stat) if not sharers.all() else unknown
    else:
        share += direction * max(error * math.sqrt(share * (1 - share)), error**2 / _STANDARD_ERRORS)
        edge = np.quantile(values, share) if 0 <= share <= 1 else unknown
    return float(edge / whole) if (whole := statistic(values, stat)) else 1
