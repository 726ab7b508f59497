"""`stats`."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from nntrace_cli.analysis.summary import GROUPINGS, Summary
from nntrace_cli.attribute.summaries import SUM_OF_OPERATORS
from nntrace_cli.model.diagnostics import Diagnostic
from nntrace_cli.model.vocabulary import stage_title
from nntrace_cli.render.data import records, with_cells
from nntrace_cli.render.document import (
    Column,
    Document,
    Row,
    Table,
    Text,
    count_cell,
    paragraph,
    sparkline,
    time_cell,
)
from nntrace_cli.render.result import Result
from nntrace_cli.render.views import rankings
from nntrace_cli.render.views.cell_tables import brief_run_tables, per_execution_tables, run_tables
from nntrace_cli.render.views.workloads import generation_lines, shape_tables
from nntrace_cli.render.wording.findings import sentence
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.text import counted, format_ns

_LATENCY_FIGURES = ("first", "min", "avg", "p50", "p90", "p95", "p99", "max")
_DEFAULT_TOP = 10
_TOP_TYPES = 5
_BINS = 30
_FEWEST_FOR_HISTOGRAM = 5
_MOST_HISTOGRAMS = 4
_MOST_MODELS_WITH_FINDINGS = 8


class Stats(Summary, Result):
    @cached_property
    def findings(self) -> list[str]:
        return [
            sentence(each, with_model=len(self.latency) > 1 or len(self.stages) > 1) for each in self.finding_details
        ]

    @property
    def listed_models(self) -> list[dict[str, Any]]:
        """The latency rows of the models whose inferences are listed. `code` is their number."""
        return records(self.latency.reset_index(names="code").loc[np.unique(self.profile.inferences.model)])

    def bottlenecks(self) -> list[str]:
        pairs = zip(self.findings, self.finding_details, strict=True)
        return [text for text, each in pairs if each.code == "bottleneck"][:_MOST_MODELS_WITH_FINDINGS]

    def shown_findings(self) -> list[str]:
        """Those of the first few models, but for the bottlenecks, which are shown first."""
        models = {None, *list(dict.fromkeys(each.model for each in self.finding_details))[:_MOST_MODELS_WITH_FINDINGS]}
        listed = [text for text, each in zip(self.findings, self.finding_details, strict=True) if each.model in models]
        shown = [each for each in listed if each not in self.bottlenecks()]
        if hidden := len(self.findings) - len(listed):
            shown.append(f"--format json has {counted(hidden, 'more finding')}.")
        return shown

    def shown_diagnostics(self, *, verbose: bool = False, **_: Any) -> pd.DataFrame:
        rows = self.diagnostics.itertuples(index=False)
        return self.diagnostics.loc[[verbose or not Diagnostic(*each).is_routine for each in rows]]

    def document(
        self,
        *,
        top: int | None = None,
        per_run: bool = False,
        total_times: bool = False,
        per_execution: bool = False,
        verbose: bool = False,
    ) -> Document:
        if per_execution and self.profile.lists_no_inferences:
            raise NntraceError(f"{self.profile.source}: it has only means, and lists no inference.")
        blocks: Document = [Text(f"{PurePath(self.profile.source).name}: {self.about()}", "strong")]
        blocks += paragraph(self.bottlenecks(), "strong")
        if len(self.latency):
            blocks += [*generation_lines(self), *self._latency_blocks(verbose=verbose), *shape_tables(self)]
        blocks += paragraph(self.shown_findings(), "warning")

        if per_execution:
            blocks += per_execution_tables(self, self.listed_models, total_times=total_times)
        if per_run or (not per_execution and (total_times or verbose)):
            blocks += run_tables(self.profile, per_run=per_run, total_times=total_times)
        elif not per_execution:
            blocks += brief_run_tables(self.profile)

        fewest_rows = 1 if verbose else 2  # one row can only say 100%
        if self.by != "backend" and len(self.backends) >= fewest_rows:
            blocks.append(self.backend_table())
        if self.is_by_default and self.is_spread:
            types = self.grouped("op-type")["name"]
            if types.any() and len(types) >= fewest_rows:
                blocks.append(self.ranking_table("op-type", _TOP_TYPES))
        return [*blocks, self.ranking_table(self.by, _DEFAULT_TOP if top is None else top)]

    def about(self) -> str:
        runtimes = f"runtime {' + '.join(self.runtimes)}" if self.runtimes else "no known runtime"
        size = counted(self.slice_count, "slice") if self.has_slices else "no timeline"
        return f"{self.format}, {runtimes}, {size}"

    def _latency_blocks(self, *, verbose: bool) -> Document:
        if verbose or len(self.profile.counted) != 1 or not self.profile.counted.all() or self.profile.averages:
            return [self.latency_table(), *islice(self._histograms(), _MOST_HISTOGRAMS)]
        (only,), stage = records(self.latency), self.profile.workloads[self.profile.inferences.workload[0]].stage
        title = stage_title(only["model"], stage)
        return [Text(f"Latency of {self.inference_basis}: {format_ns(only['p50_ns'])}, in one inference of {title}.")]

    def latency_table(self) -> Table | Text:
        if self.inference_basis == SUM_OF_OPERATORS:
            return Text("Latency is not recorded: there are only the operators' means.")
        figures = [each for each in _LATENCY_FIGURES if f"{each}_ns" in self.latency]
        columns = [
            Column("model", "name"),
            Column("count"),
            *(Column(each, spare=each in ("avg", "p99")) for each in figures),
        ]
        always_set_up = {each.model for each in self.finding_details if each.code == "always_sets_up"}
        rows, stages = [], defaultdict(list)
        for stage in records(self.stages):
            stages[stage["model"]].append(stage)
        for model in records(self.latency):
            warm_ups = 0 if pd.isna(model["warmup_count"]) else model["warmup_count"]
            notes = [f"{counted(warm_ups, 'warm-up inference')} left out."] if warm_ups else []
            if model["model"] in always_set_up and model["count"]:
                notes.append(f"Execution alone: p50 {format_ns(model['execution_p50_ns'])}.")
            times = (time_cell(model[f"{each}_ns"]) for each in figures)
            rows.append(Row([model["model"], count_cell(model["count"]), *times], "", " ".join(notes)))
            for stage in stages[model["model"]]:
                times = (time_cell(stage.get(f"{each}_ns")) if each != "first" else "" for each in figures)
                rows.append(Row([f"  {stage['stage']}", f"{stage['count']:,}", *times]))
        note = "--stage gives every table for one stage." if len(self.stages) > 1 else ""
        return Table(f"Latency of {self.inference_basis}", columns, rows, note)

    def _histograms(self) -> Iterator[Text]:
        for position, model in enumerate(records(self.latency)):
            if position not in self.profile.inferences.model:
                continue
            is_one_population = (self.stages["model"] == model["model"]).sum() < 2
            if model["count"] >= _FEWEST_FOR_HISTOGRAM and model["min_ns"] < model["max_ns"] and is_one_population:
                bars = sparkline(self.histogram(position, min(_BINS, 2 * model["count"])), 0)
                text = f"histogram  {format_ns(model['min_ns'])} {bars} {format_ns(model['max_ns'])}"
                yield Text(f"{text}  {model['model']}" if len(self.latency) > 1 else text, attached=True)

    def backend_table(self) -> Table:
        return rankings.backend_table(self)

    def ranking_table(self, by: str, top: int) -> Table | Text:
        return rankings.ranking_table(self, by, top)

    def payload(self, *, top: int | None = None, total_times: bool = False, **_: bool) -> dict[str, Any]:
        runs = with_cells(self.runs, self.run_cells, "run")
        totals = {}
        if total_times:
            runs = with_cells(pd.DataFrame(runs), self.run_total_cells, "run", key="total_times")
            totals = {"total_layer_phase": records(self.total_layer_phase)}
        details = zip(self.finding_details, self.findings, strict=True)
        return {
            "format": self.format,
            "runtimes": self.runtimes,
            "slice_count": self.slice_count,
            "inference_basis": self.inference_basis or None,
            "findings": self.findings,
            "finding_details": [
                {"code": each.code, "message": text, "model": each.model, **each.figures} for each, text in details
            ],
            "latency": records(self.latency),
            **{name: records(getattr(self, name)) for name in ("stages", "shapes", "generation")},
            "runs": runs,
            "layer_phase": records(self.layer_phase),
            **totals,
            "backends": records(self.backends),
            **{GROUPINGS[by]: records(self.grouped(by)[: top or None]) for by in ("name", "operator", self.by)},
        }

    def table(
        self,
        *,
        top: int | None = None,
        per_run: bool = False,
        total_times: bool = False,
        per_execution: bool = False,
        **_: bool,
    ) -> pd.DataFrame:
        """The cells if an option asks about them; otherwise the table that `by` names."""
        if per_execution:
            return self.total_layer_phase if total_times else self.layer_phase
        if per_run or total_times:
            cells = self.run_total_cells if total_times else self.run_cells
            return cells.join(self.runs["name"], on="run")[["run", "name", *cells.columns[1:]]]
        return self.groups[: top or None]
