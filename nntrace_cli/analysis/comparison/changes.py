"""A verdict for every part of one model."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from nntrace_cli.analysis.comparison.figures import Figure, Part
from nntrace_cli.analysis.comparison.matching import Match, Side, match_parts
from nntrace_cli.analysis.comparison.noise import Measured, Speeds, Tolerance, judge, machine_speeds
from nntrace_cli.analysis.operators import operator_title
from nntrace_cli.model.arrays import Floats

Verdict: TypeAlias = Literal["slower", "faster", "unchanged", "inconclusive", "added", "removed"]

# Of the model's latency. A smaller part is too noisy to accuse, and a smaller change too small to mention.
_SMALLEST_PART_ALONE, _SMALLEST_PART_REPEATED, _SMALLEST_CHANGE = 0.01, 0.002, 0.001
# Cells hold the runtime's own time, which a busy machine moves more than an operator's. Set-up is measured only once.
_EXTRA_MARGINS: dict[Part, float] = {"cell": np.log(1.15), "setup": np.log(5)}
_EXPLAINS = 0.5  # of a change


class Change(NamedTuple):
    part: Part
    name: str
    scope: str
    op_type: str
    backend: str
    base_name: str  # empty unless it was renamed
    base_backend: str  # empty unless it moved
    matched_by: str
    base_ns: float  # NaN if it was added
    new_ns: float
    delta_ns: float
    ratio: float
    low: float
    high: float
    verdict: Verdict
    excess_ns: float  # the change beyond the shift of everything

    @property
    def title(self) -> str:
        return operator_title(self.name, self.scope)


class ModelChanges(NamedTuple):
    latency: Change
    parts: list[Change]  # worst regression first
    speeds: Speeds

    def of(self, part: Part) -> list[Change]:
        return [change for change in self.parts if change.part == part]

    def causes(self, sign: int = 1) -> list[Change]:
        """The operators, else the cells, that account for a rise (or with -1, a fall), largest first."""
        verdicts = ("slower", "added") if sign > 0 else ("faster", "removed")
        for part in ("operator", "cell"):
            # What fusion adds and removes cancels out, so only the net change can be a cause.
            net = sum(change.excess_ns for change in self.of(part) if change.verdict in ("added", "removed"))
            counts = verdicts if net * sign > _SMALLEST_PART_ALONE * self.latency.base_ns else verdicts[:1]
            if found := [change for change in self.of(part) if change.verdict in counts]:
                return sorted(found, key=lambda change: -abs(change.excess_ns))
        return []


def explained(delta: float, parts: list[Change]) -> bool:
    """Whether parts whose change is beyond noise make up most of `delta`, which is then no noise either."""
    certain = ("slower", "faster", "added", "removed")
    sums = (
        sum(each.excess_ns for each in parts if each.part == part and each.verdict in certain)
        for part in ("operator", "cell")
    )
    return delta != 0 and any(each / delta > _EXPLAINS for each in sums)


def compare_figures(base: list[list[Figure]], new: list[list[Figure]], tolerance: Tolerance) -> ModelChanges:
    """Each side holds the figures of one model, for each of its traces."""
    matches = match_parts(base, new)
    before, after = _typical([each.base for each in matches]), _typical([each.new for each in matches])
    part = np.array([each.figure.part for each in matches])
    latency = int(np.argmax(part == "latency"))
    in_both = ~np.isnan(before + after)
    old, current = (
        _measured([each.base for each in matches], len(base)),
        _measured([each.new for each in matches], len(new)),
    )

    size = np.fmax(before / max(before[latency], 1), after / max(after[latency], 1))
    is_sizable = in_both & (np.minimum(before, after) > 0) & (size >= _SMALLEST_PART_REPEATED)
    reference = next(
        (each for name in ("operator", "cell") if np.count_nonzero(each := is_sizable & (part == name)) > 1),
        part == "latency",
    )
    speeds = machine_speeds(old.take(reference), current.take(reference))
    margins = np.array([_EXTRA_MARGINS.get(each.figure.part, 0) for each in matches])
    judged = judge(old.take(in_both), current.take(in_both), speeds, tolerance, margins[in_both])
    direction, low, high = np.full((3, len(matches)), np.nan)
    direction[in_both], low[in_both], high[in_both] = judged[:3]
    has_repeats = min(len(base), len(new)) > 1 or tolerance.noise is not None
    direction[size < (_SMALLEST_PART_REPEATED if has_repeats else _SMALLEST_PART_ALONE)] = 0

    # Medians do not add up, so cells are scaled until they do.
    for side in (before, after):
        if total := np.nansum(side[part == "cell"]):
            side[part == "cell"] *= side[latency] / total
    changes = [
        _change(match, *figures, before[latency], speeds, tolerance)
        for match, *figures in zip(
            matches, *(each.tolist() for each in (before, after, direction, low, high)), strict=True
        )
    ]
    whole = changes.pop(latency)
    if (
        whole.verdict == "inconclusive"
        and explained(whole.delta_ns, changes)
        and abs(whole.excess_ns) > tolerance.threshold * whole.base_ns
    ):
        whole = whole._replace(verdict="slower" if whole.delta_ns > 0 else "faster")
    changes.sort(
        key=lambda each: (each.verdict != "slower", -(each.excess_ns if each.verdict == "slower" else each.delta_ns))
    )
    return ModelChanges(whole, changes, speeds)


def _typical(sides: list[Side | None]) -> Floats:
    present = [side.times for side in sides if side]
    typical = np.full(len(sides), np.nan)
    typical[[side is not None for side in sides]] = np.median(present, axis=1)
    return typical


def _measured(sides: list[Side | None], traces: int) -> Measured:
    nothing = np.zeros(traces)
    times, errors = (
        np.array([getattr(side, name) if side else nothing for side in sides]).T for name in ("times", "errors")
    )
    return Measured(np.maximum(times, 1), errors)


def _change(
    match: Match,
    before: float,
    after: float,
    direction: float,
    low: float,
    high: float,
    latency: float,
    speeds: Speeds,
    tolerance: Tolerance,
) -> Change:
    figure, old = match.figure, match.base.figure if match.base else match.figure
    had, has = (before if match.base else 0.0), (after if match.new else 0.0)
    verdict: Verdict
    if not match.base or not match.new:
        verdict = "added" if match.new else "removed"
    elif direction and (has - had) * direction > 0:
        verdict = "slower" if direction > 0 else "faster"
    elif abs(has - had) <= max(max(tolerance.threshold, tolerance.noise or 0) * had, _SMALLEST_CHANGE * latency):
        verdict = "unchanged"
    else:
        verdict = "inconclusive"
    ratio = after / before if before > 0 else np.nan
    shift = np.exp(speeds.shift) if tolerance.noise is None else 1
    return Change(
        figure.part,
        figure.name,
        figure.scope,
        figure.op_type,
        figure.backend,
        old.name if match.matched_by != "identity" else "",
        old.backend if old.backend != figure.backend else "",
        match.matched_by,
        before,
        after,
        has - had,
        ratio,
        min(low, ratio),
        max(high, ratio),
        verdict,
        has - had * shift,
    )
