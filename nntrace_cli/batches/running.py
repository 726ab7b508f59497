"""`batch`: decide what to read, read it, and merge it into the table."""

import os
from collections.abc import Container, Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from nntrace_cli.analysis.frames import diagnostics_frame, frame_of
from nntrace_cli.batches.journal import Entry, Journal, open_journal
from nntrace_cli.batches.pools import DaskPool, LocalPool, run_all
from nntrace_cli.batches.rows import TraceTask, failed, read_rows
from nntrace_cli.batches.sources import ListedTrace
from nntrace_cli.batches.urls import digest
from nntrace_cli.inputs.options import Progress
from nntrace_cli.model.options import ReadOptions
from nntrace_cli.store.batch_table import TABLE_VERSION, StoredTable, schema_with, write_table
from nntrace_cli.store.spreadsheets import LABEL_RECORD, label_record
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.limits import MIB
from nntrace_cli.support.parallel import JOBS_VARIABLE, core_count
from nntrace_cli.support.version import __version__

# With less work than this, another worker costs more to start than it saves.
_TRACES_PER_WORKER = 16
_BYTES_PER_WORKER = 4 * MIB
_KILLED = "its worker died while reading it. If memory ran out, use a machine with more."


class BatchRun:
    """Brings a table up to date. The counts and the problems are of the traces that it names."""

    def __init__(self, listed: list[ListedTrace], output: Path, options: ReadOptions) -> None:
        self.output, self._listed, self._options = output, listed, options
        self._settings = digest((__version__, options))  # all but the file that decides a trace's rows
        self._entries: dict[str, Entry] = {}
        self.read = self.unchanged = self.relabelled = self.total = 0
        self.diagnostics = diagnostics_frame([])

    def update(
        self, labels: dict[str, str], jobs: int | None, scheduler: str | None, progress: Progress | None
    ) -> None:
        with open_journal(self.output) as journal:
            stored = StoredTable(self.output) if self.output.exists() and self.output.stat().st_size else None
            self._entries = _stored_entries(stored) | journal.entries()
            if stale := [trace for trace in self._listed if self._relabel(trace, labels)]:
                with closing(_local_pool(stale, jobs) if scheduler is None else DaskPool(scheduler)) as pool:
                    self._read(stale, pool, journal, progress)
            _merge(self.output, stored, journal, self._entries, is_relabelled=self.relabelled > 0)
        self.read, self.unchanged, self.total = len(stale), len(self._listed) - len(stale), len(self._entries)

    def _fingerprint(self, trace: ListedTrace) -> str | None:
        return f"{trace.stamp}:{self._settings}" if trace.stamp else None

    def _relabel(self, trace: ListedTrace, labels: dict[str, str]) -> bool:
        """Give a trace this run's labels, and say whether it must be read."""
        known = self._entries.get(trace.trace, Entry(None, None, None, {}))
        # Labels given earlier describe the file as it was then.
        is_replaced = trace.stamp and known.fingerprint and not known.fingerprint.startswith(trace.stamp)
        merged = ({} if is_replaced else known.labels) | trace.labels | labels
        self._entries[trace.trace] = known._replace(labels={key: value for key, value in merged.items() if value})
        is_stale = not known.fingerprint or known.fingerprint != self._fingerprint(trace)
        self.relabelled += not is_stale and self._entries[trace.trace] != known
        return is_stale

    def _read(
        self, stale: list[ListedTrace], pool: LocalPool | DaskPool, journal: Journal, progress: Progress | None
    ) -> None:
        tasks = (TraceTask(each.trace, each.place, self._fingerprint(each), self._options) for each in stale)
        for done, (task, answer) in enumerate(run_all(pool, read_rows, tasks), 1):
            rows, labels = answer or failed(_KILLED), self._entries[task.trace].labels
            journal.add(task.trace, labels, rows)
            self._entries[task.trace] = Entry(rows.fingerprint, rows.error, rows.data_loss, labels)
            if progress:
                progress(task.trace, done, len(stale))

    def _problems(self, column: str) -> pd.DataFrame:
        rows = [(each.trace, text) for each in self._listed if (text := getattr(self._entries[each.trace], column))]
        return frame_of(rows, ["trace", column])

    @property
    def errors(self) -> pd.DataFrame:
        return self._problems("error")

    @property
    def data_loss(self) -> pd.DataFrame:
        return self._problems("data_loss")

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The whole table, read from the file on first use."""
        rows: pd.DataFrame = StoredTable(self.output).read().to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
        return rows


def _local_pool(stale: list[ListedTrace], jobs: int | None) -> LocalPool:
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
        records = [label_record(entries[each].labels) for each in traces]
        columns[LABEL_RECORD] = pa.array(records, pa.string()).take(coded.indices)
        columns["format_version"] = pa.array(np.full(len(piece), TABLE_VERSION))
        kept = pa.array([each not in dropped for each in traces], pa.bool_()).take(coded.indices)
        return pa.table([columns[name] for name in schema.names], schema=schema).filter(kept)

    def pieces() -> Iterator[pa.Table]:
        yield from (labelled(piece, fresh) for piece in (stored.pieces() if stored else ()))
        yield from (labelled(piece, ()) for piece in journal.pieces())

    write_table(output, schema, pieces())
    journal.clear()
