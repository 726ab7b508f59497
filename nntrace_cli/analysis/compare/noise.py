"""Telling change from noise. docs/diff.md gives the method, and the rates measured with these constants."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Bools, Floats, Ints

DEFAULT_THRESHOLD = 0.05
MACHINE_CEILING = 1.9  # the most that a busy machine multiplies uninterrupted time by
PART_CEILING = 3  # and one part's

_FALSE_ALARM_RATE = 0.02  # for a whole table, with repeats
_SMALLEST_SPREAD = 0.005  # between traces; it keeps copies of one trace from proving anything
_LONE_MARGIN = np.log(1.2)  # with one trace a side
_MARGIN_PER_SHIFT = 0.6  # a loaded machine does not slow all operators equally
_LARGEST_MACHINE_SHIFT = np.log(2.2)  # a larger one is partly the build, and cannot make a steady part slower
_WITHIN_TRACE_ERRORS = 2.5
SINGLE_MARGIN = float(np.log(5))  # what is measured once in a process, such as set-up, varies this much more
# One trace against repeats: enough of them to know the spread, and a floor in case they all met a quiet machine.
_REPEATS_FOR_LONE = 5
_LONE_SPREAD = 0.08
_LONE_RATE = 0.001


@dataclass(frozen=True)
class Tolerance:
    threshold: float = DEFAULT_THRESHOLD  # the smallest relative change that matters
    noise: float | None = None  # how much the machine can move a time, if the user knows


class Measured(NamedTuple):
    """Positive times, with a row for each trace and a column for each part."""

    times: Floats
    errors: Floats  # relative, within each trace

    def take(self, columns: Bools | Ints) -> "Measured":
        return Measured(self.times[:, columns], self.errors[:, columns])

    @property
    def typical_log(self) -> Floats:
        return np.median(np.log(self.times), axis=0)


class Speeds(NamedTuple):
    """How slowly the machine ran in each trace, as a logarithm: the median part's time against its usual."""

    base: Floats
    new: Floats

    @property
    def shift(self) -> float:
        return float(np.median(self.new) - np.median(self.base))


class Judged(NamedTuple):
    direction: Floats  # 1 or -1 where the change is beyond noise, else 0
    low: Floats  # the interval of the ratio
    high: Floats


class _Evidence(NamedTuple):
    """One rule's view of each part's change, as a logarithm."""

    centre: Floats
    margin: Floats
    is_real: Bools

    def unless(self, other: "_Evidence") -> "_Evidence":
        """The other rule speaks where only it finds a change."""
        use_other = other.is_real & ~self.is_real
        return _Evidence(
            np.where(use_other, other.centre, self.centre),
            np.where(use_other, other.margin, self.margin),
            self.is_real | other.is_real,
        )


def machine_speeds(base: Measured, new: Measured) -> Speeds:
    """From parts that do not overlap. Noise moves them all the same way; a change to the model seldom does."""
    if base.times.shape[1] == 2:  # their median would take in half of a change to one
        steadier = np.argsort(np.abs(new.typical_log - base.typical_log))[:1]
        base, new = base.take(steadier), new.take(steadier)
    usual = base.typical_log
    return Speeds(*(np.median(np.log(side.times) - usual, axis=1) for side in (base, new)))


def judge(
    base: Measured,
    new: Measured,
    speeds: Speeds,
    tolerance: Tolerance,
    extra_margin: Floats | float = 0.0,
    left_behind: Bools | bool = False,
) -> Judged:
    """`extra_margin` is for parts known to be noisier than a large operator, where repeats cannot show it.

    A part is `left_behind` if every other got faster. Its own rise then need not reach the threshold.
    """
    change = new.typical_log - base.typical_log
    within = np.hypot(*(np.median(side.errors, axis=0) / np.sqrt(len(side.times)) for side in (base, new)))
    fewer, more = sorted((base, new), key=lambda side: len(side.times))
    if tolerance.noise is not None:
        margin = np.maximum(np.log1p(tolerance.noise), _WITHIN_TRACE_ERRORS * within)
        evidence = _Evidence(change, margin, np.abs(change) > margin)
    else:
        evidence = _against_other_parts(base, new, speeds, within, extra_margin)
        if len(fewer.times) > 1:
            evidence = _with_repeats(base, new, speeds, within).unless(evidence)
        elif len(more.times) >= _REPEATS_FOR_LONE:
            margin = _lone_against_repeats(more, extra_margin)
            evidence = evidence.unless(_Evidence(change, margin, np.abs(change) > margin))

    centre, margin, is_real = evidence
    least = np.log1p(tolerance.threshold)
    matters = (np.abs(centre) > least) & ((np.abs(change) > least) | left_behind)
    # A part whose own time rose is never faster, whatever the others did.
    direction = np.sign(change) * (is_real & matters & (np.sign(centre) == np.sign(change)))
    low, high = np.minimum(centre - margin, change), np.maximum(centre + margin, change)
    return Judged(direction, np.exp(low.clip(-50)), np.exp(high.clip(max=50)))


def _against_other_parts(
    base: Measured, new: Measured, speeds: Speeds, within: Floats, extra_margin: Floats | float
) -> _Evidence:
    """It needs no repeats. Any that there are must all agree."""
    before, after = np.log(base.times) - speeds.base[:, None], np.log(new.times) - speeds.new[:, None]
    centre = np.median(after, axis=0) - np.median(before, axis=0)
    margin = np.hypot(_LONE_MARGIN + extra_margin, _WITHIN_TRACE_ERRORS * within)
    is_own = (abs(speeds.shift) < _LARGEST_MACHINE_SHIFT) | (np.abs(centre + speeds.shift) > margin)
    margin += _MARGIN_PER_SHIFT * abs(speeds.shift)
    gap = np.maximum(after.min(axis=0) - before.max(axis=0), before.min(axis=0) - after.max(axis=0))
    return _Evidence(centre, margin, is_own & (np.abs(centre) > margin) & (gap > _LONE_MARGIN / 2))


def _with_repeats(base: Measured, new: Measured, speeds: Speeds, within: Floats) -> _Evidence:
    """Two tests: of the times as they are, and with each trace's speed divided out. The surer one speaks."""
    logs = np.log(base.times), np.log(new.times)
    plain = _welch(*logs, within)
    adjusted = _welch(logs[0] - speeds.base[:, None], logs[1] - speeds.new[:, None], within)
    use_plain = plain.p_value < adjusted.p_value
    # Where the shift itself is certain, it is the build's doing and must not be divided out.
    use_plain |= _welch(speeds.base[:, None], speeds.new[:, None], np.zeros(1)).p_value < _FALSE_ALARM_RATE / 2
    centre, margin, p_value = (np.where(use_plain, *both) for both in zip(plain, adjusted, strict=True))
    return _Evidence(centre, margin, _holm(2 * p_value))


class _Test(NamedTuple):
    centre: Floats
    margin: Floats  # half the 95% interval
    p_value: Floats


def _welch(base: Floats, new: Floats, least_error: Floats) -> _Test:
    from scipy.special import stdtr, stdtrit  # slow to import, and only repeats need it

    variances = [np.maximum(side.var(axis=0, ddof=1), _SMALLEST_SPREAD**2) / len(side) for side in (base, new)]
    freedom = sum(variances) ** 2 / (variances[0] ** 2 / (len(base) - 1) + variances[1] ** 2 / (len(new) - 1))
    centre, error = new.mean(axis=0) - base.mean(axis=0), np.maximum(np.sqrt(sum(variances)), least_error)
    return _Test(centre, stdtrit(freedom, 0.975) * error, 2 * stdtr(freedom, -np.abs(centre) / error))


def _holm(p_values: Floats) -> Bools:
    order = np.argsort(p_values)
    significant = np.empty(len(order), np.bool_)
    significant[order] = np.logical_and.accumulate(p_values[order] * np.arange(len(order), 0, -1) < _FALSE_ALARM_RATE)
    return significant


def _lone_against_repeats(repeats: Measured, extra_margin: Floats | float) -> Floats:
    """How far from the repeats one more trace of the same build could fall."""
    from scipy.special import stdtrit

    count = len(repeats.times)
    spread = np.maximum(np.log(repeats.times).std(axis=0, ddof=1), _LONE_SPREAD)
    margin: Floats = stdtrit(count - 1, 1 - _LONE_RATE / 2) * spread * np.sqrt(1 + 1 / count) + extra_margin
    return margin
