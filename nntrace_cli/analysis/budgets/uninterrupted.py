"""A budget's readings without the machine's interruptions. Delays that belong to a part stay in."""

from operator import itemgetter

import numpy as np

from nntrace_cli.analysis.budgets.outcomes import ROUNDING
from nntrace_cli.analysis.budgets.readings import Reading
from nntrace_cli.analysis.budgets.spec import Budget
from nntrace_cli.analysis.compare.columns import FigureTable
from nntrace_cli.analysis.compare.delays import Delays, at_percentile
from nntrace_cli.analysis.compare.matching import match_parts
from nntrace_cli.analysis.figures import Figure
from nntrace_cli.analysis.measuring import summed
from nntrace_cli.analysis.statistics import uninterrupted


def can_be_uninterrupted(budget: Budget, readings: list[Reading]) -> bool:
    """A counter, set-up and a single inference have only their value."""
    is_a_time = not (budget.counts or budget.is_share or budget.stat in ("first", "last"))
    return is_a_time and all(each.repeat for each in readings)


def uninterrupted_readings(
    budget: Budget, readings: list[Reading], figures: list[list[Figure]] | None = None
) -> list[Reading]:
    """`figures` are each reading's, if they were brought to another mix of shapes."""
    figures = figures or [each.repeat.figures for each in readings if each.repeat]
    parts = [each.base for each in match_parts(figures, []) if each.base]
    delays = Delays(FigureTable(parts, len(figures)), [each.figure for each in parts])
    added: dict[tuple[str, str], float] = dict(
        zip(
            ((each.figure.part, each.figure.title) for each in parts),
            delays.added_to(budget.stat).tolist(),
            strict=True,
        )
    )
    return [_uninterrupted(budget, reading, own, added) for reading, own in zip(readings, figures, strict=True)]


def _uninterrupted(
    budget: Budget, reading: Reading, figures: list[Figure], added: dict[tuple[str, str], float]
) -> Reading:
    selected = [each for each in figures if (each.part, each.title) in reading.parts]
    kinds = ([each for each in selected if each.part == kind] for kind in ("operator", "cell"))
    sums = max(map(summed, kinds), key=itemgetter("uninterrupted_ns")) if budget.parts else summed(figures[:1])
    time, error = sums["uninterrupted_ns"] / max(reading.frequency, ROUNDING), sums["uninterrupted_error"]
    if not time or budget.parts.keys() & {"name", "module"}:  # these hold more than their operators
        values = reading.values.astype(np.int64)
        [time], [error] = uninterrupted(0 * values, values, 1, 1)
    delay = sum(ns for part, ns in added.items() if part in reading.parts)
    together = (
        sum(ns for (kind, _), ns in added.items() if kind == "latency") * time / max(figures[0].uninterrupted_ns, 1)
    )
    if reading.frequency == 1:
        operators = (each for each in selected if each.part == "operator")
        delay += sum(each.uninterrupted_ns * (at_percentile(budget.stat, each) - 1) for each in operators)
    return reading._replace(value=time + delay + together, error=error)
