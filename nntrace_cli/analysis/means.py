"""The figures of a model whose file has only means."""

import math
from collections import defaultdict
from collections.abc import Callable

import numpy as np
import pandas as pd

from nntrace_cli.analysis.figures import Figure, PartKind
from nntrace_cli.analysis.statistics import ERROR_OF_FEW, STALL_NS
from nntrace_cli.columns.arrays import Floats
from nntrace_cli.model.profile import Averages
from nntrace_cli.model.summary_file import OperatorTime
from nntrace_cli.model.vocabulary import Operator

_POOLING = {"count": "sum", "first": "median", "min": "min", "max": "max"}
_ASSUMED_COUNT = 20  # of inferences, where a file does not say


def stated_latency(averages: Averages) -> float:
    """Where the file has none, the profile's basis says that the operators' sum stands in."""
    return averages.latency.get("avg") or sum(each.time_ns for each in averages.operators)


def stall_in_mean(count: float | None) -> float:
    return STALL_NS / (count or _ASSUMED_COUNT)


def as_mean(figure: Figure, operators: list[OperatorTime], averages: Averages) -> Figure:
    """`figure`, as the sum of these operators."""
    time, calls = float(sum(each.time_ns for each in operators)), float(sum(each.calls for each in operators))
    return figure._replace(
        typical_ns=time,
        typical_error=ERROR_OF_FEW,
        uninterrupted_ns=time,
        uninterrupted_error=ERROR_OF_FEW,
        calls=calls,
        has_steady_calls=calls.is_integer(),
        stall_ns=stall_in_mean(averages.inference_count),
    )


def latency_and_cells(title: str, shape: str, averages: Averages) -> list[Figure]:
    whole, stated = (
        as_mean(Figure("latency", title, 0, 0, mix=((shape, 1),)), averages.operators, averages),
        averages.latency,
    )
    if "avg" in stated:
        time = stated_latency(averages)
        # No stall is in the fastest inference.
        stall_ns = 0 if "min" in stated else stall_in_mean(stated.get("count"))
        whole = whole._replace(typical_ns=time, uninterrupted_ns=stated.get("min") or time, stall_ns=stall_ns)
    by_cell = defaultdict(list)
    for each in averages.operators:
        by_cell[each.operator.cell].append(each)
    cells = (
        as_mean(Figure("cell", "/".join(cell), 0, 0, **cell._asdict()), own, averages) for cell, own in by_cell.items()
    )
    return [whole if averages.operators else whole._replace(calls=math.nan), *cells]


def pooled(repeats: list[Averages]) -> Averages:
    """Of one model. Percentiles cannot be pooled, so they are left out."""
    if len(repeats) == 1:
        return repeats[0]
    counts = [each.inference_count or 0 for each in repeats]
    weights = np.divide(counts, sum(counts)) if all(counts) else np.full(len(repeats), 1 / len(repeats))
    sums: defaultdict[Operator, Floats] = defaultdict(lambda: np.zeros(2))
    for weight, each in zip(weights, repeats, strict=True):
        for operator, time, calls in each.operators:
            sums[operator] += weight * np.array([time, calls])
    operators = [OperatorTime(operator, *amounts.tolist()) for operator, amounts in sums.items()]
    stated = pd.DataFrame([each.latency for each in repeats]).dropna(axis=1)
    latency = {key: float(stated[key].agg(how)) for key, how in _POOLING.items() if key in stated}
    if "avg" in stated:
        latency["avg"] = float(np.average(stated["avg"], weights=stated.get("count")))
    return Averages(repeats[0].model, latency, operators, sum(counts) if all(counts) else None)


def grouped_means(averages: Averages, by: PartKind, group_of: Callable[[Operator], str]) -> list[Figure]:
    groups = defaultdict(list)
    for each in averages.operators:
        groups[group_of(each.operator)].append(each)
    return [as_mean(Figure(by, name, 0, 0), own, averages) for name, own in groups.items()]
