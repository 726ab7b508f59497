"""The batch table on disk, as Parquet or CSV, read and written a piece at a time."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from nntrace_cli.columns.groups import STATISTICS
from nntrace_cli.store.spreadsheets import LABEL_RECORD, csv_pieces, spreadsheet_safe, with_labels_restored
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.files import replacing
from nntrace_cli.support.limits import MIB

TABLE_VERSION = 2
PIECE_ROWS = 1 << 16

WORKLOAD_COLUMNS = ("inference_stage", "module_path", "shape_counts", "typical_by_shape")
_NOISE_COLUMNS = [
    *((name, pa.float64()) for name in ("uninterrupted_ns", "uninterrupted_error")),
    *((name, pa.int64()) for name in ("inference_count", "delayed_count")),
    *((name, pa.float64()) for name in ("delay_ns", "preempted_share", "calls")),
    ("has_steady_calls", pa.bool_()),
    *((name, pa.float64()) for name in ("stall_ns", "run_share", "tail_ns", "steady_mean_ns")),
]
_ADDED_IN_VERSION_2 = (*dict(_NOISE_COLUMNS), *WORKLOAD_COLUMNS, LABEL_RECORD)
_WHOLE_NUMBERS = ("count", "min_ns", "max_ns", "total_ns", "self_ns")
# What a worker gives for a trace. In the table, `trace` and the labels come first.
ROWS = pa.schema(
    [(name, pa.string()) for name in ("model", "part", "name", "scope", "op_type", "backend", "layer", "phase")]
    + [(name, pa.int64() if name in _WHOLE_NUMBERS else pa.float64()) for name in (*STATISTICS, "self_ns")]
    + [("typical_ns", pa.float64()), ("typical_error", pa.float64()), ("typical_of_few", pa.bool_())]
    + _NOISE_COLUMNS
    + [(name, pa.string()) for name in (*WORKLOAD_COLUMNS, "data_loss", "error", "fingerprint", LABEL_RECORD)]
    + [("format_version", pa.int64())]
)
FIXED_COLUMNS = ("trace", *ROWS.names)


def schema_with(labels: Iterable[str]) -> pa.Schema:
    return pa.schema([*((name, pa.string()) for name in ("trace", *labels)), *ROWS])


def is_csv(path: Path) -> bool:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise NntraceError(f"{path}: a batch table's name ends in .parquet or .csv.")
    return path.suffix.lower() == ".csv"


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, UnicodeError, csv.Error, OSError) as error:
        if isinstance(error, OSError) and error.errno:
            raise NntraceError(f"{path}: {error.strerror}. Check the path.") from error
        cause = str(error).partition("\n")[0][:120].rstrip(".")
        raise NntraceError(f"{path}: not a batch table, or a damaged one ({cause}). Name another file.") from error


class StoredTable:
    """A table whose columns and version have been checked."""

    def __init__(self, path: Path) -> None:
        self.path, self._is_csv = path, is_csv(path)
        with _explained(path):
            if self._is_csv:
                with path.open(encoding="utf-8-sig", newline="") as text:
                    header = text.readline(MIB)
                self._delimiter = max(",;\t", key=header.count)
                names = [name for name in next(csv.reader([header], delimiter=self._delimiter), []) if name]
            else:
                with path.open("rb") as file:
                    names = pq.read_schema(file).names
        self._names, self.labels = names, [name for name in names if name not in FIXED_COLUMNS]
        self.schema = schema_with(self.labels)
        # The version comes first, since a newer table may have other columns.
        for piece in self._stored_pieces(["format_version"]) if "format_version" in names else ():
            if (version := pc.max(piece["format_version"]).as_py() or 0) > TABLE_VERSION:
                raise NntraceError(
                    f"{path}: it has format version {version}, and this nntrace reads {TABLE_VERSION}. Upgrade nntrace."
                )
        missing = [name for name in FIXED_COLUMNS if name not in (*names, *_ADDED_IN_VERSION_2)]
        if missing or len(set(names)) < len(names):
            fault = f"has no column {missing[0]!r}" if missing else "repeats a column"
            raise NntraceError(f"{path}: not a batch table: it {fault}. Name another file.")

    @cached_property
    def _has_bare_labels(self) -> bool:
        """Version 1 has no record of its labels. But nntrace quotes them, and a spreadsheet writes a number bare."""
        if LABEL_RECORD in self._names or not self.labels:
            return False
        quoted = re.compile(rf'(?:(?:"(?:[^"]|"")*+")?,){{{1 + len(self.labels)}}}|[^,;\t]*$')
        with self.path.open(encoding="utf-8-sig", errors="replace") as text:
            return not all(map(quoted.match, text))

    def pieces(self, columns: list[str] | None = None) -> Iterator[pa.Table]:
        """With the labels as they were written. A column that its version lacks is null."""
        wanted = columns or self.schema.names
        stored = [name for name in self._names if name in (*wanted, *self.labels, "trace", LABEL_RECORD)]
        for piece in self._stored_pieces(stored):
            for name in set(self.schema.names) - set(self._names):
                piece = piece.append_column(self.schema.field(name), pa.nulls(len(piece), self.schema.field(name).type))
            if self._is_csv:
                piece = with_labels_restored(piece, self.labels, self.path, may_have_changed=self._has_bare_labels)
            yield piece.select(wanted)

    def _stored_pieces(self, columns: list[str]) -> Iterator[pa.Table]:
        schema = pa.schema([self.schema.field(name) for name in columns])
        with _explained(self.path), self.path.open("rb") as file:
            if self._is_csv:
                yield from csv_pieces(file, schema, self._delimiter)
            else:
                for batch in pq.ParquetFile(file).iter_batches(PIECE_ROWS, columns=columns):
                    yield pa.table(batch).select(columns).cast(schema)

    def read(self, columns: list[str] | None = None) -> pa.Table:
        empty = self.schema.empty_table().select(columns or self.schema.names)
        return pa.concat_tables([empty, *self.pieces(columns)])


def write_table(path: Path, schema: pa.Schema, pieces: Iterable[pa.Table]) -> None:
    as_csv = is_csv(path)
    with (
        replacing(path) as file,
        pyarrow.csv.CSVWriter(file, schema) if as_csv else pq.ParquetWriter(file, schema, compression="zstd") as writer,
    ):
        for piece in pieces:
            if len(piece):
                writer.write_table(spreadsheet_safe(piece) if as_csv else piece)
