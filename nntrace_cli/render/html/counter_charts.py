"""Counters over time."""

from itertools import islice

import pandas as pd

from nntrace_cli.render.document import Text
from nntrace_cli.render.html.charting import TimeAxis, extremes, hover, hovering
from nntrace_cli.render.html.page import Block, Chart
from nntrace_cli.support.text import format_ns, format_number

_MOST_CHARTS = 6


def counter_charts(samples: pd.DataFrame) -> list[Block]:
    """`samples` is `Trace.counters`. A counter that never changes needs no chart."""
    counters = samples.groupby(["name", "category", "unit", "pid"], observed=True, dropna=False, sort=False)
    changing = samples[counters["value"].transform("min") < counters["value"].transform("max")]
    if changing.empty:
        return []
    origin = int(samples["time_ns"].min())
    axis = TimeAxis(int(samples["time_ns"].max()) - origin)
    each_counter = changing.groupby(counters.ngroup(), sort=False)
    blocks: list[Block] = [_chart(each, origin, axis) for _, each in islice(each_counter, _MOST_CHARTS)]
    if each_counter.ngroups > _MOST_CHARTS:
        summary = f"Summarised: charts show the first {_MOST_CHARTS} of {each_counter.ngroups:,} counters that change."
        blocks.append(Text(summary, "faint"))
    return blocks


def _chart(samples: pd.DataFrame, origin: int, axis: TimeAxis) -> Chart:
    name, unit, pid = samples[["name", "unit", "pid"]].iloc[0]
    shown = samples.iloc[extremes(samples["value"].to_numpy())]
    times = shown["time_ns"] - origin
    texts = [
        hover(f"{format_number(value)} at {format_ns(ns)}") for value, ns in zip(shown["value"], times, strict=True)
    ]
    line = {"shape": "hv", "color": "var(--accent)", "width": 1.5}
    trace = {"mode": "lines+markers", "x": axis.place(times), "y": shown["value"], "line": line, "marker": {"size": 4}}
    xaxis = axis.layout("since the first sample of any counter") | {"range": axis.place([0, max(axis.high, 1)])}
    layout = {"height": 190, "xaxis": xaxis, "yaxis": {"exponentformat": "SI"}}
    title = name + (f" [{unit}]" if pd.notna(unit) else "") + (f" (pid {pid})" if pd.notna(pid) else "")
    note = f"Summarised: {len(shown):,} of {len(samples):,} samples, the lowest and highest of each stretch."
    figure = {"data": [trace | hovering(texts)], "layout": layout}
    return Chart(title, figure, note if len(shown) < len(samples) else "", half=True)
