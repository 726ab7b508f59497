"""JSON and CSV."""

import re
from typing import Any

import msgspec
import pandas as pd

from nntrace_cli.analysis.frames import with_text_changed
from nntrace_cli.support.escaping import log_line, printable, spreadsheet_text

SCHEMA_VERSION = 1

_UNSAFE_IN_TERMINALS = re.compile("[\x7f-\x9f]|(?<=##)\\[")


def _plain(value: Any) -> object:
    return None if value is pd.NA else value.item()


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    names = list(map(str, table.columns))
    return [dict(zip(names, row, strict=True)) for row in zip(*(table[name].tolist() for name in names), strict=True)]


def with_cells(
    owners: pd.DataFrame, cells: pd.DataFrame, owner: str, first: int = 0, key: str = "layer_phase"
) -> list[dict[str, Any]]:
    """Records, each with its rows of `cells` under `key`. The column `owner` counts them from `first`."""
    rows: list[dict[str, Any]] = [row | {key: []} for row in records(owners)]
    for position, cell in zip(cells[owner].tolist(), records(cells.drop(columns=owner)), strict=True):
        rows[position - first][key].append(cell)
    return rows


def json_text(payload: dict[str, Any]) -> str:
    """Strict JSON: an unknown figure is null."""
    encoded = msgspec.json.encode({"schema_version": SCHEMA_VERSION} | payload, enc_hook=_plain)
    text = msgspec.json.format(encoded, indent=2).decode()
    if not text.isascii() or "\x7f" in text or "##[" in text:
        text = _UNSAFE_IN_TERMINALS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
    return text + "\n"


def csv_text(table: pd.DataFrame) -> str:
    """For standard output, which may be a terminal as well as a spreadsheet."""
    return with_text_changed(table, lambda text: spreadsheet_text(log_line(printable(text)))).to_csv(
        index=False, lineterminator="\n"
    )
