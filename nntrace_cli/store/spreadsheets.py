"""A table as CSV that a spreadsheet can open, and reading back what the spreadsheet saves."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import BinaryIO

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.escaping import spreadsheet_text

LABEL_RECORD = "labels_as_written"


def spreadsheet_safe(table: pa.Table) -> pa.Table:
    """Text that starts with an apostrophe gets another, so that reading can always take one off."""
    columns = (
        _changed(each, lambda text: f"'{text}" if text.startswith("'") else spreadsheet_text(text))
        if each.type == pa.string()
        else each
        for each in table.columns
    )
    return pa.table(list(columns), table.schema)


def csv_pieces(file: BinaryIO, schema: pa.Schema, delimiter: str) -> Iterator[pa.Table]:
    parsing = pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True)
    as_text = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(schema.names, pa.string()),
        include_columns=schema.names,
        null_values=[""],
        strings_can_be_null=True,
    )
    reading = pyarrow.csv.ReadOptions(use_threads=False)
    with pyarrow.csv.open_csv(file, reading, parsing, as_text) as reader:
        for batch in reader:
            batch = batch.filter(reduce(pc.or_, map(pc.is_valid, batch.columns)))  # spreadsheets add empty rows
            yield pa.table([_typed(batch[each.name], each.type, delimiter) for each in schema], schema)


def _typed(texts: pa.Array, wanted: pa.DataType, delimiter: str) -> pa.Array:
    if wanted == pa.string():
        return _changed(texts, lambda text: text.removeprefix("'"))
    if delimiter != ",":  # such a spreadsheet may write decimal commas
        texts = pc.replace_substring(texts, ",", ".")
    with suppress(pa.ArrowInvalid):
        return texts.cast(wanted)
    return texts.cast(pa.float64()).cast(wanted)  # a whole number as 1.2E+11 or 5.00


def _changed(column: pa.Array | pa.ChunkedArray, change: Callable[[str], str]) -> pa.Array:
    coded = pa.chunked_array(column).combine_chunks().dictionary_encode()
    return pa.array(map(change, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)


def label_record(labels: dict[str, str]) -> str:
    """Text that no spreadsheet takes for a number or a date."""
    return msgspec.json.encode(labels, order="sorted").decode()


def with_labels_restored(table: pa.Table, keys: list[str], path: Path, *, may_have_changed: bool) -> pa.Table:
    """A spreadsheet saves 1.10 as 1.1, and 007 as 7. The record, or else the trace's folders, say what it was."""
    for key in keys:
        columns = [table[name].fill_null("") for name in (key, LABEL_RECORD, "trace")]
        joined = pc.binary_join_element_wise(*columns, "\0")
        restored = _changed(joined, lambda row, key=key: _as_written(key, path, may_have_changed, *row.split("\0", 2)))  # type: ignore[misc]
        table = table.set_column(table.column_names.index(key), key, pc.if_else(pc.equal(restored, ""), None, restored))
    return table


def _as_written(key: str, path: Path, may_have_changed: bool, value: str, record: str, trace: str) -> str:
    written = dict(folder.partition("=")[::2] for folder in trace.split("/")[:-1])
    with suppress(msgspec.MsgspecError):
        written = msgspec.json.decode(record, type=dict[str, str])
    if may_have_changed and key not in written and re.fullmatch(r"\d+[.,]\d+", value):
        raise NntraceError(
            f"{path}: a spreadsheet has saved it again, so the label {key} = {value} may have lost a final zero. "
            f"Check that column, and add an empty one named {LABEL_RECORD}."
        )
    original = written.get(key, value)
    with suppress(ValueError):
        if math.isclose(float(value.replace(",", ".")), float(original), rel_tol=0 if "E" not in value else 1e-2):
            return original
    if value.lower() == original.lower():  # as TRUE for true
        return original
    if record and value != original and any(map(str.isdigit, original)):
        raise NntraceError(
            f"{path}: the label {key} of {trace} was written as {original!r}, and is now {value!r}, as a spreadsheet "
            f"may have saved it. Change it back; or, if you meant it, empty the column {LABEL_RECORD}."
        )
    return value
