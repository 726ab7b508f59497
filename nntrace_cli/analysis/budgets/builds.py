"""The models, counters and set-up of a build that a budget applies to."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from nntrace_cli.analysis.budgets.mean_readings import mean_reading, needs_means
from nntrace_cli.analysis.budgets.readings import (
    Reading,
    counter_readings,
    may_be_set_up,
    model_readings,
    require_whole,
    set_up_reading,
    set_up_time,
)
from nntrace_cli.analysis.budgets.selection import (
    is_blind,
    may_match_nothing,
    unplaced_share,
    why_nothing,
)
from nntrace_cli.analysis.budgets.spec import MODEL_SELECTORS, Budget
from nntrace_cli.analysis.repeats import Repeats, missing_repeats, models_of
from nntrace_cli.model.profile import Profile
from nntrace_cli.model.shapes import shape_test
from nntrace_cli.support.errors import NO_INFERENCES, UnmeasurableError
from nntrace_cli.support.patterns import matcher, suggestion
from nntrace_cli.support.text import listing

_NONE = "none"
_MOST_UNPLACED = 0.1


class Target(NamedTuple):
    """What must hold a limit: a model, or the counter or set-up of its traces."""

    model: Repeats | None  # None if all the traces are of one kind
    name: str = ""  # of a counter, or `SET_UP`

    @property
    def title(self) -> str:
        return ": ".join(filter(None, (self.model.title if self.model else "", self.name)))


type Readings = dict[Target, list[Reading]]


class Build:
    """Traces that are checked together, or their baseline."""

    def __init__(self, profiles: list[Profile]) -> None:
        self.profiles, self.models = profiles, models_of(profiles)
        self._missing = missing_repeats(self.models)
        self._unusable = [each for each in profiles if each.losses or not each.models]
        self._known_set_up: dict[object, bool] = {}
        # With a budget for each of many models, searching them all each time would cost the square.
        self._index: dict[str, defaultdict[str, list[Repeats]]] = {key: defaultdict(list) for key in MODEL_SELECTORS}
        self._first_model: dict[int, Repeats] = {}
        for model in self.models:
            labels = (workload.label for each in model.repeats for workload in each.profile.workloads)
            self._index["stage"][model.stage].append(model)
            titles = {model.title, model.model_title, *(each.model.title for each in model.repeats), *labels}
            for title in filter(None, titles):
                self._index["model"][title].append(model)
            for name in {name for each in model.repeats for name, _ in each.graph}:
                self._index["model_with"][name].append(model)
            self._first_model = {each.trace: model for each in model.repeats} | self._first_model

    def chosen(self, budget: Budget) -> list[Repeats]:
        models = self.models
        for key in budget.selectors.keys() & set(MODEL_SELECTORS):
            pattern, index = budget.selectors[key], self._index[key]
            names = filter(matcher(pattern), filter(None, index)) if "*" in pattern or "?" in pattern else [pattern]
            matching = dict.fromkeys(model for name in names for model in index.get(name, ()))
            models = list(matching) if models is self.models else [each for each in models if each in matching]
        return models

    def readings(self, budget: Budget, models: list[Repeats]) -> Readings:
        for profile in self._unusable:
            require_usable(profile, needs_inferences="counter" not in budget.selectors)
        if "counter" in budget.selectors:
            return self._of_each_trace(partial(counter_readings, budget))
        if not models:
            raise UnmeasurableError(f"{self.profiles[0].source}: {self._why_no_model(budget)}")
        for model in filter(self._missing.get, models):
            raise UnmeasurableError(
                f"{self._missing[model]}: it has no figure for {model.title}, as other repeats do. Record it again."
            )
        if budget.is_per_inference and budget.stat == "count" and not budget.parts:
            raise UnmeasurableError("the number of inferences is the recording's length. Select a part, or give min.")
        _require_visible(budget, models)
        if "shape" in budget.selectors:
            _require_shape(budget.selectors["shape"], [each.profile for model in models for each in model.repeats])
        readings = {Target(model): own for model in models if (own := _readings(budget, model))}
        is_in_inferences = any(each.calls.any() or each.value for own in readings.values() for each in own)
        if self._has_set_up(budget, is_in_inferences):
            for profile in self.profiles:
                require_whole(profile, "set-up")
            if budget.figure == "uninterrupted":
                raise UnmeasurableError("set-up happens once, so it has no uninterrupted time. Leave out the figure.")
            return (readings if is_in_inferences else {}) | self._of_each_trace(partial(set_up_reading, budget))
        profiles = [each.profile for model in models for each in model.repeats]
        is_known = budget.counts and any(each.parts for own in readings.values() for each in own)
        if not (is_in_inferences or is_known or may_match_nothing(budget, profiles)):
            raise UnmeasurableError(f"{profiles[0].source}: {why_nothing(budget, profiles)}")
        if "backend" in budget.parts and not is_in_inferences:
            _require_placed(profiles)
        return readings

    def _has_set_up(self, budget: Budget, is_in_inferences: bool) -> bool:
        """Every trace is searched, so budgets that differ only in their model and limit share the answer."""
        key = *budget.parts.items(), budget.counts, budget.is_share, budget.bound, is_in_inferences
        if key not in self._known_set_up:
            self._known_set_up[key] = may_be_set_up(budget) and any(
                set_up_time(budget, each, is_in_inferences) for each in self.profiles
            )
        return self._known_set_up[key]

    def _why_no_model(self, budget: Budget) -> str:
        for key, pattern in budget.selectors.items():
            if key in MODEL_SELECTORS and not any(map(matcher(pattern), known := list(filter(None, self._index[key])))):
                hint = suggestion(pattern, known) or f" It has {listing(known) or _NONE}."
                return f"no {key} matches {pattern!r}.{hint}"
        return "it has no model that this budget applies to."

    def _of_each_trace(self, read: Callable[[Profile], dict[str, Reading]]) -> Readings:
        """For figures of a whole trace. Traces of different models are no repeats."""
        are_alike = len({each.model_title for each in self._first_model.values()}) < 2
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


def require_usable(profile: Profile, *, needs_inferences: bool) -> None:
    for loss in profile.losses:
        raise UnmeasurableError(f"{profile.source}: data was lost ({loss.code}). {loss.message} {loss.remedy}")
    if needs_inferences and not profile.models:
        raise UnmeasurableError(f"{profile.source}: {NO_INFERENCES}")


def _readings(budget: Budget, model: Repeats) -> list[Reading]:
    readings = []
    for each in model.repeats:
        if any(
            key in budget.parts and matcher(budget.parts[key], ignore_case=True)("cpu") for key in ("backend", "layer")
        ):
            require_whole(each.profile, "CPU work")
        readings += (
            mean_reading(budget, each.profile) if needs_means(budget, each.profile) else model_readings(budget, [each])
        )
    return readings


def _require_shape(pattern: str, profiles: list[Profile]) -> None:
    shapes = list(dict.fromkeys(shape for each in profiles for shape in each.shapes[each.counted] if shape))
    if not any(map(shape_test(pattern), shapes)):
        known = listing(list(map(repr, shapes))) or _NONE
        raise UnmeasurableError(f"{profiles[0].source}: no shape matches {pattern!r}. It has {known}.")


def _require_placed(profiles: list[Profile]) -> None:
    """Some delegates write no marks, so a backend that seems absent may have run in the gaps."""
    for profile in profiles:
        if (share := unplaced_share(profile)) > _MOST_UNPLACED:
            raise UnmeasurableError(
                f"{profile.source}: {share:.0%} of inference time is in no operator, and any backend may have run "
                'there. Limit layer = "other" instead.'
            )


def _require_visible(budget: Budget, models: list[Repeats]) -> None:
    """A trace that records no operators, or not the layer, says nothing of them."""
    by_trace = defaultdict(list)
    for repeat in (repeat for model in models for repeat in model.repeats):
        by_trace[repeat.trace].append(repeat.profile)
    for profiles in by_trace.values():
        if is_blind(budget, profiles):
            raise UnmeasurableError(f"{profiles[0].source}: {why_nothing(budget, profiles)}")
