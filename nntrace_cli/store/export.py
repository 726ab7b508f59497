"""Writing a trace's slices to a file, in the format that its suffix names."""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import msgspec
import pyarrow as pa

from nntrace_cli.analysis.frames import with_text_changed
from nntrace_cli.analysis.slices import slice_table
from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.escaping import spreadsheet_text
from nntrace_cli.support.files import PathLike

_ROWS_PER_BLOCK = 1 << 16


def _parquet(attributed: Attribution, file: BinaryIO) -> None:
    from pyarrow import parquet

    table = pa.Table.from_pandas(slice_table(attributed), preserve_index=False)
    texts = [each.name for each in table.schema if pa.types.is_dictionary(each.type)]
    numbers = [name for name in table.column_names if name not in texts]
    # By default, over half the time goes to hashing numbers and to finding the least and greatest text.
    parquet.write_table(table, file, use_dictionary=texts, write_statistics=numbers, write_batch_size=_ROWS_PER_BLOCK)


def _csv(attributed: Attribution, file: BinaryIO) -> None:
    from pyarrow import csv

    csv.write_csv(
        pa.Table.from_pandas(with_text_changed(slice_table(attributed), spreadsheet_text), preserve_index=False), file
    )


def _json_lines(attributed: Attribution, file: BinaryIO) -> None:
    table = slice_table(attributed)
    row_type = msgspec.defstruct("Slice", list(table.columns), gc=False)
    for start in range(0, len(table), _ROWS_PER_BLOCK):
        block = table.iloc[start : start + _ROWS_PER_BLOCK]
        columns = (column.astype(object).where(column.notna(), None).tolist() for _, column in block.items())
        file.write(msgspec.json.Encoder().encode_lines(map(row_type, *columns, strict=True)))


def _chrome_json(attributed: Attribution, file: BinaryIO) -> None:
    from nntrace_cli.store.timeline import chrome_json

    chrome_json.write(attributed, file)


def _pftrace(attributed: Attribution, file: BinaryIO) -> None:
    from nntrace_cli.store.timeline import pftrace  # Perfetto's definitions take a while to import

    pftrace.write(attributed, file)


WRITERS: dict[str, Callable[[Attribution, BinaryIO], None]] = {
    ".parquet": _parquet,
    ".csv": _csv,
    ".jsonl": _json_lines,
    ".json": _chrome_json,
    ".pftrace": _pftrace,
}


def writer_for(output: PathLike) -> Callable[[Attribution, BinaryIO], None]:
    if (suffix := Path(output).suffix.lower()) not in WRITERS:
        raise NntraceError(f"{output}: the suffix must be one of {', '.join(WRITERS)}.")
    return WRITERS[suffix]
