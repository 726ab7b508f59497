"""Every statistic that an answer gives, and how sure it is."""

import math
from collections.abc import Callable
from operator import itemgetter
from typing import Any

import numpy as np

from nntrace_cli.columns.arrays import Column, Floats, Ints
from nntrace_cli.columns.groups import Groups

STALL_NS = 25e6  # one can multiply a short time
OUTVOTES_A_STALL = 3  # values in a median
ERROR_OF_FEW = 0.1  # they have no spread to show their error

_FEW_VALUES = 4
_LOW_PERCENTILE = 5
_STANDARD_ERRORS = 3
_MEDIAN_ERROR_PER_IQR = 1.253 / 1.349  # for normal data, times the root of the count
_LOW_ERROR_PER_GAP = 2.113 / 0.608  # likewise, for the 5th percentile and its gap to the 15th
_NAMED: dict[str, Callable[[Column], Any]] = {
    "count": len,
    "min": np.min,
    "avg": np.mean,
    "max": np.max,
    "total": np.sum,
    "first": itemgetter(0),
    "last": itemgetter(-1),
}


def statistic(values: Column, stat: str) -> float:
    """One of `_NAMED`, or a percentile such as `p99.9`."""
    return float(_NAMED[stat](values)) if stat in _NAMED else percentile(values, float(stat[1:]))


def percentile(values: Column, percent: float) -> float:
    """As numpy's, which takes ten times as long for a few values."""
    ordered, place = np.sort(values), (len(values) - 1) * (percent / 100)
    low, high, share = float(ordered[math.floor(place)]), float(ordered[math.ceil(place)]), place % 1
    if math.isnan(ordered[-1]):
        return math.nan
    return low + (high - low) * share if share < 0.5 else high - (high - low) * (1 - share)


def medians_of(table: Floats) -> Floats:
    """Of each column. As numpy's, which takes ten times as long for a few rows."""
    if len(table) == 1:
        return np.asarray(table[0], float)
    ordered = np.sort(table, axis=0)
    return np.where(np.isnan(ordered[-1]), np.nan, (ordered[(len(table) - 1) // 2] + ordered[len(table) // 2]) / 2)


def or_zero(values: Floats) -> Floats:
    """With 0 for NaN."""
    return np.where(np.isnan(values), 0, values)


def percent_of(stat: str) -> float:
    """Of `min`, `max` or a percentile."""
    return {"min": 0, "max": 100}[stat] if stat in ("min", "max") else float(stat[1:])


def weighted_percentile(values: Column, weights: Floats, percent: float) -> float:
    """With equal weights, it is numpy's."""
    order = np.argsort(values)
    place = np.cumsum(weights[order]) - weights[order] / 2
    return float(np.interp(place[0] + percent / 100 * (place[-1] - place[0]), place, values[order]))


def median_of_known(values: Floats, axis: int) -> Floats:
    """Of those that are not NaN; 0 if all are. numpy's own is slow for many short rows."""
    ordered, count = np.sort(values, axis), (~np.isnan(values)).sum(axis, keepdims=True)
    middle = (np.take_along_axis(ordered, at, axis) for at in ((count - 1) // 2, count // 2))
    return or_zero(np.add(*middle).squeeze(axis) / 2)


def course(values: Column, most: int, stat: str) -> list[float]:
    """A statistic of each of up to `most` stretches."""
    return [statistic(part, stat) for part in np.array_split(values, most) if len(part)]


def statistics_by(group: Ints, values: Ints, count: int) -> dict[str, Column]:
    """The columns of `STATISTICS`. The standard deviation is the sample's. An empty group's min and max are 0."""
    return Groups(group, values, count).statistics()


def quartiles_by(group: Ints, values: Ints, count: int) -> list[Floats]:
    return list(map(Groups(group, values, count).percentile, (25, 50, 75)))


def typical(group: Ints, values: Ints, inferences: Ints, tick_ns: int) -> tuple[Floats, Floats]:
    """Each group's typical time in each of its `inferences`, and its relative error.

    It is the median where it ran, times how often it ran. A stall does not move it, and a branch that runs every other
    time does not flip between all and nothing.
    """
    low, median, high = map(or_zero, quartiles_by(group, values, len(inferences)))
    runs = np.bincount(group, minlength=len(inferences))
    size = np.maximum(runs, 1)
    error = np.hypot(_MEDIAN_ERROR_PER_IQR * (high - low) / np.sqrt(size), tick_ns / 2) / np.maximum(median, tick_ns)
    # How often it runs is an estimate too, unless it always does.
    error = np.hypot(error, np.sqrt((1 - runs / inferences) / size))
    return median * runs / inferences, np.where(size < _FEW_VALUES, np.maximum(error, ERROR_OF_FEW), error)


def uninterrupted(group: Ints, values: Ints, count: int, tick_ns: int) -> tuple[Floats, Floats]:
    """Each group's time when nothing interrupts it, and its relative error."""
    groups = Groups(group, values, count)
    low, next_low = (or_zero(groups.percentile(each)) for each in (_LOW_PERCENTILE, 3 * _LOW_PERCENTILE))
    gap = np.log(next_low.clip(tick_ns) / low.clip(tick_ns))
    error = np.hypot(_LOW_ERROR_PER_GAP * gap / np.sqrt(groups.count.clip(1)), tick_ns / 2 / low.clip(tick_ns))
    return low, np.where(groups.count < _FEW_VALUES, np.maximum(error, ERROR_OF_FEW), error)


def differ_beyond_chance(one: Column, other: Column) -> bool:
    """Whether two recordings' counts for each inference differ by more than where each recording happened to stop."""
    error = math.hypot(*(float(side.std()) / len(side) ** 0.5 for side in (one, other)))
    return bool(abs(one.mean() - other.mean()) > _STANDARD_ERRORS * error)


def relative_error(values: Ints, stat: str, tick_ns: int) -> float:
    """A statistic's standard error within one trace. A stall moves a mean or a tail far more than the median."""
    if stat in ("first", "last"):
        return ERROR_OF_FEW
    size = len(values)
    of_median = float(typical(np.zeros(size, np.int32), values, np.array([size]), tick_ns)[1][0])
    if stat in ("avg", "total"):
        return max(of_median, float(values.std() / size**0.5 / max(values.mean(), 1)))
    share = percent_of(stat) / 100
    step = max((share * (1 - share) / size) ** 0.5, 1 / size)
    low, high = (percentile(values, 100 * each) for each in (max(share - 2 * step, 0), min(share + 2 * step, 1)))
    return max(of_median, float(high - low) / max(statistic(values, stat), 1) / (2 if share in (0, 1) else 4))


def clock_tick(times: Ints) -> int:
    return int(np.gcd(np.gcd.reduce(times), 1000))
