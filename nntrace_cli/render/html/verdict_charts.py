"""The change from a baseline as a waterfall, and each budget's headroom."""

import math
from typing import Any, NamedTuple

import numpy as np

from nntrace_cli.analysis.budgets.checking import Checked
from nntrace_cli.analysis.compare.diff import Comparison
from nntrace_cli.analysis.figures import PartKind
from nntrace_cli.render.html.charting import TimeAxis, hover, hovering
from nntrace_cli.render.html.page import Chart, Plot, chart_text
from nntrace_cli.render.wording.outcomes import outcome_figures
from nntrace_cli.support.text import counted, format_ns

_MOST_STEPS = 8
_MOST_BUDGETS = 20
_BAR_PIXELS = 26
_COLOURS = {"var(--bad)": ("slower", "fail"), "var(--good)": ("faster", "pass"), "var(--warning)": ("added", "removed")}


class _Bar(NamedTuple):
    title: str
    length: float
    figure: str
    verdict: str = ""


def waterfall(comparison: Comparison, latency: dict[str, Any], suffix: str) -> Chart:
    """`latency` is one model's row. The steps are its operators, or failing those its cells, and they add up."""
    changes = comparison.changes[latency["model"]]
    noun: PartKind = "operator" if changes.of("operator") else "cell"
    parts = sorted(changes.of(noun), key=lambda each: -abs(each.median.delta_ns))
    largest, others = sorted(parts[:_MOST_STEPS], key=lambda each: -each.median.delta_ns), parts[_MOST_STEPS:]
    steps: list[tuple[str, float, str]] = [(each.figure.title, each.median.delta_ns, each.verdict) for each in largest]
    if others:
        steps.append((counted(len(others), f"other {noun}"), sum(each.median.delta_ns for each in others), ""))
    if noun == "operator":
        steps.append(("outside operators", latency["outside_operators_ns"], ""))
        steps.append(("stalls and overlap", latency["stalls_ns"], ""))
    edges = np.cumsum([0, *(delta for _, delta, _ in steps)])
    steps.append(("latency", latency["delta_ns"], latency["verdict"]))
    axis = TimeAxis(np.abs(edges).max())
    bars = [_Bar(title, float(axis.place(ns)), format_ns(ns, signed=True), verdict) for title, ns, verdict in steps]
    figure = _figure(bars, [*axis.place(edges[:-1]).tolist(), 0], axis.layout("change per inference"))
    joint = {"type": "line", "line": {"color": "var(--faint)", "width": 1, "dash": "dot"}}
    figure["layout"]["shapes"] = [
        joint | {"x0": edge, "x1": edge, "y0": step, "y1": step + 1} for step, edge in enumerate(axis.place(edges[1:]))
    ]
    return Chart(f"From {format_ns(latency['base_ns'])} to {format_ns(latency['new_ns'])}, by {noun}{suffix}", figure)


def headroom(checked: Checked) -> list[Chart]:
    """As a share of each limit, since their units differ. No chart, if no budget has such a share."""
    bars = [
        _Bar(each.budget.title, min(max(each.headroom / abs(limit), -1), 1), outcome_figures(each)[2], each.status)
        for each in checked.outcomes
        if (limit := each.budget.limit.value) and math.isfinite(each.headroom)
    ]
    if not bars:
        return []
    bars = sorted(bars, key=lambda bar: bar.length)[:_MOST_BUDGETS]
    xaxis = {"title": {"text": "share of the limit; below zero is over it"}, "tickformat": "~%"}
    notes = ["Bars stop at 100%."] if any(abs(bar.length) == 1 for bar in bars) else []
    if len(bars) < len(checked.outcomes):
        notes.append(f"{len(bars):,} of {counted(len(checked.outcomes), 'budget')} are drawn.")
    return [Chart("Headroom, tightest first", _figure(bars, [0] * len(bars), xaxis), " ".join(notes))]


def _figure(bars: list[_Bar], starts: list[float], xaxis: dict[str, Any]) -> Plot:
    """Each bar's figure and verdict are written in a column on the right, so colour only repeats them."""
    levels = list(range(len(bars)))
    verdicts = [f"{bar.figure}  {bar.verdict}".strip() for bar in bars]
    colours = [next((key for key, of in _COLOURS.items() if bar.verdict in of), "var(--series-5)") for bar in bars]
    trace = {
        "type": "bar",
        "orientation": "h",
        "y": levels,
        "base": starts,
        "x": [bar.length for bar in bars],
        "width": 0.66,
        "marker": {"color": colours},
        **hovering([hover(bar.title, verdict) for bar, verdict in zip(bars, verdicts, strict=True)]),
    }
    beside = {
        "xref": "paper",
        "x": 1,
        "xanchor": "left",
        "xshift": 10,
        "showarrow": False,
        "font": {"color": "var(--ink)"},
    }
    layout = {
        "height": len(bars) * _BAR_PIXELS + 80,
        "margin": {"r": 170},
        "xaxis": xaxis | {"zerolinecolor": "var(--faint)"},
        "yaxis": {
            "tickvals": levels,
            "ticktext": [chart_text(bar.title, 48) for bar in bars],
            "range": [len(bars) - 0.5, -0.5],
            "fixedrange": True,
            "showgrid": False,
            "zeroline": False,
        },
        "annotations": [beside | {"y": level, "text": chart_text(text)} for level, text in enumerate(verdicts)],
    }
    return {"data": [trace], "layout": layout}
