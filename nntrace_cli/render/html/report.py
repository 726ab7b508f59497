"""The report's sections. Its tables are the terminal's, so the two cannot disagree."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import PurePath
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from nntrace_cli.analysis.counters import counter_table
from nntrace_cli.analysis.finding import Finding
from nntrace_cli.analysis.inferences import InferenceList, median_and_slowest
from nntrace_cli.analysis.operator_tree import changed_leaves, mean_leaves
from nntrace_cli.analysis.recordings import Recordings
from nntrace_cli.model.profile import Profile
from nntrace_cli.model.vocabulary import operator_title, stage_title
from nntrace_cli.render.data import records
from nntrace_cli.render.document import Table, Text
from nntrace_cli.render.html import device_charts, latency_charts, verdict_charts, workload_charts
from nntrace_cli.render.html.counter_charts import counter_charts
from nntrace_cli.render.html.icicle_chart import icicles
from nntrace_cli.render.html.operator_tables import operator_tables
from nntrace_cli.render.html.page import Block, Section, render_page
from nntrace_cli.render.html.slow_inferences import MOST_CALLS_EXPLAINED, scheduler_causes, slowest_outliers
from nntrace_cli.render.html.timeline_chart import Timelines
from nntrace_cli.render.markup import diagnostic_lines
from nntrace_cli.render.views.cell_tables import per_execution_tables, run_tables
from nntrace_cli.render.views.check import Check
from nntrace_cli.render.views.counters import Counters
from nntrace_cli.render.views.diff import Diff
from nntrace_cli.render.views.inferences import Inference
from nntrace_cli.render.views.stats import Stats
from nntrace_cli.render.views.workloads import generation_lines, shape_tables
from nntrace_cli.render.wording.findings import sentence
from nntrace_cli.support.files import PathLike
from nntrace_cli.support.text import counted, format_ns, format_share, listing

# These keep the page under 10 MB, half of which is Plotly, and quick to draw.
_MOST_MODELS = 4
_MOST_ROWS = 500
_MOST_TIMELINE_SLICES = 2400
_SAME_SCALE_UP_TO = 3  # the slowest inference over the median
_OPTION_OF_STATS = re.compile(r"(?<!\S)(?<!stats )--(by [\w-]+|format json|per-run)")


@dataclass(frozen=True)
class Report:
    recordings: Recordings
    comparison: Diff | str | None  # or why there can be none
    checked: Check | None
    diagnostics: pd.DataFrame
    files: Mapping[str, Sequence[PathLike | None]]  # by what they were for
    noise: float | None

    @property
    def profile(self) -> Profile:
        return self.recordings.profile

    def render(self) -> bytes:
        counters = [*Counters(self.recordings).document(), *counter_charts(counter_table(self.recordings.counters))]
        sections = [
            Section("Findings", list(self._findings())),
            Section(
                "Budget", [*self.checked.document()[1:], *verdict_charts.headroom(self.checked)] if self.checked else []
            ),
            Section("Change", self._change()),
            *(self._slice_sections() if self._has_times else ()),
            Section("Counters", counters),
            Section("Diagnostics", diagnostic_lines(self.diagnostics) or [Text("Nothing was dropped or repaired.")]),
        ]
        sections = [section._replace(blocks=list(map(_naming_stats, section.blocks))) for section in sections]
        capped = [section._replace(blocks=list(map(_capped, section.blocks))) for section in sections]
        return render_page(PurePath(self.profile.source).name, capped, self._subtitle())

    def _subtitle(self) -> str:
        """Files go by name alone, since the page will be sent on."""
        names = {key: listing([PurePath(each).name for each in paths if each]) for key, paths in self.files.items()}
        options = msgspec.structs.asdict(self.profile.options) | {
            "rules": None,
            "inference_marker": " or ".join(self.profile.options.inference_marker),
        }
        settings = {key.replace("_", " ").replace("warmup", "warm-up"): value for key, value in options.items()} | names
        settings["noise"] = self.noise is not None and format_share(self.noise)
        return " · ".join([self._stats.about(), *(f"{key} {value}" for key, value in settings.items() if value)])

    @cached_property
    def _stats(self) -> Stats:
        return Stats(self.recordings, None, "self", None)

    @cached_property
    def _models(self) -> list[dict[str, Any]]:
        """The latency rows of the models that get charts: those that took most time. `code` is their number."""
        return sorted(self._stats.listed_models, key=lambda each: -each["total_ns"])[:_MOST_MODELS]

    @property
    def _has_times(self) -> bool:
        return self.recordings.has_slices or bool(self.profile.models)

    def _of(self, model: dict[str, Any]) -> str:
        return f" ({model['model']})" if len(self.profile.models) > 1 else ""

    def _of_stage(self, title: str | None) -> str:
        return f" ({title})" if len(self.profile.by_stage) > 1 else ""

    @cached_property
    def _stages(self) -> dict[str, Profile]:
        """By title, each stage of the models that get charts. Of files that list no inferences, the first models."""
        titles = [each["model"] for each in self._models] or [each.title for each in self.profile.models[:_MOST_MODELS]]
        return {
            stage_title(own.models[0].title, own.workloads[0].stage): own
            for own in self.profile.by_stage
            if own.models[0].title in titles
        }

    def _found(self, code: str) -> list[Finding]:
        """Of the stages that get charts, or of the whole trace."""
        return [
            each for each in self._stats.finding_details if each.code == code and each.model in (None, *self._stages)
        ]

    @cached_property
    def _inferences(self) -> pd.DataFrame:
        return InferenceList(self.profile).inferences

    def _inferences_of(self, model: dict[str, Any]) -> pd.DataFrame:
        return self._inferences[self._inferences["model"] == model["model"]]

    def _findings(self) -> Iterator[Text]:
        stats = self._stats
        if self.checked:
            yield self.checked.headline()
        if isinstance(self.comparison, Diff):
            yield Text(self.comparison.headline, "bad" if self.comparison.regressed else "strong")
        elif self.comparison:
            yield Text(self.comparison, "warning")
        if self._has_times:
            yield from (Text(each, "strong") for each in stats.bottlenecks())
            yield from (Text(_latency_sentence(stats, model), "strong") for model in self._models if model["count"])
            yield from generation_lines(stats)
            for row in records(stats.ranking(stats.by, 1).rows):
                largest = f"{operator_title(row['name'], row.get('scope', ''))}, at {format_share(row['share'])}"
                yield Text(f"The {stats.by} with most self time is {largest}.", attached=True)
            yield from (Text(finding, "warning", attached=True) for finding in stats.shown_findings())
        else:
            yield Text(
                f"This trace has {counted(len(self.recordings.counters.series), 'counter')} and no slices.", "strong"
            )
        if losses := int((self.diagnostics["severity"] == "error").sum()):
            yield Text(f"The figures may be incomplete: see {counted(losses, 'error')} under Diagnostics.", "bad")

    @cached_property
    def _compared(self) -> list[dict[str, Any]]:
        """The comparison's latency rows of the models that get charts: those that changed most."""
        if not isinstance(self.comparison, Diff):
            return []
        in_both = self.comparison.latency.dropna(subset=["base_ns", "new_ns"])
        return records(in_both.sort_values("delta_ns", key=np.abs, ascending=False)[:_MOST_MODELS])

    def _change(self) -> list[Block]:
        if not isinstance(comparison := self.comparison, Diff):
            return []
        blocks: list[Block] = []
        for row in self._compared:
            changes, suffix = comparison.changes[row["model"]], self._of_stage(row["model"])
            blocks.append(verdict_charts.waterfall(comparison, row, suffix))
            blocks += verdict_charts.by_type(comparison, row["model"], suffix)
            blocks += [*verdict_charts.graph(changes, suffix), *verdict_charts.tail(changes, suffix)]
        blocks += _charted(len(self._compared), len(comparison.changes), "changed most")
        # With too many to list, the terminal's choice keeps the improvements, which come last.
        top = _MOST_ROWS if len(comparison.operators) > _MOST_ROWS else 0
        return [*blocks, *comparison.document(top=top)[1:]]

    def _slice_sections(self) -> list[Section]:
        stats, splits = self._stats, []
        latency: list[Block] = [stats.latency_table()] if len(stats.latency) else []
        latency += _charted(len(self._models), len(stats.listed_models), "took most time")
        for model in self._models:
            own, suffix = self._inferences_of(model), self._of(model)
            if len(own) > 1:
                latency.append(latency_charts.over_time(own, model["p50_ns"], suffix))
                latency.append(latency_charts.distribution(own, model["p50_ns"], suffix))
                splits.append(latency_charts.split_by_layer(own, suffix))
        per_inference = per_execution_tables(stats, [model for model in self._models if model["count"] > 1])
        return [
            Section("Latency", latency),
            Section("Input shapes", list(self._shapes())),
            Section("Tokens", list(self._tokens())),
            Section("Host and device", list(self._devices())),
            Section("Slow inferences", list(self._slow_inferences())),
            Section("Layer × phase", [*run_tables(self.profile), *splits, *per_inference]),
            Section(
                "Timeline",
                list(self._timelines()) if self.profile.has_timeline else [],
            ),
            Section("Modules", list(self._icicles())),
            Section("Operators" if stats.by == "operator" else "Names", operator_tables(stats, _MOST_ROWS)),
            Section("Backends", [stats.backend_table()] if len(stats.backends) else []),
        ]

    def _shapes(self) -> Iterator[Block]:
        if len({each.shape for each in self.profile.workloads}) > 1:
            for title, own in self._stages.items():
                yield from workload_charts.against_shape(own, self._of_stage(title))
            yield from shape_tables(self._stats)

    def _tokens(self) -> Iterator[Block]:
        generations = {row["model"]: row for row in records(self._stats.generation)}
        for model in self._models:
            if row := generations.get(model["model"]):
                own = next(each for each in self.profile.by_model if each.models[0].title == model["model"])
                yield from workload_charts.token_by_token(self._inferences_of(model), row, self._of(model))
                yield from workload_charts.against_context(own, row, self._of(model))

    def _devices(self) -> Iterator[Block]:
        for each in self._found("bottleneck"):
            yield Text(sentence(each, with_model=len(self.profile.by_stage) > 1), "strong")
        for each in self._found("device_idle"):
            yield from device_charts.idle_by_cause(each, self._of_stage(each.model))
        for model in self._models:
            yield from device_charts.host_and_device(self._inferences_of(model), self._of(model))

    def _slow_inferences(self) -> Iterator[Block]:
        yield from (scheduler_causes(each, self._of_stage(each.model)) for each in self._found("tail_causes"))
        yield from slowest_outliers(self.recordings, self._inferences)

    def _icicles(self) -> Iterator[Block]:
        draw = partial(icicles, has_device=self.profile.host_drives_device)
        if isinstance(self.comparison, Diff):
            for row in self._compared:
                leaves = changed_leaves(self.comparison.changes[row["model"]])
                yield from draw(leaves, self._of_stage(row["model"]), "Operators' new times, as under Change")
        elif not self.profile.models:
            yield from draw(mean_leaves(self.profile), "", "Self time in the trace")
        else:
            for title, own in self._stages.items():
                yield from draw(mean_leaves(own), self._of_stage(title), "Mean self time per inference")

    def _timelines(self) -> Iterator[Block]:
        profile, latency = self.profile, self.profile.inferences.latency
        most_slices = _MOST_TIMELINE_SLICES // (2 * max(len(self._models), 1))
        for attributed, source in list(zip(self.recordings.attributions, self.recordings.sources, strict=True))[:2]:
            if not self._models and len(
                rows := np.flatnonzero(attributed.selected & ~attributed.annotation.is_summary)
            ):
                title = (
                    "The whole trace" if len(self.recordings.sources) == 1 else f"The whole of {PurePath(source).name}"
                )
                yield Timelines(attributed, most_slices).chart(
                    title, rows, int(attributed.timeline.start[rows].min()), 0
                )
        for model in self._models:
            median, slowest = median_and_slowest(profile, model["code"])
            shares_scale = latency[slowest] <= _SAME_SCALE_UP_TO * latency[median]
            for index in (median, slowest) if latency[slowest] > latency[median] else (median,):
                role = "Slowest" if index != median else "The only one" if model["count"] == 1 else "Median"
                attributed, own_index = self.recordings.locate(index)
                rows = np.flatnonzero(attributed.inference == own_index)
                if index != median and len(rows) <= MOST_CALLS_EXPLAINED:
                    yield Text(Inference(self.recordings, index).finding)
                title = f"{role}: inference {index}, {format_ns(latency[index])}{self._of(model)}"
                extent = latency[slowest if shares_scale else index]
                yield Timelines(attributed, most_slices).chart(
                    title, rows, int(profile.inferences.start[index]), int(extent)
                )
        yield Text("Drag across a timeline to zoom, double-click to go back, and point at a slice to read it.", "faint")


def _charted(count: int, of: int, why: str) -> list[Text]:
    text = f"Summarised: charts show the {count} of {of:,} models that {why}. Pick another with --model."
    return [Text(text, "faint")] if count < of else []


def _naming_stats(block: Block) -> Block:
    """The terminal's hints name options that only `stats` takes."""
    named = partial(_OPTION_OF_STATS.sub, r"'nntrace stats \g<0>'")
    if isinstance(block, Text):
        return block._replace(text=named(block.text))
    return block._replace(note=named(block.note))


def _capped(block: Block) -> Block:
    if not isinstance(block, Table) or len(block.rows) <= _MOST_ROWS:
        return block
    note = f"Summarised: the first {_MOST_ROWS} of {len(block.rows):,} rows. {block.note}"
    return block._replace(rows=block.rows[:_MOST_ROWS], note=note)


def _latency_sentence(stats: Stats, model: dict[str, Any]) -> str:
    text = f"{model['model']} takes {format_ns(model['p50_ns'])}"
    if model["count"] == 1:
        text += " in its one counted inference."
    else:
        text += f" at the median and {format_ns(model['max_ns'])} at worst, over {model['count']:,} inferences."
    cells = stats.cell_shares(total_times=False)
    for cell in records(cells[cells["model"] == model["model"]].sort_values("total_ns").tail(1)):
        text += f" The largest share, {format_share(cell['share'])}, is {cell['layer']} {cell['phase']}."
    return text
