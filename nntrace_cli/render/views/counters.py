"""`counters`."""

from typing import Any

import pandas as pd

from nntrace_cli.analysis.counters import CounterSummary
from nntrace_cli.render.data import records
from nntrace_cli.render.document import NOT_RECORDED, Column, Document, Row, Table, sparkline
from nntrace_cli.render.result import Result
from nntrace_cli.support.text import format_number

_TREND_POINTS = 12


class Counters(CounterSummary, Result):
    def document(self) -> Document:
        rows = records(self.counters)
        repeated = self.counters["name"].duplicated(keep=False).tolist()
        for position, (row, is_repeated) in enumerate(zip(rows, repeated, strict=True)):
            unit = f" [{row['unit']}]" if isinstance(row["unit"], str) else ""
            row["title"] = row["name"] + unit + (f" (pid {row['pid']})" if is_repeated and row["pid"] else "")
            row["trend"] = sparkline(self.averages(position, _TREND_POINTS))
        levels = [row for row in rows if row["count"] and not row["increments"]]
        increments = [row for row in rows if row["count"] and row["increments"]]
        tables = [
            _figure_table("Counters", levels, ("first", "last", "min", "avg", "max")),
            _figure_table("Counters whose samples are increments", increments, ("sum", "min", "avg", "max")),
            _directory([row for row in rows if row["description"] or not row["count"]]),
        ]
        return [table for table in tables if table.rows]

    def payload(self) -> dict[str, Any]:
        return {"counters": records(self.counters)}

    def table(self) -> pd.DataFrame:
        return self.counters


def _figure_table(title: str, counters: list[dict[str, Any]], figures: tuple[str, ...]) -> Table:
    columns = [
        Column("counter", "name"),
        Column("samples", spare=1),
        *map(Column, figures),
        Column("over time", "chart"),
    ]
    rows = [
        Row([row["title"], f"{row['count']:,}", *(_short(row[each]) for each in figures), row["trend"]])
        for row in counters
    ]
    return Table(title, columns, rows)


def _directory(counters: list[dict[str, Any]]) -> Table:
    columns = [Column("counter", "name"), Column("category", "text"), Column("samples")]
    rows = [
        Row([row["title"], row["category"] or NOT_RECORDED, f"{row['count']:,}"], "", row["description"])
        for row in counters
    ]
    return Table("Counter directory", columns, rows)


def _short(value: float) -> str:
    for suffix, size in (("T", 1e12), ("G", 1e9), ("M", 1e6)):
        if abs(value) >= size:
            return f"{value / size:.4g}{suffix}" if abs(value) < 1e15 else f"{value:.3g}"
    return format_number(value)
