"""Inferences that differ: latency against input shape, and a language model's steps."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from nntrace_cli.analysis.workload_tables import generation_steps, latency_by, shape_sizes
from nntrace_cli.model.profile import Profile
from nntrace_cli.render.data import records
from nntrace_cli.render.html.charted import Charted
from nntrace_cli.render.html.charting import TimeAxis, extremes, guide, hover, hovering
from nntrace_cli.render.html.latency_charts import index_axis, latency_axis, thinned_note
from nntrace_cli.render.html.page import Block, Chart, chart_text
from nntrace_cli.render.views.workloads import shape_tables
from nntrace_cli.support.text import counted, format_ns

_STAGE_STYLES = {"prefill": (1, "diamond", 10), "decode": (0, "circle", 6), "mixed": (2, "square", 7)}
_PLAIN_X = {"showgrid": False, "zeroline": False}


def shape_blocks(charted: Charted) -> Iterator[Block]:
    if len({each.shape for each in charted.profile.workloads}) > 1:
        for title, own in charted.stages.items():
            yield from _against_shape(own, charted.stage_suffix(title))
        yield from shape_tables(charted.stats)


def token_blocks(charted: Charted) -> Iterator[Block]:
    generations = {row["model"]: row for row in records(charted.stats.generation)}
    for model in charted.models:
        if row := generations.get(model["model"]):
            own = next(each for each in charted.profile.by_model if each.models[0].title == model["model"])
            yield from _token_by_token(charted.inferences_of(model), row, charted.suffix(model))
            yield from _against_context(own, row, charted.suffix(model))


def _against_shape(own: Profile, suffix: str) -> Iterator[Chart]:
    """For one model and stage. A decode step's input always varies, and has its own chart."""
    if own.workloads[0].context >= 0 or len(set(own.shapes[own.counted])) < 2:
        return
    shapes = latency_by(own, "shape")
    if len(shapes) < 2:
        return
    tensor, sizes = shape_sizes(shapes["shape"].tolist())
    shapes = shapes.assign(size=np.array(sizes, float)).sort_values("size", kind="stable")
    shown, axis = shapes.iloc[extremes(shapes["p50_ns"].to_numpy())], TimeAxis(shapes["max_ns"].max())
    middle, low, high = (axis.place(shown[name]) for name in ("p50_ns", "min_ns", "max_ns"))
    texts = [
        hover(row["shape"], f"p50 {format_ns(row['p50_ns'])} over {counted(row['count'], 'inference')}")
        for row in records(shown)
    ]
    colour = {"color": "var(--series-0)"}
    spread = {"array": high - middle, "arrayminus": middle - low, "symmetric": False, "thickness": 1, "width": 0}
    trace = {"x": shown["size"], "y": middle, "mode": "markers", "marker": colour, "error_y": spread | colour}
    layout = {
        "xaxis": {"title": {"text": chart_text(f"N in {tensor}", 40)}, "rangemode": "tozero", **_PLAIN_X},
        "yaxis": axis.layout("latency") | {"rangemode": "tozero"},
    }
    note = "A point is the median of one shape, and a bar spans its inferences. "
    note += thinned_note(len(shown), len(shapes), "shapes")
    figure = {"data": [trace | hovering(texts)], "layout": layout}
    yield Chart(f"Latency against input shape{suffix}", figure, note.strip())


def _token_by_token(inferences: pd.DataFrame, generation: dict[str, Any], suffix: str) -> Iterator[Chart]:
    """`inferences` are one model's, and `generation` is its row of that table."""
    steps = inferences[~inferences["warmup"]]
    if len(steps) < 2:
        return
    axis, data = latency_axis(steps), []
    for stage, (series, symbol, size) in _STAGE_STYLES.items():
        if len(own := steps[steps["stage"] == stage]):
            shown = own.iloc[extremes(own["dur_ns"].to_numpy())]
            texts = [hover(f"inference {row['index']}: {format_ns(row['dur_ns'])}", stage) for row in records(shown)]
            marker = {"color": f"var(--series-{series})", "symbol": symbol, "size": size}
            points = {"x": shown["index"], "y": axis.place(shown["dur_ns"])}
            data.append({"name": stage, "mode": "markers", "marker": marker, **points, **hovering(texts)})
    medians = {"first token": generation["first_token_p50_ns"], "each token": generation["per_token_p50_ns"]}
    guides = [guide("y", axis.place(ns), f"{name} {format_ns(ns)}") for name, ns in medians.items() if pd.notna(ns)]
    for line, dash in zip(guides, ("dash", "dot"), strict=False):
        line["line"]["dash"] = dash
    layout = {
        "xaxis": index_axis(steps),
        "yaxis": axis.layout("latency") | {"rangemode": "tozero" if axis.low is None else "normal"},
        "shapes": guides,
        "showlegend": True,
    }
    note = thinned_note(sum(len(each["x"]) for each in data), len(steps), "steps")
    yield Chart(f"Prefill and decode{suffix}", {"data": data, "layout": layout}, note, half=True)


def _against_context(own: Profile, generation: dict[str, Any], suffix: str) -> Iterator[Chart]:
    if not isinstance(basis := generation["context_basis"], str):
        return
    steps = generation_steps(own)[0]
    decodes = steps[steps["stage"] == "decode"].sort_values("context", kind="stable")
    shown, axis = decodes.iloc[extremes(decodes["ns"].to_numpy())], TimeAxis(decodes["ns"].max())
    noun = "context" if basis == "cache" else "token"

    def points(contexts: Any, times: Any) -> dict[str, Any]:
        texts = [hover(f"{format_ns(ns)} at {noun} {at:,.0f}") for at, ns in zip(contexts, times, strict=True)]
        return {"x": contexts, "y": axis.place(times), **hovering(texts)}

    thirds = ([generation[f"{end}_context{unit}"] for end in ("short", "long")] for unit in ("", "_ns"))
    data = [
        {"name": "decode", "mode": "markers", "marker": {"color": "var(--series-0)", "size": 6}}
        | points(shown["context"], shown["ns"]),
        {"name": "p50 of the outer thirds", "mode": "lines+markers", "line": {"color": "var(--ink)", "width": 1}}
        | points(*thirds),
    ]
    layout = {
        "xaxis": {"title": {"text": noun}, **_PLAIN_X},
        "yaxis": axis.layout("latency") | {"rangemode": "tozero"},
        "showlegend": True,
    }
    note = thinned_note(len(shown), len(decodes), "steps")
    yield Chart(f"Decoding as the context grows{suffix}", {"data": data, "layout": layout}, note, half=True)
