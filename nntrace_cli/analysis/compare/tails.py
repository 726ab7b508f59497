"""Changes in the slow inferences, which neither a median nor uninterrupted time shows."""

import math

import numpy as np

from nntrace_cli.analysis.compare.changes import CERTAIN, EXPLAINS, STANDS_OUT, BothSides, Change, verdict_of
from nntrace_cli.analysis.compare.delays import is_more_often
from nntrace_cli.analysis.compare.noise import judge
from nntrace_cli.analysis.compare.parts import Parts
from nntrace_cli.analysis.statistics import ERROR_OF_FEW, OUTVOTES_A_STALL

ALL_PARTS = "most parts at once"


def tail(parts: Parts) -> list[Change]:
    """A row for each part that has delays of its own on either side, with its time in the inferences that do."""
    base, new = parts.delays
    chosen = np.flatnonzero((base.is_own | new.is_own) & parts.is_on_both)
    if not len(chosen):
        return []
    slow = [(side["uninterrupted_ns"] + side["delay_ns"])[:, chosen] for side in parts.sides]
    errors = [1 / np.sqrt(side["delayed_count"][:, chosen].clip(1)) * ERROR_OF_FEW for side in parts.sides]
    are_few = np.minimum(*(side.median("delayed_count") for side in parts.sides))[chosen] < OUTVOTES_A_STALL
    case = parts.conditions._replace(is_crowded=True).case(
        parts.tolerance, slow, errors, are_few, np.zeros_like(are_few)
    )
    longer = judge(case).direction * (base.is_own & new.is_own)[chosen]
    more_often = (1 * is_more_often(new, base) - is_more_often(base, new))[chosen]
    return [
        _part_change(parts, part, direction)
        for part, direction in zip(chosen.tolist(), np.sign(longer + more_often).tolist(), strict=True)
    ]


def _part_change(parts: Parts, part: int, direction: float) -> Change:
    figure, shares = parts.figures[part], [float(each.own_share[part]) for each in parts.delays]
    usual = BothSides(float(parts.before[part]), float(parts.after[part]))
    delays = [float(each.delay_ns[part]) if each.is_own[part] else 0 for each in parts.delays]
    slow = BothSides(usual.base_ns + delays[0], usual.new_ns + delays[1])
    before, after = (share * delay for share, delay in zip(shares, delays, strict=True))
    verdict = verdict_of(direction)
    # A part that takes up to three times as long now and then may only have met cold memory.
    is_large = max(delays) > min(
        2 * usual.base_ns, max(EXPLAINS, parts.tolerance.threshold) * parts.before[parts.latency]
    )
    if (after - before) * direction <= 0 or not is_large:
        verdict = "unchanged" if abs(after - before) <= parts.tolerance.threshold * before else "inconclusive"
    name = ALL_PARTS if figure.part == "latency" else figure.title
    decided_by = {"unchanged": "threshold", "inconclusive": ""}.get(verdict, tail.__name__)
    row = Change(figure._replace(part="tail", name=name, scope=""), slow, usual, slow, verdict, decided_by)
    return row._replace(excess_ns=after - before, base_share=shares[0], new_share=shares[1])


def latency_tail(parts: Parts, latency: Change, tails: list[Change]) -> Change:
    """p90 holds interruptions, so only pairs, a stated noise or the changes beneath it can confirm it."""
    times = parts.of_latency("tail_ns")
    sign = np.sign(times.delta_ns)
    row = Change(
        latency.figure._replace(part="tail", name="p90"), times, latency.uninterrupted, times, "inconclusive", ""
    )
    if math.isnan(times.ratio):
        return row
    if parts.threshold(times):
        return row._replace(verdict="unchanged", decided_by="threshold")
    verdict = verdict_of(sign)
    if any(each.verdict == verdict and each.delta_ns / times.delta_ns > EXPLAINS for each in (latency, *tails)):
        return row._replace(verdict=verdict, decided_by="its_parts")
    if (judged := parts.with_waiting("tail_ns")).direction[0] == sign:
        return row._replace(verdict=verdict, decided_by=judged.rule[0], low=judged.low[0], high=judged.high[0])
    return row


def with_waiting(parts: Parts, latency: Change, slowest: Change, tails: list[Change]) -> Change:
    """Waiting that the build causes looks like interruptions. Pairs can confirm it, and nothing can rule it out."""
    judged, by_median = parts.with_waiting("typical_ns"), latency._replace(shown=latency.median)
    [direction], [low], [high], [rule] = judged
    if latency.verdict != "slower" and (direction > 0 or (direction and latency.verdict != "faster")):
        return by_median._replace(verdict=verdict_of(direction), decided_by=rule, low=low, high=high)
    if latency.verdict in CERTAIN:
        return latency
    verdict, has_moved = verdict_of(latency.median.delta_ns), not parts.threshold(latency.median)
    in_most = [
        each.delta_ns for each in tails if each.verdict == verdict and max(each.base_share, each.new_share) > EXPLAINS
    ]
    if has_moved and sum(in_most) / latency.median.delta_ns > EXPLAINS:
        return by_median._replace(verdict=verdict, decided_by="its_parts")
    could_hide = parts.conditions.is_crowded and latency.median.delta_ns != 0 and parts.tolerance.noise is None
    if could_hide or has_moved or (slowest.verdict != "unchanged" and slowest.shown.ratio > STANDS_OUT):
        return latency._replace(verdict="inconclusive", decided_by="")
    return latency
