"""A budget's readings at the base's mix of input shapes."""

from collections import Counter
from itertools import chain

import numpy as np
import pandas as pd

from nntrace_cli.analysis.budgets.readings import Reading
from nntrace_cli.analysis.budgets.spec import Budget
from nntrace_cli.analysis.compare.mix import Mixes, no_common_shapes
from nntrace_cli.analysis.finding import Finding
from nntrace_cli.analysis.statistics import ERROR_OF_FEW, percent_of, weighted_percentile
from nntrace_cli.columns.arrays import Column
from nntrace_cli.model.profile import Profile
from nntrace_cli.support.errors import UnmeasurableError

_FIRST = " (the first inference)"


def at_one_mix(
    budget: Budget, base: list[Reading], new: list[Reading]
) -> tuple[list[Reading], list[Reading], Finding | None]:
    readings = [*base, *new]
    profiles = [each.repeat.profile for each in readings if each.repeat]
    if len(profiles) < len(readings):  # a counter, or set-up
        return base, new, None
    shapes = [_strata(budget, profile) for profile in profiles]
    judged = [
        own[each.rows[-1:] if budget.stat == "last" else each.rows] for own, each in zip(shapes, readings, strict=True)
    ]
    mixes = _mixes(judged, len(base))
    if mixes.is_uniform:
        return base, new, None
    if not mixes.are_comparable:
        raise UnmeasurableError(
            no_common_shapes(
                *(list(dict.fromkeys(chain(*side))) for side in (judged[: len(base)], judged[len(base) :]))
            )
        )
    if budget.stat in ("first", "last"):
        return base, new, None
    values = _values(budget, mixes, judged, [each.values for each in readings])
    counted = [own[profile.counted] for own, profile in zip(shapes, profiles, strict=True)]
    frequencies = _central(_mixes(counted, len(base)), counted, [each.calls for each in readings], "avg")
    readings = [
        each._replace(value=value, frequency=frequency, error=_error(each, own))
        for each, own, value, frequency in zip(readings, judged, values, frequencies, strict=True)
    ]
    remark = _mixes([profile.shapes[profile.counted] for profile in profiles], len(base)).remark()
    return readings[: len(base)], readings[len(base) :], remark


def _strata(budget: Budget, profile: Profile) -> Column:
    """In a sum, a slow first inference would weigh more in a shorter recording."""
    shapes = profile.shapes.copy()
    if budget.is_per_inference and len(shapes) > 1:
        shapes[(profile.inferences.position == 0) & profile.counted] += _FIRST
    return shapes


def _mixes(shapes: list[Column], base_traces: int) -> Mixes:
    counts = [Counter(each.tolist()) for each in shapes]
    return Mixes(counts[:base_traces], counts[base_traces:])


def _values(budget: Budget, mixes: Mixes, shapes: list[Column], values: list[Column]) -> list[float]:
    """A median or a mean is taken for each shape, so that a change in a rarer one shows. A tail is of all together."""
    if budget.is_per_inference or budget.stat in ("avg", "p50"):
        return _central(mixes, shapes, values, "p50" if budget.stat == "p50" else "avg")
    tails = []
    for own_shapes, own, counts in zip(shapes, values, mixes.counts, strict=True):
        column = mixes.columns(own_shapes)
        weights = (mixes.weights / counts.clip(1))[column[column >= 0]]
        tails.append(weighted_percentile(own[column >= 0], weights, percent_of(budget.stat)))
    return tails


def _central(mixes: Mixes, shapes: list[Column], values: list[Column], stat: str) -> list[float]:
    by_shape = (
        pd.Series(own).groupby(own_shapes).agg("median" if stat == "p50" else "mean")
        for own_shapes, own in zip(shapes, values, strict=True)
    )
    table = np.array([[mixes.row(each.index, each.to_numpy())] for each in by_shape])
    return list(mixes.at_base_mix(table, outvoting_stalls=stat == "p50")[:, 0].tolist())


def _error(reading: Reading, shapes: Column) -> float:
    """Other inputs are no noise, so the latency's spread within each shape is a ceiling."""
    if not reading.repeat or len({each.removesuffix(_FIRST) for each in shapes}) < 2:
        return reading.error
    return min(reading.error, max(reading.repeat.figures[0].typical_error, ERROR_OF_FEW / len(shapes) ** 0.5))
