"""The operators of `stats`, with what a budget selects them by."""

from nntrace_cli.render.data import records
from nntrace_cli.render.document import NOT_RECORDED, Column, Table, Text
from nntrace_cli.render.views.stats import Stats


def operator_tables(stats: Stats, top: int) -> list[Table | Text]:
    """A table by type, and then each operator with its type and backend. Without operators, the names."""
    table = stats.ranking_table(stats.by, top)
    if stats.by != "operator" or not isinstance(table, Table):
        return [table]
    rows = [
        row._replace(cells=[*row.cells, operator["op_type"] or NOT_RECORDED, operator["backend"] or NOT_RECORDED])
        for row, operator in zip(table.rows, records(stats.ranking("operator", top).rows), strict=True)
    ]
    table = table._replace(columns=[*table.columns, Column("type", "text"), Column("backend", "text")], rows=rows)
    return [stats.ranking_table("op-type", top), table] if stats.operators["op_type"].any() else [table]
