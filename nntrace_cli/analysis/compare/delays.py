"""Which delays are the machine's, and which belong to a part of the model.

Interruptions fall on all parts in proportion to their time. A real tail sits in the same few parts in most repeats.
"""

from collections import defaultdict

import numpy as np

from nntrace_cli.analysis.compare.changes import STANDS_OUT
from nntrace_cli.analysis.compare.columns import FigureTable
from nntrace_cli.analysis.compare.noise import CEILING, FALSE_ALARM_RATE
from nntrace_cli.analysis.figures import Figure
from nntrace_cli.analysis.statistics import OUTVOTES_A_STALL, median_of_known, medians_of, or_zero, percent_of
from nntrace_cli.columns.arrays import Bools, Floats, Ints, bools, mask_of
from nntrace_cli.model.vocabulary import Cell

_LARGEST_LOG = 690  # of a float
_UNEVENNESS = 2  # interruptions favour some parts, such as those that make system calls


class Delays:
    """Of one side. Each column has a value for each part."""

    def __init__(self, table: FigureTable, figures: list[Figure]) -> None:
        delayed, is_latency = table["delayed_count"], bools(each.part == "latency" for each in figures)
        self.inferences = max(float(table["inference_count"][:, is_latency].sum()), 1)
        self.count = delayed.sum(axis=0)
        exposure = _exposure(or_zero(table.median("uninterrupted_ns")), figures)
        hits = self.count * ~is_latency
        self.shares = delayed / table["inference_count"].clip(1)  # in each trace
        is_in_most_traces = medians_of(delayed) >= 1
        self.is_own = _concentrated(hits, exposure, is_in_most_traces) | (is_latency & is_in_most_traces)
        if not np.isnan(table["preempted_share"][:, is_latency]).any():  # the machine's delays are already taken out
            self.is_own = is_in_most_traces

        machine_hits = float(hits[~self.is_own].sum())
        by_machine = machine_hits * exposure / max(exposure[~self.is_own].sum(), 1)
        self.own_count: Floats = (self.count - by_machine).clip(0)
        self.delay_ns = median_of_known(np.where(delayed > 0, table["delay_ns"], np.nan), axis=0)
        [slowest], [usual] = (table.median(each)[is_latency] for each in ("tail_ns", "uninterrupted_ns"))
        self.is_crowded = bool(slowest - self.added_to("p90").sum() > CEILING * usual)

    @property
    def own_share(self) -> Floats:
        """Of the inferences."""
        return np.where(self.is_own, self.own_count / self.inferences, 0)

    def added_to(self, stat: str) -> Floats:
        return added_to(stat, self.own_share, or_zero(self.delay_ns))


def added_to(stat: str, share: Floats, delay_ns: Floats) -> Floats:
    """What delays in these shares of the inferences add to a statistic of them all."""
    return delay_ns * (share if stat in ("avg", "total") else share > 1 - percent_of(stat) / 100)


def at_percentile(stat: str, figure: Figure) -> float:
    """What multiplies a part's figure in an upper percentile. If it runs in few inferences, those hold all its time."""
    is_upper = stat not in ("avg", "total", "first", "last") and percent_of(stat) > 50
    return 1 / figure.run_share if is_upper and figure.run_share > 1 - percent_of(stat) / 100 else 1


def _exposure(time: Floats, figures: list[Figure]) -> Floats:
    """The time of each operator, and of each cell outside its operators."""
    in_operators: defaultdict[Cell, float] = defaultdict(float)
    for figure, ns in zip(figures, time.tolist(), strict=True):
        in_operators[figure.cell] += ns if figure.part == "operator" else 0
    inside = [in_operators[each.cell] if each.part == "cell" else 0 for each in figures]
    return np.asarray((time - inside).clip(1) * bools(each.part in ("operator", "cell") for each in figures))


def _concentrated(hits: Floats, exposure: Floats, is_candidate: Bools) -> Bools:
    """The few parts that were hit most for their time, if they were hit more often than chance allows."""
    chosen = np.flatnonzero(is_candidate & (hits > 0))
    if not len(chosen):
        return np.zeros(len(hits), np.bool_)
    count = int(np.count_nonzero(exposure > 1))
    chosen = chosen[np.argsort(-hits[chosen] / exposure[chosen])][: max(count // 2, 1)]
    sizes = np.arange(len(chosen)) + 1
    # A core is also given up between operators, so even a short one has its share.
    share = np.maximum(np.cumsum(exposure[chosen]) / exposure.sum(), sizes / max(count, 1))
    share = _UNEVENNESS * share / (_UNEVENNESS * share + 1 - share)
    chance = chance_of_at_least(np.cumsum(hits[chosen]).astype(int), int(hits.sum()), share)
    # Any parts might have come first. Past the smallest float, the larger set is the surer.
    chance = np.minimum(chance * np.exp(_log_ways(max(count, 1))[sizes].clip(0, _LARGEST_LOG)), 1)
    best = len(chosen) - int(np.argmin(chance[::-1]))
    return mask_of(chosen[: best if chance[best - 1] < FALSE_ALARM_RATE else 0], len(hits))


def chance_of_at_least(hits: Ints, trials: int, share: Floats) -> Floats:
    """The binomial tails. Importing scipy's would add a fifth to checking a small trace."""
    ways, outcomes, share = _log_ways(trials), np.arange(trials + 1), share.clip(1e-300, 1 - 1e-15)
    logs = (
        ways[least:] + outcomes[least:] * np.log(own) + (trials - outcomes[least:]) * np.log1p(-own)
        for least, own in zip(hits, share, strict=True)
    )
    return np.array([np.exp(each).sum() for each in logs])


def _log_ways(count: int) -> Floats:
    """Of choosing 0 to `count` of so many."""
    steps = np.log(np.arange(count, 0, -1) / np.arange(1, count + 1))
    return np.append([0], steps.cumsum())


def is_more_often(one: Delays, other: Delays) -> Bools:
    """Whether a part has delays of its own in `one`, and more of them than in `other`."""
    if not one.is_own.any():
        return np.asarray(one.is_own)
    from scipy.special import bdtrc

    ours, theirs = np.round(one.own_count).astype(int), np.ceil(other.own_count).astype(int)
    # A slow start delays as many inferences of a long recording as of a short one.
    share = max(one.inferences / (one.inferences + other.inferences), 0.5)
    is_more: Bools = ours * (1 - share) > CEILING * theirs * share
    if min(len(one.shares), len(other.shares)) >= OUTVOTES_A_STALL:  # a smaller rise counts if all repeats agree
        is_more |= one.shares.min(axis=0) > other.shares.max(axis=0) * STANDS_OUT
    return np.asarray(one.is_own & is_more & (bdtrc(ours - 1, ours + theirs, share) < FALSE_ALARM_RATE))
