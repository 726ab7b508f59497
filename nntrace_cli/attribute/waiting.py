"""The part of a slice's self time in which it only waits for work on other threads."""

import numpy as np

from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.columns.arrays import Ints, gather, join, mask_of, sum_by, unique
from nntrace_cli.columns.intervals import overlap


def waiting_time(attributed: Attribution) -> tuple[Ints, Ints]:
    """Slices, and how long each waits. A slice waits while work more hops away is active for the same caller."""
    timeline, remote = attributed.timeline, attributed.remote
    caller, until = timeline.track[remote.call], np.minimum(attributed.annotation.until[remote.row], remote.deadline)
    # Only slices of an inference with such work, or of none, can wait. That leaves out most of a long trace.
    has_remote_work = mask_of(attributed.inference[remote.row], len(attributed.inferences.start) + 1)
    has_remote_work[-1] = True
    local = (
        np.flatnonzero(gather(has_remote_work, attributed.inference) & remote.is_local) if len(caller) else remote.row
    )
    waiters, times = [], []
    for hops in unique(remote.hops).tolist():
        is_nearer = remote.hops == hops - 1
        rows, thread = (local, timeline.track[local]) if hops == 1 else (remote.row[is_nearer], caller[is_nearer])
        further = (remote.hops >= hops) & attributed.annotation.classified[remote.row]
        start = timeline.start[remote.row[further]]
        busy = (caller[further], start, np.maximum(until[further], start))
        during = overlap(thread, timeline.start[rows], timeline.end[rows], *busy)
        rows, during = rows[during > 0], during[during > 0]
        # What a child waits is not its parent's self time.
        parent = np.searchsorted(rows, timeline.parent[rows])
        parent[rows.take(parent, mode="clip") != timeline.parent[rows]] = -1
        waiters.append(rows)
        times.append((during - sum_by(parent, during, len(rows))).clip(0, attributed.self_time[rows]))
    return join(waiters), join(times)
