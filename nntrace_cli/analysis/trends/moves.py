"""What stepped, in the figure that shows the step, and that figure in every build."""

import math
from collections.abc import Callable
from itertools import chain, islice
from operator import attrgetter
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from nntrace_cli.analysis.compare.changes import BothSides, Change, ModelChanges, verdict_of
from nntrace_cli.analysis.compare.matching import Match, match_parts
from nntrace_cli.analysis.compare.tails import ALL_PARTS
from nntrace_cli.analysis.figures import Figure
from nntrace_cli.analysis.frames import frame_of
from nntrace_cli.analysis.trends.histories import History
from nntrace_cli.analysis.trends.steps import Step, causes_of

type Measure = Literal["median", "uninterrupted", "delays"]

_MEASURES: dict[Measure, Callable[[Figure], float]] = {
    "median": attrgetter("typical_ns"),
    "uninterrupted": attrgetter("uninterrupted_ns"),
    "delays": lambda figure: figure.delayed_count * figure.delay_ns / max(figure.inference_count, 1),
}
_DIRECTIONS = {"slower": 1, "added": 1, "faster": -1, "removed": -1}


class Move(NamedTuple):
    change: Change
    measure: Measure
    levels: BothSides  # these always differ in the way that the verdict says
    is_rescaled: bool = False  # the earlier level is at the machine's later speed, which hid the step

    @property
    def verdict(self) -> str:
        return verdict_of(_DIRECTIONS[self.change.verdict])

    @property
    def is_latency(self) -> bool:
        return self.change.figure.part == "latency"


def moves_of(changes: ModelChanges) -> list[Move]:
    """The latency if it stepped, and the main cause if there is one. A step has at least one of them."""
    return [move_of(each) for each in (changes.latency, *causes_of(changes)[:1]) if each.verdict in _DIRECTIONS]


def move_of(change: Change) -> Move:
    if change.figure.part == "tail":  # it may be as slow as before, and more often
        delays = np.subtract(change.median, change.uninterrupted) * (change.base_share, change.new_share)
        return Move(change, "delays", BothSides(*delays.tolist()))
    direction, shown = _DIRECTIONS[change.verdict], change.shown
    measure: Measure = "uninterrupted" if change.median != shown == change.uninterrupted else "median"
    if shown.delta_ns * direction > 0:
        return Move(change, measure, shown)
    if change.uninterrupted.delta_ns * direction > 0:
        return Move(change, "uninterrupted", change.uninterrupted)
    return Move(change, measure, BothSides(shown.new_ns - change.excess_ns, shown.new_ns), is_rescaled=True)


def course_of(history: History, step: Step, move: Move) -> pd.DataFrame:
    """A row for each build: the median, least and most of its traces. They are NaN where it lacks the part."""
    builds = [[each.figures for each in own] for own in history.builds.values()]
    before, after = list(chain(*builds[: step.build])), list(chain(*builds[step.build :]))
    figures: list[Figure | None] = []
    match = next((each for each in match_parts(before, after) if _is_of(each, move.change)), Match(None, None))
    for side, traces in ((match.base, before), (match.new, after)):
        figures += side.by_trace if side else [None] * len(traces)
    times = (_MEASURES[move.measure](each) if each else math.nan for each in figures)
    rows = [(name, ns) for name, own in history.builds.items() for ns in islice(times, len(own))]
    by_build = frame_of(rows, ["build", "ns"]).groupby("build", sort=False)["ns"]
    return by_build.agg(traces="count", ns="median", min_ns="min", max_ns="max").reset_index()


def _is_of(match: Match, change: Change) -> bool:
    own, wanted = match.figure, change.figure
    if wanted.part == "latency" or (wanted.part, wanted.name) == ("tail", ALL_PARTS):
        return own.part == "latency"
    kinds = ("operator", "cell") if wanted.part == "tail" else (wanted.part,)
    return own.part in kinds and own.title == wanted.title
