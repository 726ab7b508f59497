"""The verdict of a total, from those of its parts."""

from collections import defaultdict

import numpy as np

from nntrace_cli.analysis.compare.changes import CERTAIN, EXPLAINS, Change
from nntrace_cli.analysis.compare.matching import Match
from nntrace_cli.columns.arrays import Floats


def its_parts(matches: list[Match], changes: list[Change], shift: float) -> None:
    """A cell, a backend or the latency has changed beyond noise if parts of it that have make up most of its change."""
    sums = _certain_sums(matches, changes, shift)
    for position, change in enumerate(changes):
        total = (change.figure.part, "" if change.figure.part == "latency" else change.figure.name)
        # Most of the change may be in the median alone, if that is what its parts were judged by.
        delta = change.uninterrupted.delta_ns
        delta = delta if abs(delta) > EXPLAINS * abs(change.delta_ns) else change.delta_ns
        for part in ("operator", "cell") if change.verdict == "inconclusive" else ():
            made, least = sums.get((*total, part), (0, 0))
            if made / delta > EXPLAINS and change.delta_ns / delta > 0:
                near = 1 + (change.shown.ratio - 1) * min(max(least / made, 0), 1)  # as sure as those parts are
                change = change._replace(decided_by=its_parts.__name__)
                if delta > 0:
                    changes[position] = change._replace(verdict="slower", low=max(change.low, near))
                else:
                    changes[position] = change._replace(verdict="faster", high=min(change.high, near))
                break


def _certain_sums(matches: list[Match], changes: list[Change], shift: float) -> dict[tuple[str, str, str], Floats]:
    """By total and kind of part: the change that the certain parts make, and the least that they could."""
    sums: defaultdict[tuple[str, str, str], Floats] = defaultdict(lambda: np.zeros(2))
    for match, change in zip(matches, changes, strict=True):
        part = change.figure.part
        if part not in ("operator", "cell") or not (change.verdict in CERTAIN or change.base_backend):
            continue
        before, after = change.median if change.decided_by == "medians" else change.uninterrupted
        bound = {"slower": change.low, "faster": change.high}.get(change.verdict, change.shown.ratio)
        least = before * bound * shift if np.isfinite(bound) else after
        for side, amounts in ((match.new, [after, least]), (match.base, -before * shift)):
            if side:
                sums["latency", "", part] += amounts
            if side and part == "operator":
                sums["cell", "/".join(side.figure.cell), part] += amounts
                sums["backend", side.figure.backend, part] += amounts
    return sums
