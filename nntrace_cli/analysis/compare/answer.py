"""The answer of a comparison, and what a reader should know beside it."""

from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from nntrace_cli.analysis.compare.changes import EXPLAINS, STANDS_OUT, Change, ModelChanges, verdict_of
from nntrace_cli.analysis.compare.diff import Comparison
from nntrace_cli.analysis.compare.noise import CEILING, Tolerance
from nntrace_cli.analysis.finding import Finding, offset
from nntrace_cli.analysis.repeats import missing_repeats


def answer(comparison: Comparison) -> Finding:
    """For the model with the worst news. A changed graph is certain, so it comes first."""

    def badness(title: str) -> tuple[bool, bool, bool, float]:
        own = comparison.changes[title]
        return own.regressed, bool(own.graph), own.latency.verdict != "unchanged", abs(own.latency.delta_ns)

    title = max(comparison.changes, key=badness)
    changes = comparison.changes[title]
    # Whatever fails a gate comes first, even if the whole got faster.
    signs = (-1, 1) if changes.latency.verdict == "faster" and not changes.regressed else (1, -1)
    movement = next(filter(None, (_movement(changes, sign) for sign in signs)), None)
    finding = movement or _doubt(changes, comparison.tolerance)
    if changes.graph:
        others = (
            each
            for each in [*changes.causes(), changes.latency, *changes.of("setup")]
            if each.decided_by != "its_parts"
        )
        slower = [each for each in others if each.verdict == "slower"]
        finding = Finding("graph_changed", graph=changes.graph, also_slower=slower[0] if slower else None)
    return Finding(finding.code, title, latency=changes.latency, **finding.figures)


def _movement(changes: ModelChanges, sign: int) -> Finding | None:
    latency, causes = changes.latency, changes.causes(sign)
    if latency.decided_by == "some_processes":
        return Finding("some_processes")
    is_in_the_tail = changes.tail.verdict == verdict_of(sign) and causes and causes[0].figure.run_share < EXPLAINS
    if causes and (causes[0].figure.part == "tail" or is_in_the_tail):
        return Finding("tail_moved", cause=causes[0], tail=changes.tail)
    share = causes[0].delta_ns / latency.delta_ns if causes and latency.delta_ns else 0
    is_spread = not causes or (share < EXPLAINS and 1 / STANDS_OUT < causes[0].shown.ratio / changes.shift < STANDS_OUT)
    if is_spread and latency.verdict == verdict_of(sign):
        is_waiting = latency.uninterrupted.delta_ns / latency.delta_ns < 1 - EXPLAINS
        return Finding("waiting_moved" if is_waiting else "all_moved")
    if causes:
        return _part_moved(changes, causes[0])
    if changes.tail.verdict == verdict_of(sign):
        return Finding("tail_moved", cause=None, tail=changes.tail)
    slower = [change for change in changes.parts if change.verdict == "slower"]
    if not slower:
        return None
    return Finding("set_up_moved" if slower[0].figure.part == "setup" else "part_moved", cause=slower[0])


def _part_moved(changes: ModelChanges, cause: Change) -> Finding:
    """With its share of the change; or, where the rest went the other way, with what offset it."""
    latency = changes.latency
    if not (rest := offset(latency.delta_ns, cause.delta_ns)):
        return Finding("part_moved", cause=cause, share=cause.delta_ns / latency.delta_ns if latency.delta_ns else 0)
    if (cause.shown, latency.shown) not in (
        (cause.median, latency.median),
        (cause.uninterrupted, latency.uninterrupted),
    ):
        # A median and an uninterrupted time cannot be subtracted.
        return Finding("part_moved", cause=cause)
    opposed = (each for each in changes.causes(1 if rest > 0 else -1) if each.figure.part == cause.figure.part)
    against = next((each for each in opposed if each.delta_ns / rest > EXPLAINS), None)
    return Finding("part_offset", cause=cause, against=against, rest_ns=rest - (against.delta_ns if against else 0))


def _suspects(changes: ModelChanges) -> list[Change]:
    return list(filter(changes.is_suspect, changes.of("operator") + changes.of("cell")))


def _doubt(changes: ModelChanges, tolerance: Tolerance) -> Finding:
    if changes.processor_remarks and changes.latency.verdict != "unchanged":
        return Finding("other_conditions", why=changes.processor_remarks[0].code)
    if suspects := _suspects(changes):
        return Finding("part_in_doubt", cause=suspects[0])
    if changes.latency.verdict == "unchanged":
        return Finding("no_change")
    if abs(changes.latency.uninterrupted.ratio - 1) <= tolerance.threshold:
        return Finding("only_interruptions", tail=changes.tail)
    return Finding("latency_in_doubt")


def remarks(comparison: Comparison) -> Iterator[Finding]:
    tolerance, all_changes = comparison.tolerance, comparison.changes.values()
    for title, changes in comparison.changes.items():
        yield from (Finding(each.code, title, **each.figures) for each in _model_remarks(changes, tolerance))
    yield from comparison.reading_remarks
    yield from comparison.mix_remarks
    if comparison.bounds:
        yield comparison.bounds
    if any(each.latency.verdict == "inconclusive" or _suspects(each) for each in all_changes):
        yield next_step(max(all_changes, key=attrgetter("has_few_inferences")), tolerance)
    sides = {
        "base": (comparison.base_models, comparison.base_traces),
        "new": (comparison.new_models, comparison.new_traces),
    }
    for side, (subjects, traces) in sides.items():
        for each in missing_repeats(subjects):
            yield Finding("partly_recorded", title=each.title, count=len(each.repeats), traces=traces, side=side)


def next_step(changes: ModelChanges | None, tolerance: Tolerance) -> Finding:
    if tolerance.noise is not None or (changes and changes.has_few_inferences):
        return Finding("record_more_inferences")
    pairs = changes and changes.conditions.pairs
    return Finding("record_more_pairs", pairs=len(pairs.new)) if pairs else Finding("record_pairs")


def _model_remarks(changes: ModelChanges, tolerance: Tolerance) -> Iterator[Finding]:
    operators, moves = changes.of("operator"), defaultdict(list)
    for change in operators:
        if change.base_backend:
            moves[change.base_backend, change.figure.backend].append(change.figure.title)
    yield from changes.processor_remarks
    if changes.is_interrupted and not changes.processor_remarks:
        yield Finding("interrupted", latency=changes.latency)
    for (old, new), titles in moves.items():
        yield Finding("operators_moved", operators=titles, base=old, new=new)
    for side, speeds in zip(("base", "new"), changes.conditions.speeds, strict=True):
        if slow := np.count_nonzero(speeds - speeds.min() > np.log(CEILING)):
            yield Finding("unlike_repeats", count=slow, traces=len(speeds), side=side, ratio=np.exp(np.ptp(speeds)))
    if abs(shift := changes.shift - 1) > tolerance.threshold:
        yield Finding("moved_together", shift=shift, is_in_doubt=changes.latency.verdict == "inconclusive")
    if not changes.graph and all(
        sum(each.verdict == kind for each in operators) > len(operators) / 3 for kind in ("added", "removed")
    ):
        yield Finding("few_matches")
    if renamed := [change.matched_by for change in operators if change.matched_by != "identity"]:
        yield Finding("renamed", count=len(renamed), matched_by=sorted(set(renamed)))
