"""Limits for a first budget file, which the traces that they come from pass."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nntrace_cli.analysis.budgets.builds import Build, require_usable
from nntrace_cli.analysis.budgets.mean_readings import needs_means
from nntrace_cli.analysis.budgets.selection import has_unnamed_cpu_work
from nntrace_cli.analysis.budgets.spec import Budget
from nntrace_cli.analysis.budgets.uninterrupted import uninterrupted_readings
from nntrace_cli.analysis.repeats import Repeats
from nntrace_cli.analysis.statistics import OUTVOTES_A_STALL
from nntrace_cli.attribute.summaries import SUM_OF_OPERATORS
from nntrace_cli.model.profile import Profile
from nntrace_cli.runtimes.registry import FALL_BACKS
from nntrace_cli.support.errors import UnmeasurableError
from nntrace_cli.support.units import Quantity

# Between sets of traces, uninterrupted time drifts by up to a tenth, and one trace or one operator type by more.
_HEADROOM, _HEADROOM_OF_ONE = 0.25, 0.5
_TOP_PARTS, _FEW_SHAPES = 3, 4
_COSTLY = 0.05  # of operator time; a limit on less would trip on a few ticks of the clock


class Proposal(NamedTuple):
    budget: Budget  # its title is a code for why it is there
    measured: float = 0  # in the worst trace

    @property
    def headroom(self) -> float:
        return self.budget.limit.value / self.measured - 1 if self.measured else 0


def propose_budgets(profiles: list[Profile], *, is_one_of_several: bool) -> list[Proposal]:
    build = Build(profiles)
    for profile in profiles:
        require_usable(profile, needs_inferences=True)
    listed = [each for each in build.models if not each.repeats[0].profile.lists_no_inferences]
    if listed:
        build.readings(Budget("", {}, "p50", "max", Quantity(0, "ns")), listed)  # refuses what cannot be checked
    owners = {(name, model.model_title) for model in build.models for name in _operator_names(model, set.union)}
    runners, is_one_of_several = (
        Counter(name for name, _ in owners),
        is_one_of_several or len({each.model_title for each in build.models}) > 1,
    )
    proposals = []
    for model in build.models:
        selectors = _model_selector(model, runners) if is_one_of_several else {}
        selectors |= {"stage": model.stage} if model.stage else {}
        for proposal in filter(None, (_with_limit(each, build, model) for each in _for_each_shape(model))):
            budget = replace(proposal.budget, selectors=selectors | proposal.budget.selectors)
            proposals.append(proposal._replace(budget=budget))
    return proposals


def _operator_names(model: Repeats, combine: Callable[..., set[str]]) -> set[str]:
    return combine(*({name for name, _ in each.graph} for each in model.repeats))


def _model_selector(model: Repeats, runners: Counter[str]) -> dict[str, str]:
    """A stand-in title may go to another model next time, so an operator that only this one has is a surer sign."""
    own = sorted(name for name in _operator_names(model, set.intersection) if runners[name] == 1)
    return {"model_with": own[0]} if own and not model.repeats[0].model.name else {"model": model.model_title}


def _for_each_shape(model: Repeats) -> Iterator[Budget]:
    """A limit on a few shapes together would trip on another mix of them."""
    mixes = [{shape for shape, count in each.figures[0].mix if count >= OUTVOTES_A_STALL} for each in model.repeats]
    has_few = 1 < max(len(each.figures[0].mix) for each in model.repeats) <= _FEW_SHAPES
    shapes = sorted(set.intersection(*mixes) - {""}) if has_few else []
    for budget in _budgets(model):
        if shapes and not budget.counts:
            yield from (replace(budget, selectors={"shape": each} | budget.selectors) for each in shapes)
        else:
            yield budget


def _budgets(model: Repeats) -> Iterator[Budget]:
    """Only what holds on a busier machine, but for the tail by the clock, which the file leaves to the user."""
    time, profiles = Quantity(0, "ns"), [each.profile for each in model.repeats]
    yield Budget("median", {}, "p50", "max", time, "uninterrupted")
    yield Budget("tail", {}, "p90", "max", time, "uninterrupted")
    yield Budget("by_the_clock", {}, "p90", "max", time)
    operators = [[each for each in repeat.figures if each.part == "operator"] for repeat in model.repeats]
    if profiles[0].inference_basis == SUM_OF_OPERATORS:
        yield Budget("operators", {"operator": "*"}, "p50", "max", time)
    if all(operators):
        yield Budget("calls", {}, "p50", "max", Quantity(0, "number"), "calls")
    yield from _fall_backs(profiles)
    if any(each.understates("device time") for profile in profiles for each in profile.diagnostics):
        return
    by_type: Counter[str] = Counter()
    for each in operators[0]:
        by_type[each.op_type] += round(each.uninterrupted_ns)
    in_all = set.intersection(*({each.op_type for each in own} for own in operators)) - {""}
    for op_type, ns in by_type.most_common(_TOP_PARTS):
        if op_type in in_all and ns >= _COSTLY * by_type.total():
            yield Budget("costly_type", {"op_type": op_type}, "p50", "max", time, "uninterrupted")
    layers = set.intersection(*({cell.layer for cell in profile.cells} for profile in profiles))
    for layer in sorted(layers & {"runtime", "ipc"} if len(layers) > 1 else ()):
        yield Budget("overhead", {"layer": layer}, "p50", "max", time, "uninterrupted")


def _fall_backs(profiles: list[Profile]) -> Iterator[Budget]:
    has_a_device = all(any(cell.layer == "driver" for cell in each.cells) for each in profiles)
    can_count = has_a_device and not any(map(has_unnamed_cpu_work, profiles))  # that has slices, and no operators
    for backend in sorted({*(["cpu"] if can_count else ()), *filter(None, map(FALL_BACKS.get, profiles[0].runtimes))}):
        yield Budget("fall_back", {"backend": backend}, "p90", "max", Quantity(0, "number"), "calls")


def _with_limit(budget: Budget, build: Build, model: Repeats) -> Proposal | None:
    if needs_means(budget, model.repeats[0].profile):
        if budget.title in ("tail", "by_the_clock"):
            return None
        title, figure = ("mean" if budget.title == "median" else budget.title), ("calls" if budget.counts else "time")
        budget = replace(budget, title=title, stat="avg", figure=figure)
    try:
        readings = [each for own in build.readings(budget, [model]).values() for each in own]
    except UnmeasurableError:  # these traces cannot show it
        return None
    if not readings:
        return None
    if budget.counts:
        is_steady = len({each.value for each in readings}) == 1 and all(
            np.ptp(each.calls[1:] if len(each.calls) > 1 else each.calls) == 0 for each in readings
        )
        worst = max(each.value for each in readings)
        if not any(each.calls.any() for each in readings):  # any fall back at all
            return Proposal(replace(budget, stat="max"))
        most = worst if is_steady else max(each.calls.max() for each in readings) * (1 + _HEADROOM)
        return Proposal(replace(budget, limit=Quantity(math.ceil(most), "number")), worst)
    if budget.figure == "uninterrupted":
        readings = uninterrupted_readings(budget, readings)
    worst = max(each.value for each in readings)
    stall_ns = max(each.stall_ns for each in readings)
    headroom = (
        _HEADROOM_OF_ONE if budget.parts or budget.stat != "p50" or len(readings) < OUTVOTES_A_STALL else _HEADROOM
    )
    return Proposal(
        replace(budget, limit=Quantity(_rounded_up(max(worst * (1 + headroom), worst + stall_ns, 10)), "ns")), worst
    )


def _rounded_up(value: float) -> float:
    """To two significant digits."""
    step = 10.0 ** (math.floor(math.log10(value)) - 1)
    return math.ceil(value / step) * step
