"""A budget's figure in one trace."""

from typing import NamedTuple

import numpy as np

from nntrace_cli.analysis.budgets.selection import Selection, may_match_nothing, outside_inferences, select, why_nothing
from nntrace_cli.analysis.budgets.spec import Budget
from nntrace_cli.analysis.compare.figures import OUTVOTES_A_STALL, clock_tick, typical
from nntrace_cli.analysis.compare.samples import ModelSample, Sample
from nntrace_cli.analysis.findings import NO_INFERENCES
from nntrace_cli.columns.arrays import Column
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.patterns import matcher, suggestion
from nntrace_cli.support.units import listing

_ERROR_OF_ONE = 0.1  # a single measurement has no spread to show its error


class Reading(NamedTuple):
    value: float
    error: float  # relative, within the trace
    selection: Selection | None = None
    is_single: bool = False  # too few values for a stall to be outvoted


class UnmeasurableError(NntraceError):
    """A budget that this trace cannot answer."""


def readings_by_subject(budget: Budget, samples: list[Sample]) -> dict[str, list[Reading]]:
    """Each model's or counter's reading in each trace. Traces that share one are repeats, and must share them all."""
    subjects: dict[str, list[Reading]] = {}
    first_with: dict[str, tuple[str, set[str]]] = {}
    for sample in samples:
        readings = _measure(budget, sample)
        own = set(readings)
        for subject, reading in readings.items():
            source, others = first_with.setdefault(subject, (sample.source, own))
            if others is not own and others != own:
                lacking, missing = (sample.source, others - own) if others - own else (source, own - others)
                raise UnmeasurableError(
                    f"{lacking}: it has no figure for {listing(sorted(missing))}, as other repeats do. Record it again."
                )
            subjects.setdefault(subject, []).append(reading)
    return subjects


def _measure(budget: Budget, sample: Sample) -> dict[str, Reading]:
    """A reading for each model, or each counter, that the budget applies to."""
    try:
        for loss in (each for each in sample.diagnostics if each.is_loss):
            raise UnmeasurableError(f"data was lost ({loss.code}). {loss.message} {loss.remedy}")
        return _counter_readings(budget, sample) if "counter" in budget.selectors else _model_readings(budget, sample)
    except UnmeasurableError as error:
        raise UnmeasurableError(f"{sample.source}: {error}") from None


def _model_readings(budget: Budget, sample: Sample) -> dict[str, Reading]:
    if not sample.models:
        raise UnmeasurableError(NO_INFERENCES)
    pattern, names = budget.selectors.get("model", "*"), [model.name for model in sample.models]
    models = [model for model in sample.models if matcher(pattern)(model.name)]
    if not models:
        raise UnmeasurableError(
            f"no model matches {pattern!r}.{suggestion(pattern, names) or f' It has {listing(names)}.'}"
        )
    selections = [(model, select(budget, model)) for model in models]
    readings = {sample.key_of(model): _reading(budget, model, each) for model, each in selections if each}
    if may_match_nothing(budget, sample):
        return {sample.key_of(model): Reading(0, 0) for model in models} | readings
    if readings:
        return readings
    time = outside_inferences(budget, sample)
    if time is None:
        raise UnmeasurableError(why_nothing(budget, sample))
    if budget.stat == "count" or (budget.limit.unit == "percent" and budget.bound != "max_increase"):
        raise UnmeasurableError("what it selects is outside every inference, so its limit must be a time.")
    return {"": Reading(time, _ERROR_OF_ONE, is_single=True)}


def _reading(budget: Budget, model: ModelSample, selection: Selection) -> Reading:
    rows = np.arange(1) if budget.stat == "first" else np.flatnonzero(~model.warm_up)
    if not len(rows):
        raise UnmeasurableError(
            f"all {len(model.latency)} inferences of {model.name!r} are warm-up. Record more, or lower warmup."
        )
    amounts, latency = selection.amounts[rows], model.latency[rows]
    if budget.stat == "count":
        return Reading(int(amounts.sum()), 0, selection)
    value = statistic(amounts, budget.stat)
    if budget.limit.unit == "percent" and budget.bound != "max_increase":
        value = (
            100 * value / max(latency.sum(), 1)
            if budget.stat == "total"
            else statistic(100 * amounts / latency.clip(1), budget.stat)
        )
    return Reading(value, _error(amounts, budget.stat, clock_tick(model)), selection, len(rows) < OUTVOTES_A_STALL)


def _error(amounts: Column, stat: str, tick_ns: int) -> float:
    """The relative standard error of a statistic. A stall moves a mean or a tail far more than the median."""
    (_,), (of_median,) = typical(np.zeros(len(amounts), np.int32), amounts, 1, len(amounts), tick_ns)
    size, value = len(amounts), max(statistic(amounts, "avg" if stat == "total" else stat), 1)
    if stat in ("first", "last"):
        return _ERROR_OF_ONE
    if stat in ("avg", "total"):
        return max(float(of_median), float(amounts.std()) / size**0.5 / value)
    share = {"min": 0, "max": 1}[stat] if stat in ("min", "max") else float(stat[1:]) / 100
    step = max((share * (1 - share) / size) ** 0.5, 1 / size)
    low, high = np.quantile(amounts, np.clip([share - 2 * step, share + 2 * step], 0, 1))
    return max(float(of_median), float(high - low) / value / (2 if share in (0, 1) else 4))


def _counter_readings(budget: Budget, sample: Sample) -> dict[str, Reading]:
    pattern = budget.selectors["counter"]
    # Chrome JSON adds the argument's key to a counter's name, and that is most often just "value".
    counters = [
        each for each in sample.counters if any(map(matcher(pattern), (each.name, each.name.removesuffix(" value"))))
    ]
    if not counters:
        nearest = suggestion(pattern, (each.name for each in sample.counters))
        raise UnmeasurableError(f"no counter matches {pattern!r}.{nearest or ' See nntrace counters.'}")
    readings: dict[str, Reading] = {}
    for counter in counters:
        if budget.limit.unit == "ns" and counter.unit != "ns":
            raise UnmeasurableError(
                f"the counter {counter.name!r} is not in nanoseconds, so its limit must be a plain number."
            )
        name = counter.name if counter.name not in readings else f"{counter.name} ({len(readings) + 1})"
        readings[name] = Reading(statistic(counter.values, budget.stat), 0)
    return readings


def statistic(values: Column, stat: str) -> float:
    if stat.startswith("p"):
        return float(np.percentile(values, float(stat[1:])))
    if stat in ("first", "last"):
        return float(values[0 if stat == "first" else -1])
    return float({"min": np.min, "avg": np.mean, "max": np.max, "total": np.sum, "count": np.size}[stat](values))  # type: ignore[operator]
