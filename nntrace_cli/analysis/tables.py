"""The tables of `stats`, as plain columns."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.attribute.calls import Calls, Node
from nntrace_cli.attribute.waiting import waiting_time
from nntrace_cli.columns.arrays import Codes, Column, Ints, gather, mask_of, narrow, sum_by
from nntrace_cli.columns.groups import Groups
from nntrace_cli.columns.sorting import group_codes
from nntrace_cli.model.vocabulary import CALLED_LAYERS, CELLS, Layer, Phase, main_phase

Columns: TypeAlias = dict[str, Column | Sequence[Any]]


def latency(found: Attribution) -> Columns:
    inferences, count = found.inferences, len(found.models)
    steady = ~inferences.warm_up
    executes = main_phase(found.cells % len(Phase)) == Phase.EXECUTION
    first = inferences.position == 0
    return {
        "model": found.models,
        "first_ns": sum_by(inferences.model[first], inferences.dur[first], count),
        **Groups(inferences.model[steady], inferences.dur[steady], count).statistics(),
        "warmup_count": np.bincount(inferences.model[~steady], minlength=count),
        "execution_p50_ns": Groups(inferences.model[steady], (inferences.cells @ executes)[steady], count).percentile(
            50
        ),
    }


def with_called(cells: Ints, table: Ints) -> tuple[Ints, Ints]:
    """Total times: each recorded layer's own time, plus that of the layers that it called. Cells, and their table."""
    layer, phase = np.divmod(cells, len(Phase))
    adds_up = np.zeros((len(cells), len(CELLS)), np.int64)
    for caller in np.unique(layer).tolist():
        rows = np.flatnonzero(np.isin(layer, (caller, *CALLED_LAYERS.get(Layer(caller), ()))))
        adds_up[rows, caller * len(Phase) + phase[rows]] = 1
    total_cells = np.flatnonzero(adds_up.any(axis=0))
    return total_cells, table @ adds_up[:, total_cells]


def layer_phase(found: Attribution, cells: Ints, table: Ints) -> Columns:
    """Each cell's time per inference, without warm-up, so that the totals add up to latency's."""
    steady, width = ~found.inferences.warm_up, len(cells)
    group = found.inferences.model[steady, None] * width + np.arange(width, dtype=np.int32)
    columns = Groups(group.ravel(), table[steady].ravel(), len(found.models) * width).statistics()
    recorded = np.flatnonzero(columns["total_ns"])
    model, cell = np.divmod(recorded, max(width, 1))
    names = {"model": [found.models[each] for each in model], **cell_names(cells[cell])}
    return names | {name: column[recorded] for name, column in columns.items()}


def cell_names(cells: Ints) -> Columns:
    names = np.array(CELLS, object)[cells]
    return {"layer": names[:, 0], "phase": names[:, 1]}


def long_cells(cells: Ints, table: Ints, owner: str, figure: str = "self_ns") -> Columns:
    """A row for each cell that has any time, of a table with a row for each run or inference."""
    row, column = np.nonzero(table)
    return {owner: row, **cell_names(cells[column]), figure: table[row, column]}


def runs(found: Attribution) -> Columns:
    return {
        "name": found.runs.name,
        "wall_ns": found.runs.wall,
        "complete": found.runs.complete,
        "inference_count": np.bincount(found.inferences.run, minlength=len(found.runs.name)),
    }


def events(found: Attribution) -> Columns:
    """By slice name. A name keeps its summary slices only if it has no others, and then it has no self time."""
    names = Codes[str]()
    name = gather(narrow(names.of(kind.name for kind in found.timeline.kinds)), found.timeline.kind)
    is_summary = found.labels.is_summary
    has_work = mask_of(name[~is_summary], len(names)) if is_summary.any() else np.ones(len(names), np.bool_)
    chosen = found.counted & ~(is_summary & has_work.take(name)) if is_summary.any() else found.counted
    rows = slice(None) if chosen.all() else chosen
    statistics = Groups(name[rows], found.dur[rows], len(names)).statistics()  # first, to free its memory for the rest
    table = {"self_ns": sum_by(name[rows], found.self_time[rows], len(names)) * has_work, **statistics}
    waiters, waited = waiting_time(found)
    table["waiting_ns"] = sum_by(name[waiters], waited * chosen[waiters], len(names))
    is_classified = mask_of(name[found.labels.classified], len(names))
    return _without_empty(
        {"name": np.array(list(names), object), **table, "summary": ~has_work, "classified": is_classified}
    )


def threads(found: Attribution) -> Columns:
    timeline, rows = found.timeline, found.counted & ~found.labels.is_summary
    table = _timings(timeline.track[rows], found.dur[rows], found.self_time[rows], len(timeline.tracks))
    return _without_empty({"name": np.array(list(map(timeline.track_label, timeline.tracks)), object), **table})


def counted_calls(found: Attribution, calls: Calls) -> Calls:
    return calls.take(found.counted[calls.row])


def operators(found: Attribution, calls: Calls) -> Columns:
    names = np.array(calls.nodes, object).reshape(-1, len(Node._fields))
    return _without_empty(
        {
            **dict(zip(Node._fields, names.T, strict=True)),
            "model": np.array([*found.models, None], object)[calls.model],
            **_timings(calls.node, calls.dur, calls.self_time, len(calls.nodes)),
        }
    )


def operator_groups(calls: Calls, group_of: Callable[[Node], str]) -> Columns:
    """Statistics over the calls of each group's operators."""
    names = Codes[str]()
    group = names.of(map(group_of, calls.nodes))
    table = _timings(group[calls.node], calls.dur, calls.self_time, len(names))
    operator_count = np.bincount(group[mask_of(calls.node, len(group))], minlength=len(names))
    return _without_empty({"name": np.array(list(names), object), **table, "operator_count": operator_count})


def prefixes(calls: Calls, depth: int) -> Columns:
    """Operators rolled up by the first parts of their names. Statistics are of each prefix's time per inference."""

    def prefix(node: Node) -> str:
        return "/".join(node.name.split("/")[: depth + node.name.startswith("/")])

    if not len(calls.node) or calls.inference.min() < 0:
        return operator_groups(calls, prefix)
    visit, first = group_codes(Codes[str]().of(map(prefix, calls.nodes))[calls.node], calls.inference)
    time = sum_by(visit, calls.self_time, len(first))
    by_inference = operator_groups(calls._replace(node=calls.node[first], dur=time, self_time=time), prefix)
    return by_inference | {"operator_count": operator_groups(calls, prefix)["operator_count"]}


def _timings(group: Ints, dur: Ints, self_time: Ints, count: int) -> dict[str, Column]:
    return {"self_ns": sum_by(group, self_time, count), **Groups(group, dur, count).statistics()}


def _without_empty(table: dict[str, Column]) -> Columns:
    """Largest self time first."""
    rows = np.flatnonzero(table["count"])
    rows = rows[np.argsort(-table["self_ns"][rows], kind="stable")]
    return {name: column[rows] for name, column in table.items()}
