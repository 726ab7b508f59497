"""The tables of `stats` that rank operators, their groups, or slices."""

from typing import Any

from nntrace_cli.analysis.summary import SLICE_GROUPINGS, Ranking, Summary
from nntrace_cli.model.vocabulary import operator_title
from nntrace_cli.render.data import records
from nntrace_cli.render.document import Column, Row, Table, Text, count_cell, share_cells, time_cell
from nntrace_cli.support.text import counted, format_ns, format_share

_NOUNS = {"op-type": "operator type", "prefix": "group"}


def backend_table(summary: Summary) -> Table:
    ranking, rows = summary.ranking("backend", 0), []
    for row in records(ranking.rows):
        figures = f"{row['operator_count']:,}", format_ns(row[ranking.figure]), *share_cells(row["share"])
        rows.append(Row([row["name"] or "unknown", *figures]))
    headings = "operators", _heading(ranking.figure), "share"
    columns = [Column("backend", "name"), *map(Column, headings), Column("", "chart", 1)]
    note = "Backends work at the same time, so these add up to more than the time that passed."
    return Table("", columns, rows, note if summary.backends_overlap else "")


def ranking_table(summary: Summary, by: str, top: int) -> Table | Text:
    ranking = summary.ranking(by, top)
    if not ranking.count and not summary.has_slices:
        return Text("Operators are not recorded.")
    if not ranking.count:
        return Text("No slice is finished." if by in SLICE_GROUPINGS else "No operator is counted. See --by name.")
    figures = _time_figures(summary, ranking)
    with_model = "model" in ranking.rows and summary.operators["model"].nunique() > 1
    headings = "count", *map(_heading, figures), "share"
    columns = [Column(_noun(ranking), "name"), *map(Column, headings), Column("", "chart", 2)]
    rows = [_row(row, figures, with_model=with_model) for row in records(ranking.rows)]
    return Table(_title(summary, ranking), columns, rows, _footnote(summary, ranking))


def _time_figures(summary: Summary, ranking: Ranking) -> list[str]:
    """The usual ones, with those that the rows are sorted and shared by."""
    rows, figures = ranking.rows, ["min_ns", "avg_ns", "max_ns", "total_ns"]
    if summary.sort in ("p50", "p90", "p99"):
        figures.insert(2, f"{summary.sort}_ns")
    if ranking.figure == "per_inference_ns":
        figures = ["avg_ns", "total_ns", "per_inference_ns"]
    elif not summary.profile.averages and (rows[ranking.figure] != rows["total_ns"]).any():
        figures.append(ranking.figure)
    if "device_ns" in rows and rows["device_ns"].any():
        figures.append("device_ns")
    return figures


def _row(row: dict[str, Any], figures: list[str], *, with_model: bool) -> Row:
    title = operator_title(row["name"], row.get("scope", ""))
    times = (time_cell((row[each] or None) if each == "device_ns" else row[each]) for each in figures)
    name = f"{row['model']}: {title}" if with_model else title
    return Row([name, count_cell(row["count"]), *times, *share_cells(row["share"])])


def _noun(ranking: Ranking) -> str:
    return _NOUNS.get(ranking.by, ranking.by)


def _heading(figure: str) -> str:
    return figure.removesuffix("_ns").replace("_", " ")


def _title(summary: Summary, ranking: Ranking) -> str:
    self_time = "time per inference" if summary.profile.averages else f"{_heading(ranking.figure)} time"
    order = {"self": self_time, "total": "total time"}.get(summary.sort, summary.sort)
    title = f"{counted(ranking.count, _noun(ranking))} by {order}"
    return f"Top {len(ranking.rows):,} of {title}" if len(ranking.rows) < ranking.count else title


def _footnote(summary: Summary, ranking: Ranking) -> str:
    what = "operator time per inference" if ranking.figure == "per_inference_ns" else "self time"
    if ranking.figure == "busy_ns":
        what += ", less waiting for other threads"
    if ranking.by == "operator" and len(backends := summary.backends["name"]) == 1 and backends[0]:
        what += f", all on {backends[0]}"
    note = f"Shares are of {format_ns(ranking.total_ns)} of {what}."
    if hidden := ranking.count - len(ranking.rows):
        left_out = f"{format_ns(ranking.left_out_ns)} ({format_share(ranking.left_out_share)})"
        note += f" Left out: {counted(hidden, _noun(ranking))}, {left_out}."
    if ranking.unrelated_count:
        note += f" --by name adds {counted(ranking.unrelated_count, 'name')} from outside the runtime."
    return note
