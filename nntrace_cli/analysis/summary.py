"""Where the time went in one trace."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
import pandas as pd

from nntrace_cli.analysis import tables
from nntrace_cli.analysis.findings import findings
from nntrace_cli.analysis.frames import diagnostics_frame, frame
from nntrace_cli.analysis.tables import Columns
from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.attribute.calls import Calls, operator_calls
from nntrace_cli.columns.arrays import Ints
from nntrace_cli.columns.sorting import split_by
from nntrace_cli.support.errors import NntraceError

# What each grouping is called in the result and in JSON.
GROUPINGS = {
    "name": "events",
    "operator": "operators",
    "op-type": "op_types",
    "backend": "backends",
    "thread": "threads",
    "prefix": "prefixes",
}
_FEW_OPERATORS = 10
SORT_KEYS = {"self": "self_ns", "count": "count", "name": "name"} | {
    key: f"{key}_ns" for key in ("total", "min", "avg", "max", "p50", "p90", "p99")
}


@dataclass(frozen=True, repr=False)
class Summary:
    source: str
    format: str
    runtimes: list[str]
    slice_count: int
    inference_basis: str  # what bounds an inference
    findings: list[str]
    latency: pd.DataFrame
    latencies: dict[str, Ints]  # by model: each inference's, without warm-up
    layer_phase: pd.DataFrame
    total_layer_phase: Callable[[], pd.DataFrame]  # the same, with the layers that each layer called
    runs: pd.DataFrame
    run_cells: pd.DataFrame  # run (a position in `runs`), layer, phase, self_ns
    run_total_cells: pd.DataFrame  # run, layer, phase, total_ns
    events: pd.DataFrame
    operators: pd.DataFrame
    backends: pd.DataFrame
    op_types: pd.DataFrame | None  # where no few operators hold most of the time, and `by` was left open
    by: str
    only_classified: bool  # whether tables leave out the names that the runtime does not know
    sort: str
    groups: pd.DataFrame  # the table that `by` names, in the order of `sort`
    diagnostics: pd.DataFrame


def summarize(found: Attribution, source: str, by: str | None, sort: str, depth: int) -> Summary:
    by = by and by.replace("_", "-")
    for value, choices in ((by or "name", GROUPINGS), (sort, SORT_KEYS)):
        if value not in choices:
            raise NntraceError(f"{value!r} is not one of {', '.join(choices)}.")
    calls = tables.counted_calls(found, operator_calls(found))
    only_classified = not by and not len(calls.node) and bool(found.labels.classified.any())
    is_default, by = not by, by or ("operator" if len(calls.node) else "name")
    shown = {
        each: _sorted(frame(_grouped(found, calls, each, depth)), sort) for each in {"name", "operator", "backend", by}
    }
    operator_time = shown["operator"]["self_ns"]
    is_spread = is_default and operator_time.nlargest(_FEW_OPERATORS).sum() < operator_time.sum() / 2
    inferences = found.inferences
    steady = ~inferences.warm_up
    by_model = split_by(inferences.model[steady], inferences.dur[steady], len(found.models))
    return Summary(
        source=source,
        format=found.timeline.format,
        runtimes=found.runtimes,
        slice_count=int(np.count_nonzero(found.selected)),
        inference_basis=found.labels.inference_basis,
        findings=findings(found, calls),
        latency=frame(tables.latency(found)),
        latencies=dict(zip(found.models, by_model, strict=True)),
        layer_phase=frame(tables.layer_phase(found, found.cells, inferences.cells)),
        total_layer_phase=lambda: frame(tables.layer_phase(found, *tables.with_called(found.cells, inferences.cells))),
        runs=frame(tables.runs(found)),
        run_cells=frame(tables.long_cells(found.cells, found.runs.cells, "run")),
        run_total_cells=frame(tables.long_cells(*tables.with_called(found.cells, found.runs.cells), "run", "total_ns")),
        events=shown["name"],
        operators=shown["operator"],
        backends=shown["backend"],
        op_types=frame(_grouped(found, calls, "op-type", depth)) if is_spread else None,
        by=by,
        only_classified=only_classified and len(found.runtimes) > 0,
        sort=sort,
        groups=shown[by],
        diagnostics=diagnostics_frame(found.timeline.diagnostics.listed()),
    )


def _grouped(found: Attribution, calls: Calls, by: str, depth: int) -> Columns:
    match by:
        case "name":
            return tables.events(found)
        case "thread":
            return tables.threads(found)
        case "operator":
            return tables.operators(found, calls)
        case "prefix":
            return tables.prefixes(calls, depth)
        case _:
            return tables.operator_groups(calls, attrgetter(by.replace("-", "_")))


def _sorted(table: pd.DataFrame, sort: str) -> pd.DataFrame:
    if sort == "self":
        return table
    return table.sort_values(SORT_KEYS[sort], ascending=sort == "name", kind="stable", ignore_index=True)
