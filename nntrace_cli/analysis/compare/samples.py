"""All that `diff` and `check` need of one trace. A baseline stores exactly this, and so gives the same verdicts."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from nntrace_cli.analysis.counters import values_by_series
from nntrace_cli.analysis.slices import slice_cells
from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.attribute.calls import Calls, Node, operator_calls
from nntrace_cli.columns.arrays import Bools, Floats, Ints, lookup, spread, sum_by
from nntrace_cli.columns.sorting import group_codes, stable_order
from nntrace_cli.model.diagnostics import Diagnostic
from nntrace_cli.model.vocabulary import CELLS, LAYER_NAMES, PHASE_NAMES
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.patterns import matcher, stable_name
from nntrace_cli.support.units import listing

Key = TypeVar("Key", bound=Hashable)


class Cell(NamedTuple):
    layer: str
    phase: str


class Named(NamedTuple):
    """Slices of one name in one cell. The cell is empty if they have none."""

    name: str
    layer: str
    phase: str


@dataclass(frozen=True)
class Ledger(Generic[Key]):
    """An amount (nanoseconds, or a number of slices) for each key and inference. Absent pairs are zero."""

    keys: list[Key]
    key: Ints
    inference: Ints  # a position among the model's
    amount: Ints

    def per_inference(self, chosen: Bools, count: int) -> Ints:
        rows = chosen[self.key]
        return sum_by(self.inference[rows], self.amount[rows], count)


def ledger(keys: list[Key], key: Ints, inference: Ints, amount: Ints | None = None) -> Ledger[Key]:
    """Add up the entries of each key and inference. Without amounts, count them."""
    entry, first = group_codes(key, inference)
    total = np.bincount(entry, minlength=len(first)) if amount is None else sum_by(entry, amount, len(first))
    return Ledger(keys, key[first], inference[first], total)


class Coverage(NamedTuple):
    """The time that any choice of names covers is the time of the stacks that hold one of them."""

    slices: Ledger[Named]
    stacks: Ledger[tuple[int, ...]]  # names that were open together, as positions in `slices.keys`


@dataclass(frozen=True)
class ModelSample:
    name: str
    latency: Ints  # of each inference, by start
    warm_up: Bools
    cell_time: Ledger[Cell]
    operator_time: Ledger[Node]  # self time
    operator_calls: Ledger[Node]
    coverage: Callable[[], Coverage]  # costly, and few budgets need it


class CounterSample(NamedTuple):
    name: str
    unit: str
    values: Floats


@dataclass(frozen=True)
class Sample:
    source: str
    format: str
    runtimes: list[str]
    inference_basis: str
    models: list[ModelSample]
    outside_inferences: dict[Cell, float]  # the rest of a run's time, on average over runs
    names: Callable[[], list[str]]  # of all its slices
    counters: list[CounterSample]
    diagnostics: list[Diagnostic]

    def key_of(self, model: ModelSample) -> str:
        """Its name without the parts that vary, unless those are all that tell it from another."""
        return model.name if self._stable_names[stable_name(model.name)] > 1 else stable_name(model.name)

    @cached_property
    def _stable_names(self) -> Counter[str]:
        return Counter(stable_name(model.name) for model in self.models)

    def filtered(self, warmup: int, model: str | None) -> "Sample":
        """For a stored sample, to which the filters could not apply when it was read."""
        models = [
            replace(each, warm_up=each.warm_up | (np.arange(len(each.latency)) < warmup))
            for each in self.models
            if model is None or matcher(model)(each.name)
        ]
        if self.models and not models:
            names = listing([each.name for each in self.models])
            raise NntraceError(f"{self.source}: no model matches {model!r}. It has {names}.")
        return replace(self, models=models)


def take_sample(found: Attribution, source: str, pids: set[str] | None) -> Sample:
    calls, inferences = operator_calls(found), found.inferences
    rest = (found.runs.cells.sum(axis=0) - inferences.cells.sum(axis=0)) / max(len(found.runs.name), 1)
    cells = cache(partial(slice_cells, found))
    return Sample(
        source,
        found.timeline.format,
        found.runtimes,
        found.labels.inference_basis,
        [_model_sample(found, calls, model, cells) for model in range(len(found.models))],
        {Cell(*CELLS[cell]): time for cell, time in zip(found.cells.tolist(), rest.tolist(), strict=True) if time > 0},
        lambda: [kind.name for kind in found.timeline.kinds],
        [
            CounterSample(each.name, each.unit, values)
            for each, values in values_by_series(found.timeline, pids)
            if len(values)
        ],
        found.timeline.diagnostics.listed(),
    )


def _model_sample(found: Attribution, calls: Calls, model: int, cells: Callable[[], tuple[Ints, Ints]]) -> ModelSample:
    inferences = found.inferences
    chosen = inferences.model == model
    recorded = inferences.cells[chosen].any(axis=0)
    table = inferences.cells[chosen][:, recorded]
    inference, cell = np.nonzero(table)

    own_nodes = calls.model == model
    nodes, rows = [calls.nodes[each] for each in np.flatnonzero(own_nodes).tolist()], own_nodes[calls.node]
    entries = ((np.cumsum(own_nodes) - 1)[calls.node[rows]], inferences.position[calls.inference[rows]])
    return ModelSample(
        found.models[model],
        inferences.dur[chosen],
        inferences.warm_up[chosen],
        Ledger([Cell(*CELLS[each]) for each in found.cells[recorded]], cell, inference, table[inference, cell]),
        ledger(nodes, *entries, calls.self_time[rows]),
        ledger(nodes, *entries),
        cache(partial(_coverage, found, chosen, cells)),
    )


def _coverage(found: Attribution, chosen: Bools, cells: Callable[[], tuple[Ints, Ints]]) -> Coverage:
    timeline, inferences = found.timeline, found.inferences
    rows = np.flatnonzero(~found.labels.is_summary & lookup(chosen, found.inference, False))
    inference = found.inference[rows]
    layer, phase = (column[rows] for column in cells())
    name, first = group_codes(timeline.kind[rows], layer, phase)
    names = [
        Named(timeline.kinds[kind].name, [*LAYER_NAMES, ""][own_layer], [*PHASE_NAMES, ""][own_phase])
        for kind, own_layer, own_phase in zip(timeline.kind[rows[first]], layer[first], phase[first], strict=True)
    ]

    # With the inferences laid end to end, a running sum of random weights tells which names are open at each moment.
    offset = np.cumsum(inferences.dur) - inferences.dur
    times = (timeline.start[rows], timeline.end[rows])
    points = np.concatenate(
        [(each - inferences.start[inference]).clip(0, inferences.dur[inference]) + offset[inference] for each in times]
    )
    order = stable_order(points)
    weight = np.random.default_rng(0).integers(1, 1 << 62, len(names))[name]
    state, width = np.cumsum(np.append(weight, -weight)[order])[:-1], np.diff(points[order])
    moments = np.flatnonzero((state != 0) & (width > 0))
    stack, first = group_codes(state[moments])

    example = points[order[moments[first]]]
    holder, held = spread(*np.split(np.searchsorted(example, points), 2))
    members: list[set[int]] = [set() for _ in first]
    for each, member in zip(held.tolist(), name[holder].tolist(), strict=True):
        members[each].add(member)
    moment_inference = np.searchsorted(offset, points[order[moments]], "right") - 1
    return Coverage(
        ledger(names, name, inferences.position[inference]),
        ledger([tuple(sorted(each)) for each in members], stack, inferences.position[moment_inference], width[moments]),
    )
