"""One figure for each part of a model in one trace. Inferences of one process are not independent samples."""

from collections import Counter, defaultdict
from itertools import compress
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from nntrace_cli.analysis.compare.samples import Key, Ledger, ModelSample, Sample, ledger
from nntrace_cli.attribute.calls import Node
from nntrace_cli.columns.arrays import Bools, Codes, Floats, Ints, ints
from nntrace_cli.columns.groups import Groups
from nntrace_cli.support.patterns import stable_name

Part: TypeAlias = Literal["latency", "cell", "backend", "operator", "setup"]

FIRST_INFERENCE = "first inference"
_SET_UP_PHASES = ("initialization", "preparation", "compilation")
_MEDIAN_ERROR_PER_IQR = 1.253 / 1.349  # for normal data, times the root of the count
OUTVOTES_A_STALL = 3  # values in a median
_FEW_VALUES, _ERROR_OF_FEW = 4, 0.1


class Figure(NamedTuple):
    part: Part
    name: str  # a cell's is "layer/phase"
    typical_ns: float
    error: float  # its relative standard error within the trace
    scope: str = ""
    op_type: str = ""
    backend: str = ""
    cell: str = ""  # the one that holds an operator
    is_single: bool = False  # it comes from too few values for a median to drop a stall


def steady_state(model: ModelSample) -> Bools:
    """Without warm-up or the first inference, as far as that leaves any."""
    later = np.arange(len(model.latency)) > 0
    return next(each for each in (later & ~model.warm_up, ~model.warm_up, later, ~later) if each.any())


def typical(group: Ints, values: Ints, count: int, inferences: int, tick_ns: int) -> tuple[Floats, Floats]:
    """Each group's typical time per inference, and its relative error.

    It is the median where it ran, times how often it ran. A stall does not move it, and a branch that runs every other
    time does not flip between all and nothing.
    """
    groups = Groups(group, values, count)
    low, median, high = (np.nan_to_num(groups.percentile(percent)) for percent in (25, 50, 75))
    size = np.maximum(groups.count, 1)
    error = np.hypot(_MEDIAN_ERROR_PER_IQR * (high - low) / np.sqrt(size), tick_ns / 2) / np.maximum(median, tick_ns)
    # How often it runs is an estimate too, unless it always does.
    error = np.hypot(error, np.sqrt((1 - groups.count / inferences) / size))
    return median * groups.count / inferences, np.where(size < _FEW_VALUES, np.maximum(error, _ERROR_OF_FEW), error)


def clock_tick(model: ModelSample) -> int:
    return int(np.gcd(np.gcd.reduce(model.latency), 1000))


def model_figures(sample: Sample, model: ModelSample) -> list[Figure]:
    steady, tick = steady_state(model), clock_tick(model)
    count = int(steady.sum())

    def of_keys(entries: Ledger[Key]) -> list[tuple[Key, float, float, bool]]:
        rows = steady[entries.inference]
        times, errors = typical(entries.key[rows], entries.amount[rows], len(entries.keys), count, tick)
        runs = np.bincount(entries.key[rows], minlength=len(entries.keys))
        figures = zip(entries.keys, times.tolist(), errors.tolist(), (runs < OUTVOTES_A_STALL).tolist(), strict=True)
        return list(compress(figures, runs.tolist()))

    (latency,), (error,) = typical(np.zeros(count, np.int32), model.latency[steady], 1, count, tick)
    figures = [Figure("latency", model.name, float(latency), float(error), is_single=count < OUTVOTES_A_STALL)]
    figures += [
        Figure("cell", "/".join(cell), time, error, is_single=few)
        for cell, time, error, few in of_keys(model.cell_time)
    ]
    operators = [
        Figure("operator", name, time, error, scope, op_type, backend, f"{layer}/{phase}", few)
        for (name, scope, op_type, backend, layer, phase), time, error, few in of_keys(
            _with_lasting_names(model.operator_time, len(steady))
        )
    ]
    figures += operators + [each._replace(is_single=count < OUTVOTES_A_STALL) for each in _backends(operators)]

    figures.append(Figure("setup", FIRST_INFERENCE, float(model.latency[0]), _ERROR_OF_FEW))
    return figures + _set_up(sample, model, steady)


def _with_lasting_names(time: Ledger[Node], inferences: int) -> Ledger[Node]:
    """An operator named after an address or a step has a new name in every inference. Those are one operator."""
    ran_once = np.bincount(time.key, minlength=len(time.keys)) == 1
    if inferences == 1 or not ran_once.any():
        return time
    nodes = Codes[Node]()
    code = ints(
        nodes[node._replace(name=stable_name(node.name)) if once else node]
        for node, once in zip(time.keys, ran_once.tolist(), strict=True)
    )
    return ledger(list(nodes), code[time.key], time.inference, time.amount)


def _backends(operators: list[Figure]) -> list[Figure]:
    by_backend = defaultdict(list)
    for operator in operators:
        by_backend[operator.backend].append((operator.typical_ns, operator.typical_ns * operator.error))
    totals = {
        backend: (sum(time for time, _ in rows), float(np.hypot.reduce([e for _, e in rows])))
        for backend, rows in by_backend.items()
    }
    return [Figure("backend", backend, time, error / max(time, 1)) for backend, (time, error) in totals.items()]


def _set_up(sample: Sample, model: ModelSample, steady: Bools) -> list[Figure]:
    """Set-up in the inferences that the steady state leaves out, and (for the first model) outside all inferences."""
    time: Counter[str] = Counter()
    if model is sample.models[0]:
        for cell, ns in sample.outside_inferences.items():
            time[cell.phase] += round(ns)
    cells = model.cell_time
    for phase in _SET_UP_PHASES:
        chosen = np.array([cell.phase == phase for cell in cells.keys], np.bool_)
        if chosen.any():
            time[phase] += int(cells.per_inference(chosen, len(steady))[~steady].sum())
    return [Figure("setup", phase, float(time[phase]), _ERROR_OF_FEW) for phase in _SET_UP_PHASES if time[phase]]
