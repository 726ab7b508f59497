"""`batch`: decide what to read, read it, and merge it into the table."""

import os
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import pandas as pd
import pyarrow as pa

from nntrace_cli import __version__
from nntrace_cli.analysis.frames import diagnostics_frame, frame_of
from nntrace_cli.api.results import Result
from nntrace_cli.batches.journal import Entry, Journal, journal_files, open_journal
from nntrace_cli.batches.pools import DaskPool, LocalPool, run_all
from nntrace_cli.batches.rows import Task, failed, read_rows
from nntrace_cli.batches.sources import Found, checked_labels, find_traces
from nntrace_cli.batches.urls import digest
from nntrace_cli.inputs.reading import Options, checked_options
from nntrace_cli.render.data import records
from nntrace_cli.render.document import Document, Text
from nntrace_cli.store.batch_table import StoredTable, is_csv, schema_with, write_table
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.files import PathLike
from nntrace_cli.support.limits import MIB
from nntrace_cli.support.parallel import JOBS_VARIABLE, core_count
from nntrace_cli.support.units import counted

# With less work than this, another worker costs more to start than it saves.
_TRACES_PER_WORKER, _BYTES_PER_WORKER = 16, 4 * MIB
_KILLED = "its worker died while reading it. If memory ran out, use a machine with more."


@dataclass(frozen=True, repr=False)
class Batch(Result):
    """The counts and the problems are of the traces that this run named."""

    output: Path
    read: int
    unchanged: int
    relabelled: int  # of the unchanged
    total: int  # traces in the table
    errors: pd.DataFrame  # trace, error
    data_loss: pd.DataFrame  # trace, data_loss
    diagnostics: pd.DataFrame

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The whole table, read from the file on first use."""
        rows: pd.DataFrame = StoredTable(self.output).read().to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
        return rows

    def _counts(self) -> dict[str, int]:
        return {"read": self.read, "unchanged": self.unchanged, "relabelled": self.relabelled, "total": self.total}

    def document(self) -> Document:
        extras = {"relabelled": self.relabelled, "with errors": len(self.errors), "with data loss": len(self.data_loss)}
        notes = "".join(f", {count:,} {words}" for words, count in extras.items() if count)
        summary = f"{counted(self.read, 'trace')} read, {self.unchanged:,} unchanged{notes}."
        return [Text(f"{summary} {self.output} holds {counted(self.total, 'trace')}.", wraps=False)]

    def payload(self) -> dict[str, Any]:
        problems = {"errors": records(self.errors), "data_loss": records(self.data_loss)}
        return {"output": str(self.output)} | self._counts() | problems

    def table(self) -> pd.DataFrame:
        return self.rows


def batch(
    paths: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    labels: Mapping[str, object] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: Unpack[Options],
) -> Batch:
    """Bring the table `output` up to date with these files, folders, globs and URLs.

    A trace that cannot be read raises nothing: see `errors` in the result. `progress` is given counts of traces.
    """
    output, progress = Path(output), options.pop("progress", None)
    is_csv(output)
    if jobs is not None and (jobs < 1 or scheduler is not None):
        raise NntraceError("jobs must be 1 or more, and cannot go with a scheduler, whose cluster sets the number.")
    given, settings = checked_labels(labels or {}, "--label"), _settings(options)
    rules = [Path(path).resolve()] if (path := options.get("rules")) else []
    options["rules"] = rules[0] if rules else None
    named = find_traces(
        [paths] if isinstance(paths, str | os.PathLike) else paths, output, [*journal_files(output), *rules]
    )

    with open_journal(output) as journal:
        stored = StoredTable(output) if output.exists() and output.stat().st_size else None
        entries = _stored_entries(stored) | journal.entries()
        stale, relabelled = [], 0
        for found in named:
            known = entries.get(found.trace, Entry(None, None, None, {}))
            # Labels given earlier describe the file as it was then.
            is_replaced = found.stamp and known.fingerprint and not known.fingerprint.startswith(found.stamp)
            merged = ({} if is_replaced else known.labels) | found.labels | given
            entries[found.trace] = known._replace(labels={key: value for key, value in merged.items() if value})
            if known.fingerprint != f"{found.stamp}:{settings}":
                stale.append(found)
            else:
                relabelled += entries[found.trace] != known

        if stale:
            tasks = (
                Task(each.trace, each.place, f"{each.stamp}:{settings}" if each.stamp else None, options)
                for each in stale
            )
            with closing(_local_pool(stale, jobs) if scheduler is None else DaskPool(scheduler)) as pool:
                for done, (task, result) in enumerate(run_all(pool, read_rows, tasks), 1):
                    outcome, own_labels = result or failed(_KILLED), entries[task.trace].labels
                    journal.add(task.trace, own_labels, outcome)
                    entries[task.trace] = Entry(outcome.fingerprint, outcome.error, outcome.data_loss, own_labels)
                    if progress:
                        progress(task.trace, done, len(stale))
        _merge(output, stored, journal, entries, is_relabelled=relabelled > 0)

    def problems(column: str) -> pd.DataFrame:
        rows = [(each.trace, text) for each in named if (text := getattr(entries[each.trace], column))]
        return frame_of(rows, ["trace", column])

    counts = (len(stale), len(named) - len(stale), relabelled, len(entries))
    return Batch(output, *counts, problems("error"), problems("data_loss"), diagnostics_frame([]))


def _settings(options: Options) -> str:
    """A digest of everything but the file that decides a trace's rows. Bad options are refused once, here."""
    return digest((__version__, *checked_options(options), options.get("inference_marker")))


def _local_pool(stale: list[Found], jobs: int | None) -> LocalPool:
    is_remote = any(not isinstance(each.place, str) for each in stale)
    worth = 1 + len(stale) // _TRACES_PER_WORKER + sum(each.size for each in stale) // _BYTES_PER_WORKER
    workers = min(len(stale), jobs or (core_count() if is_remote else min(core_count(), worth)))
    # A large trace is itself read on several cores, so the workers share them out.
    share = os.environ.get(JOBS_VARIABLE) or str(max(min(jobs or core_count(), core_count()) // workers, 1))
    return LocalPool(workers, {JOBS_VARIABLE: share})


def _stored_entries(stored: StoredTable | None) -> dict[str, Entry]:
    if stored is None:
        return {}
    columns, entries = ["trace", "fingerprint", "error", "data_loss", *stored.labels], {}
    for piece in stored.pieces(columns):
        for row in piece.group_by(columns, use_threads=False).aggregate([]).to_pylist():
            labels = {key: row[key] for key in stored.labels if row[key]}
            entries[row["trace"]] = Entry(row["fingerprint"], row["error"], row["data_loss"], labels)
    if None in entries:
        raise NntraceError(f"{stored.path}: some rows name no trace. Delete those rows, or name another file.")
    return entries


def _merge(
    output: Path, stored: StoredTable | None, journal: Journal, entries: dict[str, Entry], *, is_relabelled: bool
) -> None:
    """The journal's rows replace the table's, so a kill between writing and clearing doubles nothing."""
    fresh = journal.entries().keys()
    if not fresh and not is_relabelled:
        return
    keys = list(dict.fromkeys(key for entry in entries.values() for key in entry.labels))
    schema = schema_with(keys)

    def labelled(piece: pa.Table, dropped: Container[str]) -> pa.Table:
        coded = piece["trace"].combine_chunks().dictionary_encode()
        traces = coded.dictionary.to_pylist()
        columns = {name: piece[name] for name in piece.column_names} | {
            key: pa.array([entries[each].labels.get(key) for each in traces], pa.string()).take(coded.indices)
            for key in keys
        }
        kept = pa.array([each not in dropped for each in traces], pa.bool_()).take(coded.indices)
        return pa.table([columns[name] for name in schema.names], schema=schema).filter(kept)

    def pieces() -> Iterator[pa.Table]:
        yield from (labelled(piece, fresh) for piece in (stored.pieces() if stored else ()))
        yield from (labelled(piece, ()) for piece in journal.pieces())

    write_table(output, schema, pieces())
    journal.clear()
