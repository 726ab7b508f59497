"""The layer × phase tables."""

from collections import defaultdict
from typing import Any

from nntrace_cli.analysis.cell_grid import CellGrid, GridRow, cell_grid
from nntrace_cli.analysis.summary import Summary
from nntrace_cli.model.profile import Profile
from nntrace_cli.model.vocabulary import LAYER_NAMES, SUBPHASES, Phase
from nntrace_cli.render.data import records
from nntrace_cli.render.document import NOT_RECORDED, Column, Row, Table, share_cells, time_cell
from nntrace_cli.support.text import counted, format_ns, format_share, listing

_MOST_RUN_NAMES = 6


def run_tables(profile: Profile, *, per_run: bool = False, total_times: bool = False) -> list[Table]:
    """Runs of one name are added together, unless `per_run`."""
    groups, run_names = defaultdict(list), profile.runs.name
    for run, name in enumerate(run_names):
        groups[f"{name} (run {run + 1})" if per_run and len(run_names) > 1 else name].append(run)
    names = list(groups) if per_run else list(groups)[:_MOST_RUN_NAMES]
    tables = []
    for name in names:
        grid, runs = cell_grid(profile, groups[name], total_times=total_times), len(groups[name])
        extent = f"{counted(runs, 'run')} of {name}" if runs > 1 else name
        title = f"{'Total' if total_times else 'Self'} time by layer × phase: {extent}, {format_ns(grid.wall_ns)}"
        tables.append(_grid_table(title, grid))
    if hidden := len(groups) - len(names):
        note = f"{tables[-1].note} {counted(hidden, 'more run name')}: see --per-run or --model."
        tables[-1] = tables[-1]._replace(note=note)
    return tables


def _grid_table(title: str, grid: CellGrid) -> Table:
    def times(row: GridRow) -> list[str]:
        return [time_cell(ns or None) for ns in (*row.times, row.total_ns)]

    rows = [
        Row([f"  {row.phase}", *times(row), *share_cells(row.share)], "faint")
        if Phase[row.phase.upper()] in SUBPHASES
        else Row([row.phase, *times(row), *share_cells(row.share)])
        for row in grid.rows
    ]
    rows.append(Row(["total", *times(grid.total), "", ""], "strong"))
    rows.append(Row(["share", *map(format_share, grid.layer_shares), "", "", ""]))
    notes = [f"{NOT_RECORDED} means not recorded."]
    if missing := [layer for layer in LAYER_NAMES[:-1] if layer not in grid.layers]:
        notes.append(f"{'Layers' if len(missing) > 1 else 'Layer'} not recorded: {listing(missing, 5)}.")
    if grid.total.total_ns > grid.wall_ns:
        notes.append("Concurrent callers each add their own time.")
    if grid.cut_runs:
        notes.append(f"{counted(grid.cut_runs, 'run')} cut short.")
    layers = (Column(layer if len(grid.layers) < 4 else layer.replace("application", "app")) for layer in grid.layers)
    totals = Column("total", spare=1), Column("share", spare=2), Column("", "chart", spare=3)
    return Table(title, [Column("phase", "text"), *layers, *totals], rows, " ".join(notes))


def per_execution_tables(summary: Summary, models: list[dict[str, Any]], *, total_times: bool = False) -> list[Table]:
    """`models` are rows of the latency table."""
    rows = defaultdict(list)
    for cell in records(summary.cell_shares(total_times=total_times)):
        rows[cell["model"]].append(
            Row([f"{cell['layer']} {cell['phase']}", *_figures(cell), *share_cells(cell["share"])])
        )
    columns = [Column("cell", "name"), *map(Column, ("min", "avg", "max", "total", "share")), Column("", "chart", 2)]
    kind = "Total" if total_times else "Self"
    return [
        Table(
            f"{kind} time per inference: {model['model']}, {counted(model['count'], 'inference')}",
            columns,
            [*rows[model["model"]], Row(["latency", *_figures(model), "", ""], "strong")],
        )
        for model in models
    ]


def _figures(row: dict[str, Any]) -> list[str]:
    return [time_cell(row[key]) for key in ("min_ns", "avg_ns", "max_ns", "total_ns")]
