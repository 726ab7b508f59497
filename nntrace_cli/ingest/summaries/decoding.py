"""Numbers, CSV and JSON as profilers write them. Whatever could be misread is refused."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Annotated

import msgspec

from nntrace_cli.support.errors import TraceError

US, MS = 1e3, 1e6  # in ns
AS_WRITTEN = "Give the whole file as the tool wrote it, not as a spreadsheet or an editor saved it."

_LARGEST = 10**12  # as milliseconds, it is still within the limit on times
_NUMBER = re.compile(r"[0-9]++(\.[0-9]++)?([eE][-+]?[0-9]++)?")

type Amount = Annotated[float, msgspec.Meta(ge=0, le=_LARGEST)]


def number(text: str, place: str) -> float:
    """A comma may mark decimals or thousands, so none is taken."""
    if not _NUMBER.fullmatch(text := text.strip()) or float(text) > _LARGEST:
        raise TraceError(f"{place}: {text[:40]!r} is not a plain number from 0 to 10^12. {AS_WRITTEN}")
    return float(text)


def whole_number(text: str, place: str) -> int:
    # A spreadsheet can write a thousand as 1.000.
    if not text.strip().isdecimal():
        raise TraceError(f"{place}: {text.strip()[:40]!r} is not a whole number. {AS_WRITTEN}")
    return int(number(text, place))


def from_json[Decoded](text: str, shape: type[Decoded], what: str) -> Decoded:
    try:
        return msgspec.json.decode(text, type=shape, strict=False)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise TraceError(f"{what} cannot be read: {error}. {AS_WRITTEN}") from None


def csv_rows(text: str, delimiter: str) -> Iterator[tuple[str, list[str]]]:
    """The place and cells of each row that has any, without the empty ones at its end."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    try:
        for cells in reader:
            while cells and not cells[-1].strip():
                cells.pop()
            if cells:
                yield f"line {reader.line_num}", cells
    except csv.Error as error:
        raise TraceError(f"line {reader.line_num}: {error}. {AS_WRITTEN}") from None


def delimiter_after(word: str, text: str) -> str:
    found = re.search(rf'{word}[" ]*+([,;\t|])', text, re.IGNORECASE)
    if not found:
        raise TraceError(f"no separator follows {word!r}. {AS_WRITTEN}")
    return found[1]


def csv_records(text: str, columns: tuple[str, ...], unquoted: str) -> Iterator[tuple[str, dict[str, str]]]:
    """The rows below the header that has `columns`. The `unquoted` one may hold the delimiter."""
    delimiter = delimiter_after(columns[0], text)
    header: list[str] = []
    column_named = {column.lower(): column for column in columns}
    for place, cells in csv_rows(text, delimiter):
        stripped = [cell.strip() for cell in cells]
        if column_named.keys() <= set(map(str.lower, stripped)):
            header = [column_named.get(cell.lower(), cell) for cell in stripped]
        elif header:
            if (surplus := len(cells) - len(header)) > 0:
                parts = slice(at := header.index(unquoted), at + surplus + 1)
                stripped[parts] = [delimiter.join(cells[parts]).strip()]
            yield place, dict.fromkeys(columns, "") | dict(zip(header, stripped, strict=False))
    if not header:
        raise TraceError(f"no header has all of the columns {', '.join(columns)}. {AS_WRITTEN}")
