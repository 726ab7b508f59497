"""A figure against its baseline's."""

import math

import numpy as np

from nntrace_cli.analysis.budgets.like_for_like import at_one_mix
from nntrace_cli.analysis.budgets.outcomes import ROUNDING, Outcome, outcome_of, over_traces, traces_over
from nntrace_cli.analysis.budgets.readings import Reading
from nntrace_cli.analysis.budgets.spec import Budget
from nntrace_cli.analysis.compare.answer import next_step
from nntrace_cli.analysis.compare.changes import ModelChanges, explained
from nntrace_cli.analysis.compare.noise import (
    MACHINE_CEILING,
    PART_CEILING,
    SINGLE_MARGIN,
    Measured,
    Speeds,
    Tolerance,
    judge,
)
from nntrace_cli.analysis.figures import Figure
from nntrace_cli.analysis.finding import Finding
from nntrace_cli.analysis.statistics import differ_beyond_chance
from nntrace_cli.columns.arrays import join


def judge_increase(
    budget: Budget,
    subject: str,
    base: list[Reading],
    new: list[Reading],
    changes: ModelChanges | None,
    noise: float | None,
) -> Outcome:
    base, new, remark = at_one_mix(budget, base, new)
    before, factor = over_traces(budget, base), _rise_in_frequency(budget, base, new)

    def measure(value: float, factor: float = factor) -> float:
        rise = value * factor - before
        if budget.limit.unit != "percent":
            return rise
        return 100 * rise / abs(before) if before else np.inf if rise > 0 else 0

    if budget.counts and (budget.is_per_inference or budget.stat == "avg"):
        new = [_without_edge_effect(each, base, before) for each in new]
    outcome = outcome_of(budget, measure(over_traces(budget, new)), subject)
    outcome = outcome.because(remark, traces_over(budget, new, measure))
    if factor > 1:
        outcome = outcome.because(Finding("more_often", base=_frequency(base), new=_frequency(new)))
    if outcome.status == "pass":
        return outcome
    certain_factor = factor if factor == 1 or budget.is_per_inference or _is_surely_more_often(base, new) else 1
    tolerance, base_holds = Tolerance(0, noise), outcome_of(budget, measure(before, certain_factor)).status == "pass"
    # A count has no noise, and noise does not excuse a fall that is too small, or a part that runs more often.
    if budget.counts or not base_holds or _is_beyond_noise(budget, base, new, changes, tolerance):
        return outcome
    advice = next_step(min(len(base), len(new)), tolerance, bool(changes and changes.has_few_inferences))
    return outcome._replace(status="inconclusive").because(Finding("within_noise"), advice)


def _rise_in_frequency(budget: Budget, base: list[Reading], new: list[Reading]) -> float:
    """A time is over the inferences that have it, so being in more of them counts apart."""
    before, after = _frequency(base), _frequency(new)
    return after / before if before and not budget.counts and after - before > _edge_effect(base, new) else 1


def _is_surely_more_often(base: list[Reading], new: list[Reading]) -> bool:
    """The data may decide how often a branch runs."""
    return differ_beyond_chance(*(join([each.calls for each in side]) for side in (base, new)))


def _without_edge_effect(reading: Reading, base: list[Reading], before: float) -> Reading:
    return reading._replace(value=before) if 0 < reading.value - before <= _edge_effect(base, [reading]) else reading


def _frequency(readings: list[Reading]) -> float:
    return float(np.mean([each.frequency for each in readings]))


def _edge_effect(base: list[Reading], new: list[Reading]) -> float:
    """Where calls vary from one inference to the next, a recording's end can take in one more of them, or one fewer."""
    before, after = ([each.calls for each in side if len(each.calls)] for side in (base, new))
    if not before or not after or join(after).max() > join(before).max():
        return ROUNDING
    return float(np.ptp(join(before))) / min(map(len, (*before, *after))) + ROUNDING


def _is_beyond_noise(
    budget: Budget, base: list[Reading], new: list[Reading], changes: ModelChanges | None, tolerance: Tolerance
) -> bool:
    speeds = Speeds(np.zeros(len(base)), np.zeros(len(new)))
    if changes and (len(changes.speeds.base), len(changes.speeds.new)) == (len(base), len(new)):
        speeds = changes.speeds
    before, after = (
        Measured(np.array([[max(each.value, ROUNDING)] for each in side]), np.array([[each.error] for each in side]))
        for side in (base, new)
    )
    margin = SINGLE_MARGIN if any(each.is_single for each in (*base, *new)) else 0
    if judge(before, after, speeds, tolerance, margin + (changes.stall_margin if changes else 0)).direction[0] > 0:
        return True
    rise = over_traces(budget, new) - over_traces(budget, base)
    if changes and explained(rise, selected_changes(changes, [*base, *new]).parts):
        return True
    return _is_beyond_any_machine(budget, base, new, tolerance)


def _is_beyond_any_machine(budget: Budget, base: list[Reading], new: list[Reading], tolerance: Tolerance) -> bool:
    before, after = (
        over_traces(budget, [each._replace(value=_uninterrupted(budget, each)) for each in side])
        for side in (base, new)
    )
    is_single = any(each.is_single for each in (*base, *new))
    ceiling = math.exp(SINGLE_MARGIN) if is_single else PART_CEILING if budget.parts else MACHINE_CEILING
    return after > before * max(ceiling, 1 + (tolerance.noise or 0))


def _uninterrupted(budget: Budget, reading: Reading) -> float:
    """The time of what is selected. A counter and set-up have only their value."""
    if reading.repeat is None:
        return reading.value
    figures = reading.repeat.figures
    if figures[0].by_shape is not None:  # from its own mix of shapes to the base's
        return reading.value / max(float(np.mean(reading.values)), 1) * _at_own_mix(budget, reading, figures)
    return _at_own_mix(budget, reading, figures)


def _at_own_mix(budget: Budget, reading: Reading, figures: list[Figure]) -> float:
    if not budget.parts:
        return figures[0].uninterrupted_ns
    selected = [each for each in figures if (each.part, each.title) in reading.parts]
    return max(sum(each.uninterrupted_ns for each in selected if each.part == kind) for kind in ("operator", "cell"))


def selected_changes(changes: ModelChanges, readings: list[Reading]) -> ModelChanges:
    selected = {part for each in readings for part in each.parts}
    return changes._replace(parts=[each for each in changes.parts if (each.figure.part, each.figure.title) in selected])
