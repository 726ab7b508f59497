"""May it ship?"""

from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from nntrace_cli.analysis.budgets.measuring import Reading, UnmeasurableError, readings_by_subject
from nntrace_cli.analysis.budgets.spec import Budget
from nntrace_cli.analysis.compare.changes import Change, ModelChanges, explained
from nntrace_cli.analysis.compare.diff import by_model, compare_model, match_models, merged_diagnostics
from nntrace_cli.analysis.compare.figures import model_figures
from nntrace_cli.analysis.compare.noise import SINGLE_MARGIN, Measured, Speeds, Tolerance, judge
from nntrace_cli.analysis.compare.samples import Sample
from nntrace_cli.analysis.compare.wording import describe, different_bounds, next_step
from nntrace_cli.analysis.frames import diagnostics_frame, frame_of
from nntrace_cli.attribute.calls import operator_title
from nntrace_cli.support.units import Unit, format_ns, listing

Status: TypeAlias = Literal["pass", "fail", "inconclusive", "error"]

# Worst first.
EXIT_CODES: dict[Status, int] = {"error": 2, "fail": 1, "inconclusive": 3, "pass": 0}
_ROUNDING = 1e-9  # so that a figure exactly at its limit passes


class Outcome(NamedTuple):
    name: str
    measured: float
    limit: float
    status: Status
    unit: Unit
    bound: str
    headroom: float  # in the same unit; negative if it is over
    model: str | None  # or the counter; of several, the worst
    message: str


@dataclass(frozen=True, repr=False)
class Checked:
    budgets: pd.DataFrame  # the fields of `Outcome`
    diagnostics: pd.DataFrame

    @property
    def exit_code(self) -> int:
        return next(code for status, code in EXIT_CODES.items() if (self.budgets["status"] == status).any())

    @property
    def passed(self) -> bool:
        return self.exit_code == 0


def check_budgets(
    budgets: list[Budget], samples: list[Sample], baseline: list[Sample], tolerance: Tolerance
) -> Checked:
    outcomes = list(map(_Judge(samples, baseline, tolerance).outcome, budgets))
    return Checked(frame_of(outcomes, Outcome._fields), diagnostics_frame(merged_diagnostics([*baseline, *samples])))


class _Judge:
    def __init__(self, samples: list[Sample], baseline: list[Sample], tolerance: Tolerance) -> None:
        self._samples, self._baseline, self._tolerance = samples, baseline, tolerance
        self._models, self._base_models = by_model(samples), match_models(baseline, samples)
        self._changes = cache(self._compare)

    def outcome(self, budget: Budget) -> Outcome:
        """Models are never pooled: each must hold the limit, and the worst is reported."""
        try:
            subjects = readings_by_subject(budget, self._samples)
            if budget.bound == "max_increase":
                outcomes = self._increases(budget, subjects)
            else:
                outcomes = [self._absolute(budget, *each) for each in subjects.items()]
        except UnmeasurableError as error:
            return _outcome(budget, np.nan, None)._replace(status="error", message=str(error))
        worst = min(outcomes, key=lambda each: (list(EXIT_CODES).index(each.status), each.headroom))
        if len(outcomes) > 1 and worst.status != "pass":
            others = [str(each.model) for each in outcomes if each.status == worst.status and each is not worst]
            return worst._replace(
                message=f"In {worst.model}{f' (and {listing(others)})' if others else ''}. {worst.message}".strip()
            )
        return worst

    def _absolute(self, budget: Budget, subject: str, readings: list[Reading]) -> Outcome:
        outcome = _outcome(budget, _median(readings), subject)
        if outcome.status == "fail" and budget.bound == "max":
            return outcome._replace(message=self._blame(subject, readings) or self._largest(subject, readings))
        return outcome

    def _increases(self, budget: Budget, subjects: dict[str, list[Reading]]) -> list[Outcome]:
        if not self._baseline:
            raise UnmeasurableError("max_increase needs something to compare with. Give --baseline.")
        renamed = len(self._models) == len(by_model(self._baseline)) == 1
        base_budget = replace(budget, selectors=budget.parts) if renamed else budget
        before = readings_by_subject(base_budget, self._baseline)
        if renamed and len(before) == len(subjects) == 1 and "counter" not in budget.selectors:
            before = dict(zip(subjects, before.values(), strict=True))
        if missing := [subject for subject in subjects if subject not in before]:
            raise UnmeasurableError(
                f"the baseline has nothing to compare {listing(missing)} with. Save a new baseline."
            )
        still_there = subjects if "counter" in budget.selectors else self._models
        if gone := [subject for subject in before if subject not in subjects and subject not in still_there]:
            raise UnmeasurableError(
                f"the baseline has {listing(gone)}, and these traces do not. Select the rest, or save a new baseline."
            )
        caveats = [] if "counter" in budget.selectors else different_bounds(self._baseline, self._samples)
        outcomes = (self._increase(budget, each, before[each], readings) for each, readings in subjects.items())
        return [each._replace(message=" ".join([each.message, *caveats]).strip()) for each in outcomes]

    def _increase(self, budget: Budget, subject: str, base: list[Reading], new: list[Reading]) -> Outcome:
        before, rise = _median(base), _median(new) - _median(base)
        if budget.limit.unit == "percent":
            outcome = _outcome(budget, 100 * rise / abs(before) if before else np.inf if rise > 0 else 0, subject)
        else:
            outcome = _outcome(budget, rise, subject)
        if outcome.status == "pass":
            return outcome
        # A count has no noise, and a fall that is too small is not excused by it.
        if budget.stat == "count" or rise <= 0 or self._beyond_noise(subject, base, new, rise):
            return outcome._replace(message=self._blame(subject, new) or self._largest(subject, new))
        changes = self._changes(subject)
        advice = next_step(min(len(base), len(new)), self._tolerance, changes.has_few_inferences if changes else False)
        return outcome._replace(status="inconclusive", message=f"Over the limit, but within noise. {advice}")

    def _beyond_noise(self, subject: str, base: list[Reading], new: list[Reading], rise: float) -> bool:
        changes = self._changes(subject) if new[0].selection else None
        speeds = Speeds(np.zeros(len(base)), np.zeros(len(new)))
        if changes and (len(changes.speeds.base), len(changes.speeds.new)) == (len(base), len(new)):
            speeds = changes.speeds
        before, after = (
            Measured(
                np.array([[max(each.value, _ROUNDING)] for each in side]), np.array([[each.error] for each in side])
            )
            for side in (base, new)
        )
        margin = SINGLE_MARGIN * any(each.is_single for each in (*base, *new))
        margin += changes.stall_margin if changes else 0
        judged = judge(before, after, speeds, replace(self._tolerance, threshold=0), margin)
        return judged.direction[0] > 0 or explained(rise, self._selected_changes(subject, [*base, *new]))

    def _compare(self, model: str) -> ModelChanges | None:
        if model not in self._base_models or model not in self._models:
            return None
        return compare_model(self._base_models[model], self._models[model], self._tolerance)

    def _selected_changes(self, model: str, readings: list[Reading]) -> list[Change]:
        changes, selected = self._changes(model), _selected(readings)
        return [each for each in changes.parts if (each.part, each.title) in selected] if changes else []

    def _blame(self, model: str, readings: list[Reading]) -> str:
        """The selected operators or cells that have grown since the baseline."""
        if not readings[0].selection or not (changes := self._changes(model)):
            return ""
        causes = changes._replace(parts=self._selected_changes(model, readings)).causes()
        return f"Since the baseline, {listing(list(map(describe, causes)))}." if causes else ""

    def _largest(self, model: str, readings: list[Reading]) -> str:
        selected = _selected(readings)
        if not selected:
            return ""
        figures = model_figures(*self._models[model][0])
        for part in ("operator", "cell"):
            rows = [(each.typical_ns, operator_title(each.name, each.scope)) for each in figures if each.part == part]
            rows = sorted((row for row in rows if (part, row[1]) in selected), reverse=True)
            if names := [
                f"{title if part == 'operator' else title.replace('/', ' ')} ({format_ns(time)})"
                for time, title in rows
            ]:
                return f"Most of it is {listing(names)}." if len(names) > 1 else f"It is {names[0]}."
        return ""


def _selected(readings: list[Reading]) -> set[tuple[str, str]]:
    selections = [each.selection for each in readings if each.selection]
    operators = {("operator", title) for each in selections for title in each.operators}
    return operators | {("cell", name) for each in selections for name in each.cells}


def _median(readings: list[Reading]) -> float:
    return float(np.median([each.value for each in readings]))


def _outcome(budget: Budget, measured: float, subject: str | None) -> Outcome:
    limit, unit = budget.limit
    headroom = measured - limit if budget.bound == "min" else limit - measured
    holds = headroom >= -(_ROUNDING if unit == "percent" else 0)
    return Outcome(
        budget.title,
        measured,
        limit,
        "pass" if holds else "fail",
        unit,
        budget.bound,
        max(headroom, 0) if holds else headroom,
        subject or None,
        "",
    )
