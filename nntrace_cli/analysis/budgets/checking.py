"""May it ship?"""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from operator import is_
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from nntrace_cli.analysis.budgets.measuring import Build, Reading, Target
from nntrace_cli.analysis.budgets.spec import Budget
from nntrace_cli.analysis.compare.answer import next_step
from nntrace_cli.analysis.compare.changes import ModelChanges, explained
from nntrace_cli.analysis.compare.diff import compare_model, different_bounds
from nntrace_cli.analysis.compare.noise import SINGLE_MARGIN, Measured, Speeds, Tolerance, judge
from nntrace_cli.analysis.findings import Finding
from nntrace_cli.analysis.identity import partners
from nntrace_cli.analysis.repeats import merged_diagnostics, with_one_warmup
from nntrace_cli.analysis.statistics import statistic
from nntrace_cli.model.profile import Profile
from nntrace_cli.support.errors import UnmeasurableError
from nntrace_cli.support.text import listing

Status: TypeAlias = Literal["pass", "fail", "inconclusive", "error"]

# Worst first.
EXIT_CODES: dict[Status, int] = {"error": 2, "fail": 1, "inconclusive": 3, "pass": 0}
_ROUNDING = 1e-9  # so that a figure exactly at its limit passes


class Outcome(NamedTuple):
    budget: Budget
    status: Status
    measured: float = np.nan
    headroom: float = np.nan  # in the limit's unit; negative if it is over
    subject: str = ""  # the model or counter; of several, the worst
    reasons: tuple[Finding, ...] = ()

    def because(self, *reasons: Finding | None) -> "Outcome":
        return self._replace(reasons=(*self.reasons, *filter(None, reasons)))


class Checked:
    def __init__(self, budgets: list[Budget], new: list[Profile], base: list[Profile], noise: float | None) -> None:
        self.outcomes = list(map(_Judge(new, base, Tolerance(noise=noise)).outcome, budgets))
        self.diagnostics = merged_diagnostics([*base, *new])
        self.status = next(status for status in EXIT_CODES if any(each.status == status for each in self.outcomes))
        self.exit_code = EXIT_CODES[self.status]
        self.passed = self.status == "pass"


class _Judge:
    def __init__(self, new: list[Profile], base: list[Profile], tolerance: Tolerance) -> None:
        self._build, self._tolerance = Build(new), tolerance
        base, compared = with_one_warmup(base, new)
        self._base = Build(base)
        self._compared = self._build if all(map(is_, compared, new)) else Build(compared)
        self._partners = partners(self._compared.models, self._base.models)
        self._gone = set(self._base.models) - set(self._partners.values())
        self._by_title = {model.title: model for model in self._compared.models}
        self._changes = cache(self._compare)

    def outcome(self, budget: Budget) -> Outcome:
        """Models are never pooled: each must hold the limit, and the worst is reported."""
        try:
            outcomes = self._increases(budget) if budget.bound == "max_increase" else self._absolutes(budget)
        except UnmeasurableError as error:
            return Outcome(budget, "error").because(Finding("cannot_judge", cause=str(error)))
        worst = min(outcomes, key=lambda each: (list(EXIT_CODES).index(each.status), each.headroom))
        if len(outcomes) == 1 or worst.status == "pass":
            return worst
        others = [each.subject for each in outcomes if each.status == worst.status and each is not worst]
        return worst._replace(reasons=(Finding("in_models", worst=worst.subject, others=others), *worst.reasons))

    def _absolutes(self, budget: Budget) -> list[Outcome]:
        outcomes = []
        for target, readings in self._build.readings(budget, self._build.chosen(budget)).items():
            outcome = _outcome(budget, _median(readings), target)
            is_over = outcome.status == "fail" and budget.bound == "max"
            outcomes.append(outcome.because(self._blame(target, readings)) if is_over else outcome)
        return outcomes

    def _increases(self, budget: Budget) -> list[Outcome]:
        models = self._compared.chosen(budget)
        new = self._compared.readings(budget, models)
        if not self._base.profiles:
            raise UnmeasurableError("max_increase needs something to compare with. Give --baseline.")
        is_of_models = any(not target.name for target in new)
        if is_of_models and (gone := [each.title for each in self._base.chosen(budget) if each in self._gone]):
            raise UnmeasurableError(
                f"the baseline has {listing(gone)}, and these traces do not. Select the rest, or save a new baseline."
            )
        known = [self._partners[model] for model in models if model in self._partners]
        base = self._base.readings(budget, known) if known or not is_of_models else {}
        partner = {target: Target(target.model and self._partners.get(target.model), target.name) for target in new}
        if missing := [target.title for target in new if partner[target] not in base]:
            raise UnmeasurableError(
                f"the baseline has nothing to compare {listing(missing)} with. Save a new baseline."
            )
        if not is_of_models and (gone := [each.title for each in base.keys() - partner.values()]):
            raise UnmeasurableError(f"the baseline has {listing(gone)}, and these traces do not. Save a new baseline.")
        caveat = different_bounds(self._base.profiles, self._compared.profiles) if is_of_models else None
        return [self._increase(budget, each, base[partner[each]], new[each]).because(caveat) for each in new]

    def _increase(self, budget: Budget, target: Target, base: list[Reading], new: list[Reading]) -> Outcome:
        before = _median(base)
        measured = rise = _median(new) - before
        if budget.limit.unit == "percent":
            measured = 100 * rise / abs(before) if before else np.inf if rise > 0 else 0
        outcome = _outcome(budget, measured, target)
        if outcome.status == "pass":
            return outcome
        changes = self._changes(target)
        # A count has no noise, and a fall that is too small is not excused by it.
        if budget.stat == "count" or rise <= 0 or self._beyond_noise(changes, base, new, rise):
            return outcome.because(self._blame(target, new))
        advice = next_step(min(len(base), len(new)), self._tolerance, bool(changes and changes.has_few_inferences))
        return outcome._replace(status="inconclusive").because(Finding("within_noise"), advice)

    def _beyond_noise(self, changes: ModelChanges | None, base: list[Reading], new: list[Reading], rise: float) -> bool:
        speeds = Speeds(np.zeros(len(base)), np.zeros(len(new)))
        if changes and (len(changes.speeds.base), len(changes.speeds.new)) == (len(base), len(new)):
            speeds = changes.speeds
        before, after = (
            Measured(
                np.array([[max(each.value, _ROUNDING)] for each in side]), np.array([[each.error] for each in side])
            )
            for side in (base, new)
        )
        margin = SINGLE_MARGIN if any(each.is_single for each in (*base, *new)) else 0
        margin += changes.stall_margin if changes else 0
        judged = judge(before, after, speeds, replace(self._tolerance, threshold=0), margin)
        return judged.direction[0] > 0 or bool(changes and explained(rise, _selected(changes, [*base, *new]).parts))

    def _compare(self, target: Target) -> ModelChanges | None:
        model = self._by_title[target.model.title] if target.model and not target.name else None
        with suppress(UnmeasurableError):
            return compare_model(self._partners[model], model, self._tolerance) if model in self._partners else None
        return None

    def _blame(self, target: Target, readings: list[Reading]) -> Finding | None:
        """The selected operators or cells that have grown since the baseline, else the largest."""
        if (changes := self._changes(target)) and (causes := _selected(changes, readings).causes()):
            return Finding("grown_parts", causes=causes)
        selected = {part for each in readings for part in each.parts}
        figures = target.model.repeats[0].figures if target.model and selected else []
        for kind in ("operator", "cell"):
            if parts := [each for each in figures if each.part == kind and (kind, each.title) in selected]:
                return Finding("largest_parts", parts=sorted(parts, key=lambda each: -each.typical_ns))
        return None


def _selected(changes: ModelChanges, readings: list[Reading]) -> ModelChanges:
    selected = {part for each in readings for part in each.parts}
    return changes._replace(parts=[each for each in changes.parts if (each.figure.part, each.figure.title) in selected])


def _median(readings: list[Reading]) -> float:
    return statistic(np.array([each.value for each in readings]), "p50")


def _outcome(budget: Budget, measured: float, target: Target) -> Outcome:
    limit, unit = budget.limit
    headroom = measured - limit if budget.bound == "min" else limit - measured
    holds = headroom >= -(_ROUNDING if unit == "percent" else 0)
    return Outcome(budget, "pass" if holds else "fail", measured, max(headroom, 0) if holds else headroom, target.title)
