"""The host against its device."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from nntrace_cli.analysis.finding import Finding
from nntrace_cli.render.document import Text
from nntrace_cli.render.html.bar_rows import time_bars
from nntrace_cli.render.html.charted import Charted
from nntrace_cli.render.html.charting import TimeAxis, extremes, hover, hovering
from nntrace_cli.render.html.latency_charts import index_axis, thinned_note
from nntrace_cli.render.html.page import Block, Chart
from nntrace_cli.render.wording.findings import sentence
from nntrace_cli.support.text import format_ns

_IDLE_LABELS = {
    "launching": "the host launches work",
    "in Python": "the host is in Python",
    "waiting": "the host synchronises or copies",
    "queued": "work is already launched",
}
_LINES = {"dur": ("latency", 5, "square"), "host": ("host", 1, "diamond"), "device": ("device", 3, "circle")}


def device_blocks(charted: Charted) -> Iterator[Block]:
    for each in charted.findings("bottleneck"):
        yield Text(sentence(each, with_model=len(charted.profile.by_stage) > 1), "strong")
    for each in charted.findings("device_idle"):
        yield from _idle_by_cause(each, charted.stage_suffix(each.model))
    for model in charted.models:
        yield from _host_and_device(charted.inferences_of(model), charted.suffix(model))


def _idle_by_cause(idle: Finding, suffix: str) -> Iterator[Chart]:
    times = sorted(idle.figures["idle_ns"].items(), key=lambda each: -each[1])
    if rows := [(_IDLE_LABELS[cause], ns, "") for cause, ns in times if ns]:
        figure = time_bars(rows, "per inference" if idle.figures["is_per_inference"] else "in the trace")
        yield Chart(f"The device is idle while…{suffix}", figure, half=True)


def _host_and_device(inferences: pd.DataFrame, suffix: str) -> Iterator[Chart]:
    known = inferences.dropna(subset=["host_ns", "device_ns"])
    if len(known) < 2:
        return
    shown = known.iloc[extremes(known["dur_ns"].to_numpy())]
    axis, data = TimeAxis(known["dur_ns"].max()), []
    for column, (name, series, symbol) in _LINES.items():
        times = shown[f"{column}_ns"].to_numpy(np.float64)
        texts = [
            hover(f"inference {index}", f"{name}: {format_ns(ns)}")
            for index, ns in zip(shown["index"], times, strict=True)
        ]
        style = {"line": {"color": f"var(--series-{series})", "width": 1}, "marker": {"symbol": symbol, "size": 7}}
        points = {"x": shown["index"], "y": axis.place(times)}
        data.append({"name": name, "mode": "lines+markers", **style, **points, **hovering(texts)})
    layout = {"xaxis": index_axis(known), "yaxis": axis.layout("time") | {"rangemode": "tozero"}, "showlegend": True}
    note = thinned_note(len(shown), len(known), "inferences")
    yield Chart(f"Host and device time{suffix}", {"data": data, "layout": layout}, note, half=True)
