"""Counters: their samples, and a summary of each."""

from operator import attrgetter

import numpy as np
import pandas as pd

from nntrace_cli.analysis.frames import categorical, diagnostics_frame, frame_of
from nntrace_cli.analysis.recordings import Recordings
from nntrace_cli.analysis.statistics import course, statistic
from nntrace_cli.model.timeline import CounterSamples

_FIGURES = {"min": "min", "avg": "avg", "max": "max", "first": "first", "last": "last", "sum": "total"}
_DIRECTORY = ("category", "pid", "increments", "description")


class CounterSummary:
    def __init__(self, recordings: Recordings) -> None:
        self._values = recordings.counters.by_series()
        rows = [
            (
                series.name,
                series.unit or None,
                len(values),
                *(statistic(values, stat) if len(values) else np.nan for stat in _FIGURES.values()),
                *attrgetter(*_DIRECTORY)(series),
            )
            for series, values in self._values
        ]
        self.counters = frame_of(rows, ("name", "unit", "count", *_FIGURES, *_DIRECTORY))  # declared or sampled
        self.diagnostics = diagnostics_frame(recordings.profile.diagnostics)

    def averages(self, counter: int, most: int) -> list[float]:
        """A counter's course, in up to `most` stretches."""
        return course(self._values[counter][1], most, "avg")


def counter_table(counters: CounterSamples) -> pd.DataFrame:
    """A row for each sample, in time order."""
    texts = {
        field: categorical((getattr(each, field) or None for each in counters.series), counters.of_series)
        for field in ("name", "category", "unit", "pid")
    }
    return pd.DataFrame({**texts, "time_ns": counters.time, "value": counters.value})
