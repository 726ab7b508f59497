"""A budget's figure in a file that has only means. What needs each inference is refused."""

import numpy as np

from nntrace_cli.analysis.budgets.readings import Reading, require_whole
from nntrace_cli.analysis.budgets.selection import part_test
from nntrace_cli.analysis.budgets.spec import OPERATOR_SELECTORS, Budget
from nntrace_cli.analysis.means import stall_in_mean
from nntrace_cli.analysis.statistics import ERROR_OF_FEW
from nntrace_cli.columns.arrays import ints
from nntrace_cli.model.profile import Averages, Profile
from nntrace_cli.support.errors import UnmeasurableError
from nntrace_cli.support.text import listing


def needs_means(budget: Budget, profile: Profile) -> bool:
    if not profile.averages:
        return False
    if profile.lists_no_inferences or budget.figure == "calls" or budget.parts.keys() & set(OPERATOR_SELECTORS):
        return True
    if "phase" not in budget.parts or "name" in budget.parts:
        return False
    test = part_test(budget.parts)  # only the operators may have this phase
    return any(map(test, profile.operators)) and not profile.cell_time(test).any()


def mean_reading(budget: Budget, profile: Profile) -> list[Reading]:
    averages = profile.averages[0]
    if budget.figure == "uninterrupted":
        raise _lacks(profile, "uninterrupted time", "Leave out the figure.")
    if not budget.parts and budget.figure == "time":
        return [_latency(budget, profile, averages)]
    test = part_test(budget.parts)
    chosen = [] if "name" in budget.parts else [each for each in averages.operators if test(each.operator)]
    if not chosen and not (budget.counts or budget.bound == "min"):
        return []
    calls, time = sum(each.calls for each in chosen), sum(each.time_ns for each in chosen)
    value = _statistic(budget, profile, calls if budget.counts else time)
    if budget.is_share:
        require_whole(profile, "shares")
        if not averages.latency.get("avg"):
            raise _lacks(profile, "mean latency to take a share of", "Limit the time instead.")
        value = 100 * time / averages.latency["avg"]
    parts = {("operator", each.operator.title) for each in chosen}
    error, stall_ns = (0, 0) if budget.counts else (ERROR_OF_FEW, stall_in_mean(averages.inference_count))
    return [
        Reading(
            profile.source,
            value,
            error,
            parts=parts,
            calls=np.array([calls if budget.counts else 1]),
            stall_ns=stall_ns,
        )
    ]


def _statistic(budget: Budget, profile: Profile, mean: float) -> float:
    if budget.stat == "avg" or budget.is_per_inference or not mean:  # every statistic of nothing is 0
        return mean
    if budget.stat not in ("total", "count"):
        raise _lacks(profile, f"{budget.stat} of its operators, only their means", 'Use stat = "avg".')
    if not (count := profile.averages[0].inference_count):
        raise _lacks(profile, "count of inferences", 'Use stat = "avg".')
    return mean * count


def _latency(budget: Budget, profile: Profile, averages: Averages) -> Reading:
    stated = dict(averages.latency)
    if stated.keys() >= {"avg", "count"}:
        stated["total"] = stated["avg"] * stated["count"]
    stat = {"p0": "min", "p100": "max"}.get(budget.stat, "avg" if budget.is_per_inference else budget.stat)
    if not stated.keys() - {"count"} and stat != "count":
        raise _lacks(profile, "latency, only its operators' means", 'To limit their sum, select operator = "*".')
    if stat not in stated:
        raise _lacks(
            profile, f"{stat} of the latency", f"It has {listing([each for each in stated if each != 'std'], 9)}."
        )
    stall_ns = stall_in_mean(stated.get("count")) if stat == "avg" else 0
    parts = {("operator", each.operator.title) for each in averages.operators}
    return Reading(
        profile.source, stated[stat], ERROR_OF_FEW, stat in ("first", "max"), parts, ints([1]), stall_ns=stall_ns
    )


def _lacks(profile: Profile, what: str, remedy: str) -> UnmeasurableError:
    return UnmeasurableError(f"{profile.source}: it records no {what}. {remedy}")
