"""A comparison in sentences."""

from collections import defaultdict

import numpy as np

from nntrace_cli.analysis.compare.changes import Change, ModelChanges
from nntrace_cli.analysis.compare.noise import Tolerance
from nntrace_cli.analysis.compare.samples import Sample
from nntrace_cli.support.units import counted, format_ns, format_share, listing

_ENOUGH_REPEATS = 6
_STANDS_OUT, _SUSPECT_SHARE = 1.1, 0.01  # a ratio over the shift of everything, and a share of latency


def is_suspect(base_ns: float, new_ns: float, shift: float, latency_ns: float) -> bool:
    """Whether an inconclusive part rose enough, and enough more than the rest, to be worth a reader's time."""
    expected = base_ns * max(shift, 1)
    return new_ns > expected * _STANDS_OUT and new_ns - expected > _SUSPECT_SHARE * latency_ns


def _suspects(changes: ModelChanges) -> list[Change]:
    shift, latency = float(np.exp(changes.speeds.shift)), changes.latency.base_ns
    return [
        change
        for change in changes.of("operator") + changes.of("cell")
        if change.verdict == "inconclusive" and is_suspect(change.base_ns, change.new_ns, shift, latency)
    ]


def describe(change: Change) -> str:
    """What happened to one part, as a clause."""
    if change.verdict in ("added", "removed"):
        return f"{_title(change)} was {change.verdict} ({format_ns(change.delta_ns, signed=True)})"
    moved = f" moved to {change.backend} and" if change.base_backend else ""
    return f"{_title(change)}{moved} got {'slower' if change.delta_ns > 0 else 'faster'} by {_amount(change)}"


def _title(change: Change) -> str:
    return change.title.replace("/", " ") if change.part == "cell" else change.title


def _amount(change: Change) -> str:
    ratio = f" ({format_share(change.ratio - 1, signed=True)})" if np.isfinite(change.ratio) else ""
    return f"{format_ns(abs(change.delta_ns))}{ratio}"


def headline(changes: dict[str, ModelChanges], *, named: bool = False) -> str:
    """The answer, for the model with the worst news."""

    def badness(name: str) -> tuple[bool, bool, float]:
        each = changes[name]
        is_slower = each.latency.verdict == "slower" or any(part.verdict == "slower" for part in each.parts)
        return is_slower, each.latency.verdict != "unchanged", abs(each.latency.delta_ns)

    name = max(changes, key=badness)
    return f"{name}: " * named + _model_headline(changes[name])


def _model_headline(changes: ModelChanges) -> str:
    latency = changes.latency
    moved = f"latency {format_ns(latency.base_ns)} to {format_ns(latency.new_ns)}"
    # Whatever fails a gate comes first, even if the whole got faster.
    regressed = latency.verdict != "faster" or any(change.verdict == "slower" for change in changes.parts)
    for sign, verdict in ((1, "slower"), (-1, "faster"))[:: 1 if regressed else -1]:
        causes = changes.causes(sign)
        share = causes[0].delta_ns / latency.delta_ns if causes and latency.delta_ns else 0
        is_spread = not causes or (share < 0.5 and abs(np.log(causes[0].ratio or 1) - changes.speeds.shift) < 0.1)
        if latency.verdict == verdict and is_spread:
            return f"Inferences got {verdict} by {_amount(latency)}, with no one part to blame: {moved}."
        if causes:
            part = f", {format_share(share)} of the change" if 0 < share <= 1.5 else ""
            return f"{describe(causes[0])}{part}; {moved}."
        if set_up := [change for change in changes.of("setup") if change.verdict == "slower"]:
            return f"{describe(set_up[0]).capitalize()}; the steady state is {latency.verdict}, {moved}."
    if suspects := _suspects(changes):
        return f"Inconclusive: {_title(suspects[0])} rose by {_amount(suspects[0])}, which may be noise; {moved}."
    if latency.verdict == "unchanged":
        return f"No change beyond noise: {moved}."
    return f"Inconclusive: {moved} ({format_share(latency.ratio - 1, signed=True)}), which may be the machine's noise."


def different_bounds(base: list[Sample], new: list[Sample]) -> list[str]:
    """A sentence, if the sides disagree on what an inference is."""
    before, after = (listing(sorted({sample.inference_basis for sample in side})) for side in (base, new))
    if before == after:
        return []
    return [f"The sides bound an inference differently: by {before} in the base, and by {after} in the new."]


def remarks(changes: dict[str, ModelChanges], base: list[Sample], new: list[Sample], tolerance: Tolerance) -> list[str]:
    found = []
    for name, each in changes.items():
        found += [f"{name}: " * (len(changes) > 1) + remark for remark in _model_remarks(each, tolerance)]
    found += different_bounds(base, new)
    if any(each.latency.verdict == "inconclusive" or _suspects(each) for each in changes.values()):
        found.append(
            next_step(min(len(base), len(new)), tolerance, any(each.has_few_inferences for each in changes.values()))
        )
    return found


def next_step(repeats: int, tolerance: Tolerance, has_few_inferences: bool = False) -> str:
    if has_few_inferences or tolerance.noise is not None:
        return "To settle what is inconclusive, record more inferences in each trace."
    if repeats < _ENOUGH_REPEATS:
        return (
            f"To settle what is inconclusive, record {_ENOUGH_REPEATS} traces a side, each in a new process, "
            "or state the machine's noise (--noise 3%)."
        )
    return f"To settle what is inconclusive, record {2 * repeats} traces a side, alternating the builds."


def _model_remarks(changes: ModelChanges, tolerance: Tolerance) -> list[str]:
    found, operators = [], changes.of("operator")
    moves = defaultdict(list)
    for change in operators:
        if change.base_backend:
            moves[change.base_backend, change.backend].append(change.title)
    found += [f"{listing(names)} moved from {old} to {current}." for (old, current), names in moves.items()]
    if abs(shift := np.expm1(changes.speeds.shift)) > tolerance.threshold:
        cause = "" if changes.latency.verdict != "inconclusive" else " That may be the machine or the build."
        found.append(f"Most parts moved together, by {format_share(shift, signed=True)} at the median.{cause}")
    if all(sum(each.verdict == kind for each in operators) > len(operators) / 3 for kind in ("added", "removed")):
        found.append(
            "Most operators have no match on the other side. Check that the model and the format are the same."
        )
    renamed = [change for change in operators if change.matched_by != "identity"]
    if renamed:
        how = ", or by ".join(sorted({change.matched_by for change in renamed}))
        found.append(f"{counted(len(renamed), 'renamed operator')} matched by {how}.")
    return found
