"""A chart of named bars, each with its figure."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from nntrace_cli.render.html.charting import TimeAxis, hover, hovering
from nntrace_cli.render.html.page import Plot, chart_text
from nntrace_cli.support.text import format_ns

_ROW_PIXELS = 26
_LONGEST_NAME = 48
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
        "width": 0.66,
        "marker": {"color": [_COLOURS.get(bar.verdict, "var(--series-5)") for bar in bars]},
        **hovering([hover(bar.title, label) for bar, label in zip(bars, labels, strict=True)]),
    }
    beside = {"xref": "paper", "x": 1, "xanchor": "left", "xshift": 10, "showarrow": False}
    layout = {
        "height": len(bars) * _ROW_PIXELS + 80,
        "margin": {"r": 24 + round(_LETTER_PIXELS * max(map(len, labels)))},
        "xaxis": {"zerolinecolor": "var(--faint)", "nticks": 5} | xaxis,
        "yaxis": {
            "tickvals": levels,
            "ticktext": [chart_text(bar.title, _LONGEST_NAME) for bar in bars],
            "range": [len(bars) - 0.5, -0.5],
            "fixedrange": True,
            "showgrid": False,
            "zeroline": False,
        },
        "annotations": [
            beside | {"y": level, "text": chart_text(text), "font": {"color": "var(--ink)"}}
            for level, text in enumerate(labels)
        ],
    }
    return {"data": [trace], "layout": layout}
