"""From an attributed timeline to its profile."""

from dataclasses import replace

import numpy as np

from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.columns.arrays import Codes, Ints, ints, mask_of, sum_by
from nntrace_cli.columns.sorting import group_codes
from nntrace_cli.columns.trees import nearest_above
from nntrace_cli.model.profile import (
    NO_AMOUNTS,
    AmountTable,
    CallTable,
    CounterValues,
    Profile,
    SliceName,
    SpanTable,
)
from nntrace_cli.model.vocabulary import LAYER_NAMES, PHASE_NAMES, Layer, Operator


def profile_of(attributed: Attribution, source: str) -> Profile:
    annotation, runs = attributed.annotation, attributed.runs
    rest = (runs.cell_time.sum(axis=0) - attributed.inferences.cell_time.sum(axis=0)) / max(len(runs.name), 1)
    counters = attributed.counters.by_series()
    rows = np.flatnonzero(annotation.operator >= 0) if annotation.operators else ints()
    own_time = _own_time(attributed, rows)
    is_left_out = (attributed.inference[rows] < 0) & attributed.selected[rows] & bool(attributed.models)
    device_figures, device_use = attributed.device_time.figures() if attributed.device_time else ([], NO_AMOUNTS)
    modules, module_time = _module_time(attributed, rows, own_time)
    return Profile(
        source,
        attributed.timeline.format,
        attributed.runtimes,
        ", or ".join(sorted({naming.basis for naming in set(annotation.inferences.naming)}, reverse=True)),
        attributed.options,
        attributed.diagnostics,
        [CounterValues(series.name, series.unit, values) for series, values in counters if len(values)],
        attributed.models,
        attributed.workloads,
        attributed.inferences,
        attributed.cells,
        *_operator_calls(attributed, rows, own_time),
        outside_inferences={cell: ns for cell, ns in zip(attributed.cells, rest.tolist(), strict=True) if ns > 0},
        runs=runs,
        unfinished_ns=attributed.unfinished_ns,
        left_out_ns=int(own_time[is_left_out].sum()),
        host_drives_device=annotation.host_drives_device,
        fragment=annotation.fragment,
        scheduler_figures=attributed.scheduler_figures,
        scheduling=attributed.scheduling,
        modules=modules,
        module_time=module_time,
        device_figures=device_figures,
        device_use=device_use if attributed.models else device_use._replace(inference=device_use.inference - 1),
    )


def _operator_calls(attributed: Attribution, rows: Ints, self_time: Ints) -> tuple[list[Operator], CallTable]:
    """The finished calls in inferences; in a trace without inferences, all of them."""
    annotation, duration = attributed.annotation, attributed.duration[rows]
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
    return operators, CallTable(
        code, attributed.inference[rows], ones, self_time[kept], duration[kept], _launched(attributed, rows)
    )


def _launched(attributed: Attribution, rows: Ints) -> Ints:
    """The time of the kernels for which each of these operators is the innermost."""
    annotation, work = attributed.annotation, attributed.annotation.device_work
    if not len(work):
        return np.zeros(len(rows), np.int8)
    on_the_host = (annotation.operator >= 0) & ~mask_of(work, len(annotation.operator))
    launcher = nearest_above(annotation.parent, on_the_host, work)
    return sum_by(launcher, attributed.duration[work], len(on_the_host))[rows]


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
    own[annotation.device_work] = attributed.duration[annotation.device_work]  # kernels that overlap do not nest
    # An operator in the runtime layer, such as a delegate's node, stands for all the work beneath it.
    return np.where(annotation.layer[rows] == Layer.RUNTIME, duration, own[rows].clip(0, duration))


def _module_time(attributed: Attribution, operators: Ints, own_time: Ints) -> tuple[list[str], AmountTable]:
    timeline, frames, paths = attributed.timeline, attributed.annotation.module_frames, Codes[str]()
    if not len(frames.row):
        return [], NO_AMOUNTS
    inside = np.append(frames.row, operators)
    holder = nearest_above(timeline.parent, mask_of(frames.row, len(timeline)), inside)
    held = sum_by(holder, np.append(attributed.duration[frames.row], own_time), len(timeline))
    rest, inference = (attributed.duration - held)[frames.row].clip(0), attributed.inference[frames.row]
    kept = inference >= 0
    table = AmountTable(paths.of(frames.name[kept]), inference[kept], rest[kept])
    return list(paths), table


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
    extent = profile.inferences.latency + profile.device_amounts("queued").clip(0)
    origin, latency = profile.inferences.start[inference], extent[inference]
    start, end = ((times[rows] - origin).clip(0, latency) for times in (timeline.start, timeline.end))
    return replace(profile, names=names, spans=SpanTable(name, inference, np.ones(len(rows), np.int8), start, end))
