"""What a worker does: one trace in, its rows out."""

from collections.abc import Iterator
from contextlib import nullcontext
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from nntrace_cli.analysis import tables
from nntrace_cli.analysis.compare.figures import model_figures
from nntrace_cli.analysis.compare.samples import ModelSample, Sample, take_sample
from nntrace_cli.analysis.findings import NO_INFERENCES
from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.attribute.calls import Node, operator_calls
from nntrace_cli.batches.urls import Remote, failure
from nntrace_cli.inputs.reading import Options, read, source_name
from nntrace_cli.store.batch_table import ROWS, VERSION
from nntrace_cli.support.errors import NntraceError, TraceError

Row = dict[str, Any]


class Task(NamedTuple):
    trace: str
    place: str | Remote
    fingerprint: str | None
    options: Options


class Outcome(NamedTuple):
    fingerprint: str | None  # None if the trace is to be read again next time
    error: str | None
    data_loss: str | None
    rows: bytes  # an Arrow record batch of `ROWS`


def read_rows(task: Task) -> Outcome:
    name = ""
    try:
        with task.place.open() if isinstance(task.place, Remote) else nullcontext(task.place) as source:
            name = source_name(source)
            found = read(source, task.options)
        losses = [each for each in found.timeline.diagnostics.listed() if each.is_loss]
        data_loss = ", ".join(f"{each.code} ({each.count})" for each in losses) or None
        if not found.models:
            error = "it holds no whole inference." if losses or len(found.labels.inferences.row) else NO_INFERENCES
            return _outcome([{}], task.fingerprint, error, data_loss)
        return _outcome(list(_rows(found)), task.fingerprint, None, data_loss)
    except NntraceError as error:
        if isinstance(task.place, Remote) and isinstance(error.__cause__, OSError):
            return failed(f"{failure(error.__cause__)}. Check the URL.")
        is_lasting = isinstance(error, TraceError) and not isinstance(error.__cause__, OSError)
        return failed(str(error).removeprefix(f"{name}: "), task.fingerprint if is_lasting else None)
    except MemoryError:
        return failed("out of memory. Use fewer jobs, or a machine with more.")
    except Exception as error:  # whatever one trace does, the rest go on
        return failed(f"cannot read it ({failure(error)}).")


def failed(error: str, fingerprint: str | None = None) -> Outcome:
    return _outcome([{}], fingerprint, error.encode(errors="backslashreplace").decode(), None)


def _outcome(rows: list[Row], fingerprint: str | None, error: str | None, data_loss: str | None) -> Outcome:
    shared = {"data_loss": data_loss, "error": error, "fingerprint": fingerprint, "format_version": VERSION}
    # Empty text is null, as it is once it has been through CSV; so is NaN.
    columns = [
        pa.array([shared[field.name]] * len(rows), field.type)
        if field.name in shared
        else pa.array(
            [None if (cell := row.get(field.name)) == "" or cell != cell else cell for row in rows], field.type
        )
        for field in ROWS
    ]
    return Outcome(fingerprint, error, data_loss, pa.record_batch(columns, schema=ROWS).serialize().to_pybytes())


def _records(columns: tables.Columns) -> list[Row]:
    lists = [each.tolist() if isinstance(each, np.ndarray) else each for each in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def _rows(found: Attribution) -> Iterator[Row]:
    sample, calls = take_sample(found, "", set()), tables.counted_calls(found, operator_calls(found))
    latencies = _records(tables.latency(found))
    cells = _records(tables.layer_phase(found, found.cells, found.inferences.cells))
    for position, model in enumerate(sample.models):
        own_calls = calls.take(calls.model[calls.node] == position)
        latency = latencies[position] if latencies[position]["count"] else {"count": 0}
        statistics: dict[tuple[str, ...], Row] = {("latency", model.name): latency | {"name": model.name}}
        for row in cells:
            if row["model"] == model.name:
                name = f"{row['layer']}/{row['phase']}"
                statistics["cell", name] = row | {"name": name}
        for row in _records(tables.operator_groups(own_calls, attrgetter("backend"))):
            statistics["backend", row["name"]] = row | {"backend": row["name"]}
        for row in _records(tables.operators(found, own_calls)):
            statistics["operator", *(row[name] for name in Node._fields)] = row
        for row in _with_figures(statistics, sample, model):
            yield row | {"model": sample.key_of(model)}


def _with_figures(statistics: dict[tuple[str, ...], Row], sample: Sample, model: ModelSample) -> Iterator[Row]:
    """In the figures' order, by which a comparison tells namesakes apart. Parts outside the steady state come last."""
    for figure in model_figures(sample, model):
        node = Node(figure.name, figure.scope, figure.op_type, figure.backend, *figure.cell.partition("/")[::2])
        own = statistics.pop((figure.part, *(node if figure.part == "operator" else node[:1])), {})
        typical = {"typical_ns": figure.typical_ns, "typical_error": figure.error, "typical_of_few": figure.is_single}
        yield node._asdict() | own | typical | {"part": figure.part}
    for (part, *_), row in statistics.items():
        yield row | {"part": part}
