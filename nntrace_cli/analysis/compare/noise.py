"""Telling change from noise. Each rule has a section of its name in docs/diff.md, which gives the measured rates."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nntrace_cli.analysis.statistics import medians_of
from nntrace_cli.columns.arrays import Bools, Column, Floats, Ints

DEFAULT_THRESHOLD = 0.05
CEILING = 1.9  # the most that a busy machine multiplies uninterrupted time by
CEILING_FOR_ONE = 5  # and a time that is measured once in a process
FALSE_ALARM_RATE = 0.02  # of one rule, for all the parts of a model
PAIR_RATE = 0.002  # lower, since `run` looks again after every pair
FEWEST_PAIRS = math.ceil(-math.log2(PAIR_RATE))  # fewer cannot reach it

_DRIFT = 0.025  # the spread between sets of traces recorded at different times,
_CROWDED_DRIFT = 0.05  # and on a machine that interrupts them
_MOST_CROWDING = 0.9  # caches get no colder, and a rise of a quarter must still show
_PART_MARGIN = math.log(1.25)
_MARGIN_PER_SHIFT = 0.5  # a loaded machine does not slow all parts equally
_STANDARD_ERRORS = 2.5


@dataclass(frozen=True)
class Tolerance:
    threshold: float = DEFAULT_THRESHOLD  # the smallest relative change that matters
    noise: float | None = None  # how much the machine can move a time, if the user knows


class Measured(NamedTuple):
    """One side, with a row for each trace and a column for each part."""

    logs: Floats  # of the times
    errors: Floats  # relative, within each trace
    speeds: Floats  # how slowly the machine ran in each trace: the logarithm of the median part's time over its usual

    @property
    def typical(self) -> Floats:
        return medians_of(self.logs)

    @property
    def at_one_speed(self) -> Floats:
        return self.logs - self.speeds[:, None]


class TracePairs(NamedTuple):
    """The traces of each side that were recorded in turn."""

    base: Ints
    new: Ints


class Excuse(NamedTuple):
    """The most that slower cores or clocks add to a time."""

    ratio: float
    ns: float

    def of(self, faster_ns: Floats | float) -> Floats:
        """As a logarithm, given the time on the faster side."""
        by_time = 1 + self.ns / np.maximum(faster_ns, 1)
        return np.asarray(np.log(np.minimum(self.ratio, by_time)))


NO_EXCUSE = Excuse(1, 0)


class Conditions(NamedTuple):
    """How the traces of both sides were recorded."""

    speeds: list[Floats]  # as in `Measured`, for each side
    pairs: TracePairs | None = None  # if there are enough
    is_crowded: bool = False
    crowding: float = 0  # how much more the new side was interrupted, as a logarithm
    excuses: tuple[Excuse, Excuse] = (NO_EXCUSE, NO_EXCUSE)  # for a fall, and for a rise

    @property
    def shift(self) -> float:
        """The logarithm of the median part's ratio."""
        return float(medians_of(self.speeds[1]) - medians_of(self.speeds[0]))

    def case(
        self,
        tolerance: Tolerance,
        times: Sequence[Floats],
        errors: Sequence[Floats],
        is_single: Bools,
        is_whole: Bools,
        jitter: Floats | float = 0,
    ) -> Case:
        """`times` and `errors` have a table for each side."""
        base, new = map(Measured, (np.log(each.clip(1e-9)) for each in times), errors, self.speeds, strict=True)
        return Case(
            base,
            new,
            tolerance,
            self.pairs,
            self.is_crowded,
            self.crowding,
            self.shift,
            self.excuses,
            is_single,
            is_whole,
            jitter,
        )


@dataclass(frozen=True)
class Case:
    """All that the rules see."""

    base: Measured
    new: Measured
    tolerance: Tolerance
    pairs: TracePairs | None
    is_crowded: bool
    crowding: float
    shift: float
    excuses: tuple[Excuse, Excuse]
    is_single: Bools  # for each part: it has too few values in a trace for a stall to be outvoted
    is_whole: Bools  # for each part: it is the latency, or is judged alone
    jitter: Floats | float  # for each part: its relative error from process to process, beyond the drift

    @cached_property
    def change(self) -> Floats:
        if self.pairs is None:
            return np.asarray(self.new.typical - self.base.typical)
        one, other = np.triu_indices(len(self.differences))  # Hodges and Lehmann's estimate goes with the rank test
        return np.asarray(np.median(self.differences[one] + self.differences[other], axis=0) / 2)

    @property
    def differences(self) -> Floats:
        assert self.pairs
        return self.new.logs[self.pairs.new] - self.base.logs[self.pairs.base]

    @cached_property
    def error(self) -> Floats:
        """Of the change, from the spread within the traces."""
        errors = (medians_of(side.errors) / np.sqrt(len(side.logs)) for side in (self.base, self.new))
        return np.asarray(np.hypot(np.hypot(*errors), self.jitter if self.tolerance.noise is None else 0))

    @property
    def least(self) -> float:
        return math.log1p(self.tolerance.threshold)


class Evidence(NamedTuple):
    """One rule's view of each part's change, as a logarithm."""

    centre: Floats
    margin: Floats
    is_real: Bools


class Judged(NamedTuple):
    direction: Floats  # 1 or -1 where the change is beyond noise, else 0
    low: Floats  # the interval of the ratio
    high: Floats
    rule: Column  # the name of the one that decided, or ""


def stated_noise(case: Case) -> Evidence | None:
    if case.tolerance.noise is None:
        return None
    margin = np.maximum(math.log1p(case.tolerance.noise), _STANDARD_ERRORS * case.error)
    return Evidence(case.change, margin, np.abs(case.change) > margin)


def pairs(case: Case, rate: float = PAIR_RATE) -> Evidence | None:
    """Drift falls on both traces of a pair, so any lasting difference between them is the build's."""
    if case.pairs is None:
        return None
    differences, p_values = case.differences, np.ones(len(case.change))
    if (moved := np.abs(case.change) > case.least).any():
        p_values[moved] = chance_of_rise(differences[:, moved] * np.sign(case.change[moved]))
    is_real = np.where(case.is_whole, p_values < rate, _holm(p_values, rate))
    quartiles = np.percentile(differences, [25, 75], axis=0)
    return Evidence(case.change, math.pi / 2 * np.ptp(quartiles, axis=0) / math.sqrt(len(differences)), is_real)


def waiting(case: Case) -> Evidence | None:
    """`pairs` for the median, p90 and mean by the clock, which share its rate."""
    return pairs(case, PAIR_RATE / 3)


def repeats(case: Case) -> Evidence | None:
    """Welch's test of the times as they are, and with each trace's speed divided out. The surer one speaks."""
    if case.pairs or min(len(case.base.logs), len(case.new.logs)) < 2:
        return None
    # What interrupts a process also evicts its caches, so the side that was interrupted more is slower between.
    colder = _CROWDED_DRIFT * (case.crowding * np.sign(case.change)).clip(0, _MOST_CROWDING)
    drift = ((_CROWDED_DRIFT if case.is_crowded else _DRIFT) + colder) * np.where(case.is_single, CEILING_FOR_ONE, 1)
    plain = _welch(case.base.logs, case.new.logs, np.hypot(drift, case.error))
    uneven = _MARGIN_PER_SHIFT * case.shift / _STANDARD_ERRORS
    adjusted = _welch(case.base.at_one_speed, case.new.at_one_speed, np.hypot(np.hypot(drift, uneven), case.error))
    centre, margin, p_values = np.where(plain[2] < adjusted[2], plain, adjusted)
    is_real = np.where(case.is_whole, p_values < FALSE_ALARM_RATE, _holm(2 * p_values, FALSE_ALARM_RATE))
    return Evidence(centre, margin, is_real)


def other_parts(case: Case) -> Evidence:
    """A machine moves all parts the same way, and a change to the model seldom does."""
    before, after = case.base.at_one_speed, case.new.at_one_speed
    centre = medians_of(after) - medians_of(before)
    own = np.hypot(np.where(case.is_single, math.log(CEILING_FOR_ONE), _PART_MARGIN), _STANDARD_ERRORS * case.error)
    margin = own + _MARGIN_PER_SHIFT * abs(case.shift)
    # A shift beyond the ceiling is the build's, and cannot make a steady part slower.
    is_own = (abs(case.shift) < math.log(CEILING)) | (np.abs(case.change) > own)
    all_agree = (after.min(axis=0) > before.max(axis=0)) | (after.max(axis=0) < before.min(axis=0))
    return Evidence(centre, margin, (np.abs(centre) > margin) & is_own & all_agree)


def ceiling(case: Case) -> Evidence:
    """If the whole moved by more than a machine can move it, so did the parts that moved as far."""
    limit = math.log(max(CEILING, 1 + (case.tolerance.noise or 0)))
    # A stall can multiply a single value, but not most parts.
    is_stallable = case.is_single & (abs(case.shift) <= limit)
    margin = np.where(is_stallable, max(math.log(CEILING_FOR_ONE), limit), limit)
    direction = np.sign(case.change) * (np.abs(case.change) > margin)
    return Evidence(case.change, margin, (direction != 0) & np.isin(direction, direction[case.is_whole]))


type NoiseRule = Callable[[Case], Evidence | None]
RULES: list[NoiseRule] = [pairs, repeats, other_parts, ceiling]
RULES_FOR_MEDIANS: list[NoiseRule] = [pairs, other_parts]
RULES_WITH_WAITING = [waiting]  # a busy machine can multiply such a time by any number


def judge(case: Case, rules: Sequence[NoiseRule] = RULES) -> Judged:
    """The first rule that finds a change decides. Where none does, the first gives the interval."""
    if case.tolerance.noise is not None:  # the user's word replaces our guesses
        rules = [stated_noise, *(each for each in rules if each in (pairs, waiting, ceiling))]
    views = [(rule.__name__, evidence) for rule in rules if (evidence := rule(case))]
    centre, margin, _ = views[0][1] if views else (case.change, np.inf, None)
    name = np.full(len(case.change), "", object)
    fall, rise = (each.of(np.exp(side.typical)) for each, side in zip(case.excuses, (case.new, case.base), strict=True))
    is_excused = np.abs(case.change) <= case.least + np.where(case.change < 0, fall, rise)
    for rule, view in views:
        # A part whose own time rose is never faster, whatever the others did.
        matters = view.centre * np.sign(case.change) > case.least
        decides = view.is_real & matters & ~is_excused & (name == "")
        centre, margin = np.where(decides, view.centre, centre), np.where(decides, view.margin, margin)
        name[decides] = rule
    low, high = np.minimum(centre - margin, case.change), np.maximum(centre + margin, case.change)
    return Judged(np.sign(case.change) * (name != ""), np.exp(low.clip(-50)), np.exp(high.clip(max=50)), name)


def chance_of_rise(differences: Floats) -> Floats:
    """For each column, the p-value of Wilcoxon's signed-rank test."""
    from scipy.stats import wilcoxon  # slow to import, and only pairs need it

    untied = differences - 1e-9 * np.arange(1, len(differences) + 1)[:, None]  # the exact test takes no ties or zeros
    return np.asarray(wilcoxon(untied, alternative="greater", method="exact").pvalue)


def _welch(base: Floats, new: Floats, more_error: Floats) -> Floats:
    """The change, half its 95% interval and its one-sided p-value. Noise only adds time, so the slowest are dropped."""
    from scipy.special import stdtr, stdtrit

    base, new = (np.sort(side, axis=0)[: len(side) - len(side) // 3] for side in (base, new))
    variances = [side.var(axis=0, ddof=1) / len(side) + 1e-12 for side in (base, new)]
    variance = sum(variances) + more_error**2
    freedom = variance**2 / (variances[0] ** 2 / (len(base) - 1) + variances[1] ** 2 / (len(new) - 1))
    centre, error = new.mean(axis=0) - base.mean(axis=0), np.sqrt(variance)
    return np.array([centre, stdtrit(freedom, 0.975) * error, stdtr(freedom, -np.abs(centre) / error)])


def _holm(p_values: Floats, rate: float) -> Bools:
    order = np.argsort(p_values)
    significant = np.empty(len(order), np.bool_)
    significant[order] = np.logical_and.accumulate(p_values[order] * np.arange(len(order), 0, -1) < rate)
    return significant
