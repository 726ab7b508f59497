"""What the kernel's events say of the cores that each side ran on, and how much of a change they could explain."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nntrace_cli.analysis.compare.changes import STANDS_OUT
from nntrace_cli.analysis.compare.noise import NO_EXCUSE, Excuse
from nntrace_cli.analysis.finding import Finding
from nntrace_cli.analysis.scheduling import CORE_RATIO, OTHER_CLOCK, by_name, waits
from nntrace_cli.columns.arrays import Floats, join
from nntrace_cli.model.profile import Profile

_SLACK = 1.1  # so that a change which the clock explains exactly is not left on the edge
_MOSTLY = 0.8  # of the running time
_NOTABLE_WAIT = 0.05  # of the latency


class Processors(NamedTuple):
    excuses: tuple[Excuse, Excuse] = (NO_EXCUSE, NO_EXCUSE)  # for a fall, and for a rise
    are_uneven: bool = False  # among the traces of a side
    remarks: Sequence[Finding] = ()


NOT_KNOWN = Processors()


def processors_of(base: list[Profile], new: list[Profile]) -> Processors:
    """Each side has one model's profile in each trace."""
    if not all(any(each.scheduler_figures for each in side) for side in (base, new)):
        return NOT_KNOWN
    sides, remarks = (base, new), list(_preempted_more(base, new))
    clocks = [_percentiles(side, "kHz") for side in sides]
    # For each side: how much slower its processor was than the other's, on the whole and at its worst.
    slowdown, worst = np.ones((2, 2))
    if all(map(len, clocks)):
        before, after = (np.median(each, axis=0) for each in clocks)
        least = [np.median(_percentiles(side, "least kHz")[:, 0]) for side in sides]
        slowdown, worst = (
            np.max([after / before, before / after], axis=1),
            np.divide([after.max(), before.max()], least),
        )
        if slowdown.max() > OTHER_CLOCK:
            at = abs(np.log(after / before)).argmax()
            remarks.append(Finding("other_clocks", base=before[at] / 1000, new=after[at] / 1000))
    cores = [list(map(int, _main_cores(side, "on cluster"))) for side in sides]
    if all(cores) and set(cores[0]).isdisjoint(cores[1]):
        may_be_smaller = (slowdown > OTHER_CLOCK) | [min(cores[0]) < min(cores[1]), min(cores[1]) < min(cores[0])]
        slowdown, worst = (np.where(may_be_smaller, CORE_RATIO * each, each) for each in (slowdown, worst))
        remarks.insert(0, Finding("other_cores", base=_main_cores(base, "on core"), new=_main_cores(new, "on core")))
    # Only the time on a core gets longer.
    fall, rise = (
        Excuse(max(ratio, 1) ** _SLACK, _SLACK * _running_ns(side) * max(1 - 1 / whole, 0))
        for side, ratio, whole in zip(sides, worst, slowdown, strict=True)
    )
    are_uneven = any(len(each) and each[:, 0].max() > STANDS_OUT * each[:, 0].min() for each in clocks)
    return Processors((fall, rise), are_uneven, remarks)


def _percentiles(side: list[Profile], kind: str) -> Floats:
    """For each trace that tells: the median, and the top, which uninterrupted time rests on."""
    known = (own[~np.isnan(own)] for own in (each.scheduled_amounts(kind)[each.counted] for each in side))
    return np.array([np.percentile(own, (50, 95)) for own in known if len(own)])


def _running_ns(side: list[Profile]) -> float:
    running = _percentiles(side, "running")
    return float(np.median(running[:, 0])) if len(running) else 0


def _totals(side: list[Profile], kind: str) -> Counter[str]:
    return sum((by_name(each, kind, each.counted) for each in side), Counter[str]())


def _main_cores(side: list[Profile], kind: str) -> list[str]:
    totals, cores, covered = _totals(side, kind), list[str](), 0
    for names, ns in totals.most_common():
        cores += names.split(",") if covered < _MOSTLY * totals.total() else []
        covered += ns
    return cores


def _preempted_more(base: list[Profile], new: list[Profile]) -> Iterator[Finding]:
    waited = [join([waits(each)[0][each.counted] for each in side], float) for side in (base, new)]
    if any(np.isnan(each).all() for each in waited):
        return
    more = float(np.nanmean(waited[1]) - np.nanmean(waited[0]))
    latency = min(np.median(each.inferences.latency) for each in (*base, *new))
    if abs(more) > _NOTABLE_WAIT * latency:
        tasks = _totals(new if more > 0 else base, "held by")
        yield Finding(
            "preempted_more",
            side="new" if more > 0 else "base",
            ns=abs(more),
            task=max(tasks, key=tasks.__getitem__, default=""),
        )
