"""From an attributed timeline to its profile."""

from dataclasses import replace

import numpy as np

from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.columns.arrays import Codes, Ints, ints, sum_by
from nntrace_cli.columns.sorting import group_codes
from nntrace_cli.columns.trees import nearest_above
from nntrace_cli.model.profile import CallTable, CounterValues, Profile, SliceName, SpanTable
from nntrace_cli.model.vocabulary import LAYER_NAMES, PHASE_NAMES, Layer, Operator


def profile_of(attributed: Attribution, source: str) -> Profile:
    annotation, runs = attributed.annotation, attributed.runs
    rest = (runs.cell_time.sum(axis=0) - attributed.inferences.cell_time.sum(axis=0)) / max(len(runs.name), 1)
    counters = attributed.counters.by_series()
    return Profile(
        source,
        attributed.timeline.format,
        attributed.runtimes,
        ", or ".join(sorted({naming.basis for naming in set(annotation.inferences.naming)}, reverse=True)),
        attributed.options,
        attributed.diagnostics,
        [CounterValues(series.name, series.unit, values) for series, values in counters if len(values)],
        attributed.models,
        attributed.inferences,
        attributed.cells,
        *_operator_calls(attributed),
        outside_inferences={cell: ns for cell, ns in zip(attributed.cells, rest.tolist(), strict=True) if ns > 0},
        runs=runs,
        unfinished_ns=attributed.unfinished_ns,
        host_drives_device=annotation.host_drives_device,
    )


def _operator_calls(attributed: Attribution) -> tuple[list[Operator], CallTable]:
    """The finished calls in inferences; in a trace without inferences, all of them."""
    annotation = attributed.annotation
    rows = np.flatnonzero(annotation.operator >= 0) if annotation.operators else ints()
    duration, self_time = attributed.duration[rows], _own_time(attributed, rows)
    if len(annotation.continued_calls):
        begins = np.flatnonzero(~np.isin(rows, annotation.continued_calls))
        rows, duration, self_time = rows[begins], np.add.reduceat(duration, begins), np.add.reduceat(self_time, begins)
    kept = attributed.selected[rows] & attributed.timeline.finished[rows]
    if len(annotation.inferences.row):
        kept &= attributed.inference[rows] >= 0
    rows = rows[kept]

    code, first = group_codes(annotation.operator[rows])
    declared = list(annotation.operators)
    operators = [
        declared[annotation.operator[row]]._replace(
            layer=LAYER_NAMES[annotation.layer[row]], phase=PHASE_NAMES[annotation.phase[row]]
        )
        for row in rows[first].tolist()
    ]
    ones = np.ones(len(rows), np.int8)
    return operators, CallTable(code, attributed.inference[rows], ones, self_time[kept], duration[kept])


def _own_time(attributed: Attribution, rows: Ints) -> Ints:
    """Its duration less the classified slices inside it, and less any time that it only waited."""
    if not len(rows):
        return rows
    annotation, timeline, duration = attributed.annotation, attributed.timeline, attributed.duration[rows]
    details = np.flatnonzero(~annotation.classified)  # such as a workload's kernels
    owner = nearest_above(timeline.parent, annotation.classified, details)
    own = attributed.self_time + sum_by(owner, attributed.self_time[details], len(timeline))
    for waiters, waited in annotation.waiting:
        own[waiters] -= waited
    # An operator in the runtime layer, such as a delegate's node, stands for all the work beneath it.
    return np.where(annotation.layer[rows] == Layer.RUNTIME, duration, own[rows].clip(0, duration))


def with_spans(profile: Profile, attributed: Attribution) -> Profile:
    timeline = attributed.timeline
    rows = np.flatnonzero(~attributed.annotation.is_summary & (attributed.inference >= 0))
    inference = attributed.inference[rows]
    kind_name = Codes[str]().of(kind.name for kind in timeline.kinds)
    name, first = group_codes(kind_name[timeline.kind[rows]], *(column[rows] for column in attributed.slice_cells))
    columns = (column[rows[first]].tolist() for column in (timeline.kind, *attributed.slice_cells))
    layers, phases = [*LAYER_NAMES, ""], [*PHASE_NAMES, ""]
    names = [
        SliceName(timeline.kinds[kind].name, layers[layer], phases[phase])
        for kind, layer, phase in zip(*columns, strict=True)
    ]
    origin, latency = profile.inferences.start[inference], profile.inferences.latency[inference]
    start, end = ((times[rows] - origin).clip(0, latency) for times in (timeline.start, timeline.end))
    return replace(profile, names=names, spans=SpanTable(name, inference, np.ones(len(rows), np.int8), start, end))
