"""Changes in the slow inferences, which neither a median nor uninterrupted time shows."""

import math

import numpy as np

from nntrace_cli.analysis.compare.changes import CERTAIN, EXPLAINS, STANDS_OUT, BothSides, Change, verdict_of
from nntrace_cli.analysis.compare.delays import added_to, at_percentile, is_more_often
from nntrace_cli.analysis.compare.noise import CEILING, judge
from nntrace_cli.analysis.compare.parts import Parts
from nntrace_cli.analysis.statistics import ERROR_OF_FEW, OUTVOTES_A_STALL

ALL_PARTS = "most parts at once"
_TAIL_FIGURES = {"p90": ("tail_ns", "p90"), "avg": ("steady_mean_ns", "mean")}


def tail(parts: Parts) -> list[Change]:
    """A row for each part that has delays of its own on either side, with its time in the inferences that do."""
    base, new = parts.delays
    chosen = np.flatnonzero((base.is_own | new.is_own) & parts.is_on_both)
    if not len(chosen):
        return []
    slow = [
        (side["uninterrupted_ns"] + np.where(side["delayed_count"] > 0, side["delay_ns"], own.delay_ns))[:, chosen]
        for side, own in zip(parts.sides, parts.delays, strict=True)
    ]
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
    # A short delay now and then may only be cold memory.
    whole = parts.before[parts.latency]
    is_large = max(delays) > max(np.clip(2 * usual.base_ns, whole / 4, whole / 2), parts.tolerance.threshold * whole)
    if (after - before) * direction <= 0 or not is_large:
        verdict = "unchanged" if abs(after - before) <= parts.tolerance.threshold * before else "inconclusive"
    name = ALL_PARTS if figure.part == "latency" else figure.title
    decided_by = {"unchanged": "threshold", "inconclusive": ""}.get(verdict, tail.__name__)
    row = Change(figure._replace(part="tail", name=name, scope=""), slow, usual, slow, verdict, decided_by)
    return row._replace(excess_ns=after - before, base_share=shares[0], new_share=shares[1])


def latency_tail(parts: Parts, latency: Change, changes: list[Change], stat: str) -> Change:
    """p90 and the mean hold interruptions, so only pairs, a stated noise or the changes beneath can confirm them."""
    field, name = _TAIL_FIGURES[stat]
    times = parts.of_latency(field)
    row = Change(
        latency.figure._replace(part="tail", name=name), times, latency.uninterrupted, times, "inconclusive", ""
    )
    if math.isnan(times.ratio):
        return row
    if parts.threshold(times):
        return row._replace(verdict="unchanged", decided_by="threshold")
    verdict = verdict_of(times.delta_ns)
    whole = latency.delta_ns if latency.verdict == verdict else 0
    if max(whole / times.delta_ns, certain_change(changes, stat) / times.delta_ns) > EXPLAINS:
        return row._replace(verdict=verdict, decided_by="its_parts")
    [direction], [low], [high], [rule] = parts.with_waiting(field)
    return row._replace(verdict=verdict, decided_by=rule, low=low, high=high) if direction * times.delta_ns > 0 else row


def certain_change(changes: list[Change], stat: str) -> float:
    """What the parts whose change is beyond noise add to a statistic of the inferences."""
    certain = [each for each in changes if each.verdict in CERTAIN]
    sums = (
        sum(each.excess_ns * at_percentile(stat, each.figure) for each in certain if each.figure.part == kind)
        for kind in ("operator", "cell")
    )
    return max(sums, key=abs) + sum(_added_by_tail(stat, each) for each in certain if each.figure.part == "tail")


def _added_by_tail(stat: str, change: Change) -> float:
    if stat in ("first", "last"):
        return 0
    delays = np.subtract(change.median, change.uninterrupted)
    before, after = added_to(stat, np.array([change.base_share, change.new_share]), delays)
    return float(after - before)


def with_waiting(parts: Parts, latency: Change, slow: list[Change], tails: list[Change]) -> Change:
    """Waiting that the build causes looks like interruptions. Pairs can confirm it, and nothing can rule it out."""
    judged, by_median = parts.with_waiting("typical_ns"), latency._replace(shown=latency.median)
    [direction], [low], [high], [rule] = judged
    if latency.verdict != "slower" and (direction > 0 or (direction and latency.verdict != "faster")):
        shown = parts.over_all_traces("typical_ns") if parts.threshold(latency.median) else latency.median
        return latency._replace(shown=shown, verdict=verdict_of(direction), decided_by=rule, low=low, high=high)
    if latency.verdict in CERTAIN:
        return latency
    verdict, has_moved = verdict_of(latency.median.delta_ns), not parts.threshold(latency.median)
    in_most = [
        each.delta_ns for each in tails if each.verdict == verdict and max(each.base_share, each.new_share) > EXPLAINS
    ]
    if has_moved and sum(in_most) / latency.median.delta_ns > EXPLAINS:
        return by_median._replace(verdict=verdict, decided_by="its_parts")
    could_hide = parts.conditions.is_crowded and latency.median.delta_ns != 0 and parts.tolerance.noise is None
    could_hide |= not parts.threshold(
        BothSides(latency.median.base_ns, latency.median.new_ns + parts.conditions.excuses[0].ns)
    )
    if could_hide or has_moved or any(each.verdict != "unchanged" and each.shown.ratio > STANDS_OUT for each in slow):
        return latency._replace(verdict="inconclusive", decided_by="")
    return latency


def some_processes(parts: Parts, latency: Change) -> Change:
    """A median over the traces hides those that are slower than any machine could make them."""
    before, after = (side["uninterrupted_ns"][:, parts.latency] for side in parts.sides)
    usual = float(parts.before[parts.latency])
    limit = max(CEILING * usual, STANDS_OUT * before.max()) * np.exp(parts.conditions.excuses[1].of(usual))
    if latency.verdict == "slower" or not (count := np.count_nonzero(after > limit)):
        return latency
    if count == 1 or parts.conditions.is_crowded or parts.is_single[parts.latency]:
        return latency._replace(verdict="inconclusive", decided_by="")
    shown = BothSides(usual, float(np.median(after[after > limit])))
    return latency._replace(
        shown=shown, verdict="slower", decided_by=some_processes.__name__, low=math.nan, high=math.nan
    )
