"""`trend`."""

from typing import Any

import numpy as np
import pandas as pd

from nntrace_cli.analysis.trends.histories import Histories, natural_key
from nntrace_cli.render.data import records
from nntrace_cli.render.document import NOT_RECORDED, Column, Document, Row, Table, Text, sparkline
from nntrace_cli.support.units import counted, format_ns, format_share

_MOST_MARKS = 30
_SECTIONS = ("series", "points", "steps", "causes")


def headline(histories: Histories) -> Text:
    steps = records(histories.steps)
    if not steps:
        if histories.series["builds"].max() < 2:
            return Text(f"Nothing to compare yet: each history has one {histories.over}.", "strong", wraps=False)
        span = f"{histories.points['build'].nunique():,} values of {histories.over}"
        return Text(f"No step beyond noise in {span}.", "strong", wraps=False)
    step = max(steps, key=lambda each: (each["verdict"] == "slower", natural_key(each["build"])))
    more = f" {counted(len(steps), 'step')} in all." if steps[1:] else ""
    text = f"{step['title']} stepped at {histories.over} {step['build']}: {step['description']}.{more}"
    return Text(text, "bad" if step["verdict"] == "slower" else "strong", wraps=False)


def document(histories: Histories) -> Document:
    blocks: Document = [headline(histories), *(Text(remark, attached=True) for remark in histories.remarks)]
    over, rows = histories.over, []
    step_counts = histories.steps["series"].value_counts().to_dict()
    for series, (_, points) in zip(records(histories.series), histories.points.groupby("series"), strict=True):
        times, builds = points["latency_ns"].to_numpy(), points["build"].tolist()
        marks = [float(np.median(each)) for each in np.array_split(times, min(len(times), _MOST_MARKS))]
        span = f"{builds[0]}…{builds[-1]}" if builds[1:] else builds[0]
        figures = (format_ns(times[0]), format_ns(times[-1]), str(step_counts.get(series["series"], 0)))
        rows.append(Row([series["title"], span, f"{series['traces']:,}", sparkline(marks), *figures]))
    columns = [Column("model", "name"), Column(over, "text", 1), Column("traces", spare=3), Column("", "chart")]
    columns += [Column("first", spare=2), Column("last"), Column("steps")]
    is_long = histories.series["builds"].max() > _MOST_MARKS
    note = f"Past {_MOST_MARKS} values of {over}, a mark is the median of several." if is_long else ""
    blocks.append(Table(f"Latency over {over}", columns, rows, note))
    if len(histories.steps):
        columns = [Column("model", "name"), Column(over, "text"), Column("before"), Column("after"), Column("change")]
        columns += [Column("", spare=1), Column("latency", "text")]
        blocks.append(Table("Steps", columns, list(map(_step_row, records(histories.steps)))))
    return blocks


def _step_row(step: dict[str, Any]) -> Row:
    share = NOT_RECORDED if pd.isna(step["ratio"]) else format_share(step["ratio"] - 1, signed=True)
    times = (format_ns(step["base_ns"]), format_ns(step["new_ns"]), format_ns(step["delta_ns"], signed=True))
    cells = [step["title"], step["build"], *times, share, step["latency_verdict"]]
    note = "; ".join(filter(None, (step["description"], step["note"])))
    return Row(cells, "bad" if step["verdict"] == "slower" else "good", note)


def payload(histories: Histories) -> dict[str, Any]:
    about = {
        "headline": headline(histories).text,
        "remarks": histories.remarks,
        "over": histories.over,
        "by": histories.by,
    }
    return about | {section: records(getattr(histories, section)) for section in _SECTIONS}


def table(histories: Histories) -> pd.DataFrame:
    """A row for each build of each history, with its step if it has one."""
    steps = histories.steps[["series", "build", "verdict", "base_ns", "new_ns", "delta_ns", "ratio", "cause"]]
    steps = steps.astype({"series": int, "build": str}).rename(columns={"verdict": "step"})
    rows = histories.series[["series", "model", "title"]].merge(histories.points).merge(steps, how="left")
    for position, key in enumerate(histories.by, 2):
        values = rows["series"].map(dict(enumerate(labels[key] for labels in histories.series["labels"])))
        rows.insert(position, f"{key}_label" if key in rows else key, values)
    return rows.drop(columns="title")
