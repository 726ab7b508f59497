"""A result as sentences and tables of plain text. The terminal, Markdown and HTML all show the same document."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import pandas as pd

from nntrace_cli.support.text import format_ns, format_share

type Tone = Literal["", "strong", "faint", "good", "bad", "warning"]

NOT_RECORDED = "–"
_LEVELS = "▁▂▃▄▅▆▇█"
_EIGHTHS = "▏▎▍▌▋▊▉█"
BAR_WIDTH = 10


class Text(NamedTuple):
    text: str
    tone: Tone = ""
    attached: bool = False  # it belongs to the block above
    wraps: bool = True  # an answer stays on one line, for `head -1`


class Column(NamedTuple):
    title: str
    kind: Literal["number", "text", "name", "chart"] = "number"  # a name can be long; a table has one at most
    spare: int = 0  # in a narrow terminal, the highest is dropped first; 0 stays


class Row(NamedTuple):
    cells: Sequence[str]
    tone: Tone = ""
    note: str = ""  # a sentence under the row


class Table(NamedTuple):
    title: str
    columns: Sequence[Column]
    rows: Sequence[Row]
    note: str = ""


type Document = list[Text | Table]


def paragraph(lines: Iterable[str], tone: Tone = "") -> Document:
    """Each starts on a new line, with no gap between them."""
    return [Text(line, tone, attached=index > 0) for index, line in enumerate(lines)]


def time_cell(ns: Any, *, signed: bool = False) -> str:
    return NOT_RECORDED if pd.isna(ns) else format_ns(ns, signed=signed)


def count_cell(count: Any) -> str:
    return NOT_RECORDED if pd.isna(count) else f"{count:,}"


def bar(share: float) -> str:
    whole, part = divmod(round(min(max(share, 0), 1) * BAR_WIDTH * 8), 8)
    return _EIGHTHS[-1] * whole + _EIGHTHS[part - 1 : part]


def share_cells(share: float) -> tuple[str, str]:
    return format_share(share), bar(share)


def sparkline(values: Sequence[float], low: float | None = None) -> str:
    """From the lowest value, or from `low`, which then shows as a space."""
    floor = min(values, default=0) if low is None else low
    span = max(values, default=0) - floor or 1
    return "".join(" " if value == low else _LEVELS[round((value - floor) / span * 7)] for value in values)
