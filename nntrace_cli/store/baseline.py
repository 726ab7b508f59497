"""The baseline file: profiles as JSON, with a line for each part so that it diffs well. docs/ci.md has the format."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Any

import msgspec
import numpy as np

from nntrace_cli.analysis.statistics import clock_tick
from nntrace_cli.columns.arrays import Codes, ColumnTuple, Ints, join, mask_of, sum_by
from nntrace_cli.columns.sorting import group_codes, order_by
from nntrace_cli.model.diagnostics import Diagnostic
from nntrace_cli.model.options import ReadOptions
from nntrace_cli.model.profile import (
    HELD_BACK,
    AmountTable,
    Averages,
    CallTable,
    CounterValues,
    InferenceTable,
    Model,
    Profile,
    SchedulerFigure,
    SliceName,
    SpanTable,
)
from nntrace_cli.model.summary_file import OperatorTime
from nntrace_cli.model.vocabulary import CELLS, Cell, Operator, Workload
from nntrace_cli.store.migrations import baseline_from_version_1
from nntrace_cli.store.packing import (
    Amount,
    Amounts,
    Listed,
    Packed,
    amounts,
    column_of,
    floats_of,
    listed,
    stored_floats,
)
from nntrace_cli.store.sampling import Sample, borrowed, borrowers, sample_of
from nntrace_cli.support.errors import NntraceError, TraceError
from nntrace_cli.support.version import __version__

BASELINE_VERSION = 2
BASELINE_SIGNATURE = re.compile(rb'\s*\{[^{\[]{0,200}"nntrace_baseline"')

_FEWEST_TO_FOLLOW = 100
_Mean = Annotated[float, msgspec.Meta(ge=0)]


class _PartRow[Key](msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    key: Key
    each: Amounts
    only_in: Listed | None = None  # the inference of each amount, unless every inference has just one
    calls: Amounts = 1
    start: Amounts = 0
    follows: bool = False  # each start counts from an end in the row above


class _StoredSample(msgspec.Struct, forbid_unknown_fields=True):
    group: Listed
    kept: Listed


class _StoredModel(msgspec.Struct, forbid_unknown_fields=True):
    model: Model
    unit_ns: Annotated[int, msgspec.Meta(ge=1, le=1000)]  # of every time in the model
    latency: Listed
    warmup: Listed
    position: Listed | None  # of each inference, if a filter left some out
    workloads: Annotated[list[Workload], msgspec.Meta(min_length=1)]
    workload: Amounts
    unfinished_ns: Amount
    held_back_ns: Amounts
    cell_time: list[_PartRow[Cell]]
    operator_time: list[_PartRow[Operator]]
    module_time: list[_PartRow[str]]
    slices: list[_PartRow[SliceName]]
    scheduling: list[_PartRow[SchedulerFigure]] = []  # not in `unit_ns`
    slice_sample: _StoredSample | None = None


class _StoredMeans(msgspec.Struct, forbid_unknown_fields=True):
    model: Model
    shape: str
    latency: dict[str, _Mean]
    inference_count: Amount | None
    operators: list[tuple[Operator, _Mean, _Mean]]  # with the time and the calls in an inference


class _StoredTrace(msgspec.Struct, forbid_unknown_fields=True):
    format: str
    runtimes: list[str]
    inference_basis: str
    options: ReadOptions | None  # version 1 did not record them
    host_drives_device: bool
    diagnostics: list[Diagnostic]
    outside_inferences: list[tuple[Cell, float]]
    counters: list[tuple[str, str, Annotated[list[float], msgspec.Meta(min_length=1)] | Packed]]
    models: list[_StoredModel]
    means: _StoredMeans | None = None
    has_timeline: bool = True


class _BaselineFile(msgspec.Struct, forbid_unknown_fields=True):
    nntrace_baseline: int
    nntrace: str  # the release that wrote it
    traces: Annotated[list[_StoredTrace], msgspec.Meta(min_length=1)]


def encode_baseline(profiles: list[Profile]) -> bytes:
    traces = [
        _StoredTrace(
            each.format,
            each.runtimes,
            each.inference_basis,
            each.options,
            each.host_drives_device,
            each.diagnostics,
            list(each.outside_inferences.items()),
            [(counter.name, counter.unit, stored_floats(counter.values)) for counter in each.counters],
            [_stored_model(own) for own in each.by_model if not own.lists_no_inferences],
            _stored_means(each),
            each.has_timeline,
        )
        for each in profiles
    ]
    return _in_lines(_BaselineFile(BASELINE_VERSION, __version__, traces)) + b"\n"


def _in_lines(value: object, indent: bytes = b"") -> bytes:
    inner = indent + b" "
    if isinstance(value, _BaselineFile | _StoredTrace | _StoredModel | _StoredMeans):
        fields = [
            b'%b"%b": %b' % (inner, name.encode(), _in_lines(getattr(value, name), inner))
            for name in value.__struct_fields__
        ]
        return b"{\n%b\n%b}" % (b",\n".join(fields), indent)
    if isinstance(value, list) and value and isinstance(value[0], msgspec.Struct | tuple):
        return b"[\n%b\n%b]" % (b",\n".join(inner + _in_lines(each, inner) for each in value), indent)
    return msgspec.json.encode(value)


def _stored_means(profile: Profile) -> _StoredMeans | None:
    for own in profile.averages:
        return _StoredMeans(
            profile.models[0], profile.workloads[0].shape, own.latency, own.inference_count, list(own.operators)
        )
    return None


def _stored_model(profile: Profile) -> _StoredModel:
    if profile.sampled_tables:
        raise NntraceError(f"{profile.source}: it holds a sample of its slices. Save the baseline from the traces.")
    inferences, spans, count = profile.inferences, profile.spans, len(profile.counted)
    calls, modules = _by_visit(profile.calls), _by_visit(profile.module_time)
    if slice_sample := sample_of(profile):
        spans = slice_sample.rows_of(spans)
    times = (inferences.latency, inferences.cell_time.ravel(), calls.self_time, spans.start, spans.end, modules.amount)
    unit = math.gcd(*map(clock_tick, times))

    def rows[Key](keys: Sequence[Key], table: AmountTable) -> list[_PartRow[Key]]:
        return _rows(keys, *table[:2], count, each=table.amount // unit)

    with_slices = len(slice_sample.kept) if slice_sample else count
    inference, cell = np.nonzero(inferences.cell_time)
    open_for = {"each": (spans.end - spans.start) // unit, "calls": spans.slices, "start": spans.start // unit}
    return _StoredModel(
        profile.models[0],
        unit,
        listed(inferences.latency // unit),
        listed(np.flatnonzero(inferences.is_marked_warm_up)),
        None if np.array_equal(inferences.position, np.arange(count)) else listed(inferences.position),
        profile.workloads,
        amounts(inferences.workload),
        profile.unfinished_ns.get(profile.models[0].title, 0),
        amounts(profile.held_back),
        rows(profile.cells, AmountTable(cell, inference, inferences.cell_time[inference, cell])),
        _rows(profile.operators, *calls[:2], count, each=calls.self_time // unit, calls=calls.calls),
        rows(profile.modules, modules),
        _rows(profile.names, *spans[:2], with_slices, **open_for),
        _rows(profile.scheduler_figures, *profile.scheduling[:2], count, each=profile.scheduling.amount),
        _StoredSample(*map(listed, slice_sample)) if slice_sample else None,
    )


def _by_visit[Table: ColumnTuple](table: Table) -> Table:
    """Summed for each part in each inference."""
    visit, first = group_codes(*table[:2])
    if len(first) == len(visit):
        return table
    return type(table)(*(each[first] for each in table[:2]), *(sum_by(visit, each, len(first)) for each in table[2:]))


def _rows[Key](keys: Sequence[Key], key: Ints, inference: Ints, count: int, **columns: Ints) -> list[_PartRow[Key]]:
    if not len(key):
        return []
    order = order_by(key, inference)
    bounds, everyone = np.searchsorted(key[order], np.arange(len(keys) + 1)), np.arange(count)
    stored, above = [], order[:0]
    for own_key, rows in zip(keys, (order[start:stop] for start, stop in pairwise(bounds)), strict=True):
        if not len(rows):
            continue
        own, follows = {name: column[rows] for name, column in columns.items()}, False
        if "start" in own and len(rows) > _FEWEST_TO_FOLLOW and len(rows) == len(above):
            gaps = own["start"] - columns["start"][above] - columns["each"][above]
            if follows := bool(gaps.min() >= 0):
                own["start"] = gaps
        only_in = None if np.array_equal(inference[rows], everyone) else listed(inference[rows])
        values = {name: amounts(column) for name, column in own.items()}
        stored.append(_PartRow(own_key, only_in=only_in, follows=follows, **values))
        above = rows
    return stored


def decode_baseline(data: bytes, source: str, assumed: ReadOptions) -> list[Profile]:
    """A file that does not say how it was read is `assumed` to be read so."""
    try:
        document = msgspec.json.decode(data)
        if (version := document["nntrace_baseline"]) == 1:
            document = baseline_from_version_1(document)
        elif version != BASELINE_VERSION:
            raise TraceError(f"this baseline has version {version}, which this nntrace does not know. Upgrade nntrace.")
        return [
            _with_means(_profile(trace, source, assumed), trace.means)
            for trace in msgspec.convert(document, _BaselineFile).traces
        ]
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError, msgspec.MsgspecError) as error:
        raise TraceError(f"this baseline is damaged ({error}). Save it again with 'nntrace baseline'.") from error


def _profile(trace: _StoredTrace, source: str, assumed: ReadOptions) -> Profile:
    stored = trace.models
    latencies = [column_of(each.latency) * each.unit_ns for each in stored]
    sizes, latency = list(map(len, latencies)), join(latencies)
    if 0 in sizes:
        raise ValueError("a model has no inferences")
    sized = list(zip(stored, sizes, strict=True))
    everyone = np.split(np.arange(len(latency)), np.cumsum(sizes, dtype=int))[:-1]
    with_slices, lenders = _sampled([each.slice_sample for each in stored], everyone, latency)
    cells, (cell, inference, time, _, _) = _columns(stored, "cell_time", everyone)
    cell_time = np.zeros((len(latency), len(cells)), np.int64)
    cell_time[inference, cell] = time
    models, workloads = Codes[Model](), Codes[Workload]()
    model = np.repeat(models.of(each.model for each in stored), sizes)
    workload = join([workloads.of(each.workloads)[column_of(each.workload, size)] for each, size in sized])
    position = join([column_of(each.position, size) if each.position else np.arange(size) for each, size in sized])
    is_warm_up = join([mask_of(column_of(each.warmup), size) for each, size in sized], np.bool_)
    held_back = join([column_of(each.held_back_ns, size) for each, size in sized])
    held = np.flatnonzero(held_back)
    operators, (operator, inference, time, calls, _) = _columns(stored, "operator_time", everyone)
    call_table = CallTable(operator, inference, calls, time, np.full(len(time), -1), np.zeros(len(time), np.int8))
    modules, (module, inference, time, _, _) = _columns(stored, "module_time", everyone)
    module_time = AmountTable(module, inference, time)
    scheduler_figures, scheduling = _columns(stored, "scheduling", everyone)
    names, (name, inference, time, slices, start) = _columns(stored, "slices", with_slices)
    spans = SpanTable(name, inference, slices, start, start + time)
    is_sampled = any(each.slice_sample for each in stored)
    if not set(cells) | {each.cell for each in operators} <= set(CELLS):
        raise ValueError("it has an unknown layer or phase")
    return Profile(
        source,
        trace.format,
        trace.runtimes,
        trace.inference_basis,
        trace.options or assumed,
        trace.diagnostics,
        [CounterValues(name, unit, floats_of(values)) for name, unit, values in trace.counters],
        list(models),
        list(workloads),
        InferenceTable(model, position, workload, np.zeros_like(latency), latency, is_warm_up, cell_time),
        cells,
        operators,
        call_table,
        dict(trace.outside_inferences),
        unfinished_ns={each.model.title: each.unfinished_ns for each in stored},
        host_drives_device=trace.host_drives_device,
        has_timeline=trace.has_timeline,
        modules=modules,
        module_time=module_time,
        device_figures=[HELD_BACK] if len(held) else [],
        device_use=AmountTable(0 * held, held, held_back[held]),
        scheduler_figures=scheduler_figures,
        scheduling=AmountTable(*scheduling[:3]),
        names=names,
        spans=borrowed(spans, lenders) if is_sampled else spans,
        sampled_tables=["spans"] if is_sampled else [],
        borrowers=borrowers(lenders),
    )


def _with_means(profile: Profile, means: _StoredMeans | None) -> Profile:
    if means is None:
        return profile
    times = [OperatorTime(*each) for each in means.operators]
    more_cells = [
        cell for cell in CELLS if cell not in profile.cells and any(each.operator.cell == cell for each in times)
    ]
    cell_time = np.pad(profile.inferences.cell_time, ((0, 0), (0, len(more_cells))))
    return replace(
        profile,
        models=[means.model],
        workloads=[Workload(shape=means.shape)],
        cells=profile.cells + more_cells,
        inferences=profile.inferences._replace(cell_time=cell_time),
        operators=[each.operator for each in times],
        averages=[Averages(0, means.latency, times, means.inference_count)],
    )


def _sampled(samples: list[_StoredSample | None], everyone: list[Ints], latency: Ints) -> tuple[list[Ints], Ints]:
    """The inferences that each model has rows for; and the lender of each inference."""
    kept, lenders = list(everyone), list(everyone)
    for at, (stored, own) in enumerate(zip(samples, everyone, strict=True)):
        if stored:
            sample = Sample(column_of(stored.group, len(own)), column_of(stored.kept))
            kept[at], lenders[at] = own[sample.kept], own[sample.lenders(latency[own])]
    return kept, join(lenders)


def _columns(models: list[_StoredModel], table: str, inferences: list[Ints]) -> tuple[list[Any], list[Ints]]:
    """The keys of one table of every model; and each amount's key, inference, time, calls, start."""
    keys, parts = Codes[Any](), list[list[Ints]]()
    for model, everyone in zip(models, inferences, strict=True):
        unit = 1 if table == "scheduling" else model.unit_ns
        for row in getattr(model, table):
            inference = everyone if row.only_in is None else everyone[column_of(row.only_in)]
            key, time, calls, start = (
                column_of(each, len(inference)) for each in (keys[row.key], row.each, row.calls, row.start)
            )
            above_ends = parts[-1][4] + parts[-1][2] if row.follows else 0
            parts.append([key, inference, time * unit, calls, start * unit + above_ends])
    return list(keys), [join([part[column] for part in parts]) for column in range(5)]
