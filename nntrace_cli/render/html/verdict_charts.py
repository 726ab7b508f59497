"""The change from a baseline, by operator, by type, in the graph and in the tail; and each budget's headroom."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from nntrace_cli.analysis.budgets.checking import Checked
from nntrace_cli.analysis.budgets.outcomes import Outcome
from nntrace_cli.analysis.compare.changes import Change, ModelChanges
from nntrace_cli.analysis.compare.diff import Comparison, rest_of_change
from nntrace_cli.analysis.figures import PartKind
from nntrace_cli.render.html.bar_rows import Bar, bar_rows, time_bars
from nntrace_cli.render.html.charting import TimeAxis
from nntrace_cli.render.html.page import Chart
from nntrace_cli.render.wording.outcomes import outcome_figures
from nntrace_cli.support.text import counted, format_ns

_MOST_BARS = 8
_MOST_BUDGETS = 20
_BUDGET_NOUNS = {"ns": "time", "percent": "percentage", "number": "count"}
_UNINTERRUPTED = "uninterrupted time"
_NO_TYPE = "(no type)"


def change_charts(comparison: Comparison, model: str, suffix: str) -> Iterator[Chart]:
    changes = comparison.changes[model]
    yield _waterfall(changes, suffix)
    if any(each.figure.op_type for each in changes.of("operator")):
        types = [change for title, change in comparison.ranked("op-type") if title == model]
        figure = time_bars(_largest(types, "type"), "change per inference", signed=True)
        yield Chart(f"Change by operator type{suffix}", figure, half=True)
    yield from _graph(changes, suffix)
    yield from _tail(changes, suffix)


def _waterfall(changes: ModelChanges, suffix: str) -> Chart:
    """The steps are the operators, or failing those the cells, in the tables' figures. They add up."""
    noun: PartKind = "operator" if changes.of("operator") else "cell"
    latency, steps = changes.latency, _largest(changes.of(noun), noun)
    outside, stalls = rest_of_change(changes, "shown")
    if noun == "operator":
        steps += [("outside operators", outside, ""), ("stalls and overlap", stalls, "")]
    elif abs(stalls) >= 1:
        steps.append(("stalls and overlap", stalls, ""))
    edges = np.cumsum([0, *(delta for _, delta, _ in steps)])
    steps.append(("latency" if latency.shown == latency.median else _UNINTERRUPTED, latency.delta_ns, latency.verdict))
    axis = TimeAxis(np.abs(edges).max())
    bars = [
        Bar(title, float(axis.place(ns)), format_ns(ns, signed=True), verdict, float(axis.place(start)))
        for (title, ns, verdict), start in zip(steps, [*edges[:-1], 0], strict=True)
    ]
    title = f"From {_span(latency)}, by {noun}{suffix}"
    return Chart(title, bar_rows(bars, axis.layout("change per inference")))


def _span(change: Change) -> str:
    return " to ".join(map(format_ns, change.shown))


def _largest(changes: list[Change], noun: str) -> list[tuple[str, float, str]]:
    """The small ones make one sum."""
    parts = sorted(changes, key=lambda each: -abs(each.delta_ns))
    largest, others = sorted(parts[:_MOST_BARS], key=lambda each: -each.delta_ns), parts[_MOST_BARS:]
    rows: list[tuple[str, float, str]] = [
        (each.figure.title or _NO_TYPE, each.delta_ns, each.verdict) for each in largest
    ]
    if others:
        rows.append((counted(len(others), f"other {noun}"), sum(each.delta_ns for each in others), ""))
    return rows


def _graph(changes: ModelChanges, suffix: str) -> Iterator[Chart]:
    if not (edit := changes.graph):
        return
    types = list(edit.calls_by_type.items())
    bars = [
        Bar(kind or _NO_TYPE, calls, f"{calls:+,}", "added" if calls > 0 else "removed")
        for kind, calls in types[:_MOST_BARS]
    ]
    note = f"The operators whose calls changed come to {format_ns(edit.delta_ns, signed=True)}."
    if types[_MOST_BARS:]:
        note += f" Summarised: the {_MOST_BARS} of {len(types):,} types whose time changed most."
    whole_ticks = {"dtick": 1} if max(abs(bar.length) for bar in bars) < 5 else {}
    figure = bar_rows(bars, {"title": {"text": "calls per inference"}, **whole_ticks})
    yield Chart(f"The graph, from {edit.base_calls:,} to {edit.new_calls:,} calls{suffix}", figure, note, half=True)


def _tail(changes: ModelChanges, suffix: str) -> Iterator[Chart]:
    """A change that only the slow inferences have shows as a long bar beside the median's short one."""
    latency = changes.latency
    slow = [each for each in changes.slow if each.median.ratio > 0]
    if not slow or changes.has_few_inferences:
        return
    named = [("median" if latency.shown == latency.median else _UNINTERRUPTED, latency)]
    named += [(each.figure.name, each) for each in slow]
    figure = time_bars([(name, each.delta_ns, each.verdict) for name, each in named], "change in latency", signed=True)
    note = "; ".join(f"{name} from {_span(each)}" for name, each in named)
    yield Chart(f"The tail{suffix}", figure, f"{note.capitalize()}.", half=True)


def headroom(checked: Checked) -> Iterator[Chart]:
    """A chart for each unit, so that every bar ends at the table's figure."""
    for unit, noun in _BUDGET_NOUNS.items():
        outcomes = [
            each for each in checked.worst_first if each.budget.limit.unit == unit and math.isfinite(each.headroom)
        ]
        if outcomes:
            note = f"Summarised: the worst {_MOST_BUDGETS} of {len(outcomes):,}." if outcomes[_MOST_BUDGETS:] else ""
            yield Chart(f"Headroom of each {noun}", _headroom_figure(outcomes[:_MOST_BUDGETS]), note, half=True)


def _headroom_figure(outcomes: list[Outcome]) -> dict[str, Any]:
    unit, title = outcomes[0].budget.limit.unit, "below zero is over the limit"
    if unit == "ns":
        return time_bars([(each.budget.title, each.headroom, each.status) for each in outcomes], title)
    bars = [Bar(each.budget.title, each.headroom, outcome_figures(each)[2], each.status) for each in outcomes]
    return bar_rows(bars, {"title": {"text": title}, "ticksuffix": "%" if unit == "percent" else ""})
