"""A verdict for every part of one model."""

from collections import defaultdict
from functools import cached_property
from itertools import chain, compress
from operator import attrgetter
from statistics import median

import numpy as np

from nntrace_cli.analysis.compare.changes import CERTAIN, EXPLAINS, Change, ModelChanges, Verdict
from nntrace_cli.analysis.compare.matching import Match, PartTimes, match_parts
from nntrace_cli.analysis.compare.noise import (
    MACHINE_CEILING,
    SINGLE_MARGIN,
    Judged,
    Measured,
    Tolerance,
    judge,
    machine_speeds,
)
from nntrace_cli.analysis.figures import Figure
from nntrace_cli.analysis.statistics import OUTVOTES_A_STALL
from nntrace_cli.columns.arrays import Bools, Floats, bools, ints, mask_of
from nntrace_cli.model.vocabulary import Cell

# Of the model's latency. A smaller part is too noisy to accuse, and a smaller change too small to mention.
_SMALLEST_PART_ALONE = 0.01
_SMALLEST_PART_REPEATED = 0.002
_SMALLEST_CHANGE = 0.001
# Without repeats:
_CELL_MARGIN = np.log(1.15)  # a busy machine moves the runtime's own time more than an operator's
_JITTER_OF_LATENCY = 0.003  # and a small part more than a large one
_FEW_PARTS_MARGIN = np.log(1.3)  # two parts say little about the machine
_STALL_NS = 25e6  # one stall can multiply a short time
_ENOUGH_PARTS = 3
_ON_THE_CPU = Cell("cpu", "computation")


def compare_figures(base: list[list[Figure]], new: list[list[Figure]], tolerance: Tolerance) -> ModelChanges:
    """Each side holds the figures of one model, for each of its traces."""
    parts = _Parts(match_parts(base, new), len(base), len(new), tolerance)
    judged = parts.judged()
    changes = parts.changes(judged)
    _settle_totals(parts.matches, changes, parts.machine_ratio(judged))
    whole = changes.pop(parts.latency)
    ranked = sorted(changes, key=attrgetter("rank"))
    cells = {each.cell for each in chain(*base, *new) if each.part == "operator"}
    return ModelChanges(whole, ranked, parts.speeds, bool(parts.is_single[parts.latency]), parts.stalled, cells)


class _Parts:
    """Columns, with a row for each matched part."""

    def __init__(self, matches: list[Match], base_traces: int, new_traces: int, tolerance: Tolerance) -> None:
        self.matches, self._tolerance, self._repeats = matches, tolerance, min(base_traces, new_traces)
        self._figures = [each.figure for each in matches]
        self._kind = np.array([each.part for each in self._figures])
        self._on_cpu = bools(each.cell == _ON_THE_CPU for each in self._figures)
        self.latency = int(np.argmax(self._kind == "latency"))
        self._base, self._before = _measured([each.base for each in matches], base_traces)
        self._new, self._after = _measured([each.new for each in matches], new_traces)
        self._size = np.fmax(*(side / max(side[self.latency], 1) for side in (self._before, self._after)))
        self._is_alone = self._repeats == 1 and tolerance.noise is None

        self.is_single = self._kind == "setup"
        if self._is_alone:
            self.is_single |= [any(side and side.figure.typical_of_few for side in (m.base, m.new)) for m in matches]
        self._reference = self._choose_reference()
        self.speeds = machine_speeds(self._base.take(self._reference), self._new.take(self._reference))
        self.stalled = max(self._stalled(self._before), self._stalled(self._after))

    def _choose_reference(self) -> Bools:
        """Parts that do not overlap, to tell how fast the machine ran."""
        is_sizable = (np.minimum(self._before, self._after) > 0) & (self._size >= _SMALLEST_PART_REPEATED)
        operators: Bools = is_sizable & (self._kind == "operator")
        if np.count_nonzero(operators) >= _ENOUGH_PARTS:
            return operators
        held = {each.cell for each in compress(self._figures, operators)}
        cells: Bools = is_sizable & (self._kind == "cell")
        mixed = operators | (cells & bools(each.cell not in held for each in self._figures))
        return next((each for each in (mixed, cells) if each.sum() > 1), mask_of(ints([self.latency]), len(cells)))

    def _stalled(self, typical: Floats) -> float:
        """On a crowded machine most inferences are interrupted, each in another part.

        That adds to the median inference, but to no part's median. This is how much, as a logarithm.
        """
        operators = np.nansum(typical[self._on_cpu & (self._kind == "operator")])
        in_operators = max(np.nansum(typical[self._on_cpu & (self._kind == "cell")]) - operators, 0) if operators else 0
        cells = np.nansum(typical[self._kind == "cell"])
        undisturbed = cells - in_operators
        return float(np.log(max(typical[self.latency], cells) / undisturbed)) if undisturbed > 0 else 0

    def _margins(self) -> Floats:
        """How much noisier each part is than a large operator."""
        is_cell = self._kind == "cell"
        margins = _CELL_MARGIN * is_cell + _JITTER_OF_LATENCY / self._size.clip(_SMALLEST_CHANGE)
        margins[(self._kind == "latency") | (is_cell & self._on_cpu)] += self.stalled
        if np.count_nonzero(self._reference) == 2:
            margins += _FEW_PARTS_MARGIN
        return np.where(self.is_single, SINGLE_MARGIN, margins)

    def _alone_did_not_get_faster(self) -> Bools:
        stayed: Bools = self._reference & (self._after >= self._before * (1 - self._tolerance.threshold))
        return stayed & (np.count_nonzero(stayed) == 1 and np.count_nonzero(self._reference) > _ENOUGH_PARTS)

    def _too_small_to_accuse(self) -> Bools:
        too_small: Bools = self._size < (_SMALLEST_PART_ALONE if self._is_alone else _SMALLEST_PART_REPEATED)
        if self._repeats < OUTVOTES_A_STALL:
            too_small |= self.is_single & (np.abs(self._after - self._before) < _STALL_NS * np.exp(self.stalled))
        return too_small

    def judged(self) -> Judged:
        both = ~np.isnan(self._before + self._after)
        columns = np.full((3, len(both)), np.nan)
        sides = self._base.take(both), self._new.take(both)
        columns[:, both] = judge(
            *sides, self.speeds, self._tolerance, self._margins()[both], self._alone_did_not_get_faster()[both]
        )
        direction, low, high = columns
        direction[self._too_small_to_accuse()] = 0
        is_certain = (direction == 0) & self._beyond_any_machine()
        ratio = self._uninterrupted_ratio
        low = np.where(is_certain & (ratio > 1), ratio / MACHINE_CEILING, low)
        high = np.where(is_certain & (ratio < 1), ratio * MACHINE_CEILING, high)
        return Judged(np.where(is_certain, np.sign(ratio - 1), direction), low, high)

    @cached_property
    def _uninterrupted_ratio(self) -> Floats:
        before, after = (
            np.array([median(side.uninterrupted) if side else np.nan for side in sides]).clip(1)
            for sides in zip(*((each.base, each.new) for each in self.matches), strict=True)
        )
        ratio: Floats = after / before
        return ratio

    def _beyond_any_machine(self) -> Bools:
        """If the whole inference moved by more than a machine can move it, so did the parts that moved as far."""
        moved = np.log(self._uninterrupted_ratio)
        ceiling = np.log(max(MACHINE_CEILING, 1 + self._tolerance.threshold, 1 + (self._tolerance.noise or 0)))
        whole = moved[self.latency]
        if self._figures[self.latency].typical_of_few:  # one stall can then multiply the sum, but not most parts
            most_moved = np.count_nonzero(self._reference) >= _ENOUGH_PARTS and abs(self.speeds.shift) > ceiling
            is_long = abs(self._after - self._before)[self.latency] > _STALL_NS
            whole = whole if most_moved or (is_long and abs(whole) > SINGLE_MARGIN) else 0
        moved_as_far: Bools = (moved * np.sign(whole) > ceiling) & (self._size >= _SMALLEST_PART_REPEATED)
        return moved_as_far & bool(abs(whole) > ceiling)

    def machine_ratio(self, judged: Judged) -> float:
        """How much of the change in everything may be the machine's."""
        shift = self.speeds.shift
        is_the_build = self._tolerance.noise is not None or np.median(judged.direction[self._reference]) * shift > 0
        return 1 if is_the_build else float(np.exp(shift))

    def _adding_up(self, typical: Floats) -> Floats:
        """Medians do not add up, so cells are scaled until they do."""
        total = np.nansum(typical[self._kind == "cell"])
        return np.where(self._kind == "cell", typical * (typical[self.latency] / total), typical) if total else typical

    def changes(self, judged: Judged) -> list[Change]:
        shift, smallest = self.machine_ratio(judged), _SMALLEST_CHANGE * float(self._before[self.latency])
        columns = (self._adding_up(self._before), self._adding_up(self._after), *judged)
        rows = zip(self.matches, *(column.tolist() for column in columns), strict=True)
        return [_change(match, numbers, shift, smallest, self._tolerance) for match, *numbers in rows]


def _measured(sides: list[PartTimes | None], traces: int) -> tuple[Measured, Floats]:
    """With each part's median over the traces, which is NaN where this side lacks it."""
    nothing = [0.0] * traces
    times = np.array([side.times if side else nothing for side in sides]).T
    errors = np.array([side.errors if side else nothing for side in sides]).T
    typical = np.where([side is None for side in sides], np.nan, np.median(times, axis=0))
    return Measured(np.maximum(times, 1), errors), typical


def _settle_totals(matches: list[Match], changes: list[Change], shift: float) -> None:
    """A cell, a backend or the latency has changed beyond noise if parts of it that have make up most of its change."""
    sums = _certain_sums(matches, changes, shift)
    for position, change in enumerate(changes):
        total = (change.figure.part, "" if change.figure.part == "latency" else change.figure.name)
        for part in ("operator", "cell") if change.verdict == "inconclusive" else ():
            made, least = sums.get((*total, part), (0, 0))
            if made / change.delta_ns > EXPLAINS:
                near = 1 + (change.ratio - 1) * min(max(least / made, 0), 1)  # as sure as those parts are
                if change.delta_ns > 0:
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
        bound = {"slower": change.low, "faster": change.high}.get(change.verdict, change.ratio)
        least_new = change.base_ns * bound * shift if np.isfinite(bound) else change.new_ns
        for side, amounts in ((match.new, [change.new_ns, least_new]), (match.base, -change.base_ns * shift)):
            if side:
                sums["latency", "", part] += amounts
            if side and part == "operator":
                sums["cell", "/".join(side.figure.cell), part] += amounts
                sums["backend", side.figure.backend, part] += amounts
    return sums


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
        figure,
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
