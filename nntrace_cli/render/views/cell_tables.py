"""The layer × phase tables."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

from nntrace_cli.analysis.cell_grid import CellGrid, GridRow, cell_grid
from nntrace_cli.analysis.summary import Summary
from nntrace_cli.model.profile import Profile
from nntrace_cli.model.vocabulary import LAYER_NAMES, SUBPHASES, Phase
from nntrace_cli.render.data import records
from nntrace_cli.render.document import NOT_RECORDED, Column, Document, Row, Table, paragraph, share_cells, time_cell
from nntrace_cli.support.text import counted, format_ns, format_share, listing

_MOST_RUN_NAMES = 6
_MOST_LAYERS_IN_A_SENTENCE, _MOST_CELLS_IN_A_SENTENCE = 2, 5


def run_tables(profile: Profile, *, per_run: bool = False, total_times: bool = False) -> list[Table]:
    """Runs of one name are added together, unless `per_run`."""
    grids, hidden = _grids(profile, per_run=per_run, total_times=total_times)
    tables = [_grid_table(extent, grid, total_times=total_times) for extent, grid in grids]
    if hidden:
        tables[-1] = tables[-1]._replace(note=f"{tables[-1].note} {hidden}")
    return tables


def brief_run_tables(profile: Profile) -> Document:
    """As `run_tables`, but a sentence stands for each grid if they all have few cells. A lone cell gets none."""
    grids, hidden = _grids(profile)
    if not all(_has_few_cells(grid) for _, grid in grids):
        return list(run_tables(profile))
    lines = [
        _grid_sentence(extent, grid)
        for extent, grid in grids
        if len(grids) > 1 or len(grid.cells) > 1 or any(_caveats(grid))
    ]
    return paragraph([*lines, hidden] if hidden else lines)


def _grids(
    profile: Profile, *, per_run: bool = False, total_times: bool = False
) -> tuple[list[tuple[str, CellGrid]], str]:
    """Each with the runs that it covers, in words; and a sentence about those that are left out."""
    groups, run_names = defaultdict(list), profile.runs.name
    for run, name in enumerate(run_names):
        groups[f"{name} (run {run + 1})" if per_run and len(run_names) > 1 else name].append(run)
    grids = []
    for name, runs in islice(groups.items(), None if per_run else _MOST_RUN_NAMES):
        extent = f"{counted(len(runs), 'run')} of {name}" if len(runs) > 1 else name
        grids.append((extent, cell_grid(profile, runs, total_times=total_times)))
    hidden = len(groups) - len(grids)
    return grids, f"{counted(hidden, 'more run name')}: see --per-run or --model." if hidden else ""


def _has_few_cells(grid: CellGrid) -> bool:
    return len(grid.layers) <= _MOST_LAYERS_IN_A_SENTENCE and len(grid.cells) <= _MOST_CELLS_IN_A_SENTENCE


def _grid_sentence(extent: str, grid: CellGrid) -> str:
    cells = [f"{cell.layer} {cell.phase} {format_ns(ns)} ({format_share(share)})" for cell, ns, share in grid.cells]
    split = listing(cells, _MOST_CELLS_IN_A_SENTENCE) or "none is recorded"
    return " ".join([f"Self time ({extent}, {format_ns(grid.wall_ns)}): {split}.", *_caveats(grid)])


def _caveats(grid: CellGrid) -> Iterator[str]:
    if grid.total.total_ns > grid.wall_ns:
        yield "Concurrent callers each add their own time."
    if grid.cut_runs:
        yield f"{counted(grid.cut_runs, 'run')} cut short."


def _grid_table(extent: str, grid: CellGrid, *, total_times: bool) -> Table:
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
    notes += _caveats(grid)
    title = f"{'Total' if total_times else 'Self'} time by layer × phase: {extent}, {format_ns(grid.wall_ns)}"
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
