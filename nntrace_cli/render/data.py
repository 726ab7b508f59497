"""JSON and CSV."""

import re
from collections.abc import Callable
from typing import Any

import msgspec
import pandas as pd

from nntrace_cli.support.escaping import printable, spreadsheet_text

SCHEMA_VERSION = 1

_UNSAFE_IN_TERMINALS = re.compile("[\x7f-\x9f]|(?<=##)\\[")


def _plain(value: Any) -> object:
    return None if value is pd.NA else value.item()


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    names = list(map(str, table.columns))
    return [dict(zip(names, row, strict=True)) for row in zip(*(table[name].tolist() for name in names), strict=True)]


def with_cells(owners: pd.DataFrame, cells: pd.DataFrame, owner: str, first: int = 0) -> list[dict[str, Any]]:
    """Records, each with its rows of `cells` under "layer_phase". The column `owner` counts them from `first`."""
    rows: list[dict[str, Any]] = [row | {"layer_phase": []} for row in records(owners)]
    for position, cell in zip(cells[owner].tolist(), records(cells.drop(columns=owner)), strict=True):
        rows[position - first]["layer_phase"].append(cell)
    return rows


def json_text(payload: dict[str, Any]) -> str:
    """Strict JSON: an unknown figure is null."""
    encoded = msgspec.json.encode({"schema_version": SCHEMA_VERSION} | payload, enc_hook=_plain)
    text = msgspec.json.format(encoded, indent=2).decode()
    if not text.isascii() or "\x7f" in text or "##[" in text:
        text = _UNSAFE_IN_TERMINALS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    return text + "\n"


def with_text_changed(table: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    """Every text cell and every heading, changed."""

    def changed(column: "pd.Series[Any]") -> "pd.Series[Any]":
        if pd.api.types.is_numeric_dtype(column):
            return column
        return column.map(lambda cell: change(cell) if isinstance(cell, str) else cell, na_action="ignore")

    return pd.DataFrame({change(str(name)): changed(column) for name, column in table.items()})


def csv_text(table: pd.DataFrame) -> str:
    """For standard output, which may be a terminal as well as a spreadsheet."""
    return with_text_changed(table, lambda text: spreadsheet_text(printable(text))).to_csv(
        index=False, lineterminator="\n"
    )
