"""The batch table on disk, as Parquet or CSV, read and written a piece at a time."""

import csv
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from nntrace_cli.columns.groups import STATISTICS
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.escaping import spreadsheet_text
from nntrace_cli.support.files import replacing

VERSION = 1
PIECE_ROWS = 1 << 16

_WHOLE_NUMBERS = ("count", "min_ns", "max_ns", "total_ns", "self_ns")
# What a worker gives for a trace. In the table, `trace` and the labels come first.
ROWS = pa.schema(
    [(name, pa.string()) for name in ("model", "part", "name", "scope", "op_type", "backend", "layer", "phase")]
    + [(name, pa.int64() if name in _WHOLE_NUMBERS else pa.float64()) for name in (*STATISTICS, "self_ns")]
    + [("typical_ns", pa.float64()), ("typical_error", pa.float64()), ("typical_of_few", pa.bool_())]
    + [(name, pa.string()) for name in ("data_loss", "error", "fingerprint")]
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
                    names = next(csv.reader(text), [])
            else:
                with path.open("rb") as file:
                    names = pq.read_schema(file).names
        self.labels = [name for name in names if name not in FIXED_COLUMNS]
        self.schema = schema_with(self.labels)
        # The version comes first, since a newer table may have other columns.
        for piece in self.pieces(["format_version"]) if "format_version" in names else ():
            if (version := pc.max(piece["format_version"]).as_py() or 0) > VERSION:
                raise NntraceError(
                    f"{path}: it has format version {version}, and this nntrace reads {VERSION}. Upgrade nntrace."
                )
        if sorted(names) != sorted(self.schema.names):
            missing = [f"has no column {name!r}" for name in FIXED_COLUMNS if name not in names]
            raise NntraceError(f"{path}: not a batch table: it {[*missing, 'repeats a column'][0]}. Name another file.")

    def pieces(self, columns: list[str] | None = None) -> Iterator[pa.Table]:
        schema = pa.schema([self.schema.field(name) for name in columns or self.schema.names])
        with _explained(self.path), pa.OSFile(str(self.path)) as file:
            if self._is_csv:
                parsing = pyarrow.csv.ParseOptions(newlines_in_values=True)
                types = pyarrow.csv.ConvertOptions(
                    column_types=schema, include_columns=schema.names, null_values=[""], strings_can_be_null=True
                )
                with pyarrow.csv.open_csv(file, parse_options=parsing, convert_options=types) as reader:
                    for batch in reader:
                        yield _with_text_changed(pa.table(batch), lambda text: text.removeprefix("'"))
            else:
                for batch in pq.ParquetFile(file).iter_batches(PIECE_ROWS, columns=schema.names):
                    yield pa.table(batch).select(schema.names).cast(schema)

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
                writer.write_table(_with_text_changed(piece, _escaped) if as_csv else piece)


def _escaped(text: str) -> str:
    """Text that starts with an apostrophe gets another, so that reading can always take one off."""
    return f"'{text}" if text.startswith("'") else spreadsheet_text(text)


def _with_text_changed(table: pa.Table, change: Callable[[str], str]) -> pa.Table:
    def changed(column: pa.ChunkedArray) -> pa.Array:
        coded = column.combine_chunks().dictionary_encode()
        return pa.array(map(change, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)

    return pa.table([changed(each) if each.type == pa.string() else each for each in table.columns], table.schema)
