"""`trend` as a page: its tables, and a plot of each history."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from nntrace_cli.render.data import records
from nntrace_cli.render.document import Text
from nntrace_cli.render.html.charting import TimeAxis, hover, hovering
from nntrace_cli.render.html.page import Block, Chart, Section, chart_text, render_page
from nntrace_cli.support.escaping import encodable
from nntrace_cli.support.text import counted, format_ns

if TYPE_CHECKING:
    from nntrace_cli.render.views.trend import Trend

_MOST_CHARTS = 60
_MOST_TICKS = 12
_STEP_STYLES = {"slower": ("var(--bad)", "triangle-up"), "faster": ("var(--good)", "triangle-down")}


def trend_page(histories: "Trend") -> bytes:
    points, steps, stepped = histories.points, histories.steps, set(histories.steps["series"])
    series = sorted(records(histories.series), key=lambda each: each["series"] not in stepped)
    charts: list[Block] = [
        _chart(each["title"], histories.over, *(table[table["series"] == each["series"]] for table in (points, steps)))
        for each in series[:_MOST_CHARTS]
    ]
    if left_out := len(series[_MOST_CHARTS:]):
        charts.append(Text(f"{left_out:,} more are not plotted. Narrow the choice with --model.", "faint"))
    sections = [Section("Summary", histories.document()), Section("Plots", charts)]
    return render_page(f"Latency over {histories.over}", sections, encodable(histories.source.name))


def _chart(title: str, over: str, points: pd.DataFrame, steps: pd.DataFrame) -> Chart:
    """Builds stand at 0, 1, 2 and so on, or Plotly would read a name such as 1.10 as a number."""
    axis, builds = TimeAxis(points["max_ns"].max()), points["build"].tolist()
    middle, low, high = (axis.place(points[name]) for name in ("latency_ns", "min_ns", "max_ns"))
    texts = [
        hover(f"{over} {row['build']}: {format_ns(row['latency_ns'])}", counted(row["traces"], "trace"))
        for row in records(points)
    ]
    colour = {"color": "var(--series-0)"}
    spread = {"array": high - middle, "arrayminus": middle - low, "symmetric": False, "thickness": 1, "width": 0}
    line = {"name": "latency", "mode": "lines+markers", "line": colour, "error_y": spread | colour}
    data: list[dict[str, Any]] = [{"y": middle, **line, **hovering(texts)}]
    for verdict, (shade, symbol) in _STEP_STYLES.items():
        if rows := records(steps[steps["verdict"] == verdict]):
            places = [builds.index(row["build"]) for row in rows]
            texts = [hover(f"{over} {row['build']}", *row["description"].split("; "), row["note"]) for row in rows]
            marks = {"name": verdict, "mode": "markers", "marker": {"color": shade, "symbol": symbol, "size": 15}}
            data.append({"x": places, "y": middle[places], **marks, **hovering(texts)})
    ticks = list(range(len(builds) - 1, -1, -(len(builds) // _MOST_TICKS + 1)))
    labels = {"tickvals": ticks, "ticktext": [chart_text(builds[each], 16) for each in ticks]}
    layout = {
        "xaxis": {"title": {"text": chart_text(over)}, "showgrid": False, "zeroline": False, **labels},
        "yaxis": axis.layout("latency") | {"rangemode": "tozero"},
        "showlegend": True,
    }
    note = "A point is the median of its traces, and a bar spans them." if points["traces"].max() > 1 else ""
    return Chart(title, {"data": data, "layout": layout}, note)
