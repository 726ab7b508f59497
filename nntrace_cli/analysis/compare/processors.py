"""What the kernel's events say of the cores that each side ran on, and how much of a change they could explain."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nntrace_cli.analysis.compare.changes import STANDS_OUT
from nntrace_cli.analysis.finding import Finding
from nntrace_cli.analysis.scheduling import OTHER_CLOCK, by_name
from nntrace_cli.columns.arrays import Floats, join
from nntrace_cli.model.profile import Profile

_CORE_RATIO = 2.5  # the most that a phone's large core does in a cycle, over its small one
_MOSTLY = 0.8  # of the running time
_NOTABLE_WAIT = 0.05  # of the latency


class Processors(NamedTuple):
    excuses: tuple[float, float] = (0, 0)  # the logarithms of the fall and of the rise that they could cause
    are_uneven: bool = False  # among the traces of a side
    remarks: Sequence[Finding] = ()


NOT_KNOWN = Processors()


def processors_of(base: list[Profile], new: list[Profile]) -> Processors:
    """Each side has one model's profile in each trace."""
    if not all(any(each.scheduler_figures for each in side) for side in (base, new)):
        return NOT_KNOWN
    clocks = [_clocks(side) for side in (base, new)]
    remarks, fall, rise = list(_preempted_more(base, new)), 0.0, 0.0
    if all(map(len, clocks)):
        before, after = (np.median(each, axis=0) for each in clocks)
        fall, rise = max(np.log(after / before).max(), 0), max(np.log(before / after).max(), 0)
        if max(fall, rise) > math.log(OTHER_CLOCK):
            at = np.abs(np.log(after / before)).argmax()
            remarks.append(Finding("other_clocks", base=before[at] / 1000, new=after[at] / 1000))
    cores = [_main_cores(side, "on cluster") for side in (base, new)]
    if all(cores) and set(cores[0]).isdisjoint(cores[1]):
        fall, rise = fall + math.log(_CORE_RATIO), rise + math.log(_CORE_RATIO)
        remarks.insert(0, Finding("other_cores", base=_main_cores(base, "on core"), new=_main_cores(new, "on core")))
    are_uneven = any(len(each) and each[:, 0].max() > STANDS_OUT * each[:, 0].min() for each in clocks)
    return Processors((fall, rise), are_uneven, remarks)


def _clocks(side: list[Profile]) -> Floats:
    """For each trace that tells: the median inference's, and that of the fastest, which uninterrupted time rests on."""
    known = (khz[~np.isnan(khz)] for khz in (each.scheduled_amounts("kHz")[each.counted] for each in side))
    return np.array([np.percentile(khz, (50, 95)) for khz in known if len(khz)])


def _totals(side: list[Profile], kind: str) -> Counter[str]:
    return sum((by_name(each, kind, each.counted) for each in side), Counter[str]())


def _main_cores(side: list[Profile], kind: str) -> list[str]:
    totals, cores, covered = _totals(side, kind), list[str](), 0
    for names, ns in totals.most_common():
        cores += names.split(",") if covered < _MOSTLY * totals.total() else []
        covered += ns
    return cores


def _preempted_more(base: list[Profile], new: list[Profile]) -> Iterator[Finding]:
    waits = [join([each.scheduled_amounts("runnable")[each.counted] for each in side], float) for side in (base, new)]
    if any(np.isnan(each).all() for each in waits):
        return
    more = float(np.nanmean(waits[1]) - np.nanmean(waits[0]))
    latency = min(np.median(each.inferences.latency) for each in (*base, *new))
    if abs(more) > _NOTABLE_WAIT * latency:
        tasks = _totals(new if more > 0 else base, "held by")
        yield Finding(
            "preempted_more",
            side="new" if more > 0 else "base",
            ns=abs(more),
            task=max(tasks, key=tasks.__getitem__, default=""),
        )
