"""The matched parts of one model as columns, and the cases that the rules of noise judge."""

import math
from itertools import compress

import numpy as np

from nntrace_cli.analysis.compare.changes import BothSides
from nntrace_cli.analysis.compare.columns import FigureTable
from nntrace_cli.analysis.compare.delays import Delays
from nntrace_cli.analysis.compare.matching import match_parts
from nntrace_cli.analysis.compare.noise import (
    FEWEST_PAIRS,
    RULES_WITH_WAITING,
    Case,
    Conditions,
    Judged,
    Tolerance,
    TracePairs,
    judge,
)
from nntrace_cli.analysis.compare.processors import Processors
from nntrace_cli.analysis.figures import Figure
from nntrace_cli.analysis.statistics import medians_of
from nntrace_cli.columns.arrays import Bools, Floats, bools, ints, mask_of

SMALLEST_PART = 0.002  # of the latency. Cold caches move any part by this much, so a smaller one is never accused.
ENOUGH_PARTS = 3  # for their median to be the machine's speed
_BETWEEN_OPERATORS = 0.08  # a busy machine moves the runtime's own time more than an operator's
_INTERRUPTED = 1.5  # the median latency over its uninterrupted time


class Parts:
    def __init__(
        self,
        base: list[list[Figure]],
        new: list[list[Figure]],
        tolerance: Tolerance,
        paired: TracePairs | None,
        processors: Processors,
    ) -> None:
        self.matches, self.tolerance, self.repeats = match_parts(base, new), tolerance, min(len(base), len(new))
        self.figures = [each.figure for each in self.matches]
        self.kind = np.array([each.part for each in self.figures])
        self.latency = int(np.argmax(self.kind == "latency"))
        self.base = FigureTable([each.base for each in self.matches], len(base))
        self.new = FigureTable([each.new for each in self.matches], len(new))
        self.sides = self.base, self.new
        self.delays = [Delays(side, self.figures) for side in self.sides]

        self.before, self.after = (side.median("uninterrupted_ns") for side in self.sides)
        self.size = np.fmax(*(side / max(side[self.latency], 1) for side in (self.before, self.after)))
        self.is_on_both = self.base.has & self.new.has
        self.is_single = (self.kind == "setup") | np.logical_or(
            *(side.median("typical_of_few") > 0 for side in self.sides)
        )
        self.reference = self._choose_reference()
        crowding = np.log(self.of_latency("steady_mean_ns").ratio / self.of_latency("uninterrupted_ns").ratio)
        self.conditions = Conditions(
            self._speeds("uninterrupted_ns"),
            paired if paired and len(paired.new) >= FEWEST_PAIRS else None,
            any(each.is_crowded for each in self.delays) or processors.are_uneven,
            float(np.nan_to_num(crowding)),
        )
        if self.conditions.pairs is None:  # in pairs, a lasting difference in the clock is the build's doing
            self.conditions = self.conditions._replace(excuses=processors.excuses)

    def of_latency(self, field: str) -> BothSides:
        return BothSides(*(float(side.median(field)[self.latency]) for side in self.sides))

    def over_all_traces(self, field: str) -> BothSides:
        """The mean, which shows a change in only some of them."""
        return BothSides(*(float(side[field][:, self.latency].mean()) for side in self.sides))

    @property
    def is_interrupted(self) -> bool:
        """Whether the median latency of a side says more of the machine than of the build."""
        medians, lows = self.of_latency("typical_ns"), self.of_latency("uninterrupted_ns")
        return self.conditions.is_crowded and any(
            each > _INTERRUPTED * low for each, low in zip(medians, lows, strict=True)
        )

    @property
    def median_shift(self) -> float:
        return math.exp(Conditions(self._speeds("typical_ns")).shift)

    def threshold(self, times: BothSides) -> bool:
        """Whether it moved too little to matter."""
        share = max(self.tolerance.threshold, self.tolerance.noise or 0)
        return bool(abs(times.delta_ns) <= max(share * times.base_ns, SMALLEST_PART / 2 * self.before[self.latency]))

    def pair_rises(self) -> Floats:
        fields = "uninterrupted_ns", "typical_ns", "tail_ns", "steady_mean_ns"
        base, new = (
            np.log([side[field][traces, self.latency].clip(1) for field in fields])
            for side, traces in zip(self.sides, self.conditions.pairs or TracePairs(ints(), ints()), strict=True)
        )
        return np.asarray(new - base)

    def _choose_reference(self) -> Bools:
        """Parts that do not overlap, to tell how fast the machine ran."""
        is_sizable = (np.minimum(self.before, self.after) > 0) & (self.size >= SMALLEST_PART)
        operators: Bools = is_sizable & (self.kind == "operator")
        if np.count_nonzero(operators) >= ENOUGH_PARTS:
            return operators
        held = {each.cell for each in compress(self.figures, operators)}
        cells: Bools = is_sizable & (self.kind == "cell")
        mixed = operators | (cells & bools(each.cell not in held for each in self.figures))
        return next((each for each in (mixed, cells) if each.sum() > 1), mask_of(ints([self.latency]), len(cells)))

    def _speeds(self, field: str) -> list[Floats]:
        base, new = (np.log(side[field][:, self.reference].clip(1)) for side in self.sides)
        if base.shape[1] == 2:  # their median would take in half of a change to one
            steadier = np.argsort(np.abs(medians_of(new) - medians_of(base)))[:1]
            base, new = base[:, steadier], new[:, steadier]
        return [medians_of((side - medians_of(base)).T) for side in (base, new)]

    def case(self, chosen: Bools, figure: str) -> Case:
        """Of the parts' `uninterrupted` or `typical` times."""
        times = [side[f"{figure}_ns"][:, chosen].clip(1) for side in self.sides]
        errors = [side[f"{figure}_error"][:, chosen] for side in self.sides]
        # A single value holds all that interrupted it.
        stalls = np.nan_to_num(np.log(max(np.divide(self.of_latency("tail_ns"), self.of_latency("uninterrupted_ns")))))
        jitter = SMALLEST_PART / self.size.clip(SMALLEST_PART) + self.is_single * stalls / 2
        jitter += _BETWEEN_OPERATORS * (
            (self.kind == "cell") & np.isnan(self.new.median("calls")) & (self.kind == "operator").any()
        )
        conditions = self.conditions._replace(speeds=self._speeds(f"{figure}_ns"))
        return conditions.case(
            self.tolerance, times, errors, self.is_single[chosen], (self.kind == "latency")[chosen], jitter[chosen]
        )

    def with_waiting(self, field: str) -> Judged:
        """A figure of the latency, interruptions and all."""
        times, errors = ([side[each][:, [self.latency]] for side in self.sides] for each in (field, "typical_error"))
        case = self.conditions.case(self.tolerance, times, errors, self.is_single[[self.latency]], bools([True]))
        return judge(case, RULES_WITH_WAITING)
