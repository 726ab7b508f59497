"""The answer of a comparison, and what a reader should know beside it."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from nntrace_cli.analysis.compare.changes import EXPLAINS, Change, ModelChanges
from nntrace_cli.analysis.compare.diff import Comparison
from nntrace_cli.analysis.compare.noise import PART_CEILING, Tolerance
from nntrace_cli.analysis.finding import Finding
from nntrace_cli.analysis.repeats import missing_repeats

_LIKE_THE_REST = 0.1  # the logarithm of a part's ratio over the shift of everything


def answer(comparison: Comparison) -> Finding:
    """For the model with the worst news."""

    def badness(title: str) -> tuple[bool, bool, float]:
        changes = comparison.changes[title]
        return changes.regressed, changes.latency.verdict != "unchanged", abs(changes.latency.delta_ns)

    title = max(comparison.changes, key=badness)
    changes = comparison.changes[title]
    # Whatever fails a gate comes first, even if the whole got faster.
    signs = (-1, 1) if changes.latency.verdict == "faster" and not changes.regressed else (1, -1)
    finding = next(filter(None, (_movement(changes, sign) for sign in signs)), None) or _doubt(changes)
    return Finding(finding.code, title, latency=changes.latency, **finding.figures)


def _movement(changes: ModelChanges, sign: int) -> Finding | None:
    latency, causes = changes.latency, changes.causes(sign)
    share = causes[0].delta_ns / latency.delta_ns if causes and latency.delta_ns else 0
    is_spread = not causes or (
        share < EXPLAINS and abs(np.log(causes[0].ratio or 1) - changes.speeds.shift) < _LIKE_THE_REST
    )
    if is_spread and latency.verdict == ("slower" if sign > 0 else "faster"):
        return Finding("all_moved")
    if causes:
        return Finding("part_moved", cause=causes[0], share=share)
    slower = [change for change in changes.of("setup") if change.verdict == "slower"]
    return Finding("set_up_moved", cause=slower[0]) if slower else None


def _suspects(changes: ModelChanges) -> list[Change]:
    return list(filter(changes.is_suspect, changes.of("operator") + changes.of("cell")))


def _doubt(changes: ModelChanges) -> Finding:
    if suspects := _suspects(changes):
        return Finding("part_in_doubt", cause=suspects[0])
    return Finding("no_change" if changes.latency.verdict == "unchanged" else "latency_in_doubt")


def remarks(comparison: Comparison) -> Iterator[Finding]:
    tolerance, all_changes = comparison.tolerance, comparison.changes.values()
    for title, changes in comparison.changes.items():
        yield from (Finding(each.code, title, **each.figures) for each in _model_remarks(changes, tolerance))
    yield from comparison.reading_remarks
    yield from comparison.mix_remarks
    if comparison.bounds:
        yield comparison.bounds
    if any(each.latency.verdict == "inconclusive" or _suspects(each) for each in all_changes):
        repeats = min(comparison.base_traces, comparison.new_traces)
        yield next_step(repeats, tolerance, any(each.has_few_inferences for each in all_changes))
    sides = {
        "base": (comparison.base_models, comparison.base_traces),
        "new": (comparison.new_models, comparison.new_traces),
    }
    for side, (subjects, traces) in sides.items():
        for each in missing_repeats(subjects):
            yield Finding("partly_recorded", title=each.title, count=len(each.repeats), traces=traces, side=side)


def next_step(repeats: int, tolerance: Tolerance, has_few_inferences: bool) -> Finding:
    if has_few_inferences or tolerance.noise is not None:
        return Finding("record_more_inferences")
    return Finding("record_more_traces", repeats=repeats)


def _model_remarks(changes: ModelChanges, tolerance: Tolerance) -> Iterator[Finding]:
    operators, moves = changes.of("operator"), defaultdict(list)
    for change in operators:
        if change.base_backend:
            moves[change.base_backend, change.figure.backend].append(change.figure.title)
    for (old, new), titles in moves.items():
        yield Finding("operators_moved", operators=titles, base=old, new=new)
    for side, speeds in (("base", changes.speeds.base), ("new", changes.speeds.new)):
        if slow := np.count_nonzero(speeds - speeds.min() > np.log(PART_CEILING)):
            yield Finding("unlike_repeats", count=slow, traces=len(speeds), side=side, ratio=np.exp(np.ptp(speeds)))
    if abs(shift := np.expm1(changes.speeds.shift)) > tolerance.threshold:
        yield Finding("moved_together", shift=shift, is_in_doubt=changes.latency.verdict == "inconclusive")
    if all(sum(each.verdict == kind for each in operators) > len(operators) / 3 for kind in ("added", "removed")):
        yield Finding("few_matches")
    if renamed := [change.matched_by for change in operators if change.matched_by != "identity"]:
        yield Finding("renamed", count=len(renamed), matched_by=sorted(set(renamed)))
