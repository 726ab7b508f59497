"""Following links: for work on another thread, the slice on the calling thread that it serves."""

from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Bools, Ints, lookup, mask_of
from nntrace_cli.columns.trees import accumulate, nearest, nearest_of
from nntrace_cli.model.annotation import Annotation
from nntrace_cli.model.diagnostics import Diagnostics, TraceNote
from nntrace_cli.support.limits import MAX_TIME_NS


class RemoteWork(NamedTuple):
    """The slices that work for another thread."""

    row: Ints
    call: Ints  # on the calling thread, at the top of the chain of links
    hops: Ints
    deadline: Ints
    is_local: Bools  # for every slice: whether it stands for its own thread


def follow_links(annotation: Annotation, notes: Diagnostics) -> RemoteWork:
    timeline = annotation.timeline
    count = len(timeline)
    is_callee = mask_of(np.append(annotation.callees, annotation.unlinked), count)
    # An inference is a call in its own right, wherever the user's marker found it.
    while len(holders := (held := nearest_of(timeline.parent, is_callee, annotation.inferences.row))[held >= 0]):
        is_callee[holders] = False
    callees = np.flatnonzero(is_callee)
    rows = np.flatnonzero(timeline.of_tracks(mask_of(timeline.track[callees], len(timeline.tracks))))
    position = np.full(count + 1, -1, np.int32)
    position[callees] = np.arange(len(callees))
    callee = position[nearest_of(timeline.parent, is_callee, rows)]
    rows, callee = rows[callee >= 0], callee[callee >= 0]
    is_local = ~mask_of(rows, count)

    # Callees form a forest of their own: each one's parent is the callee that holds its call.
    is_linked = ~mask_of(annotation.unlinked, count)[callees]
    call = np.where(is_linked, annotation.parent[callees], -1)
    above = np.full(len(callees), -1, np.int32)
    above[is_linked] = position[nearest_of(timeline.parent, is_callee, call[is_linked])]
    top_call = lookup(call, nearest(above, above < 0))
    hops = accumulate(above, np.ones(len(callees), np.int32), np.add)
    deadline = np.full(len(callees) + 1, MAX_TIME_NS)
    for early, times in annotation.deadlines:
        np.minimum.at(deadline, position[early], times)
    deadline = accumulate(above, deadline[:-1], np.minimum)

    notes.add(TraceNote.UNLINKED_WORK, np.count_nonzero(~is_linked))
    served = top_call[callee] >= 0
    rows, callee = rows[served], callee[served]
    return RemoteWork(rows, top_call[callee], hops[callee], deadline[callee], is_local)
