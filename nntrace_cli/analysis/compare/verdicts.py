"""A verdict for every part of one model."""

import math
from operator import attrgetter

import numpy as np

from nntrace_cli.analysis.compare.changes import (
    NOTABLE,
    BothSides,
    Change,
    ModelChanges,
    Verdict,
    verdict_of,
)
from nntrace_cli.analysis.compare.columns import FigureTable
from nntrace_cli.analysis.compare.graphs import graph
from nntrace_cli.analysis.compare.matching import Match
from nntrace_cli.analysis.compare.noise import (
    CEILING,
    RULES_FOR_MEDIANS,
    Judged,
    Tolerance,
    TracePairs,
    judge,
)
from nntrace_cli.analysis.compare.parts import ENOUGH_PARTS, SMALLEST_PART, Parts
from nntrace_cli.analysis.compare.processors import NOT_KNOWN, Processors
from nntrace_cli.analysis.compare.tails import latency_tail, some_processes, tail, with_waiting
from nntrace_cli.analysis.compare.totals import its_parts
from nntrace_cli.analysis.figures import Figure
from nntrace_cli.analysis.statistics import OUTVOTES_A_STALL, STALL_NS, medians_of
from nntrace_cli.columns.arrays import Bools, Floats

_SELDOM = 0.25  # of the inferences


def compare_figures(
    base: list[list[Figure]],
    new: list[list[Figure]],
    tolerance: Tolerance,
    paired: TracePairs | None = None,
    processors: Processors = NOT_KNOWN,
) -> ModelChanges:
    """Each side holds the figures of one model, for each of its traces."""
    parts = Parts(base, new, tolerance, paired, processors)
    judged = _judged(parts)
    shift = _machine_ratio(parts, judged)
    changes = _changes(parts, judged, shift)
    its_parts(parts.matches, changes, shift)
    tails = tail(parts)
    whole = some_processes(parts, changes[parts.latency])
    slow = [latency_tail(parts, whole, changes + tails, stat) for stat in ("p90", "avg")]
    graph_change = graph(changes, _has_steady_calls(parts).tolist())
    whole = with_waiting(parts, whole, slow, tails)
    del changes[parts.latency]
    sides = (side for match in parts.matches for side in (match.base, match.new) if side)
    return ModelChanges(
        whole,
        sorted([*changes, *tails], key=attrgetter("rank")),
        slow,
        graph_change,
        parts.conditions,
        1 if parts.is_interrupted else parts.median_shift,
        parts.is_interrupted,
        bool(parts.is_single[parts.latency]),
        parts.pair_rises(),
        {each.figure.cell for each in sides if each.figure.part == "operator"},
        processors.remarks,
    )


def _judged(parts: Parts) -> Judged:
    count = len(parts.figures)
    judged = Judged(np.zeros(count), np.full(count, np.nan), np.full(count, np.nan), np.full(count, "", object))
    can_accuse = parts.is_on_both & ~_is_too_small(parts)
    # The small ones are judged apart, only for their intervals, so that their number costs the others nothing.
    for chosen in filter(np.any, (parts.is_on_both & ~can_accuse, can_accuse)):
        for column, own in zip(judged, judge(parts.case(chosen, "uninterrupted")), strict=True):
            column[chosen] = own
    judged.direction[~can_accuse], judged.rule[~can_accuse] = 0, ""
    medians(parts, judged, can_accuse)
    return judged


def _is_too_small(parts: Parts) -> Bools:
    is_alone = parts.repeats == 1 and parts.tolerance.noise is None
    too_small: Bools = parts.size < (NOTABLE if is_alone else SMALLEST_PART)
    most_moved = abs(parts.conditions.shift) > math.log(CEILING) and parts.reference.sum() >= ENOUGH_PARTS
    could_be_a_stall = parts.is_single if is_alone and not most_moved else parts.kind == "setup"
    if parts.repeats < OUTVOTES_A_STALL:
        too_small |= could_be_a_stall & (np.abs(parts.after - parts.before) < STALL_NS)
    if is_alone and not most_moved:
        stall_ns = np.where(parts.after > parts.before, parts.new.median("stall_ns"), parts.base.median("stall_ns"))
        too_small |= np.abs(parts.after - parts.before) < stall_ns
    return too_small


def medians(parts: Parts, judged: Judged, can_accuse: Bools) -> None:
    """A part may be slower in most inferences and keep its good runs. If it is seldom delayed, its median shows it."""
    is_leaf = (parts.kind == "operator") | ((parts.kind == "cell") & np.isnan(parts.new.median("calls")))
    # With repeats to vouch for it, a part's own delays do not count against its median.
    counts = [each.count - each.own_count * each.is_own * (parts.repeats > 1) for each in parts.delays]
    is_seldom_delayed = np.logical_and(
        *(count <= _SELDOM * each.inferences for count, each in zip(counts, parts.delays, strict=True))
    )
    is_seldom_delayed &= ~(np.fmax(*(side.median("preempted_share") for side in parts.sides)) > _SELDOM)
    chosen = can_accuse & is_leaf & is_seldom_delayed & (judged.direction == 0)
    if chosen.any():
        second = judge(parts.case(chosen, "typical"), RULES_FOR_MEDIANS)
        second.rule[:] = medians.__name__
        decided = second.direction != 0
        for column, own in zip(judged, second, strict=True):
            column[np.flatnonzero(chosen)[decided]] = own[decided]


def _machine_ratio(parts: Parts, judged: Judged) -> float:
    """How much of the change in everything may be the machine's."""
    shift = parts.conditions.shift
    is_known = parts.tolerance.noise is not None or parts.conditions.pairs is not None
    return 1 if is_known or medians_of(judged.direction[parts.reference]) * shift > 0 else math.exp(shift)


def _adding_up(parts: Parts, typical: Floats) -> Floats:
    """Medians do not add up, so cells are scaled until they do."""
    total = np.nansum(typical[parts.kind == "cell"])
    if parts.new["stall_ns"][:, parts.kind == "cell"].any():  # means of operators, which leave the runtime out
        return typical
    return np.where(parts.kind == "cell", typical * (typical[parts.latency] / total), typical) if total else typical


def _has_steady_calls(parts: Parts) -> Bools:
    def is_steady(side: FigureTable) -> Bools:
        steady: Bools = ~side.has | (side["has_steady_calls"].all(axis=0) & (np.ptp(side["calls"], axis=0) == 0))
        return steady

    return is_steady(parts.base) & is_steady(parts.new)


def _changes(parts: Parts, judged: Judged, shift: float) -> list[Change]:
    is_interrupted = parts.is_interrupted
    columns = (
        *(_adding_up(parts, side.median("typical_ns")) for side in parts.sides),
        parts.before,
        parts.after,
        *(medians_of(side["calls"]) for side in parts.sides),
        *judged,
    )
    changes = []
    for match, *row in zip(parts.matches, *(each.tolist() for each in columns), strict=True):
        median, low_times, calls = BothSides(*row[:2]), BothSides(*row[2:4]), row[4:6]
        direction, low, high, rule = row[6:]
        tested = median if rule == medians.__name__ else low_times
        hides_it = direction and (median.delta_ns * direction < 0 or parts.threshold(median))
        shown = tested if is_interrupted or hides_it else median
        verdict, rule = _verdict(parts, match, direction, rule, [low_times, shown])
        figure, old = match.figure, match.base.figure if match.base else match.figure
        low, high = min(shown.ratio, low), max(shown.ratio, high)
        changes.append(
            Change(figure, median, low_times, shown, verdict, rule, low, high, tested.beyond(shift), *calls)._replace(
                base_name=old.name if match.matched_by != "identity" else "",
                base_backend=old.backend if figure.backend not in (old.backend, "") else "",
                matched_by=match.matched_by,
            )
        )
    return changes


def _verdict(parts: Parts, match: Match, direction: float, rule: str, figures: list[BothSides]) -> tuple[Verdict, str]:
    if not match.base or not match.new:
        return "added" if match.new else "removed", graph.__name__
    if direction:
        return verdict_of(direction), rule
    return ("unchanged", "threshold") if all(parts.threshold(each) for each in figures) else ("inconclusive", "")
