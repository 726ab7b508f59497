"""One model's inferences: latency in order, its distribution, and the split by layer."""

from typing import Any

import numpy as np
import pandas as pd

from nntrace_cli.model.vocabulary import LAYER_NAMES
from nntrace_cli.render.data import records
from nntrace_cli.render.html.charting import TimeAxis, extremes, fill, guide, hover, hovering, layer_fill
from nntrace_cli.render.html.page import Chart
from nntrace_cli.support.text import counted, format_ns

_STYLES = {"steady": (0, "circle", 6), "warm-up": (5, "diamond", 9), "outlier": (4, "triangle-up", 11)}
_LOGARITHMIC_FROM = 8  # the slowest over the fastest
_MOST_BINS = 40
_MOST_BARS = 100
_TALLEST_BAR = 4  # times the median bar


def _kinds(inferences: pd.DataFrame) -> Any:
    return np.select([inferences["warmup"], inferences["outlier"]], ["warm-up", "outlier"], "steady")


def latency_axis(inferences: pd.DataFrame) -> TimeAxis:
    low, high = max(int(inferences["dur_ns"].min()), 1), int(inferences["dur_ns"].max())
    return TimeAxis(high, low if high > _LOGARITHMIC_FROM * low else None)


def index_axis(inferences: pd.DataFrame) -> dict[str, Any]:
    is_short = np.ptp(inferences["index"].to_numpy()) < 10  # Plotly would put ticks at halves
    return {"title": {"text": "inference"}, "showgrid": False, "zeroline": False, "tickformat": ",d"} | (
        {"dtick": 1} if is_short else {}
    )


def thinned_note(shown: int, count: int, noun: str) -> str:
    """Empty if all are shown."""
    return (
        f"Summarised: {shown:,} of {count:,} {noun}, the fastest and slowest of each stretch." if shown < count else ""
    )


def _median_guide(direction: str, axis: TimeAxis, p50: float) -> list[dict[str, Any]]:
    return [] if pd.isna(p50) else [guide(direction, axis.place(p50), f"p50 {format_ns(p50)}")]


def over_time(inferences: pd.DataFrame, p50: float, suffix: str) -> Chart:
    axis, shown = latency_axis(inferences), inferences.iloc[extremes(inferences["dur_ns"].to_numpy())]
    origin, kinds = inferences["start_ns"].min(), _kinds(shown)
    is_thinned = len(shown) < len(inferences)  # then the line is a band, and large dots would look like two groups
    stroke = {"color": "var(--series-0)", "width": 1}
    line = {"mode": "lines", "line": stroke, "opacity": 0.6, "hoverinfo": "skip", "showlegend": False}
    data = [{"x": shown["index"], "y": axis.place(shown["dur_ns"]), **line}]
    for kind, (series, symbol, size) in _STYLES.items():
        if len(chosen := shown[kinds == kind]):
            texts = [
                hover(
                    f"inference {row['index']}: {format_ns(row['dur_ns'])}",
                    kind
                    if pd.isna(row["start_ns"])
                    else f"{kind}, {format_ns(row['start_ns'] - origin)} after the first",
                )
                for row in records(chosen)
            ]
            marker = {"color": f"var(--series-{series})", "symbol": symbol, "size": size / (1 + is_thinned)}
            points = {"x": chosen["index"], "y": axis.place(chosen["dur_ns"])}
            data.append({"name": kind, "mode": "markers", "marker": marker, **points, **hovering(texts)})
    layout = {
        "xaxis": index_axis(inferences),
        "yaxis": axis.layout("latency") | {"rangemode": "tozero" if axis.low is None else "normal"},
        "shapes": _median_guide("y", axis, p50),
        "showlegend": True,
    }
    note = thinned_note(len(shown), len(inferences), "inferences")
    return Chart(f"Latency over time{suffix}", {"data": data, "layout": layout}, note, half=True)


def distribution(inferences: pd.DataFrame, p50: float, suffix: str) -> Chart:
    axis, kinds, dur = latency_axis(inferences), _kinds(inferences), inferences["dur_ns"].to_numpy()
    places = axis.place(dur)
    edges = np.histogram_bin_edges(places, min(_MOST_BINS, len(dur)))
    bins = np.digitize(places, edges[1:-1])
    data = []
    for kind, (series, _, _) in _STYLES.items():
        if (chosen := kinds == kind).any():
            groups = pd.Series(dur[chosen]).groupby(bins[chosen]).agg(["count", "min", "max"])
            texts = [
                hover(f"{count:,} {kind}", " to ".join(dict.fromkeys(map(format_ns, ends))))
                for count, *ends in groups.itertuples(index=False)
            ]
            width = edges[1] - edges[0]
            bars = {"x": edges[groups.index] + width / 2, "y": groups["count"], "width": 0.9 * width}
            data.append({"type": "bar", "name": kind, "marker": fill(series), **bars, **hovering(texts)})
    whole_ticks = {"dtick": 1} if np.bincount(bins).max() < 8 else {}
    layout = {
        "barmode": "stack",
        "xaxis": axis.layout("latency"),
        "yaxis": {"title": {"text": "inferences"}, **whole_ticks},
        "shapes": _median_guide("x", axis, p50),
        "showlegend": True,
    }
    return Chart(f"Distribution{suffix}", {"data": data, "layout": layout}, half=True)


def split_by_layer(inferences: pd.DataFrame, suffix: str) -> Chart:
    layers = [name for name in LAYER_NAMES if f"{name}_ns" in inferences and inferences[f"{name}_ns"].notna().any()]
    per_bar = -(-len(inferences) // _MOST_BARS)
    bar = np.arange(len(inferences)) // per_bar
    times = inferences[[f"{name}_ns" for name in layers]].fillna(0).astype(float).groupby(bar).mean()
    spans = inferences["index"].groupby(bar).agg(["min", "max"])
    titles = [
        f"inference {first}" if first == last else f"average of inferences {first} to {last}"
        for first, last in spans.itertuples(index=False)
    ]
    heights = times.sum(axis=1)
    usual = heights[heights <= _TALLEST_BAR * heights.quantile(0.5, interpolation="higher")]
    axis = TimeAxis(usual.max())
    data = [
        {
            "type": "bar",
            "name": name,
            "x": spans["min"],
            "y": axis.place(times[column]),
            "marker": layer_fill(name),
            **hovering(
                [hover(title, f"{name}: {format_ns(ns)}") for title, ns in zip(titles, times[column], strict=True)]
            ),
        }
        for name, column in zip(layers, times.columns, strict=True)
    ]
    notes = [f"Summarised: each bar is the average of up to {per_bar:,} inferences."] if per_bar > 1 else []
    yaxis = axis.layout("self time")
    if cut := len(heights) - len(usual):
        yaxis["range"] = [0, axis.place(1.3 * usual.max())]
        notes.append(f"The axis cuts off {counted(cut, 'tall bar')}: zoom out to see up to {format_ns(heights.max())}.")
    layout = {"barmode": "stack", "xaxis": index_axis(inferences), "yaxis": yaxis, "showlegend": True, "height": 260}
    return Chart(f"Each inference by layer{suffix}", {"data": data, "layout": layout}, " ".join(notes))
