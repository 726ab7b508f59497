"""The report's sections. Its tables are the terminal's, so the two cannot disagree."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from nntrace_cli.analysis.budgets.checking import Checked
from nntrace_cli.analysis.compare.diff import Comparison
from nntrace_cli.analysis.counters import CounterSummary
from nntrace_cli.analysis.inferences import explain_inference, list_inferences, median_inference
from nntrace_cli.analysis.summary import Summary
from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.render.data import records
from nntrace_cli.render.document import Table, Text
from nntrace_cli.render.html import latency_charts, verdict_charts
from nntrace_cli.render.html.counter_charts import counter_charts
from nntrace_cli.render.html.page import Block, Section, render_page
from nntrace_cli.render.html.timeline_chart import Timelines
from nntrace_cli.render.markup import diagnostic_lines
from nntrace_cli.render.views import cell_tables, check, counters, diff, stats
from nntrace_cli.support.units import counted, format_ns, format_share

# These keep the page under 10 MB, half of which is Plotly, and quick to draw.
_MOST_MODELS, _MOST_ROWS, _MOST_TIMELINE_SLICES = 4, 500, 2400
_MOST_CALLS_EXPLAINED = 50_000
_SAME_SCALE_UP_TO = 3  # the slowest inference over the median


@dataclass(frozen=True)
class Report:
    source: str
    found: Attribution
    summary: Summary | None  # None for a trace of counters alone
    counters: CounterSummary
    counter_samples: pd.DataFrame
    comparison: Comparison | str | None  # or why there can be none
    checked: Checked | None
    diagnostics: pd.DataFrame
    settings: list[str]  # what shaped the figures, in words

    def render(self) -> bytes:
        sections = [
            Section("Findings", list(self._findings())),
            Section("Budget", self._budget()),
            Section("Change", self._change()),
            *(self._slice_sections(self.summary) if self.summary else ()),
            Section("Counters", [*counters.document(self.counters), *counter_charts(self.counter_samples)]),
            Section("Diagnostics", diagnostic_lines(self.diagnostics) or [Text("Nothing was dropped or repaired.")]),
        ]
        name = PurePath(self.source).name
        about = stats.about(self.summary) if self.summary else f"{self.found.timeline.format} trace"
        return render_page(
            name,
            [section._replace(blocks=list(map(_capped, section.blocks))) for section in sections],
            " · ".join([about.removeprefix(f"{name}: "), *self.settings]),
        )

    @cached_property
    def _models(self) -> list[dict[str, Any]]:
        """The latency rows of the models that get charts: those that took most time. `code` is their number."""
        if not self.summary or self.summary.latency.empty:
            return []
        latency = self.summary.latency.assign(code=range(len(self.summary.latency)))
        return records(latency.nlargest(_MOST_MODELS, "total_ns"))

    def _of(self, model: dict[str, Any]) -> str:
        return f" ({model['model']})" * (len(self.found.models) > 1)

    def _median_and_slowest(self, model: dict[str, Any]) -> tuple[int, int]:
        inferences = self.found.inferences
        median = median_inference(self.found, model["code"])
        rows = np.flatnonzero((inferences.model == model["code"]) & (inferences.warm_up == inferences.warm_up[median]))
        return median, int(rows[inferences.dur[rows].argmax()])

    def _findings(self) -> Iterator[Text]:
        if self.checked:
            yield check.headline(self.checked)
        if isinstance(self.comparison, Comparison):
            yield Text(self.comparison.headline, "bad" if self.comparison.regressed else "strong")
        elif self.comparison:
            yield Text(self.comparison, "warning")
        if self.summary:
            for model in self._models:
                yield Text(_latency_sentence(self.summary, model), "strong")
            yield from _largest_part(self.summary)
            yield from (Text(finding, "warning", attached=True) for finding in self.summary.findings)
        else:
            yield Text(f"This trace has {counted(len(self.counters.counters), 'counter')} and no slices.", "strong")
        if losses := int((self.diagnostics["severity"] == "error").sum()):
            yield Text(f"The figures may be incomplete: see {counted(losses, 'error')} under Diagnostics.", "bad")

    def _budget(self) -> list[Block]:
        return [*check.document(self.checked)[1:], *verdict_charts.headroom(self.checked)] if self.checked else []

    def _change(self) -> list[Block]:
        if not isinstance(self.comparison, Comparison):
            return []
        latency = self.comparison.latency
        in_both = latency.dropna(subset=["base_ns", "new_ns"]).sort_values("delta_ns", key=np.abs, ascending=False)
        charts = [
            verdict_charts.waterfall(self.comparison, row, self._of(row)) for row in records(in_both[:_MOST_MODELS])
        ]
        # With too many to list, the terminal's choice keeps the improvements, which come last.
        top = _MOST_ROWS if len(self.comparison.operators) > _MOST_ROWS else 0
        return [*charts, *diff.document(self.comparison, top=top)[1:]]

    def _slice_sections(self, summary: Summary) -> list[Section]:
        latency: list[Block] = [stats.latency_table(summary)] if self._models else []
        splits: list[Block] = []
        if len(self._models) < len(summary.latency):
            charted = f"the {_MOST_MODELS} of {len(summary.latency):,} models that took most time"
            latency.append(Text(f"Summarised: charts show {charted}. Pick another with --model.", "faint"))
        inferences = list_inferences(self.found).inferences
        for model in self._models:
            own, suffix = inferences[self.found.inferences.model == model["code"]], self._of(model)
            if len(own) > 1:
                latency.append(latency_charts.over_time(own, model["p50_ns"], suffix))
                latency.append(latency_charts.distribution(own, model["p50_ns"], suffix))
                splits.append(latency_charts.split_by_layer(own, suffix))
        charted_only = replace(
            summary, latency=summary.latency.iloc[[model["code"] for model in self._models if model["count"] > 1]]
        )
        cells = [
            *cell_tables.run_tables(summary, per_run=False, total_times=False),
            *splits,
            *cell_tables.per_execution_tables(charted_only, total_times=False),
        ]
        return [
            Section("Latency", latency),
            Section("Layer × phase", cells),
            Section("Timeline", list(self._timelines())),
            Section("Operators" if len(summary.operators) else "Names", [stats.groups_table(summary, _MOST_ROWS)]),
            Section("Backends", [stats.backend_table(summary)] if len(summary.backends) else []),
        ]

    def _timelines(self) -> Iterator[Block]:
        found, inferences = self.found, self.found.inferences
        timelines = Timelines(found, _MOST_TIMELINE_SLICES // (2 * max(len(self._models), 1)))
        if not self._models and len(rows := np.flatnonzero(found.selected & ~found.labels.is_summary)):
            yield timelines.chart("The whole trace", rows, int(found.timeline.start[rows].min()), 0)
        for model in self._models:
            median, slowest = self._median_and_slowest(model)
            shares_scale = inferences.dur[slowest] <= _SAME_SCALE_UP_TO * inferences.dur[median]
            for index in dict.fromkeys((median, slowest)):
                role = "Slowest" if index != median else "Median" if model["count"] > 1 else "The only one"
                rows = np.flatnonzero(found.inference == index)
                if index != median and len(rows) <= _MOST_CALLS_EXPLAINED:
                    yield Text(explain_inference(found, index, self.source).finding)
                title = f"{role}: inference {index}, {format_ns(inferences.dur[index])}{self._of(model)}"
                extent = inferences.dur[slowest if shares_scale else index]
                yield timelines.chart(title, rows, int(inferences.start[index]), int(extent))
        yield Text("Drag across a timeline to zoom, double-click to go back, and point at a slice to read it.", "faint")


def _capped(block: Block) -> Block:
    if not isinstance(block, Table) or len(block.rows) <= _MOST_ROWS:
        return block
    note = f"Summarised: the first {_MOST_ROWS} of {len(block.rows):,} rows. {block.note}"
    return block._replace(rows=block.rows[:_MOST_ROWS], note=note)


def _latency_sentence(summary: Summary, model: dict[str, Any]) -> str:
    took = f"{model['model']} takes {format_ns(model['p50_ns'])}"
    if model["count"] == 1:
        sentence = f"{took} in its one counted inference."
    else:
        sentence = (
            f"{took} at the median and {format_ns(model['max_ns'])} at worst, over {model['count']:,} inferences."
        )
    cells = summary.layer_phase[summary.layer_phase["model"] == model["model"]]
    for cell in records(cells.nlargest(1, "total_ns")) if len(cells) else ():
        share = format_share(cell["total_ns"] / model["total_ns"])
        sentence += f" The largest share, {share}, is {cell['layer']} {cell['phase']}."
    return sentence


def _largest_part(summary: Summary) -> list[Text]:
    """The first row of the table of operators or names, as a sentence."""
    table = stats.groups_table(summary, 1)
    if not isinstance(table, Table):
        return []
    name, *_, share, _ = table.rows[0].cells
    return [Text(f"The {table.columns[0].title} with most self time is {name}, at {share}.", attached=True)]
