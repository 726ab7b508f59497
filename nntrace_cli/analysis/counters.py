"""Counters: their samples, and a summary of each."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from nntrace_cli.analysis.frames import categorical, diagnostics_frame, frame_of
from nntrace_cli.columns.arrays import Floats
from nntrace_cli.columns.sorting import split_by
from nntrace_cli.model.timeline import Series, Timeline

_TREND_POINTS = 12
_COLUMNS = ("name", "unit", "count", "min", "avg", "max", "first", "last", "sum")
_DIRECTORY_COLUMNS = ("category", "pid", "increments", "description")


@dataclass(frozen=True, repr=False)
class CounterSummary:
    counters: pd.DataFrame  # a row for each counter, declared or sampled
    trends: list[list[float]]  # for each, up to 12 averages in time order
    diagnostics: pd.DataFrame


def values_by_series(timeline: Timeline, pids: set[str] | None) -> list[tuple[Series, Floats]]:
    """Each counter of these processes (or of all), with its values in time order."""
    counters = timeline.counters
    values = split_by(counters.of_series, counters.value, len(counters.series))
    return [pair for pair in zip(counters.series, values, strict=True) if pids is None or pair[0].pid in pids]


def summarize_counters(timeline: Timeline, pids: set[str] | None) -> CounterSummary:
    rows, trends = [], []
    for series, values in values_by_series(timeline, pids):
        figures = (
            (values.min(), values.mean(), values.max(), values[0], values[-1], values.sum())
            if len(values)
            else (np.nan,) * 6
        )
        directory = (series.category, series.pid, series.increments, series.description)
        rows.append((series.name, series.unit or None, len(values), *figures, *directory))
        edges = np.unique(np.linspace(0, len(values), _TREND_POINTS + 1).astype(np.int64))
        trends.append((np.add.reduceat(values, edges[:-1]) / np.diff(edges)).tolist())
    return CounterSummary(
        frame_of(rows, _COLUMNS + _DIRECTORY_COLUMNS), trends, diagnostics_frame(timeline.diagnostics.listed())
    )


def counter_table(timeline: Timeline, pids: set[str] | None) -> pd.DataFrame:
    """A row for each sample, in time order."""
    counters = timeline.counters
    rows = np.array([pids is None or each.pid in pids for each in counters.series], np.bool_)[counters.of_series]
    texts = {
        field: categorical((getattr(each, field) or None for each in counters.series), counters.of_series[rows])
        for field in ("name", "category", "unit", "pid")
    }
    return pd.DataFrame({**texts, "time_ns": counters.time[rows], "value": counters.value[rows]})
