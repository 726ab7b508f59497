"""May it ship?"""

from contextlib import suppress
from functools import cache, partial
from operator import attrgetter, is_

from nntrace_cli.analysis.budgets.builds import Build, Readings, Target
from nntrace_cli.analysis.budgets.doubt import at_their_edge, unless_in_doubt
from nntrace_cli.analysis.budgets.increases import judge_increase, selected_changes
from nntrace_cli.analysis.budgets.mean_readings import needs_means
from nntrace_cli.analysis.budgets.outcomes import (
    EXIT_CODES,
    Outcome,
    largest_parts,
    outcome_of,
    over_traces,
    traces_over,
)
from nntrace_cli.analysis.budgets.readings import SET_UP, Reading
from nntrace_cli.analysis.budgets.renumbering import require_same_modules
from nntrace_cli.analysis.budgets.spec import Budget
from nntrace_cli.analysis.budgets.uninterrupted import can_be_uninterrupted, uninterrupted_readings
from nntrace_cli.analysis.compare.changes import STANDS_OUT, ModelChanges
from nntrace_cli.analysis.compare.diff import compare_model, no_device_work, overrun, require_repeats, unlike_recordings
from nntrace_cli.analysis.compare.noise import Tolerance
from nntrace_cli.analysis.finding import Finding
from nntrace_cli.analysis.identity import partners
from nntrace_cli.analysis.repeats import Repeats, merged_diagnostics, read_alike
from nntrace_cli.columns.arrays import join
from nntrace_cli.model.profile import Profile
from nntrace_cli.support.errors import UnmeasurableError
from nntrace_cli.support.text import listing


class Checked:
    def __init__(self, budgets: list[Budget], new: list[Profile], base: list[Profile], noise: float | None) -> None:
        self.outcomes = list(map(_Judge(new, base, noise).outcome, budgets))
        self.diagnostics = merged_diagnostics([*base, *new])
        self.trace_count, self.baseline_count = len(new), len(base)
        self.inference_count = sum(map(_inference_count, new))
        self.status = min(self.outcomes, key=attrgetter("badness")).status
        self.exit_code = EXIT_CODES[self.status]
        self.passed = self.status == "pass"

    @property
    def worst_first(self) -> list[Outcome]:
        """Those that pass stay in the order of the file."""
        problems = sorted((each for each in self.outcomes if each.status != "pass"), key=attrgetter("badness"))
        return problems + [each for each in self.outcomes if each.status == "pass"]


def _inference_count(profile: Profile) -> int:
    if profile.lists_no_inferences:
        return int(profile.averages[0].latency.get("count") or profile.averages[0].inference_count or 0)
    return int(profile.counted.sum())


class _Judge:
    def __init__(self, new: list[Profile], base: list[Profile], noise: float | None) -> None:
        self._build, self._noise = Build(new), noise
        base, compared, self._remarks = read_alike(base, new)
        self._base = Build(base)
        self._compared = self._build if all(map(is_, compared, new, strict=True)) else Build(compared)
        self._partners = partners(self._compared.models, self._base.models)
        self._gone = set(self._base.models) - set(self._partners.values())
        self._by_title = {model.title: model for model in self._compared.models}
        self._with_means = [each for each in new if each.averages]
        self._changes = cache(self._compare)

    def outcome(self, budget: Budget) -> Outcome:
        if not budget.has_stat and any(needs_means(budget, each) for each in self._with_means):
            outcome = self._worst(budget.by_its_mean())
            return outcome if outcome.status == "error" else outcome.because(Finding("mean_taken"))
        return self._worst(budget)

    def _worst(self, budget: Budget) -> Outcome:
        """Models are never pooled: each must hold the limit, and the worst is reported."""
        try:
            outcomes = self._increases(budget) if budget.bound == "max_increase" else self._absolutes(budget)
        except UnmeasurableError as error:
            return Outcome(budget, "error").because(Finding("cannot_judge", cause=str(error)))
        worst = min(outcomes, key=attrgetter("badness"))
        if worst.status in ("pass", "inconclusive") and (hung := self._overrun(budget)):
            return Outcome(budget, "error").because(hung)
        if len(outcomes) == 1:
            return worst
        alike = [each.subject for each in outcomes if each.status == worst.status != "pass" and each is not worst]
        if worst.status == "pass" and not worst.reasons:
            return worst
        return worst._replace(reasons=(Finding("in_models", worst=worst.subject, others=alike), *worst.reasons))

    def _overrun(self, budget: Budget) -> Finding | None:
        is_on_latency = budget.limit.unit == "ns" and budget.bound == "max" and not budget.parts
        for model in self._build.chosen(budget):
            for each in model.repeats:
                limit = budget.limit.value if is_on_latency else None
                if hung := overrun(self._build.profiles[each.trace], each.model.title, limit):
                    return hung
        return None

    def _absolutes(self, budget: Budget) -> list[Outcome]:
        outcomes = []
        for target, readings in self._build.readings(budget, self._build.chosen(budget)).items():
            if budget.figure == "uninterrupted":
                readings = uninterrupted_readings(budget, readings)
            outcome = outcome_of(budget, over_traces(budget, readings), target.title)
            at_worst = over_traces(budget, at_their_edge(budget, readings, -1 if budget.bound == "min" else 1))
            outcome = unless_in_doubt(outcome, outcome_of(budget, at_worst).status == "fail")
            outcome = outcome.because(_interruptions(outcome, readings))
            outcomes.append(self._explained(outcome.because(traces_over(budget, readings, float)), target, readings))
        return outcomes

    def _increases(self, budget: Budget) -> list[Outcome]:
        models = self._compared.chosen(budget)
        new = self._compared.readings(budget, models)
        if not self._base.profiles:
            raise UnmeasurableError("max_increase needs something to compare with. Give --baseline.")
        known = {model: self._partners[model] for model in models if model in self._partners}
        for model, partner in known.items() if "counter" not in budget.selectors else ():
            require_repeats(partner)
            if "module" in budget.selectors:
                require_same_modules(budget.selectors["module"], partner, model)
            if unlike := unlike_recordings(partner, model):
                return [Outcome(budget, "error").because(unlike, Finding("new_baseline"))]
        outcomes = []
        for target, base in self._base_readings(budget, new, known).items():
            outcome = judge_increase(
                budget, target.title, base, new[target], partial(self._changes, target), self._noise
            )
            no_work = target.model in known and no_device_work(known[target.model], target.model)
            if no_work and outcome.status != "fail":
                return [Outcome(budget, "error").because(no_work)]
            outcomes.append(self._explained(outcome.because(*self._remarks), target, new[target]))
        return outcomes

    def _base_readings(self, budget: Budget, new: Readings, known: dict[Repeats, Repeats]) -> Readings:
        """By the new build's targets. Nothing may be on one side only."""
        is_of_models = any(not target.name for target in new)
        gone = [each.title for each in self._base.chosen(budget) if each in self._gone and is_of_models]
        base = self._base.readings(budget, list(known.values())) if known or not is_of_models else {}
        partner = {target: Target(target.model and self._partners.get(target.model), target.name) for target in new}
        gone += [each.title for each in base.keys() - partner.values() if each.name and not is_of_models]
        if missing := [target.title for target in new if partner[target] not in base]:
            raise UnmeasurableError(
                f"the baseline has nothing to compare {listing(missing)} with. Save a new baseline."
            )
        if gone:
            raise UnmeasurableError(
                f"the baseline has {listing(gone)}, and these traces do not. Select the rest, or save a new baseline."
            )
        return {target: base[partner[target]] for target in new}

    def _compare(self, target: Target) -> ModelChanges | None:
        model = self._by_title[target.model.title] if target.model and not target.name else None
        with suppress(UnmeasurableError):
            return (
                compare_model(self._partners[model], model, Tolerance(noise=self._noise))
                if model in self._partners
                else None
            )
        return None

    def _explained(self, outcome: Outcome, target: Target, readings: list[Reading]) -> Outcome:
        """With the selected operators or cells that have grown since the baseline, else the largest."""
        budget, presence = outcome.budget, join([each.calls for each in readings])
        if target.name == SET_UP and "phase" not in budget.parts:
            outcome = outcome.because(Finding("is_set_up"))
        if not budget.counts and budget.bound != "min" and presence.any() and not presence.all():
            outcome = outcome.because(Finding("not_in_all", count=int(presence.sum()), inferences=len(presence)))
        if outcome.status != "fail" or budget.bound == "min":
            return outcome
        if (changes := self._changes(target)) and (causes := selected_changes(changes, readings).causes()):
            return outcome.because(Finding("grown_parts", causes=causes))
        measured = over_traces(budget, readings)
        return outcome.because(largest_parts(budget, min(readings, key=lambda each: abs(each.value - measured))))


def _interruptions(outcome: Outcome, readings: list[Reading]) -> Finding | None:
    """If the limit would hold without them."""
    budget = outcome.budget
    if (
        outcome.status != "fail"
        or budget.bound == "min"
        or budget.stat == "total"
        or not can_be_uninterrupted(budget, readings)
    ):
        return None
    ns = over_traces(budget, uninterrupted_readings(budget, readings))
    is_notable = ns <= budget.limit.value and outcome.measured > ns * STANDS_OUT
    return Finding("mostly_interruptions", ns=ns) if is_notable else None
