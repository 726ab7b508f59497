"""Columns to DataFrames, with the same types everywhere."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nntrace_cli.columns.arrays import Bools, Codes, Column, Ints, lookup, narrow
from nntrace_cli.model.diagnostics import Diagnostic

type Columns = dict[str, Column | Sequence[Any]]


def frame(columns: Mapping[str, Column | Sequence[Any]]) -> pd.DataFrame:
    table: dict[str, Any] = dict(columns)
    if "min_ns" in table and not np.all(table["count"]):  # unknown is not zero
        table |= {name: nullable(table[name], table["count"] == 0) for name in ("min_ns", "max_ns")}
    return pd.DataFrame(table, copy=False)


def frame_of(rows: Sequence[tuple[Any, ...]], columns: Iterable[str]) -> pd.DataFrame:
    return pd.DataFrame(list(rows), columns=list(columns))


def nullable(values: Ints, missing: Bools) -> Any:
    return pd.arrays.IntegerArray(values, missing)


def categorical(texts: Iterable[str | None], codes: Ints) -> Any:
    """`texts[codes]`, null where a code is -1 or a text is None."""
    distinct = Codes[str]()
    code_of = np.fromiter((-1 if text is None else distinct[text] for text in texts), np.int32)
    return pd.Categorical.from_codes(
        lookup(narrow(code_of), codes), pd.Index(list(distinct), dtype=str), validate=False
    )


def diagnostics_frame(diagnostics: Sequence[Diagnostic]) -> pd.DataFrame:
    return frame_of(diagnostics, Diagnostic._fields)


def with_text_changed(table: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    """Every text cell and every heading, changed."""

    def changed(column: pd.Series[Any]) -> pd.Series[Any]:
        if pd.api.types.is_numeric_dtype(column):
            return column
        return column.map(lambda cell: change(cell) if isinstance(cell, str) else cell, na_action="ignore")

    return pd.DataFrame({change(str(name)): changed(column) for name, column in table.items()})
