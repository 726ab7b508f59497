"""The one rule by which work on another thread finds its caller, when no mark carries an id."""

from bisect import bisect_left, insort
from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Ints, last_true, lookup, mask_of, pick, without
from nntrace_cli.columns.intervals import merge, on_one_axis, overlaps_another
from nntrace_cli.columns.sorting import stable_order
from nntrace_cli.columns.trees import outermost
from nntrace_cli.model.diagnostics import Diagnostics, TraceNote
from nntrace_cli.model.timeline import Timeline
from nntrace_cli.model.vocabulary import UNSET, Layer, Phase, main_phase
from nntrace_cli.runtimes.draft import Draft

_UNCLAIMED, _SHARED = -1, -2


class Intervals(NamedTuple):
    """A callee can only serve a call with its own key."""

    key: Ints
    start: Ints
    end: Ints


def link(
    callees: Intervals, calls: Intervals, notes: Diagnostics, claimant: Ints | None = None, thread: Ints | None = None
) -> Ints:
    """For each callee, the position of its call, or -1.

    Among the calls that contain its start, it prefers those unclaimed that also contain its end, and takes the one that
    ends first. A call is claimed once a callee with another `claimant` serves it; without claimants, none ever is.
    Calls that share a `thread` are nested, and choosing among them is no guess.
    """
    if not len(callees.key) or not len(calls.key):
        return np.full(len(callees.key), -1)
    start, end, call_start, call_end = on_one_axis(
        [callees.key, callees.key, calls.key, calls.key], [callees.start, callees.end, calls.start, calls.end]
    )
    by_start = stable_order(call_start)
    call_start, call_end = call_start[by_start], call_end[by_start]
    begun = np.searchsorted(call_start, start, "right")
    candidates = begun - np.searchsorted(np.sort(call_end), start, "right")
    # A sole candidate is the call that ends last of those begun.
    ends_last = last_true(call_end == np.maximum.accumulate(call_end))
    served = np.where(candidates > 0, ends_last[begun - 1], -1)

    if candidates.max() > 1:
        contested = np.flatnonzero(overlaps_another(np.zeros(len(call_end), np.int8), call_start, call_end))
        rows = np.flatnonzero(lookup(mask_of(contested, len(call_end)), served, 0))
        rows = rows[stable_order(start[rows])]
        owner = contested if thread is None else thread[by_start[contested]]
        claimants = np.full(len(rows), _UNCLAIMED) if claimant is None else claimant[rows]
        call_start, call_end = call_start[contested], call_end[contested]
        served[rows] = contested[_choose_in_turn(start[rows], end[rows], claimants, call_start, call_end)]
        _, busy_from, busy_until = merge(owner, call_start, call_end)
        notes.add(TraceNote.AMBIGUOUS_LINK, np.count_nonzero(_open_at(start[rows], busy_from, busy_until) > 1))
    return lookup(by_start, served)


def _open_at(time: Ints, start: Ints, end: Ints) -> Ints:
    """How many of the intervals hold each time."""
    return np.searchsorted(np.sort(start), time, "right") - np.searchsorted(np.sort(end), time, "right")


def _choose_in_turn(start: Ints, end: Ints, claimant: Ints, call_start: Ints, call_end: Ints) -> list[int]:
    """Each choice depends on the claims before it, so this is a loop."""
    starts, ends = call_start.tolist(), call_end.tolist()
    claims = [_UNCLAIMED] * len(starts)
    open_calls: list[tuple[int, int]] = []  # by end, and then the latest start first
    latest_claim: dict[int, int] = {}
    chosen, begun = [], 0
    for callee_start, callee_end, own in zip(start.tolist(), end.tolist(), claimant.tolist(), strict=True):
        while begun < len(starts) and starts[begun] <= callee_start:
            insort(open_calls, (ends[begun], -begun))
            begun += 1
        while open_calls[0][0] <= callee_start:
            del open_calls[0]

        # Going round from the first call that contains its end tries all of those before any other.
        first = bisect_left(open_calls, (callee_end, -len(starts)))
        for step in range(len(open_calls)):
            call = -open_calls[(first + step) % len(open_calls)][1]
            if claims[call] in (_UNCLAIMED, own):
                # Of calls that end together, such as those never waited for, a thread keeps the one that it has.
                if (
                    own != _UNCLAIMED
                    and ends[held := latest_claim.get(own, call)] == ends[call]
                    and claims[held] == own
                ):
                    call = held
                claims[call], latest_claim[own] = own, call
                break
        else:
            call = -open_calls[first % len(open_calls)][1]
            claims[call] = _SHARED
        chosen.append(call)
    return chosen


def slice_intervals(timeline: Timeline, rows: Ints, key: Ints, end: Ints | None = None) -> Intervals:
    return Intervals(key, timeline.start[rows], timeline.end[rows] if end is None else end)


def innermost_in_process(
    timeline: Timeline, rows: Ints, calls: Ints, call_end: Ints | None, notes: Diagnostics
) -> Ints:
    """For each of `rows`, the position of the innermost of `calls` in its process that contains its start, or -1."""
    return link(
        slice_intervals(timeline, rows, timeline.process(rows)),
        slice_intervals(timeline, calls, timeline.process(calls), call_end),
        notes,
        thread=timeline.track[calls],
    )


def adopt_helpers(draft: Draft, *, any_process: bool = False) -> None:
    """Link work on threads that never call an inference, such as a thread pool's, to the inference that it runs in."""
    said = draft.with_outer()
    timeline, inferences = said.timeline, said.inferences
    calls_inferences = mask_of(timeline.track[inferences.row], len(timeline.tracks))
    if not len(inferences.row) or calls_inferences.all():
        return
    works = said.classified & (said.layer != Layer.APPLICATION) & timeline.of_tracks(~calls_inferences)
    roots = without(outermost(timeline.parent, works), np.append(said.callees, said.unlinked))
    roots = roots[np.isin(main_phase(said.phase[roots]), (Phase.EXECUTION, UNSET))]
    process = np.zeros(len(timeline.tracks), np.int32) if any_process else timeline.process_of_track
    callees = slice_intervals(timeline, roots, process[timeline.track[roots]])
    calls = slice_intervals(timeline, inferences.row, process[timeline.track[inferences.row]], inferences.end)
    call = pick(inferences.row, link(callees, calls, draft.diagnostics, thread=timeline.track[inferences.row]))
    draft.link(roots[call >= 0], call[call >= 0])
