"""Finding the steps in one model's history. A scan proposes builds, and `diff`'s comparison has the last word."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from nntrace_cli.analysis.compare.changes import Change, ModelChanges
from nntrace_cli.analysis.compare.columns import FigureTable
from nntrace_cli.analysis.compare.matching import match_parts
from nntrace_cli.analysis.compare.noise import FALSE_ALARM_RATE, Tolerance
from nntrace_cli.analysis.compare.verdicts import compare_figures
from nntrace_cli.analysis.figures import Figure
from nntrace_cli.columns.arrays import Floats

BuildFigures = list[list[Figure]]  # the figures of each of its traces

_SMALLEST_PART = 0.005  # of latency
_SMALLEST_WINDOW = 4  # builds
# Spreads of log times, as they are and with the machine's speed taken out.
_PRIOR_SPREADS = (0.1, 0.03)  # a short history cannot tell its own noise
_PRIOR_TRACES = 3  # the weight of that guess
_STRAY_SPREADS = (0.16, 0.06)  # one trace strays further than a normal tail allows; this fades fast with more
_LONG_HISTORY = 10  # traces; beyond this, their own spread shows more and more of the strays
_SLOPE_RIDGE = 0.005  # it keeps the slope near 0 where the machine's speed hardly varied
_FEW_TRACES = 4  # on a side of a comparison
_MOST_TRACES = 60


class Step(NamedTuple):
    build: int  # the first after the step
    changes: ModelChanges
    base_traces: int
    new_traces: int


def causes_of(changes: ModelChanges) -> list[Change]:
    """What moved: first the parts that went the way that latency did, else the largest."""
    sign = {"slower": 1, "faster": -1}.get(changes.latency.verdict, 0)
    return (
        changes.causes(sign)
        if sign
        else sorted(changes.causes(1) + changes.causes(-1), key=lambda each: -abs(each.excess_ns))
    )


def find_steps(builds: list[BuildFigures], tolerance: Tolerance) -> list[Step]:
    if len(builds) < 2:
        return []
    scan = _Scan(builds, tolerance.noise)
    bounds, segments = [0, len(builds)], [(0, len(builds))]
    while segments:
        first, end = segments.pop()
        p_value, split = min(scan.best_split(*window) for window in _windows(first, end))
        if p_value * scan.test_count < FALSE_ALARM_RATE:
            bounds.append(split)
            segments += [each for each in ((first, split), (split, end)) if each[1] - each[0] > 1]
    bounds.sort()

    # A window may have held two steps, so each is placed again, and judged, between its neighbours alone.
    steps: list[Step] = []
    while len(steps) < len(bounds) - 2:
        first, _, end = bounds[len(steps) : len(steps) + 3]
        p_value, split = scan.best_split(first, end)
        if p_value * scan.test_count < FALSE_ALARM_RATE:
            bounds[len(steps) + 1] = split
            if step := _confirmed(builds[first:split], builds[split:end], split, tolerance):
                steps.append(step)
                continue
        del bounds[len(steps) + 1]
        del steps[-1:]  # its later side has grown
    return steps


def _confirmed(before: list[BuildFigures], after: list[BuildFigures], build: int, tolerance: Tolerance) -> Step | None:
    base, new = list(chain(*before))[-_MOST_TRACES:], list(chain(*after))[:_MOST_TRACES]
    if _moved(changes := compare_figures(base, new, tolerance)):
        return Step(build, changes, len(base), len(new))
    if not 1 < min(len(base), len(new)) <= _FEW_TRACES:
        return None
    # So few traces say little of their own spread. It is enough that each alone shows the same change.
    pairs = [(base, [each]) for each in new] if len(new) <= len(base) else [([each], new) for each in reversed(base)]
    alone = [compare_figures(*pair, tolerance) for pair in pairs]
    return Step(build, alone[0], *map(len, pairs[0])) if set.intersection(*map(_moved, alone)) else None


def _moved(changes: ModelChanges) -> set[tuple[str, str]]:
    latency = [changes.latency] if changes.latency.verdict in ("slower", "faster") else []
    return {(each.figure.title, each.verdict) for each in (*latency, *causes_of(changes))}


def _windows(first: int, end: int) -> Iterator[tuple[int, int]]:
    """The whole, then overlapping halves, quarters and so on: a change that was reverted cancels out of the whole."""
    yield first, end
    size = end - first
    while (size := (size + 1) // 2) >= _SMALLEST_WINDOW:
        for start in {*range(first, end - size, size // 2), end - size}:
            yield start, start + size


class _Scan:
    """Two t-tests of each part at each split: of its log time, and of that regressed on the machine's speed.

    The second is an analysis of covariance, with one slope for both sides of the split.
    """

    def __init__(self, builds: list[BuildFigures], noise: float | None) -> None:
        # Noise that the user states is a limit, which a spread stays well within.
        self._spreads = np.minimum([_PRIOR_SPREADS, _STRAY_SPREADS], np.inf if noise is None else max(noise / 3, 1e-3))
        parts = [
            each.base for each in match_parts(list(chain(*builds)), []) if each.base and each.figure.part != "setup"
        ]
        table = FigureTable([each.by_trace for each in parts], sum(map(len, builds)))
        kinds, times = np.array([each.figure.part for each in parts]), table["uninterrupted_ns"]
        latency = times[:, kinds == "latency"].clip(1)
        # A part's delays are a series too, unless they are too few to be a tail.
        delays = table["delayed_count"] * table["delay_ns"] / table["inference_count"].clip(1)
        has_delays = table["delayed_count"].max(axis=0) > 1
        times, kinds = (
            np.hstack([times, (times + delays)[:, has_delays]]),
            np.append(kinds, ["tail"] * has_delays.sum()),
        )
        is_sizable = (times / latency).max(axis=0) >= _SMALLEST_PART
        times, kinds = times[:, is_sizable], kinds[is_sizable]
        logs = np.log(np.maximum(times, _SMALLEST_PART / 2 * latency))
        self._logs = logs - np.median(logs, axis=0)
        steady = np.median(times / latency, axis=0) >= _SMALLEST_PART
        reference = next((each for kind in ("operator", "cell") if (each := steady & (kinds == kind)).sum() > 1), None)
        self._speed = 0 * latency if reference is None else np.median(self._logs[:, reference], axis=1)[:, None]
        self._starts = np.cumsum([0, *map(len, builds)])
        # Windows that share a split test much the same thing, so a split counts once.
        self.test_count = 2 * max(len(kinds), 1) * (len(builds) - 1)

    def best_split(self, first: int, end: int) -> tuple[float, int]:
        """The smallest p-value among these builds, and the build after that split."""
        from scipy.special import stdtr  # slow to import

        starts = self._starts[first : end + 1] - self._starts[first]
        rows = slice(self._starts[first], self._starts[end])
        logs, speed = self._logs[rows], self._speed[rows]
        sizes = np.diff(starts)[:, None]
        left, right = starts[1:-1, None], starts[-1] - starts[1:-1, None]

        def sides(values: Floats) -> tuple[Floats, Floats]:
            sums = np.cumsum(values, axis=0)
            return sums[starts[1:-1] - 1] / left, (sums[-1] - sums[starts[1:-1] - 1]) / right

        def scatter(one: Floats, other: Floats, *, of_builds: bool) -> Floats:
            """The sum of products about each side's means: of the traces, or of their builds' means."""
            (one_left, one_right), (other_left, other_right) = sides(one), sides(other)
            products = (
                np.add.reduceat(one, starts[:-1]) * np.add.reduceat(other, starts[:-1]) / sizes
                if of_builds
                else one * other
            )
            total: Floats = products.sum(axis=0) - left * one_left * other_left - right * one_right * other_right
            return total

        scores, freedom = [], len(logs) - 2 + _PRIOR_TRACES
        for values, covariate, prior, stray in zip(
            (logs, logs - speed), (0 * speed, speed), *self._spreads, strict=True
        ):
            pairs = ((values, values), (values, covariate), (covariate, covariate))
            within, between = ([scatter(*pair, of_builds=each) for pair in pairs] for each in (False, True))
            slope = within[1] / (within[2] + _SLOPE_RIDGE)
            trace_rest, build_rest = (yy - 2 * slope * xy + slope**2 * xx for yy, xy, xx in (within, between))
            # Traces of one build may share a bad night, and then they count for less than their number.
            variance = np.maximum(
                (trace_rest + _PRIOR_TRACES * prior**2) / freedom, build_rest / max(end - first - 2, 1)
            )
            rise, speed_rise = (np.subtract(*sides(each)[::-1]) for each in (values, covariate))
            error = variance * (1 / left + 1 / right + speed_rise**2 / (within[2] + _SLOPE_RIDGE))
            error += stray**2 * (1 / left**2 + 1 / right**2) * min(_LONG_HISTORY / len(logs), 1)
            scores.append((np.abs(rise - slope * speed_rise) / np.sqrt(error)).max(axis=1, initial=0))
        score = np.maximum(*scores)
        return float(2 * stdtr(freedom, -score.max())), first + 1 + int(score.argmax())
