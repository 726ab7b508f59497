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

from nntrace_cli.analysis.compare.changes import ModelChanges
from nntrace_cli.analysis.counters import counter_table
from nntrace_cli.analysis.inferences import median_and_slowest
from nntrace_cli.analysis.recordings import Recordings
from nntrace_cli.model.profile import Profile
from nntrace_cli.model.vocabulary import operator_title
from nntrace_cli.render.data import records
from nntrace_cli.render.document import Text
from nntrace_cli.render.html import latency_charts, verdict_charts
from nntrace_cli.render.html.charted import MOST_MODELS, Charted
from nntrace_cli.render.html.counter_charts import counter_charts
from nntrace_cli.render.html.device_charts import device_blocks
from nntrace_cli.render.html.icicle_chart import icicle_blocks
from nntrace_cli.render.html.kernel_names import kernel_names
from nntrace_cli.render.html.operator_tables import change_tables, operator_tables
from nntrace_cli.render.html.page import Block, Section, render_page
from nntrace_cli.render.html.paged_table import MOST_ROWS
from nntrace_cli.render.html.slow_inferences import slow_blocks
from nntrace_cli.render.html.timeline_chart import Timelines
from nntrace_cli.render.html.workload_charts import shape_blocks, token_blocks
from nntrace_cli.render.markup import diagnostic_lines
from nntrace_cli.render.views.cell_tables import per_execution_tables, run_tables
from nntrace_cli.render.views.check import Check
from nntrace_cli.render.views.counters import Counters
from nntrace_cli.render.views.diff import Diff
from nntrace_cli.render.views.inferences import Inference
from nntrace_cli.render.views.stats import Stats
from nntrace_cli.render.views.workloads import generation_lines
from nntrace_cli.support.files import PathLike
from nntrace_cli.support.text import counted, format_ns, format_share, listing

# These keep the page small and quick to draw.
_MOST_TIMELINE_SLICES = 2400
_MOST_CALLS_EXPLAINED = 50_000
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
        return render_page(PurePath(self.profile.source).name, sections, self._subtitle())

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
    def _charted(self) -> Charted:
        return Charted(self._stats)

    @property
    def _models(self) -> list[dict[str, Any]]:
        return self._charted.models

    @property
    def _has_times(self) -> bool:
        return self.recordings.has_slices or bool(self.profile.models)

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
    def _compared(self) -> dict[str, ModelChanges]:
        """The models that get charts of their change: those that changed most."""
        changes = self.comparison.changes if isinstance(self.comparison, Diff) else {}
        return dict(sorted(changes.items(), key=lambda each: -abs(each[1].latency.delta_ns))[:MOST_MODELS])

    def _change(self) -> list[Block]:
        if not isinstance(comparison := self.comparison, Diff):
            return []
        charts: list[Block] = []
        for title in self._compared:
            charts += verdict_charts.change_charts(comparison, title, self._charted.stage_suffix(title))
        charts += _left_out(len(self._compared), len(comparison.changes), "changed most")
        return [*charts, *change_tables(comparison)]

    def _slice_sections(self) -> list[Section]:
        stats, charted, splits = self._stats, self._charted, []
        latency: list[Block] = [stats.latency_table()] if len(stats.latency) else []
        latency += _left_out(len(self._models), len(stats.listed_models), "took most time")
        for model in self._models:
            own, suffix = charted.inferences_of(model), charted.suffix(model)
            if len(own) > 1:
                latency.append(latency_charts.over_time(own, model["p50_ns"], suffix))
                latency.append(latency_charts.distribution(own, model["p50_ns"], suffix))
                splits.append(latency_charts.split_by_layer(own, suffix))
        per_inference = per_execution_tables(stats, [model for model in self._models if model["count"] > 1])
        return [
            Section("Latency", latency),
            Section("Input shapes", list(shape_blocks(charted))),
            Section("Tokens", list(token_blocks(charted))),
            Section("Host and device", list(device_blocks(charted))),
            Section("Slow inferences", list(slow_blocks(charted, self.recordings))),
            Section("Layer × phase", [*run_tables(self.profile), *splits, *per_inference]),
            Section(
                "Timeline",
                list(self._timelines()) if self.profile.has_timeline else [],
            ),
            Section("Modules", list(icicle_blocks(charted, self._compared))),
            Section("Operators" if stats.by == "operator" else "Names", operator_tables(stats, MOST_ROWS)),
            Section("Backends", [stats.backend_table()] if len(stats.backends) else []),
        ]

    def _timelines(self) -> Iterator[Block]:
        profile, latency = self.profile, self.profile.inferences.latency
        most_slices = _MOST_TIMELINE_SLICES // (2 * max(len(self._models), 1))
        files = list(zip(self.recordings.attributions, self.recordings.sources, strict=True))
        for attributed, source in () if self._models else files[:2]:
            rows = np.flatnonzero(attributed.selected & ~attributed.annotation.is_summary)
            if len(rows):
                title = f"The whole of {PurePath(source).name}" if self.recordings.sources[1:] else "The whole trace"
                origin = int(attributed.timeline.start[rows].min())
                yield Timelines(attributed, most_slices).chart(title, rows, origin, 0)
        for model in self._models:
            median, slowest = median_and_slowest(profile, model["code"])
            shares_scale = latency[slowest] <= _SAME_SCALE_UP_TO * latency[median]
            for index in (median, slowest) if latency[slowest] > latency[median] else (median,):
                role = "Slowest" if index != median else "The only one" if model["count"] == 1 else "Median"
                attributed, own_index = self.recordings.locate(index)
                rows = np.flatnonzero(attributed.inference == own_index)
                if index != median and len(rows) <= _MOST_CALLS_EXPLAINED:
                    yield Text(Inference(self.recordings, index).finding)
                title = f"{role}: inference {index}, {format_ns(latency[index])}{self._charted.suffix(model)}"
                extent = latency[slowest if shares_scale else index]
                yield Timelines(attributed, most_slices).chart(
                    title, rows, int(profile.inferences.start[index]), int(extent)
                )
        yield from kernel_names(self.recordings.attributions)


def _left_out(count: int, of: int, why: str) -> list[Text]:
    text = f"Summarised: charts show the {count} of {of:,} models that {why}. Pick another with --model."
    return [Text(text, "faint")] if count < of else []


def _naming_stats(block: Block) -> Block:
    """The terminal's hints name options that only `stats` takes."""
    named = partial(_OPTION_OF_STATS.sub, r"'nntrace stats \g<0>'")
    if isinstance(block, Text):
        return block._replace(text=named(block.text))
    return block._replace(note=named(block.note))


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
