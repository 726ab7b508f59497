"""Where the time went in one trace."""

from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pandas as pd

from nntrace_cli.analysis import slice_tables, tables
from nntrace_cli.analysis.findings import findings
from nntrace_cli.analysis.frames import Columns, diagnostics_frame, frame
from nntrace_cli.analysis.mean_tables import mean_groups, with_mean_operators, with_stated_latency
from nntrace_cli.analysis.operator_groups import telling_depth
from nntrace_cli.analysis.profiling_cost import costly_profiling
from nntrace_cli.analysis.recordings import Recordings
from nntrace_cli.analysis.workload_tables import generation, latency_by
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.settings import one_of

# What each grouping is called in the result and in JSON.
GROUPINGS = {
    "name": "events",
    "operator": "operators",
    "op-type": "op_types",
    "backend": "backends",
    "thread": "threads",
    "prefix": "prefixes",
    "module": "modules",
}
SLICE_GROUPINGS = ("name", "thread")  # the others group operators
_FEW_OPERATORS = 10
SORT_KEYS = {"self": "self_ns", "count": "count", "name": "name"} | {
    key: f"{key}_ns" for key in ("total", "min", "avg", "max", "p50", "p90", "p99")
}


class Ranking(NamedTuple):
    """The first rows of a table, and what they leave out."""

    by: str
    rows: pd.DataFrame  # with `share`
    figure: str  # the column that the shares are of
    count: int  # type: ignore[assignment]
    total_ns: int
    left_out_ns: int
    left_out_share: float
    unrelated_count: int  # names that the runtime does not know


class Summary:
    """Each table is made when it is first asked for."""

    def __init__(self, recordings: Recordings, by: str | None, sort: str, depth: int | None) -> None:
        self._recordings, self._depth = recordings, depth
        self.profile = profile = recordings.profile
        self.has_slices = recordings.has_slices
        self.sort = one_of(sort, SORT_KEYS, "order", "sort")
        self.is_by_default = not by
        self.by = one_of(by.replace("_", "-"), GROUPINGS, "grouping", "by") if by else "name"
        if not by and (len(profile.counted_calls.operator) or not self.has_slices):
            self.by = "operator"
        if self.by in SLICE_GROUPINGS and not self.has_slices:
            raise NntraceError(f"{profile.source}: it has no timeline, so no table by {self.by}. Try --by operator.")
        if profile.averages and self.sort in ("min", "max", "p50", "p90", "p99"):
            raise NntraceError(f"{profile.source}: it has only means, so there is no {self.sort} to sort by.")
        self.format, self.runtimes, self.inference_basis = profile.format, profile.runtimes, profile.inference_basis
        self.slice_count = sum(int(np.count_nonzero(each.selected)) for each in recordings.attributions)
        self.diagnostics = diagnostics_frame(profile.diagnostics)
        self.finding_details = [*findings(profile), *costly_profiling(recordings)]
        self.latency = with_stated_latency(frame(tables.latency(profile)), profile)
        runs = profile.runs
        self.runs = frame(
            {
                "name": runs.name,
                "wall_ns": runs.wall,
                "complete": runs.complete,
                "inference_count": runs.inference_count,
            }
        )
        self._tables: dict[str, pd.DataFrame] = {}

    @cached_property
    def stages(self) -> pd.DataFrame:
        return latency_by(self.profile, "stage")

    @cached_property
    def shapes(self) -> pd.DataFrame:
        return latency_by(self.profile, "stage", "shape")

    @cached_property
    def generation(self) -> pd.DataFrame:
        return generation(self.profile)

    @cached_property
    def layer_phase(self) -> pd.DataFrame:
        return frame(tables.layer_phase(self.profile, self.profile.cells, self.profile.inferences.cell_time))

    @cached_property
    def total_layer_phase(self) -> pd.DataFrame:
        totals = tables.with_called(self.profile.cells, self.profile.inferences.cell_time)
        return frame(tables.layer_phase(self.profile, *totals))

    @cached_property
    def run_cells(self) -> pd.DataFrame:
        """`run` is a position in `runs`."""
        return frame(tables.long_cells(self.profile.cells, self.profile.runs.cell_time, "run"))

    @cached_property
    def run_total_cells(self) -> pd.DataFrame:
        totals = tables.with_called(self.profile.cells, self.profile.runs.cell_time)
        return frame(tables.long_cells(*totals, "run", "total_ns"))

    @property
    def events(self) -> pd.DataFrame:
        return self.grouped("name")

    @property
    def operators(self) -> pd.DataFrame:
        return self.grouped("operator")

    @property
    def backends(self) -> pd.DataFrame:
        return self.grouped("backend")

    @property
    def modules(self) -> pd.DataFrame:
        return self.grouped("module")

    @property
    def groups(self) -> pd.DataFrame:
        return self.grouped(self.by)

    def grouped(self, by: str) -> pd.DataFrame:
        if by not in self._tables:
            table = self._table(by)
            if by == "name":
                table["busy_ns"] = table["self_ns"] - table["waiting_ns"]
            order = self._figure if self.sort == "self" and self._figure in table else SORT_KEYS[self.sort]
            self._tables[by] = table.sort_values(order, ascending=order == "name", kind="stable", ignore_index=True)
        return self._tables[by]

    @property
    def _figure(self) -> str:
        """What operators are ranked by. A file of means may not say how many inferences it ran."""
        return "per_inference_ns" if self.profile.averages else "self_ns"

    def _table(self, by: str) -> pd.DataFrame:
        if not self.profile.averages or by in SLICE_GROUPINGS:
            return frame(self._columns(by))
        if by == "operator":
            return with_mean_operators(frame(self._columns(by)), self.profile)
        return mean_groups(self.operators, by, self._depth or 1)

    def _columns(self, by: str) -> Columns:
        match by:
            case "name":
                return slice_tables.events(self._recordings)
            case "thread":
                return slice_tables.threads(self._recordings)
            case "operator":
                return tables.operators(self.profile)
            case "prefix" | "module":
                return tables.rolled_up(self.profile, by, self._depth or telling_depth(self.profile, by))
            case _:
                return tables.operator_groups(self.profile, attrgetter(by.replace("-", "_")))

    def ranking(self, by: str, top: int) -> Ranking:
        """By default, a known runtime's names are ranked alone, less their waiting for other threads."""
        rows, unrelated = self.grouped(by), 0
        figure = "self_ns" if by in SLICE_GROUPINGS else self._figure
        if by == "name":
            rows = rows[~rows["summary"]]
            if self.is_by_default and self.runtimes and rows["classified"].any():
                rows, figure, unrelated = rows[rows["classified"]], "busy_ns", int((~rows["classified"]).sum())
                rows = rows.sort_values(figure, ascending=False, kind="stable") if self.sort == "self" else rows
        shown, total = rows.head(top or len(rows)), int(rows[figure].sum())
        rest = total - int(shown[figure].sum())
        shown = shown.assign(share=shown[figure] / max(total, 1))
        return Ranking(by, shown, figure, len(rows), total, rest, rest / max(total, 1), unrelated)

    @property
    def is_spread(self) -> bool:
        """Whether no few operators hold most of the time."""
        time = self.operators[self._figure]
        return bool(time.nlargest(_FEW_OPERATORS).sum() < time.sum() / 2)

    @property
    def backends_overlap(self) -> bool:
        return (
            len(self.backends) > 1
            and not self.profile.averages
            and bool(self.backends["self_ns"].sum() > self.profile.runs.cell_time.sum())
        )

    def cell_shares(self, *, total_times: bool) -> pd.DataFrame:
        """`layer_phase` or `total_layer_phase`, with each cell's share of its model's time."""
        cells = self.total_layer_phase if total_times else self.layer_phase
        return cells.assign(share=cells["total_ns"] / cells["model"].map(self.latency.set_index("model")["total_ns"]))

    def histogram(self, model: int, bins: int) -> list[int]:
        """On a logarithmic axis, so that one stall does not squeeze the rest into a single bin."""
        inferences = self.profile.inferences
        latencies = inferences.latency[self.profile.counted & (inferences.model == model)]
        counts: list[int] = np.histogram(np.log(latencies.clip(1)), bins)[0].tolist()
        return counts
