"""A verdict for every part of one model."""

from collections import defaultdict
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from nntrace_cli.analysis.compare.figures import OUTVOTES_A_STALL, Figure, Part
from nntrace_cli.analysis.compare.matching import Match, Side, match_parts
from nntrace_cli.analysis.compare.noise import SINGLE_MARGIN, Measured, Speeds, Tolerance, judge, machine_speeds
from nntrace_cli.attribute.calls import operator_title
from nntrace_cli.columns.arrays import Bools, Floats

Verdict: TypeAlias = Literal["slower", "faster", "unchanged", "inconclusive", "added", "removed"]

# Of the model's latency. A smaller part is too noisy to accuse, and a smaller change too small to mention.
_SMALLEST_PART_ALONE, _SMALLEST_PART_REPEATED, _SMALLEST_CHANGE = 0.01, 0.002, 0.001
# Without repeats: a busy machine moves the runtime's own time more than an operator's, and a small part more than a
# large one; two parts say little about the machine; and one stall can multiply a short time.
_CELL_MARGIN, _JITTER_OF_LATENCY, _FEW_PARTS_MARGIN, _STALL_NS = np.log(1.15), 0.003, np.log(1.3), 25e6
_ENOUGH_PARTS = 3
_CERTAIN = ("slower", "faster", "added", "removed")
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

    @property
    def harm_ns(self) -> float:
        """Time added, to rank by. Where the machine ran faster, a slower part has lost more than it seems to."""
        return max(self.delta_ns, self.excess_ns) if self.verdict == "slower" else self.delta_ns


class ModelChanges(NamedTuple):
    latency: Change
    parts: list[Change]  # worst regression first
    speeds: Speeds
    has_few_inferences: bool = False
    stall_margin: float = 0  # how much less sure a sum of operators is than they are

    def of(self, part: Part) -> list[Change]:
        return [change for change in self.parts if change.part == part]

    def causes(self, sign: int = 1) -> list[Change]:
        """The operators, and the cells beyond them, that account for a rise (or with -1, a fall), largest first."""
        verdicts = ("slower", "added") if sign > 0 else ("faster", "removed")
        found: list[Change] = []
        for changes in (self.of("operator"), self.of("cell")):
            # What fusion adds and removes cancels out, so only the net change can be a cause.
            one_sided = [change for change in changes if change.verdict in ("added", "removed")]
            net = min(sign * sum(each.excess_ns for each in one_sided), sign * sum(each.delta_ns for each in one_sided))
            churn = sum(abs(each.delta_ns) for each in one_sided)
            counts = verdicts if net > max(_SMALLEST_PART_ALONE * self.latency.base_ns, churn / 10) else verdicts[:1]
            named = sum(abs(change.harm_ns) for change in found)
            moved = any(change.base_backend for change in found)  # it takes its whole time to another cell
            found += [
                change
                for change in changes
                if change.verdict in counts and _EXPLAINS * abs(change.harm_ns) > named and not moved
            ]
        return sorted(found, key=lambda change: -abs(change.harm_ns))


def explained(delta: float, parts: list[Change]) -> bool:
    """Whether parts whose change is beyond noise make up most of `delta`, which is then no noise either."""
    sums = (
        sum(each.excess_ns for each in parts if each.part == part and each.verdict in _CERTAIN)
        for part in ("operator", "cell")
    )
    return delta != 0 and any(each / delta > _EXPLAINS for each in sums)


def compare_figures(base: list[list[Figure]], new: list[list[Figure]], tolerance: Tolerance) -> ModelChanges:
    """Each side holds the figures of one model, for each of its traces."""
    matches = match_parts(base, new)
    figures = [each.figure for each in matches]
    old, before = _measured([each.base for each in matches], len(base))
    current, after = _measured([each.new for each in matches], len(new))
    part = np.array([each.part for each in figures])
    is_cell, latency = part == "cell", int(np.argmax(part == "latency"))
    in_both = ~np.isnan(before + after)

    size = np.fmax(before / max(before[latency], 1), after / max(after[latency], 1))
    reference = _reference(figures, (np.minimum(before, after) > 0) & (size >= _SMALLEST_PART_REPEATED))
    speeds = machine_speeds(old.take(reference), current.take(reference))
    margins: Floats = _CELL_MARGIN * is_cell + _FEW_PARTS_MARGIN * (np.count_nonzero(reference) == 2)
    stalled = max(_stalled(figures, side, latency) for side in (before, after))
    margins += stalled * np.array([each.part == "latency" or _is_cpu_cell(each) for each in figures])
    repeats = min(len(base), len(new))
    is_single = part == "setup"
    if repeats == 1 and tolerance.noise is None:
        is_single |= [any(side and side.figure.is_single for side in (each.base, each.new)) for each in matches]
    margins = np.where(is_single, SINGLE_MARGIN, margins + _JITTER_OF_LATENCY / size.clip(_SMALLEST_CHANGE))
    left_behind = reference & (after >= before * (1 - tolerance.threshold))
    left_behind &= np.count_nonzero(left_behind) == 1 and np.count_nonzero(reference) > _ENOUGH_PARTS
    direction, low, high = np.full((3, len(matches)), np.nan)
    direction[in_both], low[in_both], high[in_both] = judge(
        old.take(in_both), current.take(in_both), speeds, tolerance, margins[in_both], left_behind[in_both]
    )
    direction[
        size < (_SMALLEST_PART_ALONE if repeats == 1 and tolerance.noise is None else _SMALLEST_PART_REPEATED)
    ] = 0
    if repeats < OUTVOTES_A_STALL:
        direction[is_single & (np.abs(after - before) < _STALL_NS * np.exp(stalled))] = 0

    # Medians do not add up, so cells are scaled until they do.
    for side in (before, after):
        if total := np.nansum(side[is_cell]):
            side[is_cell] *= side[latency] / total
    is_the_build = tolerance.noise is not None or np.median(direction[reference]) * speeds.shift > 0
    shift = 1 if is_the_build else float(np.exp(speeds.shift))
    smallest = _SMALLEST_CHANGE * float(before[latency])
    rows = zip(matches, *(each.tolist() for each in (before, after, direction, low, high)), strict=True)
    changes = [_change(match, numbers, shift, smallest, tolerance) for match, *numbers in rows]
    _settle_totals(matches, changes, shift)
    whole = changes.pop(latency)
    changes.sort(key=lambda each: (each.verdict != "slower", -each.harm_ns))
    return ModelChanges(whole, changes, speeds, bool(is_single[latency]), stalled)


def _measured(sides: list[Side | None], traces: int) -> tuple[Measured, Floats]:
    """With each part's median over the traces, which is NaN where this side lacks it."""
    nothing = [0.0] * traces
    times = np.array([side.times if side else nothing for side in sides]).T
    errors = np.array([side.errors if side else nothing for side in sides]).T
    typical = np.where([side is None for side in sides], np.nan, np.median(times, axis=0))
    return Measured(np.maximum(times, 1), errors), typical


def _is_cpu_cell(figure: Figure) -> bool:
    return figure.part == "cell" and figure.name == "cpu/computation"


def _stalled(figures: list[Figure], typical: Floats, latency: int) -> float:
    """On a crowded machine most inferences are interrupted, each in another part.

    That adds to the median inference, but to no part's median. This is how much, as a logarithm.
    """
    operators = np.nansum(typical[[each.cell == "cpu/computation" for each in figures]])
    in_operators = max(np.nansum(typical[list(map(_is_cpu_cell, figures))]) - operators, 0) if operators else 0
    cells = np.nansum(typical[[each.part == "cell" for each in figures]])
    undisturbed = cells - in_operators
    return float(np.log(max(typical[latency], cells) / undisturbed)) if undisturbed > 0 else 0


def _reference(figures: list[Figure], is_sizable: Bools) -> Bools:
    """Parts that do not overlap, to tell how fast the machine ran."""
    part = np.array([each.part for each in figures])
    operators, cells = is_sizable & (part == "operator"), is_sizable & (part == "cell")
    if np.count_nonzero(operators) >= _ENOUGH_PARTS:
        return operators  # type: ignore[no-any-return]
    held = {figures[each].cell for each in np.flatnonzero(operators)}
    mixed = operators | (cells & np.array([each.name not in held for each in figures]))
    return next((each for each in (mixed, cells) if np.count_nonzero(each) > 1), part == "latency")  # type: ignore[no-any-return]


def _settle_totals(matches: list[Match], changes: list[Change], shift: float) -> None:
    """A cell, a backend or the latency has changed beyond noise if parts of it that have make up most of its change."""
    # By total and kind of part: the change that those parts make, and the least that they could.
    sums: defaultdict[tuple[str, str, str], Floats] = defaultdict(lambda: np.zeros(2))
    for match, change in zip(matches, changes, strict=True):
        if change.part not in ("operator", "cell") or not (change.verdict in _CERTAIN or change.base_backend):
            continue
        bound = {"slower": change.low, "faster": change.high}.get(change.verdict, change.ratio)
        least_new = change.base_ns * bound * shift if np.isfinite(bound) else change.new_ns
        for side, amounts in ((match.new, [change.new_ns, least_new]), (match.base, -change.base_ns * shift)):
            if side:
                for total in (("latency", ""), ("cell", side.figure.cell), ("backend", side.figure.backend)):
                    if change.part == "operator" or total[0] == "latency":
                        sums[*total, change.part] += amounts
    for position, change in enumerate(changes):
        if change.verdict != "inconclusive":
            continue
        for part in ("operator", "cell"):
            made, least = sums.get((change.part, "" if change.part == "latency" else change.name, part), (0, 0))
            if made / change.delta_ns > _EXPLAINS:
                near = 1 + (change.ratio - 1) * min(max(least / made, 0), 1)  # as sure as those parts are
                if change.delta_ns > 0:
                    changes[position] = change._replace(verdict="slower", low=max(change.low, near))
                else:
                    changes[position] = change._replace(verdict="faster", high=min(change.high, near))
                break


def _change(match: Match, numbers: list[float], shift: float, smallest_ns: float, tolerance: Tolerance) -> Change:
    before, after, direction, low, high = numbers
    figure, old = match.figure, match.base.figure if match.base else match.figure
    had, has = (before if match.base else 0.0), (after if match.new else 0.0)
    verdict: Verdict
    if not match.base or not match.new:
        verdict = "added" if match.new else "removed"
    elif direction and (has - had) * direction > 0:
        verdict = "slower" if direction > 0 else "faster"
    elif abs(has - had) <= max(max(tolerance.threshold, tolerance.noise or 0) * had, smallest_ns):
        verdict = "unchanged"
    else:
        verdict = "inconclusive"
    ratio = after / before if before > 0 else np.nan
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
        min(ratio, low),
        max(ratio, high),
        verdict,
        has - had * shift,
    )
