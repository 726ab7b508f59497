"""What a worker does: one trace in, its rows out."""

from contextlib import nullcontext
from typing import Any, NamedTuple

import pyarrow as pa

from nntrace_cli.analysis.part_rows import part_rows
from nntrace_cli.batches.urls import Remote, failure
from nntrace_cli.inputs.reading import LoadedTrace, read_file, source_name
from nntrace_cli.model.options import ReadOptions
from nntrace_cli.store.batch_table import ROWS, TABLE_VERSION
from nntrace_cli.support.errors import NO_INFERENCES, NntraceError, TraceError

_Record = dict[str, Any]


class TraceTask(NamedTuple):
    trace: str
    place: str | Remote
    fingerprint: str | None
    options: ReadOptions


class TraceRows(NamedTuple):
    fingerprint: str | None  # None if the trace is to be read again next time
    error: str | None
    data_loss: str | None
    rows: bytes  # an Arrow record batch of `ROWS`


def read_rows(task: TraceTask) -> TraceRows:
    name = ""
    try:
        with task.place.open() if isinstance(task.place, Remote) else nullcontext(task.place) as source:
            name = source_name(source)
            profile = LoadedTrace(name, read_file(source), task.options).profile
        data_loss = ", ".join(f"{each.code} ({each.count})" for each in profile.losses) or None
        if not profile.models:
            error = "it holds no whole inference." if profile.losses or profile.inference_basis else NO_INFERENCES
            return _outcome([{}], task.fingerprint, error, data_loss)
        return _outcome(part_rows(profile), task.fingerprint, None, data_loss)
    except NntraceError as error:
        if isinstance(task.place, Remote) and isinstance(error.__cause__, OSError):
            return failed(f"{failure(error.__cause__)}. Check the URL.")
        is_lasting = isinstance(error, TraceError) and not isinstance(error.__cause__, OSError)
        return failed(str(error).removeprefix(f"{name}: "), task.fingerprint if is_lasting else None)
    except MemoryError:
        return failed("out of memory. Use fewer jobs, or a machine with more.")
    except Exception as error:  # whatever one trace does, the rest go on
        return failed(f"cannot read it ({failure(error)}).")


def failed(error: str, fingerprint: str | None = None) -> TraceRows:
    return _outcome([{}], fingerprint, error.encode(errors="backslashreplace").decode(), None)


def _outcome(rows: list[_Record], fingerprint: str | None, error: str | None, data_loss: str | None) -> TraceRows:
    shared = {"data_loss": data_loss, "error": error, "fingerprint": fingerprint, "format_version": TABLE_VERSION}
    # Empty text is null, as it is once it has been through CSV; so is NaN.
    columns = [
        pa.array([shared[field.name]] * len(rows), field.type)
        if field.name in shared
        else pa.array(
            [None if (cell := row.get(field.name)) == "" or cell != cell else cell for row in rows], field.type
        )
        for field in ROWS
    ]
    return TraceRows(fingerprint, error, data_loss, pa.record_batch(columns, schema=ROWS).serialize().to_pybytes())
