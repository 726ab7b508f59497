"""Limits for a first budget file, which the traces that they come from pass."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nntrace_cli.analysis.budgets.builds import Build
from nntrace_cli.analysis.budgets.selection import select
from nntrace_cli.analysis.budgets.spec import Budget
from nntrace_cli.analysis.repeats import Repeats
from nntrace_cli.analysis.statistics import statistic
from nntrace_cli.model.profile import Profile
from nntrace_cli.support.units import Quantity

_ASSUMED_NOISE = 0.3  # between processes on a busy machine; one trace cannot show it
_LEAST_HEADROOM = 0.1
_SPREADS = 3
_TOP_PARTS = 3
_COSTLY = 0.05  # of operator time; a limit on less would trip on a few ticks of the clock


class Proposal(NamedTuple):
    budget: Budget  # its title is a code for why it is there
    measured: float = 0
    headroom: float = 0


def propose_budgets(profiles: list[Profile], *, is_one_of_several: bool) -> list[Proposal]:
    build = Build(profiles)
    build.readings(Budget("", {}, "p50", "max", Quantity(0, "ns")), build.models)  # refuses what cannot be checked
    owners = {(name, model.model_title) for model in build.models for name in _operator_names(model, set.union)}
    runners, is_one_of_several = (
        Counter(name for name, _ in owners),
        is_one_of_several or len({each.model_title for each in build.models}) > 1,
    )
    proposals = []
    for model in build.models:
        selectors = _model_selector(model, runners) if is_one_of_several else {}
        selectors |= {"stage": model.stage} if model.stage else {}
        for budget in _budgets(model):
            proposal = _with_limit(budget, build, model) if not budget.counts else Proposal(budget)
            proposals.append(proposal._replace(budget=replace(proposal.budget, selectors=selectors | budget.selectors)))
    return proposals


def _operator_names(model: Repeats, combine: Callable[..., set[str]]) -> set[str]:
    return combine(*({name for name, _ in each.graph} for each in model.repeats))


def _model_selector(model: Repeats, runners: Counter[str]) -> dict[str, str]:
    """A stand-in title may go to another model next time, so an operator that only this one has is a surer sign."""
    own = sorted(name for name in _operator_names(model, set.intersection) if runners[name] == 1)
    return {"model_with": own[0]} if own and not model.repeats[0].model.name else {"model": model.model_title}


def _budgets(model: Repeats) -> Iterator[Budget]:
    time, profiles = Quantity(0, "ns"), [each.profile for each in model.repeats]
    yield Budget("median", {}, "p50", "max", time)
    yield Budget("tail", {}, "p90", "max", time)
    operators = [[each for each in repeat.figures if each.part == "operator"] for repeat in model.repeats]
    by_type: Counter[str] = Counter()
    for each in operators[0]:
        by_type[each.op_type] += round(each.typical_ns)
    in_all = set.intersection(*({each.op_type for each in own} for own in operators)) - {""}
    if any(each.understates("device time") for profile in profiles for each in profile.diagnostics):
        return
    for op_type, ns in by_type.most_common(_TOP_PARTS):
        if op_type in in_all and ns >= _COSTLY * by_type.total():
            yield Budget("costly_type", {"op_type": op_type}, "p50", "max", time)
    layers = set.intersection(*({cell.layer for cell in profile.cells} for profile in profiles))
    for layer in sorted(layers & {"runtime", "ipc"} if len(layers) > 1 else ()):
        yield Budget("overhead", {"layer": layer}, "p50", "max", Quantity(0, "percent"))
    no_cpu = Budget("no_fall_back", {"backend": "cpu"}, "count", "max", Quantity(0, "number"))
    if "driver" in layers and not any(select(no_cpu, profile) for profile in profiles):
        yield no_cpu


def _with_limit(budget: Budget, build: Build, model: Repeats) -> Proposal:
    readings = [each for own in build.readings(budget, [model]).values() for each in own]
    values = np.array([each.value for each in readings])
    spread = _SPREADS * float(np.log(values.clip(1e-9)).std(ddof=1)) if len(values) > 1 else _ASSUMED_NOISE
    headroom = min(max(spread, _SPREADS * max(each.error for each in readings), _LEAST_HEADROOM), 1)
    ceiling = _rounded_up(max(values.max() * (1 + headroom), 0.1 if budget.is_share else 10))
    limit = Quantity(min(ceiling, 100) if budget.is_share else ceiling, budget.limit.unit)
    return Proposal(replace(budget, limit=limit), statistic(values, "p50"), headroom)


def _rounded_up(value: float) -> float:
    """To two significant digits."""
    step = 10.0 ** (math.floor(math.log10(value)) - 1)
    return math.ceil(value / step) * step
