"""The baseline file: profiles as JSON, with a line for each part so that it diffs well. docs/ci.md has the format."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Any, Generic, TypeVar

import msgspec
import numpy as np

from nntrace_cli.analysis.statistics import clock_tick
from nntrace_cli.columns.arrays import Codes, Ints, ints, join, mask_of, sum_by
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
from nntrace_cli.support.errors import TraceError
from nntrace_cli.support.limits import MAX_TIME_NS
from nntrace_cli.support.version import __version__

BASELINE_VERSION = 2
BASELINE_SIGNATURE = re.compile(rb'\s*\{[^{\[]{0,200}"nntrace_baseline"')

_Amount = Annotated[int, msgspec.Meta(ge=0, le=MAX_TIME_NS)]
_Amounts = list[_Amount] | _Amount  # one number where all are the same
_Mean = Annotated[float, msgspec.Meta(ge=0)]
_Key = TypeVar("_Key")


class _PartRow(msgspec.Struct, Generic[_Key], omit_defaults=True, forbid_unknown_fields=True):
    key: _Key
    each: _Amounts
    only_in: list[_Amount] | None = None  # the inference of each amount, unless every inference has just one
    calls: _Amounts = 1
    start: _Amounts = 0


class _StoredModel(msgspec.Struct, forbid_unknown_fields=True):
    model: Model
    unit_ns: Annotated[int, msgspec.Meta(ge=1, le=1000)]  # of every time in the model
    latency: Annotated[list[_Amount], msgspec.Meta(min_length=1)]
    warmup: list[_Amount]
    position: list[_Amount] | None  # of each inference, if a filter left some out
    workloads: Annotated[list[Workload], msgspec.Meta(min_length=1)]
    workload: _Amounts
    unfinished_ns: _Amount
    held_back_ns: _Amounts
    cell_time: list[_PartRow[Cell]]
    operator_time: list[_PartRow[Operator]]
    module_time: list[_PartRow[str]]
    slices: list[_PartRow[SliceName]]
    scheduling: list[_PartRow[SchedulerFigure]] = []  # not in `unit_ns`


class _StoredMeans(msgspec.Struct, forbid_unknown_fields=True):
    model: Model
    shape: str
    latency: dict[str, _Mean]
    inference_count: _Amount | None
    operators: list[tuple[Operator, _Mean, _Mean]]  # with the time and the calls in an inference


class _StoredTrace(msgspec.Struct, forbid_unknown_fields=True):
    format: str
    runtimes: list[str]
    inference_basis: str
    options: ReadOptions | None  # version 1 did not record them
    host_drives_device: bool
    diagnostics: list[Diagnostic]
    outside_inferences: list[tuple[Cell, float]]
    counters: list[tuple[str, str, Annotated[list[float], msgspec.Meta(min_length=1)]]]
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
            [(counter.name, counter.unit, counter.values.tolist()) for counter in each.counters],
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
    inferences, calls, spans, count = profile.inferences, profile.calls, profile.spans, len(profile.counted)
    unit = math.gcd(
        *map(
            clock_tick,
            (inferences.cell_time.ravel(), calls.self_time, spans.start, spans.end, profile.module_time.amount),
        )
    )
    inference, cell = np.nonzero(inferences.cell_time)
    visit, first = group_codes(calls.operator, calls.inference)
    time, called = (sum_by(visit, column, len(first)) for column in (calls.self_time, calls.calls))
    modules = profile.module_time
    in_module, first_frame = group_codes(modules.part, modules.inference)
    module_time = sum_by(in_module, modules.amount, len(first_frame))
    open_for = {"each": (spans.end - spans.start) // unit, "calls": spans.slices, "start": spans.start // unit}
    return _StoredModel(
        profile.models[0],
        unit,
        (inferences.latency // unit).tolist(),
        np.flatnonzero(inferences.is_marked_warm_up).tolist(),
        None if np.array_equal(inferences.position, np.arange(count)) else inferences.position.tolist(),
        profile.workloads,
        _amounts(inferences.workload),
        profile.unfinished_ns.get(profile.models[0].title, 0),
        _amounts(profile.held_back),
        _rows(profile.cells, cell, inference, count, each=inferences.cell_time[inference, cell] // unit),
        _rows(profile.operators, calls.operator[first], calls.inference[first], count, each=time // unit, calls=called),
        _rows(
            profile.modules,
            modules.part[first_frame],
            modules.inference[first_frame],
            count,
            each=module_time // unit,
        ),
        _rows(profile.names, spans.name, spans.inference, count, **open_for),
        _rows(profile.scheduler_figures, *profile.scheduling[:2], count, each=profile.scheduling.amount),
    )


def _rows(keys: Sequence[_Key], key: Ints, inference: Ints, count: int, **columns: Ints) -> list[_PartRow[_Key]]:
    order = order_by(key, inference)
    bounds, everyone = np.searchsorted(key[order], np.arange(len(keys) + 1)), np.arange(count)
    stored = []
    for own_key, rows in zip(keys, (order[start:stop] for start, stop in pairwise(bounds)), strict=True):
        if not len(rows):
            continue
        amounts = {name: _amounts(column[rows]) for name, column in columns.items()}
        only_in = None if np.array_equal(inference[rows], everyone) else inference[rows].tolist()
        stored.append(_PartRow(own_key, only_in=only_in, **amounts))
    return stored


def _amounts(values: Ints) -> Any:
    return int(values[0]) if values.min() == values.max() else values.tolist()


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
    sizes = ints(len(each.latency) for each in stored)
    cells, (cell, inference, time, _, _) = _columns(stored, "cell_time")
    cell_time = np.zeros((sizes.sum(), len(cells)), np.int64)
    cell_time[inference, cell] = time
    models, workloads = Codes[Model](), Codes[Workload]()
    model = np.repeat(models.of(each.model for each in stored), sizes)
    workload = join(
        [workloads.of(each.workloads)[np.broadcast_to(each.workload, len(each.latency))] for each in stored]
    )
    position = join(
        [np.broadcast_to(each.position or np.arange(len(each.latency)), len(each.latency)) for each in stored]
    )
    latency = join([ints(each.latency) * each.unit_ns for each in stored])
    is_warm_up = join([mask_of(ints(each.warmup), len(each.latency)) for each in stored], np.bool_)
    held_back = join([np.broadcast_to(each.held_back_ns, len(each.latency)) for each in stored])
    held = np.flatnonzero(held_back)
    operators, (operator, inference, time, calls, _) = _columns(stored, "operator_time")
    call_table = CallTable(operator, inference, calls, time, np.full(len(time), -1), 0 * time)
    modules, (module, inference, time, _, _) = _columns(stored, "module_time")
    module_time = AmountTable(module, inference, time)
    scheduler_figures, scheduling = _columns(stored, "scheduling", is_in_units=False)
    names, (name, inference, time, slices, start) = _columns(stored, "slices")
    if not set(cells) | {each.cell for each in operators} <= set(CELLS):
        raise ValueError("it has an unknown layer or phase")
    return Profile(
        source,
        trace.format,
        trace.runtimes,
        trace.inference_basis,
        trace.options or assumed,
        trace.diagnostics,
        [CounterValues(name, unit, np.array(values)) for name, unit, values in trace.counters],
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
        spans=SpanTable(name, inference, slices, start, start + time),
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


def _columns(models: list[_StoredModel], table: str, *, is_in_units: bool = True) -> tuple[list[Any], list[Ints]]:
    """The keys of one table of every model; and each amount's key, inference, time, calls and start."""
    keys, parts, first = Codes[Any](), [], 0
    for model in models:
        everyone, unit = first + np.arange(len(model.latency)), model.unit_ns if is_in_units else 1
        first += len(everyone)
        for row in getattr(model, table):
            inference = everyone if row.only_in is None else everyone[row.only_in]
            columns = (keys[row.key], inference, np.multiply(row.each, unit), row.calls, np.multiply(row.start, unit))
            parts.append([np.broadcast_to(column, len(inference)) for column in columns])
    return list(keys), [join([part[column] for part in parts]) for column in range(5)]
