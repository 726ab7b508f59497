"""A table as the page holds it: the rows that show at first, and those that wait for a sort or a filter."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from nntrace_cli.render.document import Column, Row, Table

MOST_ROWS = 10_000  # a table of this many counts as cut, so a view need not format more
_ROWS_SHOWN = 500
_VERDICT_TONES = ("good", "bad", "warning")
_CUT = (
    f"The page holds at most {MOST_ROWS:,} rows of a table. The filter sees only these, and sorting is off, since "
    "the largest of a column may be missing."
)


def _digits_wide(cell: str) -> float:
    return len(cell) + (sum(map(cell.count, "%…+m")) - sum(map(cell.count, " .,"))) / 2


class PagedTable(NamedTuple):
    title: str
    columns: Sequence[Column]
    shown: Sequence[Row]
    waiting: Sequence[Row]
    note: str
    sorts: bool
    filters: bool

    @classmethod
    def of(cls, table: Table) -> PagedTable:
        rows, is_cut = table.rows, len(table.rows) >= MOST_ROWS
        if len(rows) > _ROWS_SHOWN:  # improvements come last, where nobody would see them
            rows = sorted(rows, key=lambda row: row.tone not in _VERDICT_TONES)
        # A table without names, such as layer × phase, has an order of its own.
        has_names = any(column.kind == "name" for column in table.columns)
        return cls(
            table.title,
            table.columns,
            shown=rows[:_ROWS_SHOWN],
            waiting=rows[_ROWS_SHOWN:MOST_ROWS],
            note=f"{_CUT} {table.note}" if is_cut else table.note,
            sorts=has_names and len(rows) > 2 and not is_cut,
            filters=has_names and len(rows) > 10,
        )

    @property
    def showing(self) -> str:
        return f"Showing {len(self.shown):,} of {len(self.shown) + len(self.waiting):,} rows."

    @property
    def letters(self) -> list[float]:
        """The width of each column in digits, by which a phone lines up the rows."""
        lines = [[column.title for column in self.columns], *(row.cells for row in (*self.shown, *self.waiting))]
        return [max(map(_digits_wide, set(cells))) for cells in zip_longest(*lines, fillvalue="")]
