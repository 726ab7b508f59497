"""The operators of `stats` and `diff`, with what a budget selects them by."""

from collections.abc import Iterator

from nntrace_cli.render.data import records
from nntrace_cli.render.document import NOT_RECORDED, Column, Table, Text
from nntrace_cli.render.views.diff import Diff
from nntrace_cli.render.views.stats import Stats


def operator_tables(stats: Stats, top: int) -> list[Table | Text]:
    """A table by type, and then each operator with its type and backend. Without operators, the names."""
    table = stats.ranking_table(stats.by, top)
    if stats.by != "operator" or not isinstance(table, Table):
        return [table]
    operators = records(stats.ranking("operator", top).rows)
    table = _with_types(table, [(each["op_type"], each["backend"]) for each in operators])
    return [stats.ranking_table("op-type", top), table] if stats.operators["op_type"].any() else [table]


def change_tables(comparison: Diff) -> Iterator[Table | Text]:
    """What `diff` shows under its answer, with each operator's type and backend."""
    for block in comparison.document(top=0)[1:]:
        if isinstance(block, Table) and block.title == "Operators":
            figures = [change.figure for _, change in comparison.ranked("operator")]
            yield _with_types(block, [(each.op_type, each.backend) for each in figures])
        else:
            yield block


def _with_types(table: Table, types_and_backends: list[tuple[str, str]]) -> Table:
    rows = [
        row._replace(cells=[*row.cells, *(each or NOT_RECORDED for each in more)])
        for row, more in zip(table.rows, types_and_backends, strict=True)
    ]
    return table._replace(columns=[*table.columns, Column("type", "text"), Column("backend", "text")], rows=rows)
