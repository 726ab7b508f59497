"""What a worker does: one trace in, its rows out."""

from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from nntrace_cli.analysis.joining import as_one_profile
from nntrace_cli.analysis.part_rows import part_rows
from nntrace_cli.analysis.repeats import all_diagnostics, models_of
from nntrace_cli.batches.urls import Remote, failure
from nntrace_cli.ingest.summaries.formats import NamedSummary
from nntrace_cli.ingest.summaries.registry import recordings_of
from nntrace_cli.inputs.reading import LoadedTrace, content_of, source_name
from nntrace_cli.inputs.summaries import FilePieces, LoadedSummary, pieces_in, read_file
from nntrace_cli.model.options import ReadOptions
from nntrace_cli.model.profile import Profile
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
            content = read_file(source)
        if isinstance(content, list):
            return _of_summaries(task, name, content)
        return _of_profiles([LoadedTrace(name, content, task.options).profile], task.fingerprint)
    except NntraceError as error:
        if isinstance(task.place, Remote) and isinstance(error.__cause__, OSError):
            return failed(f"{failure(error.__cause__)}. Check the URL.")
        is_lasting = isinstance(error, TraceError) and not isinstance(error.__cause__, OSError)
        return failed(str(error).removeprefix(f"{name}: "), task.fingerprint if is_lasting else None)
    except MemoryError:
        return failed("out of memory. Use fewer jobs, or a machine with more.")
    except Exception as error:  # whatever one trace does, the rest go on
        return failed(f"cannot read it ({failure(error)}).")


def _of_profiles(profiles: list[Profile], fingerprint: str | None) -> TraceRows:
    data_loss = ", ".join(f"{each.code} ({each.count})" for each in all_diagnostics(profiles) if each.is_loss) or None
    for profile in (each for each in profiles if not each.models):
        error = "it holds no whole inference." if profile.losses or profile.inference_basis else NO_INFERENCES
        return _outcome([{}], fingerprint, error, data_loss)
    rows = [row for each in profiles for row in part_rows(each)]
    return _outcome(rows or [{}], fingerprint, None, data_loss)


def _of_summaries(task: TraceTask, name: str, pieces: FilePieces) -> TraceRows:
    """A recording of several files has its rows under the main one. They are always read again, as one may be new."""
    has_companions = isinstance(task.place, str) and any(piece.kind for _, piece in pieces)
    if has_companions:
        folder = Path(name).parent
        stamps = tuple((each.name, each.stat().st_mtime_ns) for each in sorted(folder.iterdir()) if each.is_file())
        recordings = [
            each for each in _recordings_in(folder, stamps, pieces[0][1].summary.format) if Path(each[0]) == Path(name)
        ]
    else:
        recordings = recordings_of(pieces)
    profiles = [LoadedSummary(source, summary, task.options).profile for source, summary in recordings]
    # A trace has one row for each part of a model, so the repeats in one log are pooled.
    models = models_of(profiles)
    profiles = [as_one_profile([[each.profile] for each in model.repeats]) for model in models]
    profiles = [
        replace(each, models=[each.models[0]._replace(title=model.title)])
        for each, model in zip(profiles, models, strict=True)
    ]
    return _of_profiles(profiles, None if has_companions else task.fingerprint)


@lru_cache(maxsize=4)
def _recordings_in(folder: Path, stamps: tuple[tuple[str, int], ...], format_name: str) -> list[NamedSummary]:
    pieces: FilePieces = []
    for path in (folder / name for name, _ in stamps if not name.startswith(".")):
        with suppress(TraceError), content_of(path) as content:  # its own row has the error
            pieces += pieces_in(content, source_name(path)) or []
    return recordings_of([each for each in pieces if each[1].summary.format == format_name])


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
