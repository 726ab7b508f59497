"""`stats`."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from nntrace_cli.analysis.summary import GROUPINGS, Ranking, Summary
from nntrace_cli.attribute.summaries import SUM_OF_OPERATORS
from nntrace_cli.model.vocabulary import operator_title
from nntrace_cli.render.data import records, with_cells
from nntrace_cli.render.document import (
    NOT_RECORDED,
    Column,
    Document,
    Row,
    Table,
    Text,
    share_cells,
    sparkline,
    time_cell,
)
from nntrace_cli.render.result import Result
from nntrace_cli.render.views.cell_tables import per_execution_tables, run_tables
from nntrace_cli.render.views.workloads import generation_lines, shape_tables
from nntrace_cli.render.wording.findings import sentence
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.text import counted, format_ns, format_share

_LATENCY_FIGURES = ("first", "min", "avg", "p50", "p90", "p95", "p99", "max")
_DEFAULT_TOP = 10
_TOP_TYPES = 5
_BINS = 30
_FEWEST_FOR_HISTOGRAM = 5
_MOST_HISTOGRAMS = 4
_MOST_MODELS_WITH_FINDINGS = 8
NOUNS = {"op-type": "operator type", "prefix": "group"}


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
        models = {None, *list(dict.fromkeys(each.model for each in self.finding_details))[:_MOST_MODELS_WITH_FINDINGS]}
        shown = [text for text, each in zip(self.findings, self.finding_details, strict=True) if each.model in models]
        hidden, shown = (
            len(self.finding_details) - len(shown),
            [each for each in shown if each not in self.bottlenecks()],
        )
        return [*shown, f"--format json has {counted(hidden, 'more finding')}."] if hidden else shown

    def document(
        self, *, top: int | None = None, per_run: bool = False, total_times: bool = False, per_execution: bool = False
    ) -> Document:
        blocks: Document = [Text(f"{PurePath(self.profile.source).name}: {self.about()}", "strong")]
        blocks += [Text(text, "strong", attached=index > 0) for index, text in enumerate(self.bottlenecks())]
        if len(self.latency):
            blocks += [*generation_lines(self), self.latency_table(), *islice(self._histograms(), _MOST_HISTOGRAMS)]
            blocks += shape_tables(self)
        blocks += [Text(finding, "warning", attached=index > 0) for index, finding in enumerate(self.shown_findings())]
        if per_execution and self.profile.lists_no_inferences:
            raise NntraceError(f"{self.profile.source}: it has only means, and lists no inference.")
        if per_execution:
            blocks += per_execution_tables(self, self.listed_models, total_times=total_times)
        if per_run or not per_execution:
            blocks += run_tables(self.profile, per_run=per_run, total_times=total_times)
        if len(self.backends) and self.by != "backend":
            blocks.append(self.backend_table())
        if self.is_by_default and self.is_spread and self.grouped("op-type")["name"].any():
            blocks.append(self.ranking_table("op-type", _TOP_TYPES))
        return [*blocks, self.ranking_table(self.by, _DEFAULT_TOP if top is None else top)]

    def about(self) -> str:
        runtimes = f"runtime {' + '.join(self.runtimes)}" if self.runtimes else "no known runtime"
        size = counted(self.slice_count, "slice") if self._recordings.has_slices else "no timeline"
        return f"{self.format}, {runtimes}, {size}"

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
            rows.append(Row([model["model"], _count_cell(model["count"]), *times], "", " ".join(notes)))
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
        ranking = self.ranking("backend", 0)
        rows = [
            Row(
                [
                    row["name"] or "unknown",
                    f"{row['operator_count']:,}",
                    format_ns(row[ranking.figure]),
                    *share_cells(row["share"]),
                ]
            )
            for row in records(ranking.rows)
        ]
        note = "Backends work at the same time, so these add up to more than the time that passed."
        columns = [
            Column("backend", "name"),
            *map(Column, ("operators", _heading(ranking.figure), "share")),
            Column("", "chart", 1),
        ]
        return Table("", columns, rows, note if self.backends_overlap else "")

    def ranking_table(self, by: str, top: int) -> Table | Text:
        ranking, noun = self.ranking(by, top), NOUNS.get(by, by)
        if not ranking.count and not self._recordings.has_slices:
            return Text("Operators are not recorded.")
        if not ranking.count:
            return Text(
                "No slice is finished." if by in ("name", "thread") else "No operator is counted. See --by name."
            )
        shown, figures = ranking.rows, ["min", "avg", "max", "total"]
        if self.sort not in (*figures, "self", "count", "name"):
            figures.insert(2, self.sort)
        if self.profile.averages:
            figures = ["avg", "total", "per_inference"] if ranking.figure == "per_inference_ns" else figures
        elif (shown[ranking.figure] != shown["total_ns"]).any():
            figures.append(ranking.figure.removesuffix("_ns"))
        if "device_ns" in shown and shown["device_ns"].any():
            figures.append("device")
        several = "model" in shown and self.operators["model"].nunique() > 1
        rows = []
        for row in records(shown):
            title = operator_title(row["name"], row.get("scope", ""))
            cells = [
                _count_cell(row["count"]),
                *(time_cell(row[f"{each}_ns"] or None if each == "device" else row[f"{each}_ns"]) for each in figures),
                *share_cells(row["share"]),
            ]
            rows.append(Row([f"{row['model']}: {title}" if several else title, *cells]))
        order = {
            "self": "time per inference" if self.profile.averages else f"{_heading(ranking.figure)} time",
            "total": "total time",
        }.get(self.sort, self.sort)
        title = f"{counted(ranking.count, noun)} by {order}"
        columns = [
            Column(noun, "name"),
            *map(Column, ("count", *map(_heading, figures), "share")),
            Column("", "chart", 2),
        ]
        return Table(
            f"Top {len(rows):,} of {title}" if len(rows) < ranking.count else title, columns, rows, _footnote(ranking)
        )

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
        self, *, top: int | None = None, per_run: bool = False, total_times: bool = False, per_execution: bool = False
    ) -> pd.DataFrame:
        """The cells if an option asks about them; otherwise the table that `by` names."""
        if per_execution:
            return self.total_layer_phase if total_times else self.layer_phase
        if per_run or total_times:
            cells = self.run_total_cells if total_times else self.run_cells
            return cells.join(self.runs["name"], on="run")[["run", "name", *cells.columns[1:]]]
        return self.groups[: top or None]


def _heading(figure: str) -> str:
    return figure.removesuffix("_ns").replace("_", " ")


def _count_cell(count: int | None) -> str:
    return NOT_RECORDED if pd.isna(count) else f"{count:,}"


def _footnote(ranking: Ranking) -> str:
    less_waiting = ", less waiting for other threads" if ranking.figure == "busy_ns" else ""
    what = "operator time per inference" if ranking.figure == "per_inference_ns" else "self time"
    note = f"Shares are of {format_ns(ranking.total_ns)} of {what}{less_waiting}."
    if hidden := ranking.count - len(ranking.rows):
        left_out = f"{format_ns(ranking.left_out_ns)} ({format_share(ranking.left_out_share)})"
        note += f" Left out: {counted(hidden, NOUNS.get(ranking.by, ranking.by))}, {left_out}."
    if ranking.unrelated_count:
        note += f" --by name adds {counted(ranking.unrelated_count, 'name')} from outside the runtime."
    return note
