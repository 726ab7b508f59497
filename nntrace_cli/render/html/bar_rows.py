"""A chart of named bars. Each name stands above its bar, so that a phone has room for both."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from nntrace_cli.render.html.charting import TimeAxis, hover, hovering
from nntrace_cli.render.html.page import Plot, chart_text
from nntrace_cli.support.text import format_ns

_ROW_PIXELS = 38
_LONGEST_NAME = 44
_LETTER_PIXELS = 6.6
_COLOURS = {
    "": "var(--series-0)",
    **dict.fromkeys(("slower", "fail"), "var(--bad)"),
    **dict.fromkeys(("faster", "pass"), "var(--good)"),
    **dict.fromkeys(("added", "removed"), "var(--warning)"),
}


class Bar(NamedTuple):
    title: str
    length: float
    figure: str
    verdict: str = ""
    start: float = 0


def time_bars(rows: Sequence[tuple[str, float, str]], axis_title: str, *, signed: bool = False) -> Plot:
    """Each row is a name, a time and a verdict, which may be empty."""
    axis = TimeAxis(max(abs(ns) for _, ns, _ in rows))
    bars = [Bar(title, float(axis.place(ns)), format_ns(ns, signed=signed), verdict) for title, ns, verdict in rows]
    return bar_rows(bars, axis.layout(axis_title))


def bar_rows(bars: Sequence[Bar], xaxis: dict[str, Any]) -> Plot:
    """Each bar's figure and verdict are written in a column on the right, so colour only repeats them."""
    levels = list(range(len(bars)))
    labels = [f"{bar.figure} {bar.verdict}".strip() for bar in bars]
    trace = {
        "type": "bar",
        "orientation": "h",
        "y": levels,
        "base": [bar.start for bar in bars],
        "x": [bar.length for bar in bars],
        "width": 0.36,
        "marker": {"color": [_COLOURS.get(bar.verdict, "var(--series-5)") for bar in bars]},
        **hovering([hover(bar.title, label) for bar, label in zip(bars, labels, strict=True)]),
    }
    ink = {"color": "var(--ink)"}
    beside = {"xref": "paper", "x": 1, "xanchor": "left", "xshift": 6, "showarrow": False, "font": ink}
    # Left to itself, Plotly would keep the bars clear of the names, though those have lines of their own.
    ends = [0, *(bar.start + bar.length for bar in bars)]
    room = 0.02 * (max(ends) - min(ends)) or 1
    extent = {"range": [min(ends) - room, max(ends) + room], "fixedrange": True}
    layout = {
        "height": len(bars) * _ROW_PIXELS + 70,
        "margin": {"t": 8, "r": 14 + round(_LETTER_PIXELS * max(map(len, labels)))},
        "xaxis": {"zerolinecolor": "var(--faint)", "showgrid": False, "tickangle": 0} | extent | xaxis,
        "yaxis": {
            "tickvals": [level - 0.42 for level in levels],
            "ticktext": [chart_text(bar.title, _LONGEST_NAME) for bar in bars],
            "ticklabelposition": "inside",
            "ticklabeloverflow": "allow",
            "tickfont": ink,
            "range": [len(bars) - 0.7, -0.7],
            "fixedrange": True,
            "showgrid": False,
            "zeroline": False,
        },
        "annotations": [beside | {"y": level, "text": chart_text(text)} for level, text in enumerate(labels)],
    }
    return {"data": [trace], "layout": layout}
