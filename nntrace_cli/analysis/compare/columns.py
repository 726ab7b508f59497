"""One side's figures as tables, with a row for each trace and a column for each part."""

from collections.abc import Sequence
from operator import attrgetter

import numpy as np

from nntrace_cli.analysis.compare.matching import PartTimes
from nntrace_cli.analysis.statistics import medians_of
from nntrace_cli.columns.arrays import Floats, bools

_FIELDS = (
    *("typical_ns", "typical_error", "typical_of_few", "uninterrupted_ns", "uninterrupted_error"),
    *(
        "inference_count",
        "delayed_count",
        "delay_ns",
        "preempted_share",
        "calls",
        "has_steady_calls",
        "stall_ns",
        "tail_ns",
        "steady_mean_ns",
    ),
)
_numbers = attrgetter(*_FIELDS)
_ABSENT = (0,) * len(_FIELDS)


class FigureTable:
    """A part that a trace lacks is 0 there."""

    def __init__(self, parts: Sequence[PartTimes | None], traces: int) -> None:
        self.has = bools(each is not None for each in parts)
        numbers = [
            [_numbers(each) if each else _ABSENT for each in (part.by_trace if part else [None] * traces)]
            for part in parts
        ]
        tables = np.array(numbers, float).reshape(len(parts), traces, -1).T
        self._tables = dict(zip(_FIELDS, tables, strict=True))
        self._medians = dict(zip(_FIELDS, np.where(self.has, medians_of(tables.swapaxes(0, 1)), np.nan), strict=True))

    def __getitem__(self, field: str) -> Floats:
        table: Floats = self._tables[field]
        return table

    def median(self, field: str) -> Floats:
        """Over the traces. NaN for a part that none has."""
        medians: Floats = self._medians[field]
        return medians
