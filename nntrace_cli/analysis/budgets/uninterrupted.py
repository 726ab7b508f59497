"""A budget's readings without the machine's interruptions. Delays that belong to a part stay in."""

from operator import itemgetter

import numpy as np

from nntrace_cli.analysis.budgets.outcomes import ROUNDING
from nntrace_cli.analysis.budgets.readings import Reading
from nntrace_cli.analysis.budgets.spec import Budget
from nntrace_cli.analysis.compare.columns import FigureTable
from nntrace_cli.analysis.compare.delays import Delays, at_percentile
from nntrace_cli.analysis.compare.matching import match_parts
from nntrace_cli.analysis.compare.mix import Mixes, like_for_like, mix_of
from nntrace_cli.analysis.figures import Figure
from nntrace_cli.analysis.measuring import summed
from nntrace_cli.analysis.repeats import Repeat
from nntrace_cli.analysis.statistics import uninterrupted


def can_be_uninterrupted(budget: Budget, readings: list[Reading]) -> bool:
    """A counter, set-up and a single inference have only their value."""
    is_a_time = not (budget.counts or budget.is_share or budget.stat in ("first", "last"))
    return is_a_time and all(each.repeat for each in readings)


class _DelayedFigures:
    """The figures of each repeat, and their delays."""

    def __init__(self, figures: list[list[Figure]]) -> None:
        matched = [each.base for each in match_parts(figures, []) if each.base]
        self._figures, self._parts = figures, [(each.figure.part, each.figure.title) for each in matched]
        self._delays = Delays(FigureTable(matched, len(figures)), [each.figure for each in matched])

    def uninterrupted(self, budget: Budget, readings: list[Reading]) -> list[Reading]:
        added: dict[tuple[str, str], float] = dict(
            zip(self._parts, self._delays.added_to(budget.stat).tolist(), strict=True)
        )
        return [_uninterrupted(budget, each, own, added) for each, own in zip(readings, self._figures, strict=True)]


def uninterrupted_readings(budget: Budget, readings: list[Reading]) -> list[Reading]:
    repeats = _repeats_of(readings)
    return repeats[0].shared(_as_recorded, repeats).uninterrupted(budget, readings)


def uninterrupted_sides(budget: Budget, base: list[Reading], new: list[Reading]) -> tuple[list[Reading], list[Reading]]:
    """At the base's mix of shapes. Readings that have only their value stay as they are."""
    if not can_be_uninterrupted(budget, [*base, *new]):
        return base, new
    repeats = _repeats_of(base), _repeats_of(new)
    before, after = repeats[1][0].shared(_at_one_mix, *repeats)
    return before.uninterrupted(budget, base), after.uninterrupted(budget, new)


def _repeats_of(readings: list[Reading]) -> tuple[Repeat, ...]:
    return tuple(each.repeat for each in readings if each.repeat)


def _as_recorded(repeats: tuple[Repeat, ...]) -> _DelayedFigures:
    return _DelayedFigures([each.figures for each in repeats])


def _at_one_mix(base: tuple[Repeat, ...], new: tuple[Repeat, ...]) -> tuple[_DelayedFigures, _DelayedFigures]:
    figures = [each.figures for each in (*base, *new)]
    mixes = Mixes(*([mix_of(each.figures) for each in side] for side in (base, new)))
    figures = like_for_like(figures, mixes) if mixes.are_comparable else figures
    return _DelayedFigures(figures[: len(base)]), _DelayedFigures(figures[len(base) :])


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
