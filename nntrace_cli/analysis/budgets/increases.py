"""A figure against its baseline's."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nntrace_cli.analysis.budgets.doubt import at_their_edge, unless_in_doubt
from nntrace_cli.analysis.budgets.like_for_like import at_one_mix
from nntrace_cli.analysis.budgets.outcomes import ROUNDING, Outcome, outcome_of, over_traces, traces_over
from nntrace_cli.analysis.budgets.readings import Reading
from nntrace_cli.analysis.budgets.spec import Budget
from nntrace_cli.analysis.budgets.uninterrupted import can_be_uninterrupted, uninterrupted_sides
from nntrace_cli.analysis.compare.answer import next_step
from nntrace_cli.analysis.compare.changes import EXPLAINS, ModelChanges
from nntrace_cli.analysis.compare.noise import (
    DEFAULT_THRESHOLD,
    RULES,
    RULES_WITH_WAITING,
    Conditions,
    NoiseRule,
    Tolerance,
    judge,
)
from nntrace_cli.analysis.compare.parts import SMALLEST_PART
from nntrace_cli.analysis.compare.processors import processors_of
from nntrace_cli.analysis.compare.tails import ALL_PARTS, certain_change
from nntrace_cli.analysis.finding import Finding
from nntrace_cli.analysis.statistics import differ_beyond_chance
from nntrace_cli.columns.arrays import bools, join


def judge_increase(
    budget: Budget,
    subject: str,
    base: list[Reading],
    new: list[Reading],
    compare: Callable[[], ModelChanges | None],
    noise: float | None,
) -> Outcome:
    """Comparing every part is costly, so `compare` is called only for a figure over its limit."""
    base, new, remark = at_one_mix(budget, base, new)
    factor = _rise_in_frequency(budget, base, new)
    if budget.counts and (budget.is_per_inference or budget.stat == "avg"):
        new = [_without_edge_effect(each, base, over_traces(budget, base)) for each in new]
    calm = _Rise(budget, *uninterrupted_sides(budget, base, new), factor)
    rise = calm if budget.figure == "uninterrupted" else _Rise(budget, base, new, factor)

    outcome = rise.outcome(subject).because(remark)
    if factor > 1:
        outcome = outcome.because(Finding("more_often", base=_frequency(base), new=_frequency(new)))
    is_hidden = calm.is_over and calm.ratio > rise.ratio * (1 + DEFAULT_THRESHOLD)
    if not rise.is_over and not is_hidden:
        at_worst = rise._replace(base=at_their_edge(budget, rise.base, -1), new=at_their_edge(budget, rise.new, 1))
        return unless_in_doubt(_unless_the_processor_hides_it(outcome, rise), at_worst.is_over)
    certain_factor = factor if factor == 1 or budget.is_per_inference or _is_surely_more_often(base, new) else 1
    # A count has no noise, and noise does not excuse a fall that is too small, or a part that runs more often.
    if rise.is_over and (budget.counts or rise._replace(new=base, factor=certain_factor).is_over):
        return outcome

    changes, tolerance = compare(), Tolerance(0, noise)
    is_certain = _is_beyond_noise(calm, changes, tolerance)
    if not rise.is_over:
        outcome = calm.outcome(subject).because(remark, Finding("hidden_rise"))
        is_certain &= budget.stat == "p50"  # any other figure may have fallen because a tail was cured
    elif not calm.is_over:
        is_certain &= not (changes and changes.conditions.is_crowded)
        outcome = outcome.because(Finding("uninterrupted_rise", share=calm.ratio - 1))
    if is_certain or (rise.is_over and _is_confirmed_with_waiting(rise, changes, tolerance)):
        return outcome
    outcome = outcome.because(*(changes.processor_remarks if changes else ()))
    return outcome._replace(status="inconclusive").because(Finding("within_noise"), next_step(changes, tolerance))


def _unless_the_processor_hides_it(outcome: Outcome, rise: _Rise) -> Outcome:
    processors = processors_of(
        *([each.repeat.profile for each in side if each.repeat] for side in (rise.base, rise.new))
    )
    at_the_base_speed = [
        each._replace(value=each.value * math.exp(processors.excuses[0].of(each.value))) for each in rise.new
    ]
    if rise.budget.counts or not processors.remarks or not rise._replace(new=at_the_base_speed).is_over:
        return outcome
    return outcome._replace(status="inconclusive").because(Finding("faster_processor"), *processors.remarks)


class _Rise(NamedTuple):
    budget: Budget
    base: list[Reading]
    new: list[Reading]
    factor: float  # by which it runs in more of the inferences

    @property
    def amount(self) -> float:
        return over_traces(self.budget, self.new) - over_traces(self.budget, self.base)

    @property
    def ratio(self) -> float:
        return over_traces(self.budget, self.new) / (over_traces(self.budget, self.base) or ROUNDING)

    @property
    def is_over(self) -> bool:
        return outcome_of(self.budget, self.measure(over_traces(self.budget, self.new))).status == "fail"

    def measure(self, value: float) -> float:
        """In the limit's unit."""
        before = over_traces(self.budget, self.base)
        rise = value * self.factor - before
        if self.budget.limit.unit != "percent":
            return rise
        return 100 * rise / abs(before) if before else np.inf if rise > 0 else 0

    def outcome(self, subject: str) -> Outcome:
        outcome = outcome_of(self.budget, self.measure(over_traces(self.budget, self.new)), subject)
        return outcome.because(traces_over(self.budget, self.new, self.measure))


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


def _is_beyond_noise(rise: _Rise, changes: ModelChanges | None, tolerance: Tolerance) -> bool:
    """By the rules of `diff`: for the selection as one part, or for the parts that it holds."""
    if changes and _is_explained(rise, changes):
        return True
    is_alone = min(len(rise.base), len(rise.new)) == 1 and tolerance.noise is None
    if is_alone and rise.amount < max(each.stall_ns for each in rise.new):
        return False
    if changes and can_be_uninterrupted(rise.budget, rise.new):  # a part's own delays are for the rule of the tail
        lowest = replace(rise.budget, stat="min")
        rise = _Rise(lowest, *uninterrupted_sides(lowest, rise.base, rise.new), rise.factor)
    return _is_slower(rise, changes, tolerance, RULES)


def _is_confirmed_with_waiting(rise: _Rise, changes: ModelChanges | None, tolerance: Tolerance) -> bool:
    return bool(changes and _is_explained(rise, changes)) or _is_slower(rise, changes, tolerance, RULES_WITH_WAITING)


def _is_slower(rise: _Rise, changes: ModelChanges | None, tolerance: Tolerance, rules: Sequence[NoiseRule]) -> bool:
    sides, unknown = (rise.base, rise.new), Conditions([np.zeros(len(rise.base)), np.zeros(len(rise.new))])
    has_every_trace = changes and list(map(len, changes.conditions.speeds)) == list(map(len, sides))
    conditions = changes.conditions if changes and has_every_trace else unknown
    times, errors = (
        [np.array([[getattr(each, key)] for each in side], float) for side in sides] for key in ("value", "error")
    )
    is_single = bools([any(each.is_single for each in (*rise.base, *rise.new))])
    share = over_traces(rise.budget, rise.new) / changes.latency.uninterrupted.new_ns if changes else 1
    case = conditions.case(
        tolerance, times, errors, is_single, bools([True]), SMALLEST_PART / max(share, 5 * SMALLEST_PART)
    )
    return bool(judge(case, rules).direction[0] > 0)


def _is_explained(rise: _Rise, changes: ModelChanges) -> bool:
    """Whether parts whose change is beyond noise make up most of it."""
    selected = selected_changes(changes, [*rise.base, *rise.new]).parts
    return rise.amount > 0 and certain_change(selected, rise.budget.stat) / rise.amount > EXPLAINS


def selected_changes(changes: ModelChanges, readings: list[Reading]) -> ModelChanges:
    selected = {part for each in readings for part in each.parts}
    selected |= {("tail", title) for _, title in selected} | {("tail", ALL_PARTS)}
    return changes._replace(parts=[each for each in changes.parts if (each.figure.part, each.figure.title) in selected])
