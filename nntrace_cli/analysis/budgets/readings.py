"""A budget's figure in one trace."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nntrace_cli.analysis.budgets.selection import Selection, part_test, select
from nntrace_cli.analysis.budgets.spec import Budget
from nntrace_cli.analysis.repeats import Repeat, require_counted
from nntrace_cli.analysis.statistics import ERROR_OF_FEW, OUTVOTES_A_STALL, clock_tick, relative_error, statistic
from nntrace_cli.columns.arrays import Column, Ints, bools, ints
from nntrace_cli.model.diagnostics import Understated
from nntrace_cli.model.profile import Profile
from nntrace_cli.model.shapes import shape_test
from nntrace_cli.model.vocabulary import SET_UP_PHASES, WARM_UP_PHASES
from nntrace_cli.support.errors import NO_INFERENCES, UnmeasurableError
from nntrace_cli.support.patterns import matcher, suggestion
from nntrace_cli.support.text import numbered_namesakes

SET_UP = "set-up"
_FEW_WARM_UPS = 3
_MOST_WARM_UP = 0.25  # of the inferences


class Reading(NamedTuple):
    source: str
    value: float
    error: float = 0  # relative, within the trace; only a rise needs it
    is_single: bool = False  # too few values for a stall to be outvoted
    parts: Collection[tuple[str, str]] = ()  # as in a `Selection`
    calls: Ints = ints()  # in each counted inference; for a time, 1 where it has what is selected
    repeat: Repeat | None = None
    rows: Ints = ints()  # the inferences that the value is of
    values: Column = ints()  # in each of those
    frequency: float = 0  # the mean of `calls`
    stall_ns: float = 0  # if the value is a mean that the file states, what one stall would add to it


def model_readings(budget: Budget, repeats: list[Repeat]) -> list[Reading]:
    """A reading for each trace that has what is selected. For a count or a least amount, lacking it is 0."""
    readings = []
    for repeat in repeats:
        if budget.stat != "first":
            repeat.shared(_require_steady_state, repeat)
        if "shape" in budget.selectors:
            of_shape = repeat.shared(_of_shape, repeat, budget.selectors["shape"])
            if not of_shape or not (budget.stat == "first" or of_shape.profile.counted.any()):
                continue
            repeat = of_shape
        nothing = np.zeros(len(repeat.profile.counted), np.int64)
        selection = select(budget, repeat.profile) or Selection(nothing, nothing, set())
        readings += (_count if budget.counts else _time)(budget, repeat, selection)
    return readings


def _of_shape(repeat: Repeat, pattern: str) -> Repeat | None:
    shape, shapes = repeat.profile.of_workloads("shape")
    kept = bools(map(shape_test(pattern), shapes))[shape]
    return replace(repeat, profile=repeat.profile.where(kept)) if kept.any() else None


def _require_steady_state(repeat: Repeat) -> None:
    require_counted(repeat)
    profile = repeat.profile
    unasked = ~profile.counted & (profile.inferences.position >= profile.options.warmup)
    setting_up = np.count_nonzero(unasked & (profile.cell_time(lambda cell: cell.phase in WARM_UP_PHASES) > 0))
    if setting_up > max(_MOST_WARM_UP * len(unasked), _FEW_WARM_UPS):
        raise UnmeasurableError(
            f"{repeat.source}: {setting_up} of the {len(unasked)} inferences of {repeat.model.title!r} initialize or "
            "compile, which is too many to pass for warm-up. If they are, state warmup."
        )


def _count(budget: Budget, repeat: Repeat, selection: Selection) -> list[Reading]:
    profile = repeat.profile
    rows = np.arange(1) if budget.stat == "first" else np.flatnonzero(profile.counted)
    stat = "avg" if budget.is_per_inference else "total" if budget.stat == "count" else budget.stat
    calls = selection.calls[rows]
    return [
        Reading(
            profile.source, statistic(calls, stat), 0, False, selection.parts, calls, repeat, rows, calls, calls.mean()
        )
    ]


def _time(budget: Budget, repeat: Repeat, selection: Selection) -> list[Reading]:
    profile = repeat.profile
    has_it = (selection.time > 0) | (selection.calls > 0)
    # An absence is not a fast run, and would hide a slow one. But it does fall short of a least amount.
    is_judged = np.ones_like(has_it) if budget.bound == "min" else has_it
    rows = np.flatnonzero(is_judged)[:1] if budget.stat == "first" else np.flatnonzero(is_judged & profile.counted)
    if not len(rows):
        return []
    if budget.parts and selection.is_on_a_device:
        require_whole(profile, "device time")
    time, latency = selection.time[rows], profile.inferences.latency[rows]
    stat = "avg" if budget.is_per_inference else budget.stat
    values = 100 * time / latency if budget.is_share else time
    value = 100 * time.sum() / latency.sum() if budget.is_share and stat == "total" else statistic(values, stat)
    error = relative_error(time, stat, clock_tick(profile.inferences.latency)) if budget.bound == "max_increase" else 0
    is_single, presence = len(rows) < OUTVOTES_A_STALL, has_it[profile.counted].astype(np.int64)
    return [
        Reading(
            profile.source,
            value,
            error,
            is_single,
            selection.parts,
            presence,
            repeat,
            rows,
            values,
            presence.mean() if len(presence) else 0,
        )
    ]


def require_whole(profile: Profile, figures: Understated) -> None:
    for each in profile.diagnostics:
        if each.understates(figures):
            raise UnmeasurableError(f"{profile.source}: {each.message} {each.remedy}")


def may_be_set_up(budget: Budget) -> bool:
    return bool(budget.parts) and budget.parts.keys() <= {"layer", "phase"}


def set_up_time(budget: Budget, profile: Profile, is_in_inferences: bool = False) -> float:
    """The time of a layer or phase outside the counted inferences, in a run.

    If it is also in them, this is judged as well only for a limit on the time of a set-up phase.
    """
    if not may_be_set_up(budget):
        return 0
    if "phase" not in budget.parts and not profile.has_timeline:  # it does not show that layer's part in an inference
        return 0
    test = part_test(budget.parts)
    cells = [cell for cell in profile.cells if test(cell)]
    is_of_set_up = "phase" in budget.parts and all(cell.phase in SET_UP_PHASES for cell in cells)
    if is_in_inferences and (budget.counts or budget.is_share or budget.bound == "min" or not is_of_set_up):
        return 0
    in_warm_up = profile.cell_time(test)[~profile.counted].sum()
    return float(in_warm_up) + sum(ns for cell, ns in profile.outside_inferences.items() if test(cell))


def set_up_reading(budget: Budget, profile: Profile) -> dict[str, Reading]:
    if budget.counts or budget.is_share:
        raise UnmeasurableError("what it selects is outside every counted inference, so its limit must be a time.")
    time = set_up_time(budget, profile)
    return {SET_UP: Reading(profile.source, time, ERROR_OF_FEW, is_single=True)} if time else {}


def counter_readings(budget: Budget, profile: Profile) -> dict[str, Reading]:
    pattern = budget.selectors["counter"]
    matches = matcher(pattern)
    # A last word of "value" says nothing, so a pattern may leave it out.
    counters = [each for each in profile.counters if matches(each.name) or matches(each.name.removesuffix(" value"))]
    if not counters:
        nearest = suggestion(pattern, (each.name for each in profile.counters)) or " See nntrace counters."
        raise UnmeasurableError(f"{profile.source}: no counter matches {pattern!r}.{nearest}")
    if budget.limit.unit == "ns" and (plain := [each.name for each in counters if each.unit != "ns"]):
        raise UnmeasurableError(f"the counter {plain[0]!r} is not in nanoseconds, so its limit must be a plain number.")
    require_whole(profile, "counters")
    divisor = len(profile.counted) if budget.is_per_inference else 1
    if not divisor:
        raise UnmeasurableError(f"{profile.source}: sums are compared for each inference. {NO_INFERENCES}")
    values = (Reading(profile.source, statistic(each.values, budget.stat) / divisor) for each in counters)
    return dict(zip(numbered_namesakes(each.name for each in counters), values, strict=True))
