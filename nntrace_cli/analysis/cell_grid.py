"""Layer × phase for a set of runs, with its totals and shares."""

from typing import NamedTuple

import numpy as np

from nntrace_cli.analysis.tables import with_called
from nntrace_cli.model.profile import Profile
from nntrace_cli.model.vocabulary import PHASE_NAMES, Cell


class GridRow(NamedTuple):
    phase: str  # or "total"
    times: list[int]  # by layer; 0 is not recorded
    total_ns: int
    share: float


class CellGrid(NamedTuple):
    layers: list[str]
    rows: list[GridRow]  # execution includes its subphases, which follow it
    total: GridRow
    layer_shares: list[float]
    wall_ns: int
    cut_runs: int
    cells: list[tuple[Cell, int, float]]  # each with its self time and share, largest first


def cell_grid(profile: Profile, runs: list[int], *, total_times: bool) -> CellGrid:
    time = profile.runs.cell_time[runs].sum(axis=0)
    own = {cell: ns for cell, ns in zip(profile.cells, time.tolist(), strict=True) if ns}
    cells, totals = with_called(profile.cells, time) if total_times else (profile.cells, time)
    shown = dict(zip(cells, totals.tolist(), strict=True))
    layers, everything = list(dict.fromkeys(cell.layer for cell in own)), max(sum(own.values()), 1)

    def row(phase: str) -> GridRow:
        held = [cell for cell in shown if phase in ("total", cell.phase, cell.main_phase)]
        total = sum(own.get(cell, 0) for cell in held)
        times = [sum(shown[cell] for cell in held if cell.layer == layer) for layer in layers]
        return GridRow(phase, times, total, total / everything)

    return CellGrid(
        layers,
        [each for each in map(row, PHASE_NAMES) if each.total_ns],
        row("total"),
        [ns / everything for ns in row("total").times],
        int(profile.runs.wall[runs].sum()),
        int(np.count_nonzero(~profile.runs.complete[runs])),
        [(cell, own[cell], own[cell] / everything) for cell in sorted(own, key=lambda cell: -own[cell])],
    )
