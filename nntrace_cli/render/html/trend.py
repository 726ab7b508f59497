"""`trend` as a page: its tables, a plot of each history's latency, and one of each part that stepped."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from nntrace_cli.analysis.trends.histories import History
from nntrace_cli.analysis.trends.moves import Move, course_of, moves_of
from nntrace_cli.render.data import records
from nntrace_cli.render.document import Text, time_cell
from nntrace_cli.render.html.charting import TimeAxis, hover, hovering
from nntrace_cli.render.html.page import Block, Chart, Section, chart_text, render_page
from nntrace_cli.render.wording.steps import RESCALED, move_title
from nntrace_cli.support.escaping import encodable
from nntrace_cli.support.text import counted, format_ns

if TYPE_CHECKING:
    from nntrace_cli.render.views.trend import Trend

_MOST_HISTORIES = 60
_MOST_PARTS = 3  # of one history
_MOST_TICKS = 5
_STEP_STYLES = {"slower": ("var(--bad)", "triangle-up"), "faster": ("var(--good)", "triangle-down")}


class _PlottedMove(NamedTuple):
    step: int  # a position among its history's
    move: Move


def trend_page(trend: Trend) -> bytes:
    series = sorted(records(trend.series), key=lambda each: not trend.histories[each["series"]].steps)
    charts: list[Block] = []
    for each in series[:_MOST_HISTORIES]:
        latency = trend.points[trend.points["series"] == each["series"]].rename(columns={"latency_ns": "ns"})
        charts += _plots(each["title"], trend.over, trend.histories[each["series"]], latency)
    if left_out := len(series[_MOST_HISTORIES:]):
        charts.append(Text(f"{left_out:,} more are not plotted. Narrow the choice with --model.", "faint"))
    sections = [Section("Summary", trend.document()), Section("Plots", charts)]
    return render_page(f"Latency over {trend.over}", sections, encodable(trend.source.name))


def _plots(title: str, over: str, history: History, latency: pd.DataFrame) -> Iterator[Block]:
    marks = defaultdict(list)
    for position, step in enumerate(history.steps):
        for move in moves_of(step.changes):
            marks[move_title(move)].append(_PlottedMove(position, move))
    yield _chart(f"{title}: latency", over, history, latency, marks.pop("latency", []))
    latest_first = sorted(marks, key=lambda name: -marks[name][-1].step)
    for name in latest_first[:_MOST_PARTS]:
        last = marks[name][-1]
        course = course_of(history, history.steps[last.step], last.move)
        yield _chart(f"{title}: {name}", over, history, course, marks[name])
    if left_out := len(latest_first[_MOST_PARTS:]):
        yield Text(f"Summarised: {title} has {counted(left_out, 'more part')} that stepped earlier.", "faint")


def _chart(title: str, over: str, history: History, course: pd.DataFrame, marks: list[_PlottedMove]) -> Chart:
    """Builds stand at 0, 1, 2 and so on, or Plotly would read a name such as 1.10 as a number."""
    axis = TimeAxis(np.nanmax([0, *course["max_ns"], *(ns for each in marks for ns in each.move.levels)]))
    builds = list(history.builds)
    middle, low, high = (axis.place(course[name]) for name in ("ns", "min_ns", "max_ns"))
    texts = [
        hover(f"{over} {row['build']}: {time_cell(row['ns'])}", counted(row["traces"], "trace"))
        for row in records(course)
    ]
    colour = {"color": "var(--series-0)"}
    spread = {"array": high - middle, "arrayminus": middle - low, "symmetric": False, "thickness": 1, "width": 0}
    line = {"mode": "lines+markers", "line": colour | {"width": 1}, "error_y": spread | colour}
    data = [{"x": list(range(len(builds))), "y": middle, **line, "showlegend": False, **hovering(texts)}]
    data += _step_marks(over, history, marks, axis)
    ticks = list(range(len(builds) - 1, -1, -((len(builds) - 1) // _MOST_TICKS + 1)))
    labels = {"tickvals": ticks, "ticktext": [chart_text(builds[each], 10) for each in ticks]}
    layout = {
        "height": 260,
        "xaxis": {"title": {"text": chart_text(over)}, "showgrid": False, "zeroline": False, **labels},
        "yaxis": axis.layout("time") | {"rangemode": "tozero"},
        "shapes": [*_step_lines(history), *(line for each in marks for line in _level_lines(history, each, axis))],
        "showlegend": True,
    }
    notes = {
        "A point is the median of its traces, and a bar spans them.": course["traces"].max() > 1,
        "Dashes are the levels on each side of a step.": bool(marks),
        "A dotted line is a step, which another plot shows.": bool(history.steps) and not marks,
        f"A gap is a {over} without it.": course["ns"].hasnans,
        f"The {RESCALED}.": any(each.move.is_rescaled for each in marks),
    }
    note = " ".join(text for text, applies in notes.items() if applies)
    return Chart(title, {"data": data, "layout": layout}, note, half=True)


def _step_marks(over: str, history: History, marks: list[_PlottedMove], axis: TimeAxis) -> Iterator[dict[str, Any]]:
    """At the new level, since the first build after a step is as noisy as any other."""
    builds = list(history.builds)
    for verdict, (shade, symbol) in _STEP_STYLES.items():
        if own := [(history.steps[each.step].build, each.move) for each in marks if each.move.verdict == verdict]:
            texts = [
                hover(
                    f"{over} {builds[build]}: {move.change.verdict}",
                    f"{' to '.join(map(time_cell, move.levels))}, {format_ns(move.levels.delta_ns, signed=True)}",
                )
                for build, move in own
            ]
            levels = axis.place(np.nan_to_num([move.levels.new_ns for _, move in own]))
            style = {"name": verdict, "mode": "markers", "marker": {"color": shade, "symbol": symbol, "size": 14}}
            yield {"x": [build for build, _ in own], "y": levels, "cliponaxis": False, **style, **hovering(texts)}


def _step_lines(history: History) -> Iterator[dict[str, Any]]:
    style = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"color": "var(--faint)", "dash": "dot"}}
    return (style | {"x0": each.build - 0.5, "x1": each.build - 0.5, "opacity": 0.6} for each in history.steps)


def _level_lines(history: History, mark: _PlottedMove, axis: TimeAxis) -> Iterator[dict[str, Any]]:
    """Each reaches to the next step."""
    first, build, end = [0, *(each.build for each in history.steps), len(history.builds)][mark.step : mark.step + 3]
    style = {"type": "line", "line": {"color": "var(--ink)", "width": 1, "dash": "dash"}}
    for left, right, level in zip((first, build), (build, end), axis.place(mark.move.levels).tolist(), strict=True):
        if not np.isnan(level):
            yield style | {"x0": left - 0.5, "x1": right - 0.5, "y0": level, "y1": level}
