"""Records of device work that cannot be true."""

import numpy as np

from nntrace_cli.columns.arrays import Bools, Ints, mask_of, min_by, pick
from nntrace_cli.columns.intervals import count_up_to
from nntrace_cli.columns.sorting import order_by
from nntrace_cli.model.diagnostics import TraceNote
from nntrace_cli.model.timeline import Timeline
from nntrace_cli.model.vocabulary import Phase
from nntrace_cli.runtimes.draft import Draft
from nntrace_cli.support.limits import MAX_TIME_NS

_MAY_ROUND_TO_ZERO_NS = 5000  # older profilers count whole microseconds
_MOST_OVERLAPPED = 4  # a dependent kernel may start before the one ahead of it ends


def drop_damaged(draft: Draft, work: Ints, launch: Ints, stream: Ints) -> tuple[Ints, Ints]:
    """Returns the rest of the work, and its launches."""
    timeline = draft.timeline
    has_no_times = ~timeline.finished[work] | (timeline.end[work] == 0) & (timeline.start.max() > 0)
    is_damaged = has_no_times | _has_no_length(draft, work) | _overruns(timeline, work, launch, stream)
    draft.diagnostics.add(TraceNote.LOST_DEVICE_WORK, np.count_nonzero(is_damaged))
    draft.unclassify(work[is_damaged])
    return work[~is_damaged], launch[~is_damaged]


def _has_no_length(draft: Draft, work: Ints) -> Bools:
    """Judged by the same kernel's other runs; without those, by any kernel's."""
    timeline = draft.timeline
    kind, duration = timeline.kind[work], timeline.end[work] - timeline.start[work]
    shortest = min_by(kind[duration > 0], duration[duration > 0], len(timeline.kinds), MAX_TIME_NS)
    shortest[shortest == MAX_TIME_NS] = shortest.min(initial=MAX_TIME_NS)
    is_lost: Bools = (duration == 0) & (draft.phase[work] != Phase.IO) & (shortest[kind] > _MAY_ROUND_TO_ZERO_NS)
    return is_lost


def _overruns(timeline: Timeline, work: Ints, launch: Ints, stream: Ints) -> Bools:
    """A stream runs launches in turn, so a kernel cannot hold one that was launched after it, or overlap many."""
    order = np.flatnonzero((launch >= 0) & (timeline.end[work] > timeline.start[work]))
    order = order[order_by(stream[order], timeline.start[work[order]])]
    stream, start, end = stream[order], timeline.start[work[order]], timeline.end[work[order]]
    launched = pick(timeline.start, launch[order])
    holders = np.flatnonzero((stream[:-1] == stream[1:]) & (end[:-1] > start[1:]))
    inside = count_up_to(stream, start, stream[holders], end[holders] - 1) - holders - 1
    holds_a_later_launch = (end[holders] >= end[holders + 1]) & (launched[holders] < launched[holders + 1])
    is_overrun = holds_a_later_launch | (inside > _MOST_OVERLAPPED)
    return mask_of(order[holders[is_overrun]], len(work))
