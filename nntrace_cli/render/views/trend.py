"""`trend`."""

from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any

import pandas as pd

from nntrace_cli.analysis.compare.changes import Change
from nntrace_cli.analysis.frames import diagnostics_frame, frame_of
from nntrace_cli.analysis.statistics import course
from nntrace_cli.analysis.trends.histories import Histories, History, natural_key
from nntrace_cli.analysis.trends.moves import move_of, moves_of
from nntrace_cli.analysis.trends.steps import Step, causes_of
from nntrace_cli.inputs.outputs import refuse_to_destroy
from nntrace_cli.model.vocabulary import operator_title
from nntrace_cli.render.data import records
from nntrace_cli.render.document import NOT_RECORDED, Column, Document, Row, Table, Text, sparkline, time_cell
from nntrace_cli.render.result import Result
from nntrace_cli.render.wording.changes import describe_step
from nntrace_cli.render.wording.findings import sentence
from nntrace_cli.render.wording.steps import RESCALED, move_title
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.files import PathLike, replacing
from nntrace_cli.support.text import counted, format_ns, format_share

_MOST_MARKS = 30
_TIMES = ("base_ns", "new_ns", "delta_ns", "ratio")


class Trend(Histories, Result):
    """Every table has `series`, a position in the table of that name. `build` holds the values of the label `over`."""

    source: Path
    diagnostics = diagnostics_frame([])

    @property
    def remarks(self) -> list[str]:
        return list(map(sentence, self.notes))

    @cached_property
    def series(self) -> pd.DataFrame:
        rows = [
            (number, each.model, each.labels, _title(each), len(each.builds), sum(map(len, each.builds.values())))
            for number, each in enumerate(self.histories)
        ]
        return frame_of(rows, ["series", "model", "labels", "title", "builds", "traces"])

    @cached_property
    def steps(self) -> pd.DataFrame:
        """Latency on each side, the main cause, and the levels of what `stepped`: latency, or else that cause."""
        rows = [
            (number, *_step_figures(each, step)) for number, each in enumerate(self.histories) for step in each.steps
        ]
        names = ["series", "model", "title", "build", "previous_build", "verdict", "latency_verdict", *_TIMES]
        names += ["cause", "description", "base_traces", "new_traces", "note"]
        return frame_of(rows, [*names, "stepped", *(f"stepped_{each}" for each in _TIMES)])

    @cached_property
    def causes(self) -> pd.DataFrame:
        """Every part that moved at each step."""
        rows = [
            (
                number,
                list(each.builds)[step.build],
                cause.figure.part,
                _name(cause),
                cause.verdict,
                *attrgetter(*_TIMES)(cause.median),
            )
            for number, each in enumerate(self.histories)
            for step in each.steps
            for cause in causes_of(step.changes)
        ]
        return frame_of(rows, ["series", "build", "part", "name", "verdict", *_TIMES])

    def headline(self) -> Text:
        steps = records(self.steps)
        if not steps:
            if self.series["builds"].max() < 2:
                return Text(f"Nothing to compare yet: each history has one {self.over}.", "strong", wraps=False)
            span = f"{self.points['build'].nunique():,} values of {self.over}"
            return Text(f"No step beyond noise in {span}.", "strong", wraps=False)
        step = max(steps, key=lambda each: (each["verdict"] == "slower", natural_key(each["build"])))
        more = f" {counted(len(steps), 'step')} in all." if steps[1:] else ""
        text = f"{step['title']} stepped at {self.over} {step['build']}: {step['description']}.{more}"
        return Text(text, "bad" if step["verdict"] == "slower" else "strong", wraps=False)

    def document(self) -> Document:
        blocks: Document = [self.headline(), *(Text(remark, attached=True) for remark in self.remarks)]
        over, rows = self.over, []
        step_counts = self.steps["series"].value_counts().to_dict()
        for series, (_, points) in zip(records(self.series), self.points.groupby("series"), strict=True):
            times, builds = points["latency_ns"].to_numpy(), points["build"].tolist()
            marks = course(times, _MOST_MARKS, "p50")
            span = f"{builds[0]}…{builds[-1]}" if builds[1:] else builds[0]
            figures = (format_ns(times[0]), format_ns(times[-1]), str(step_counts.get(series["series"], 0)))
            rows.append(Row([series["title"], span, f"{series['traces']:,}", sparkline(marks), *figures]))
        columns = [Column("model", "name"), Column(over, "text", 1), Column("traces", spare=3), Column("", "chart")]
        columns += [Column("first", spare=2), Column("last"), Column("steps")]
        is_long = self.series["builds"].max() > _MOST_MARKS
        note = f"Past {_MOST_MARKS} values of {over}, a mark is the median of several." if is_long else ""
        blocks.append(Table(f"Latency over {over}", columns, rows, note))
        if len(self.steps):
            columns = [
                Column("what stepped", "name"),
                Column(over, "text"),
                Column("before"),
                Column("after"),
                Column("change"),
            ]
            columns += [Column("", spare=1), Column("verdict", "text")]
            blocks.append(Table("Steps", columns, list(map(_step_row, records(self.steps)))))
        return blocks

    def payload(self) -> dict[str, Any]:
        about = {
            "headline": self.headline().text,
            "remarks": self.remarks,
            "over": self.over,
            "by": self.by,
        }
        return about | {section: records(getattr(self, section)) for section in ("series", "points", "steps", "causes")}

    def table(self) -> pd.DataFrame:
        """A row for each build of each history, with its step if it has one."""
        steps = self.steps[["series", "build", "verdict", "base_ns", "new_ns", "delta_ns", "ratio", "cause"]]
        steps = steps.astype({"series": int, "build": str}).rename(columns={"verdict": "step"})
        rows = self.series[["series", "model", "title"]].merge(self.points).merge(steps, how="left")
        for position, key in enumerate(self.by, 2):
            values = rows["series"].map(dict(enumerate(labels[key] for labels in self.series["labels"])))
            rows.insert(position, f"{key}_label" if key in rows else key, values)
        return rows.drop(columns="title")

    def write_html(self, output: PathLike) -> None:
        """One page with a plot of each history, which opens offline."""
        from nntrace_cli.render.html.trend import trend_page  # other calls need no Jinja2

        if Path(output).suffix.lower() not in (".html", ".htm"):
            raise NntraceError(f"{output}: the plots are a web page. End the name in .html, or use --format for data.")
        refuse_to_destroy(output, "page", [self.source])
        with replacing(output) as file:
            file.write(trend_page(self))


def _title(history: History) -> str:
    return " ".join([history.model, *(f"{key}={value}" for key, value in history.labels.items())])


def _name(change: Change) -> str:
    return operator_title(change.figure.name, change.figure.scope)


def _step_figures(history: History, step: Step) -> tuple[object, ...]:
    latency, causes = step.changes.latency, causes_of(step.changes)
    previous, build = list(history.builds)[step.build - 1 : step.build + 1]
    old, new = history.builds[previous][0].labels, history.builds[build][0].labels
    changed = [key for key in history.following if old[key] != new[key]]
    notes = [f"{key} went from {old[key] or 'none'} to {new[key] or 'none'}" for key in changed]
    moves = moves_of(step.changes)
    if latency.shown != latency.median:
        notes.append(f"uninterrupted time went from {' to '.join(map(format_ns, latency.uninterrupted))}")
    if any(each.is_rescaled for each in moves):
        notes.append(f"the {RESCALED}")
    if causes and causes[0].figure.part == "tail":
        notes.append(
            f"{step.changes.tail.figure.name} went from {' to '.join(map(format_ns, step.changes.tail.median))}"
        )
    note = "; ".join(notes)
    verdicts = moves[0].verdict, latency.verdict
    about = history.model, _title(history), build, previous, *verdicts, *attrgetter(*_TIMES)(latency.median)
    return (
        *about,
        _name(causes[0]) if causes else None,
        describe_step(latency, list(map(_as_it_moved, causes))),
        step.base_traces,
        step.new_traces,
        note,
        move_title(moves[0]),
        *attrgetter(*_TIMES)(moves[0].levels),
    )


def _as_it_moved(cause: Change) -> Change:
    return cause if cause.figure.part == "tail" else cause._replace(shown=move_of(cause).levels)


def _step_row(step: dict[str, Any]) -> Row:
    """The figures are those of what stepped. Latency's may be noise, and go the other way."""
    base, new, delta, ratio = (step[f"stepped_{each}"] for each in _TIMES)
    share = NOT_RECORDED if pd.isna(ratio) else format_share(ratio - 1, signed=True)
    times = (time_cell(base), time_cell(new), format_ns(delta, signed=True))
    cells = [f"{step['title']}: {step['stepped']}", step["build"], *times, share, step["verdict"]]
    unmoved = "" if step["latency_verdict"] == step["verdict"] else "latency as a whole shows no step beyond noise"
    note = "; ".join(filter(None, (step["description"], unmoved, step["note"])))
    return Row(cells, "bad" if step["verdict"] == "slower" else "good", note)
