"""The baseline file: samples as JSON, with a line for each part so that it diffs well. docs/ci.md has the format."""

import re
from typing import Annotated, Any, Generic

import msgspec
import numpy as np

from nntrace_cli.analysis.compare.samples import (
    Cell,
    CounterSample,
    Coverage,
    Key,
    Ledger,
    ModelSample,
    Named,
    Sample,
)
from nntrace_cli.attribute.calls import Node
from nntrace_cli.columns.arrays import ints, join, mask_of
from nntrace_cli.columns.sorting import order_by
from nntrace_cli.model.diagnostics import Diagnostic
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.limits import MAX_TIME_NS

VERSION = 1
SIGNATURE = re.compile(rb'\s*\{[^{\[]{0,200}"nntrace_baseline"')

_Amount = Annotated[int, msgspec.Meta(ge=0, le=MAX_TIME_NS)]


class _Row(msgspec.Struct, Generic[Key], omit_defaults=True, forbid_unknown_fields=True):
    key: Key
    each: list[_Amount] | _Amount  # one number where all are the same
    only_in: list[_Amount] | None = None  # the inferences that have it, unless all do


class _Model(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    unit_ns: Annotated[int, msgspec.Meta(ge=1, le=1000)]  # of every time in the model
    latency: Annotated[list[_Amount], msgspec.Meta(min_length=1)]
    warmup: list[_Amount]
    cell_time: list[_Row[Cell]]
    operator_time: list[_Row[Node]]
    operator_calls: list[_Row[_Amount]]  # by position in `operator_time`
    slices: list[_Row[Named]]
    stack_time: list[_Row[tuple[_Amount, ...]]]


class _Trace(msgspec.Struct, forbid_unknown_fields=True):
    format: str
    runtimes: list[str]
    inference_basis: str
    diagnostics: list[Diagnostic]
    outside_inferences: list[tuple[Cell, float]]
    counters: list[tuple[str, str, Annotated[list[float], msgspec.Meta(min_length=1)]]]
    models: list[_Model]


class _Header(msgspec.Struct):
    nntrace_baseline: int


class _File(_Header, forbid_unknown_fields=True):
    traces: Annotated[list[_Trace], msgspec.Meta(min_length=1)]


def encode_baseline(samples: list[Sample]) -> bytes:
    traces = [
        _Trace(
            each.format,
            each.runtimes,
            each.inference_basis,
            each.diagnostics,
            list(each.outside_inferences.items()),
            [(counter.name, counter.unit, counter.values.tolist()) for counter in each.counters],
            list(map(_stored_model, each.models)),
        )
        for each in samples
    ]
    return _in_lines(_File(VERSION, traces)) + b"\n"


def _in_lines(value: object, indent: bytes = b"") -> bytes:
    inner = indent + b" "
    if isinstance(value, _File | _Trace | _Model):
        fields = [
            b'%b"%b": %b' % (inner, name.encode(), _in_lines(getattr(value, name), inner))
            for name in value.__struct_fields__
        ]
        return b"{\n%b\n%b}" % (b",\n".join(fields), indent)
    if isinstance(value, list) and value and isinstance(value[0], msgspec.Struct | tuple):
        return b"[\n%b\n%b]" % (b",\n".join(inner + _in_lines(each, inner) for each in value), indent)
    return msgspec.json.encode(value)


def _stored_model(model: ModelSample) -> _Model:
    count, coverage = len(model.latency), model.coverage()
    times = (model.cell_time, model.operator_time, coverage.stacks)
    unit = int(
        np.gcd.reduce([1000, *(np.gcd.reduce(each) for each in (model.latency, *(ledger.amount for ledger in times)))])
    )
    cells, operators, stacks = (_rows(ledger, count, unit) for ledger in times)
    calls = _rows(model.operator_calls, count)
    for position, row in enumerate(calls):
        row.key = position
    warm_up = np.flatnonzero(model.warm_up).tolist()
    return _Model(
        model.name,
        unit,
        (model.latency // unit).tolist(),
        warm_up,
        cells,
        operators,
        calls,
        _rows(coverage.slices, count),
        stacks,
    )


def _rows(ledger: Ledger[Any], count: int, unit: int = 1) -> list[_Row[Any]]:
    order = order_by(ledger.key, ledger.inference)
    bounds = np.searchsorted(ledger.key[order], np.arange(1, len(ledger.keys)))
    parts = zip(
        ledger.keys,
        np.split(ledger.amount[order] // unit, bounds),
        np.split(ledger.inference[order], bounds),
        strict=False,
    )
    return [
        _Row(
            key,
            int(amounts[0]) if amounts.min() == amounts.max() else amounts.tolist(),
            inferences.tolist() if len(inferences) < count else None,
        )
        for key, amounts, inferences in parts
    ]


def decode_baseline(data: bytes, source: str) -> list[Sample]:
    try:
        if (version := msgspec.json.decode(data, type=_Header).nntrace_baseline) != VERSION:
            raise NntraceError(
                f"{source}: this baseline has version {version}, and this nntrace reads {VERSION}. Upgrade nntrace."
            )
        return [_sample(trace, source) for trace in msgspec.json.decode(data, type=_File).traces]
    except (ValueError, IndexError, RecursionError, msgspec.MsgspecError) as error:
        raise NntraceError(
            f"{source}: this baseline is damaged ({error}). Save it again with 'nntrace baseline'."
        ) from error


def _sample(trace: _Trace, source: str) -> Sample:
    return Sample(
        source,
        trace.format,
        trace.runtimes,
        trace.inference_basis,
        list(map(_model, trace.models)),
        dict(trace.outside_inferences),
        lambda: [row.key.name for model in trace.models for row in model.slices],
        [CounterSample(name, unit, np.array(values)) for name, unit, values in trace.counters],
        trace.diagnostics,
    )


def _model(model: _Model) -> ModelSample:
    count, unit = len(model.latency), model.unit_ns
    coverage = Coverage(_ledger(model.slices, count), _ledger(model.stack_time, count, unit))
    calls = [_Row(model.operator_time[row.key].key, row.each, row.only_in) for row in model.operator_calls]
    if len(calls) != len(model.operator_time) or any(
        name >= len(model.slices) for row in model.stack_time for name in row.key
    ):
        raise ValueError("its tables disagree")
    return ModelSample(
        model.name,
        ints(model.latency) * unit,
        mask_of(ints(model.warmup), count),
        _ledger(model.cell_time, count, unit),
        _ledger(model.operator_time, count, unit),
        _ledger(calls, count),
        lambda: coverage,
    )


def _ledger(rows: list[_Row[Key]], count: int, unit: int = 1) -> Ledger[Key]:
    everyone = np.arange(count)
    inferences = [everyone if row.only_in is None else everyone[row.only_in] for row in rows]
    amounts = [np.broadcast_to(row.each, len(each)) for row, each in zip(rows, inferences, strict=True)]
    key = np.repeat(np.arange(len(rows)), ints(map(len, inferences)))
    return Ledger([row.key for row in rows], key, join(inferences), join(amounts) * unit)
