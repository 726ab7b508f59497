"""A budget's figure in each trace of a build."""

from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from nntrace_cli.analysis.budgets.selection import (
    Selection,
    is_blind,
    may_match_nothing,
    part_test,
    select,
    why_nothing,
)
from nntrace_cli.analysis.budgets.spec import MODEL_SELECTORS, Budget
from nntrace_cli.analysis.repeats import Repeats, missing_repeats, models_of, require_counted
from nntrace_cli.analysis.statistics import ERROR_OF_FEW, OUTVOTES_A_STALL, clock_tick, relative_error, statistic
from nntrace_cli.model.profile import Profile
from nntrace_cli.model.vocabulary import Cell
from nntrace_cli.support.errors import NO_INFERENCES, UnmeasurableError
from nntrace_cli.support.patterns import matcher, suggestion
from nntrace_cli.support.text import listing, numbered_namesakes


class Reading(NamedTuple):
    value: float
    error: float = 0  # relative, within the trace
    parts: Collection[tuple[str, str]] = ()  # as in a `Selection`
    is_single: bool = False  # too few values for a stall to be outvoted


class Target(NamedTuple):
    """What must hold a limit: a model, or the counter or set-up of its traces."""

    model: Repeats | None  # None if all the traces are of one kind
    name: str = ""  # of a counter, or `SET_UP`

    @property
    def title(self) -> str:
        return ": ".join(filter(None, (self.model.title if self.model else "", self.name)))


Readings: TypeAlias = dict[Target, list[Reading]]

SET_UP = "set-up"


class Build:
    """Traces that are checked together, or their baseline."""

    def __init__(self, profiles: list[Profile]) -> None:
        self.profiles, self.models = profiles, models_of(profiles)
        self._missing = missing_repeats(self.models)
        # With a budget for each of many models, searching them all each time would cost the square.
        self._index: dict[str, defaultdict[str, list[Repeats]]] = {key: defaultdict(list) for key in MODEL_SELECTORS}
        self._first_model: dict[int, Repeats] = {}
        for model in self.models:
            for title in {model.title, *(each.model.title for each in model.repeats)}:
                self._index["model"][title].append(model)
            for name in {name for each in model.repeats for name, _ in each.graph}:
                self._index["model_with"][name].append(model)
            self._first_model = {each.trace: model for each in model.repeats} | self._first_model

    def chosen(self, budget: Budget) -> list[Repeats]:
        models = self.models
        for key in budget.selectors.keys() & set(MODEL_SELECTORS):
            pattern, index = budget.selectors[key], self._index[key]
            names = filter(matcher(pattern), index) if "*" in pattern or "?" in pattern else [pattern]
            matching = dict.fromkeys(model for name in names for model in index.get(name, ()))
            models = list(matching) if models is self.models else [each for each in models if each in matching]
        return models

    def readings(self, budget: Budget, models: list[Repeats]) -> Readings:
        for profile in self.profiles:
            for loss in profile.losses:
                raise UnmeasurableError(f"{profile.source}: data was lost ({loss.code}). {loss.message} {loss.remedy}")
            if not profile.models and "counter" not in budget.selectors:
                raise UnmeasurableError(f"{profile.source}: {NO_INFERENCES}")
        if "counter" in budget.selectors:
            return self._of_each_trace(partial(_counter_readings, budget))
        if not models:
            raise UnmeasurableError(f"{self.profiles[0].source}: {self._why_no_model(budget)}")
        for model in filter(self._missing.get, models):
            raise UnmeasurableError(
                f"{self._missing[model]}: it has no figure for {model.title}, as other repeats do. Record it again."
            )
        readings = {Target(model): own for model in models if (own := _model_readings(budget, model))}
        _require_visible(budget, models)
        if readings:
            return readings
        if not any(_set_up_cells(budget, profile) for profile in self.profiles):
            profiles = [each.profile for model in models for each in model.repeats]
            raise UnmeasurableError(f"{profiles[0].source}: {why_nothing(budget, profiles)}")
        return self._of_each_trace(partial(_set_up_reading, budget))

    def _why_no_model(self, budget: Budget) -> str:
        key = "model" if "model" in budget.selectors else "model_with"
        pattern, known = budget.selectors[key], list(self._index[key])
        return f"no {key} matches {pattern!r}.{suggestion(pattern, known) or f' It has {listing(known)}.'}"

    def _of_each_trace(self, read: Callable[[Profile], dict[str, Reading]]) -> Readings:
        """For figures of a whole trace. Traces of different models are no repeats."""
        are_alike = len(set(self._first_model.values())) < 2
        readings: Readings = defaultdict(list)
        first_with: dict[Repeats | None, tuple[str, set[str]]] = {}
        for trace, profile in enumerate(self.profiles):
            model, own = None if are_alike else self._first_model.get(trace), read(profile)
            source, others = first_with.setdefault(model, (profile.source, set(own)))
            if missing := others ^ own.keys():
                raise UnmeasurableError(
                    f"{profile.source if others - own.keys() else source}: it has no figure for "
                    f"{listing(sorted(missing))}, as other repeats do. Record it again."
                )
            for name, reading in own.items():
                readings[Target(model, name)].append(reading)
        return readings


def _model_readings(budget: Budget, model: Repeats) -> list[Reading]:
    """Empty if it selects nothing in this model."""
    readings = []
    for repeat in model.repeats:
        if budget.stat != "first":
            require_counted(repeat)
        if selection := select(budget, repeat.profile):
            readings.append(_reading(budget, repeat.profile, selection))
        elif may_match_nothing(budget, [repeat.profile]):
            readings.append(Reading(0))
    return readings


def _require_visible(budget: Budget, models: list[Repeats]) -> None:
    """A trace that records no operators, or not the layer, says nothing of them."""
    by_trace = defaultdict(list)
    for repeat in (repeat for model in models for repeat in model.repeats):
        by_trace[repeat.trace].append(repeat.profile)
    for profiles in by_trace.values():
        if is_blind(budget, profiles):
            raise UnmeasurableError(f"{profiles[0].source}: {why_nothing(budget, profiles)}")


def _reading(budget: Budget, profile: Profile, selection: Selection) -> Reading:
    rows = np.arange(1) if budget.stat == "first" else np.flatnonzero(profile.counted)
    if budget.stat == "count":
        return Reading(int(selection.calls[rows].sum()), 0, selection.parts)
    time, latency = selection.time[rows], profile.inferences.latency[rows]
    value = statistic(time, budget.stat)
    if budget.is_share and budget.stat == "total":
        value = 100 * value / max(latency.sum(), 1)
    elif budget.is_share:
        value = statistic(100 * time / latency.clip(1), budget.stat)
    error = relative_error(time, budget.stat, clock_tick(profile.inferences.latency))
    return Reading(value, error, selection.parts, len(rows) < OUTVOTES_A_STALL)


def _set_up_cells(budget: Budget, profile: Profile) -> list[Cell]:
    """For a layer or phase that no inference holds, such as compilation."""
    is_of_cells = budget.parts and budget.parts.keys() <= {"layer", "phase"}
    return list(filter(part_test(budget.parts), profile.outside_inferences)) if is_of_cells else []


def _set_up_reading(budget: Budget, profile: Profile) -> dict[str, Reading]:
    if budget.stat == "count" or budget.is_share:
        raise UnmeasurableError("what it selects is outside every inference, so its limit must be a time.")
    times = [profile.outside_inferences[cell] for cell in _set_up_cells(budget, profile)]
    return {SET_UP: Reading(sum(times), ERROR_OF_FEW, is_single=True)} if times else {}


def _counter_readings(budget: Budget, profile: Profile) -> dict[str, Reading]:
    pattern = budget.selectors["counter"]
    matches = matcher(pattern)
    # A last word of "value" says nothing, so a pattern may leave it out.
    counters = [each for each in profile.counters if matches(each.name) or matches(each.name.removesuffix(" value"))]
    if not counters:
        nearest = suggestion(pattern, (each.name for each in profile.counters)) or " See nntrace counters."
        raise UnmeasurableError(f"{profile.source}: no counter matches {pattern!r}.{nearest}")
    for counter in counters:
        if budget.limit.unit == "ns" and counter.unit != "ns":
            raise UnmeasurableError(
                f"the counter {counter.name!r} is not in nanoseconds, so its limit must be a plain number."
            )
    names = numbered_namesakes(each.name for each in counters)
    return {name: Reading(statistic(each.values, budget.stat)) for name, each in zip(names, counters, strict=True)}
