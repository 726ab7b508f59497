"""The tables of `stats` that come from a profile, as plain columns."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from nntrace_cli.analysis.device_use import bound_by
from nntrace_cli.analysis.frames import Columns
from nntrace_cli.analysis.operator_groups import group_namer, time_by_group
from nntrace_cli.analysis.statistics import quartiles_by, statistics_by
from nntrace_cli.columns.arrays import Codes, Column, Ints, ints, lookup, sum_by
from nntrace_cli.columns.sorting import group_codes
from nntrace_cli.model.profile import Profile
from nntrace_cli.model.vocabulary import CALLED_LAYERS, CELLS, Cell, Operator

OPERATOR_COLUMNS = ("name", "scope", "op_type", "backend", "layer", "phase")


def latency(profile: Profile) -> Columns:
    inferences, counted, count = profile.inferences, profile.counted, len(profile.models)
    first, model = group_codes(inferences.model)[1], inferences.model[counted]
    execution = profile.cell_time(lambda cell: cell.main_phase == "execution")
    return {
        "model": [each.title for each in profile.models],
        "first_ns": sum_by(inferences.model[first], inferences.latency[first], count),
        **statistics_by(model, inferences.latency[counted], count),
        "warmup_count": np.bincount(inferences.model[~counted], minlength=count),
        "execution_p50_ns": quartiles_by(model, execution[counted], count)[1],
        "bound_by": list(map(bound_by, profile.by_model)) if profile.device_figures else [None] * count,
    }


def with_called(cells: list[Cell], table: Ints) -> tuple[list[Cell], Ints]:
    """Total times: each recorded layer's own time, plus that of the layers that it called. Cells, and their table."""

    def holds(total: Cell, cell: Cell) -> bool:
        return cell.phase == total.phase and cell.layer in (total.layer, *CALLED_LAYERS.get(total.layer, ()))

    layers = {cell.layer for cell in cells}
    totals = [total for total in CELLS if total.layer in layers and any(holds(total, cell) for cell in cells)]
    adds_up = ints(holds(total, cell) for cell in cells for total in totals).reshape(len(cells), len(totals))
    return totals, table @ adds_up


def layer_phase(profile: Profile, cells: list[Cell], table: Ints) -> Columns:
    """Each cell's time per inference. The totals add up to latency's."""
    width = len(cells)
    group = profile.inferences.model[profile.counted, None] * width + np.arange(width, dtype=np.int32)
    columns = statistics_by(group.ravel(), table[profile.counted].ravel(), len(profile.models) * width)
    recorded = np.flatnonzero(columns["total_ns"])
    model, cell = np.divmod(recorded, max(width, 1))
    names = {"model": [profile.models[each].title for each in model], **cell_names(cells, cell)}
    return names | {name: column[recorded] for name, column in columns.items()}


def cell_names(cells: list[Cell], positions: Ints) -> Columns:
    names = np.array(cells, object).reshape(-1, 2)[positions]
    return {"layer": names[:, 0], "phase": names[:, 1]}


def long_cells(cells: list[Cell], table: Ints, owner: str, figure: str = "self_ns") -> Columns:
    """A row for each cell that has any time, of a table with a row for each run or inference."""
    row, column = np.nonzero(table)
    return {owner: row, **cell_names(cells, column), figure: table[row, column]}


def operators(profile: Profile) -> Columns:
    """A row for each operator of each model."""
    calls, counted = profile.calls, lookup(profile.counted, profile.calls.inference, True)
    model = lookup(profile.inferences.model, calls.inference)
    node, first = group_codes(model, calls.operator)
    nodes = [profile.operators[each] for each in calls.operator[first].tolist()]
    names = {key: np.array([getattr(each, key) for each in nodes], object) for key in OPERATOR_COLUMNS}
    names["model"] = np.array([*(each.title for each in profile.models), None], object)[model[first]]
    names["module"] = np.array([each.module or None for each in nodes], object)
    table = timings(
        names,
        node[counted],
        calls.duration[counted],
        calls.self_time[counted],
        inferences=model[first],
        device_ns=_device_time(profile, node[counted], calls.device_time[counted], len(first)),
    )
    inferences = np.append(
        np.bincount(profile.inferences.model[profile.counted], minlength=len(profile.models)), np.nan
    )
    table["per_inference_ns"] = table["self_ns"] / inferences[table.pop("inferences")]
    return table


def operator_groups(profile: Profile, group_of: Callable[[Operator], str]) -> Columns:
    """Statistics over the calls of each group's operators."""
    names, calls = Codes[str](), profile.counted_calls
    group = names.of(map(group_of, profile.operators))[calls.operator]
    nodes = group_codes(lookup(profile.inferences.model, calls.inference), calls.operator)[1]
    operator_count = np.bincount(group[nodes], minlength=len(names))
    return timings(
        {"name": np.array(list(names), object)},
        group,
        calls.duration,
        calls.self_time,
        operator_count=operator_count,
        device_ns=_device_time(profile, group, calls.device_time, len(names)),
    )


def _device_time(profile: Profile, group: Ints, time: Ints, count: int) -> Column:
    """Unknown in a trace that has no kernels."""
    return sum_by(group, time, count) if profile.device_figures else np.full(count, np.nan)


def rolled_up(profile: Profile, by: str, depth: int) -> Columns:
    """Statistics over each prefix's or module's time in each inference."""
    by_call = operator_groups(profile, group_namer(by, depth))
    if not profile.models:
        return by_call
    names, group, _, time = time_by_group(profile, by, depth, with_kernels=by != "module")
    counts = pd.DataFrame(by_call).set_index("name")[["operator_count", "device_ns"]].reindex(names)
    more = {
        "operator_count": counts["operator_count"].fillna(0).to_numpy(np.int64),
        "device_ns": counts["device_ns"].to_numpy(),
    }
    return timings({"name": np.array(names, object)}, group, time, time, **more)


def timings(names: dict[str, Column], group: Ints, duration: Ints, self_time: Ints, **more: Column) -> Columns:
    """A row for each of `names` that has any slices, largest self time first."""
    count = len(names["name"])
    statistics = statistics_by(group, duration, count)  # first, to free its memory for the rest
    table = {**names, "self_ns": sum_by(group, self_time, count), **statistics, **more}
    rows = np.flatnonzero(table["count"])
    rows = rows[np.argsort(-table["self_ns"][rows], kind="stable")]
    return {name: column[rows] for name, column in table.items()}
