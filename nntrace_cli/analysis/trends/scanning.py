"""Proposing the builds at which a history may have stepped."""

from collections.abc import Callable
from itertools import chain

import numpy as np

from nntrace_cli.analysis.compare.columns import FigureTable
from nntrace_cli.analysis.compare.matching import match_parts
from nntrace_cli.analysis.figures import Figure
from nntrace_cli.columns.arrays import Bools, Column, Floats

type _Series = tuple[Floats, Floats]
type SeriesOf = Callable[[FigureTable, Column], list[_Series]]
BuildFigures = list[list[Figure]]  # the figures of each of its traces

_SMALLEST_PART = 0.005  # of latency
# Spreads of log times, as they are and with the machine's speed taken out.
_PRIOR_SPREADS = (0.1, 0.03)  # a short history cannot tell its own noise
_PRIOR_TRACES = 3  # the weight of that guess
_STRAY_SPREADS = (0.16, 0.06)  # one trace strays further than a normal tail allows; this fades fast with more
_LONG_HISTORY = 10  # traces; beyond this, their own spread shows more and more of the strays
_SLOPE_RIDGE = 0.005  # it keeps the slope near 0 where the machine's speed hardly varied


def time_series(table: FigureTable, kinds: Column) -> list[_Series]:
    lows, medians = table["uninterrupted_ns"], table["typical_ns"]
    return [
        _series(lows, lows, kinds, np.isin(kinds, ("latency", "cell"))),
        _series(medians, medians, kinds, kinds == "operator"),
    ]


def delay_series(table: FigureTable, kinds: Column) -> list[_Series]:
    lows, count = table["uninterrupted_ns"], table["delayed_count"]
    return [
        _series(lows + count * table["delay_ns"] / table["inference_count"].clip(1), lows, kinds, count.max(axis=0) > 1)
    ]


def _series(times: Floats, usual: Floats, kinds: Column, chosen: Bools) -> _Series:
    """The logarithms of the chosen parts that are large enough, each beside the machine's speed as `usual` shows it."""
    latency = usual[:, kinds == "latency"].clip(1)
    logs, usual_logs = (np.log(np.maximum(each, _SMALLEST_PART / 2 * latency)) for each in (times, usual))
    logs, usual_logs = (each - np.median(each, axis=0) for each in (logs, usual_logs))
    steady = np.median(usual / latency, axis=0) >= _SMALLEST_PART
    reference = next((each for kind in ("operator", "cell") if (each := steady & (kinds == kind)).sum() > 1), None)
    speed = 0 * latency if reference is None else np.median(usual_logs[:, reference], axis=1)[:, None]
    logs = logs[:, chosen & ((times / latency).max(axis=0) >= _SMALLEST_PART)]
    return logs, np.broadcast_to(speed, logs.shape)


class Scan:
    """Two t-tests of each part at each split: of its log time, and of that regressed on the machine's speed.

    The second is an analysis of covariance, with one slope for both sides of the split.
    """

    def __init__(self, builds: list[BuildFigures], noise: float | None, series_of: SeriesOf) -> None:
        # Noise that the user states is a limit, which a spread stays well within.
        self._spreads = np.minimum([_PRIOR_SPREADS, _STRAY_SPREADS], np.inf if noise is None else max(noise / 3, 1e-3))
        parts = [
            each.base for each in match_parts(list(chain(*builds)), []) if each.base and each.figure.part != "setup"
        ]
        table = FigureTable(parts, sum(map(len, builds)))
        series = series_of(table, np.array([each.figure.part for each in parts]))
        self._logs, self._speed = map(np.hstack, zip(*series, strict=True))
        self._starts = np.cumsum([0, *map(len, builds)])
        # Windows that share a split test much the same thing, so a split counts once.
        self.test_count = 2 * max(self._logs.shape[1], 1) * (len(builds) - 1)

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
