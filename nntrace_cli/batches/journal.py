"""The rows that a run has read and not yet put in the table. SQLite keeps them whole through a kill."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec
import pyarrow as pa

from nntrace_cli.batches.rows import TraceRows
from nntrace_cli.store.batch_table import PIECE_ROWS, ROWS, TABLE_VERSION
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.files import real_path

_MOST_TRACES_IN_PIECE = 1000


class Entry(NamedTuple):
    """What is known of a trace without its rows."""

    fingerprint: str | None
    error: str | None
    data_loss: str | None
    labels: dict[str, str]


class Journal:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def add(self, trace: str, labels: dict[str, str], outcome: TraceRows) -> None:
        values = (trace, msgspec.json.encode(labels), *outcome)
        self._database.execute("INSERT OR REPLACE INTO traces VALUES (?, ?, ?, ?, ?, ?)", values)

    def entries(self) -> dict[str, Entry]:
        rows = self._database.execute("SELECT trace, fingerprint, error, data_loss, labels FROM traces")
        return {row[0]: Entry(row[1], row[2], row[3], msgspec.json.decode(row[4])) for row in rows}

    def pieces(self) -> Iterator[pa.Table]:
        """By trace, so that the table does not depend on which worker finished first."""
        traces: list[str] = []
        batches = []
        for trace, rows in self._database.execute("SELECT trace, batch FROM traces ORDER BY trace"):
            batches.append(pa.ipc.read_record_batch(rows, ROWS))
            traces += [trace] * len(batches[-1])
            if len(traces) >= PIECE_ROWS or len(batches) >= _MOST_TRACES_IN_PIECE:
                yield _piece(traces, batches)
                traces, batches = [], []
        yield _piece(traces, batches)

    def clear(self) -> None:
        self._database.execute("DELETE FROM traces")


def _piece(traces: list[str], batches: list[pa.RecordBatch]) -> pa.Table:
    return pa.Table.from_batches(batches, ROWS).combine_chunks().append_column("trace", pa.array(traces, pa.string()))


def journal_files(output: Path) -> list[Path]:
    return [real_path(output).with_name(f".{real_path(output).name}.journal{end}") for end in ("", "-wal")]


@contextmanager
def open_journal(output: Path) -> Iterator[Journal]:
    """It is also the lock that keeps a second run off the table. It is deleted if it ends empty."""
    path, is_empty = journal_files(output)[0], False
    try:
        with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as database:
            database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA secure_delete = OFF; PRAGMA journal_mode = WAL;"
                "PRAGMA synchronous = NORMAL"
            )
            if database.execute("PRAGMA user_version").fetchone()[0] != TABLE_VERSION:
                database.executescript(
                    "BEGIN; DROP TABLE IF EXISTS traces;"
                    "CREATE TABLE traces (trace TEXT PRIMARY KEY, labels, fingerprint, error, data_loss, batch);"
                    f"PRAGMA user_version = {TABLE_VERSION}; COMMIT"
                )
            try:
                yield Journal(database)
            finally:
                is_empty = not database.execute("SELECT 1 FROM traces LIMIT 1").fetchall()
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise NntraceError(f"{output}: another batch is writing it. Wait, or choose another name.") from error
        if isinstance(error, sqlite3.OperationalError):
            raise NntraceError(f"{output}: cannot write beside it: {error}. Check the folder and its disk.") from error
        raise NntraceError(f"{path}: the journal is damaged ({error}). Delete it, and run again.") from error
    finally:
        if is_empty:
            path.unlink(missing_ok=True)
