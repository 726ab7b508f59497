"""What the report's charts share: time axes, fills, hover text and thinning."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from nntrace_cli.columns.arrays import Column, Floats, Ints
from nntrace_cli.render.html.page import LONGEST_TEXT, chart_text
from nntrace_cli.support.text import TIME_UNITS, format_ns

MOST_POINTS = 600
_PATTERNS = ("", ".", "x", "/", "\\", "-")  # one for each series colour, so that neither stands alone
_LAYER_SERIES = {"application": 1, "runtime": 0, "ipc": 2, "driver": 3, "cpu": 4, "other": 5}


@dataclass(frozen=True)
class TimeAxis:
    """An axis for times up to `high` ns. It is logarithmic, from `low`, if that is given."""

    high: float
    low: float | None = None

    @property
    def _unit(self) -> tuple[str, int]:
        return next((unit for unit in TIME_UNITS if self.high >= unit[1]), ("ns", 1))

    def place(self, ns: Any) -> Floats:
        times = np.asarray(ns, np.float64)
        return times / self._unit[1] if self.low is None else np.log10(times.clip(1))

    def layout(self, title: str) -> dict[str, Any]:
        if self.low is None:
            return {"title": {"text": title}, "ticksuffix": f" {self._unit[0]}", "exponentformat": "none"}
        decades = range(int(math.log10(self.low)), int(math.log10(self.high)) + 2)
        ticks = [step * 10**power for power in decades for step in ((1, 2, 5) if self.high < 200 * self.low else (1,))]
        labels = list(map(format_ns, ticks))
        return {"title": {"text": f"{title} (log scale)"}, "tickvals": self.place(ticks), "ticktext": labels}


def fill(series: int) -> dict[str, Any]:
    colour = f"var(--series-{series})"
    pattern = {"shape": _PATTERNS[series], "bgcolor": colour, "fgcolor": "var(--on-series)", "fgopacity": 0.18}
    return {"color": colour, "pattern": pattern | {"size": 7, "solidity": 0.2}}


def layer_fill(layer: str) -> dict[str, Any]:
    return fill(_LAYER_SERIES[layer])


def hover(*lines: str) -> str:
    return "<br>".join(chart_text(line, LONGEST_TEXT) for line in lines if line)


def hovering(texts: list[str]) -> dict[str, Any]:
    """The keys of a Plotly trace that show these texts, and no figure rounded by Plotly."""
    return {"hovertext": texts, "hoverinfo": "text"}


def guide(axis: str, at: Any, label: str) -> dict[str, Any]:
    """A dashed line across the plot, at a place on the "x" or "y" axis."""
    other = "y" if axis == "x" else "x"
    ends = {f"{axis}0": at, f"{axis}1": at, f"{other}ref": "paper", f"{other}0": 0, f"{other}1": 1}
    line = {"color": "var(--ink)", "width": 1, "dash": "dash"}
    return {"type": "line", **ends, "line": line, "opacity": 0.7, "name": label, "showlegend": True}


def extremes(values: Column) -> Ints:
    """The positions to draw: all, or the ends and the lowest and highest of each stretch, so that no peak is lost."""
    if len(values) <= MOST_POINTS:
        return np.arange(len(values))
    stretches = np.array_split(np.arange(len(values)), MOST_POINTS // 2 - 1)
    peaks = [each[pick(values[each])] for each in stretches for pick in (np.argmin, np.argmax)]
    return np.unique([0, *peaks, len(values) - 1])
