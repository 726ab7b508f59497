"""Every way of running an inference, the worker threads that serve it, and runs."""

from collections import Counter, OrderedDict, defaultdict
from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Bools, Ints, ints, mask_of, max_by, pick, without
from nntrace_cli.columns.intervals import count_up_to
from nntrace_cli.columns.trees import innermost, nearest_above, outermost
from nntrace_cli.model.annotation import Floor, Naming, Spans
from nntrace_cli.model.diagnostics import Diagnostics
from nntrace_cli.model.timeline import Timeline
from nntrace_cli.model.vocabulary import Layer, Phase, cell_of
from nntrace_cli.runtimes.draft import Draft
from nntrace_cli.runtimes.linking import innermost_in_process, link, slice_intervals
from nntrace_cli.runtimes.merging import outermost_inferences
from nntrace_cli.runtimes.nnapi.marks import Is, NnapiNote, Roles
from nntrace_cli.runtimes.nnapi.processes import Places
from nntrace_cli.support.limits import MAX_TIME_NS

_STARTS = Is.START_COMPUTE | Is.START_FENCED
# No mark names a model.
_CALLS = Naming("model", "NNAPI's compute calls", is_given=False)
_WRAPPERS = _CALLS._replace(basis="[NN_LA_PE] marks")


class Executions(NamedTuple):
    """The outermost calls that run a model."""

    row: Ints
    closer: Ints  # the wait or free that ends an asynchronous one; else -1


def find_executions(draft: Draft, marks: Roles) -> Executions:
    """A wait closes the oldest open call of its thread, else of its process. So does a free that follows no wait."""
    timeline = draft.timeline
    rows = outermost(timeline.parent, marks.mask(Is.COMPUTE | _STARTS))
    closers = marks.rows(Is.WAIT | Is.FREE_EVENT)
    closers = closers[nearest_above(timeline.parent, marks.mask(Is.COMPUTE | _STARTS | Is.FREE_EVENT), closers) < 0]
    events = np.append(rows[marks.are(rows, _STARTS)], closers)
    events = events[np.lexsort((events, timeline.start[events]))]
    gaps_before = np.searchsorted(np.sort(timeline.gaps.end[timeline.gaps.track < 0]), timeline.start[events], "right")

    closed_by = {}
    open_on_thread: defaultdict[tuple[int, int], OrderedDict[int, None]] = defaultdict(OrderedDict)
    open_in_process: defaultdict[tuple[int, int], OrderedDict[int, int]] = defaultdict(OrderedDict)
    waited_not_freed: Counter[tuple[int, int]] = Counter()
    columns = (
        events,
        marks.are(events, _STARTS),
        marks.are(events, Is.WAIT),
        timeline.track[events],
        timeline.process(events),
        gaps_before,
    )
    # A call whose wait fell into a gap must not take the wait of the next, so nothing stays open across one.
    for row, starts, waits, thread, pid, stretch in zip(*(column.tolist() for column in columns), strict=True):
        process = (pid, stretch)
        if starts:
            open_on_thread[thread, stretch][row] = None
            open_in_process[process][row] = thread
        elif not waits and waited_not_freed[process]:
            waited_not_freed[process] -= 1
        elif process not in open_in_process:
            waited_not_freed[process] = int(waits)  # for a call from before the recording
        elif open_in_process[process]:
            call = next(iter(open_on_thread[thread, stretch] or open_in_process[process]))
            del open_on_thread[open_in_process[process].pop(call), stretch][call]
            closed_by[call] = row
            waited_not_freed[process] += waits
    closer = np.full(len(rows), -1)
    closer[np.searchsorted(rows, ints(closed_by))] = ints(closed_by.values())
    return Executions(rows, closer)


def link_workers(draft: Draft, marks: Roles, places: Places, executions: Executions) -> Spans:
    """Give workers' roots to the call that started them, and so find the bounds of every execution."""
    timeline = draft.timeline
    rows, closer = executions
    is_closed, is_fenced = closer >= 0, marks.are(rows, Is.START_FENCED)
    # With dynamic temporaries, a fenced call only wraps a `startCompute`.
    has_worker_thread = marks.are(rows, Is.START_COMPUTE) | (is_fenced & _hold(draft, marks, rows, Is.START_COMPUTE))
    last = np.where(is_closed, closer, rows)
    end, finished = (
        np.maximum(timeline.end[last], timeline.end[rows]),
        timeline.finished[last] & timeline.finished[rows],
    )

    roots = _worker_roots(draft, places)
    starts = np.flatnonzero(has_worker_thread)
    next_gap = np.sort(np.append(timeline.gaps.end[timeline.gaps.track < 0], [MAX_TIME_NS + 1]))
    gap = np.searchsorted(next_gap, timeline.start[rows], "right")
    open_until = np.where(is_closed, end, next_gap[gap])
    served = link(
        slice_intervals(timeline, roots, timeline.process(roots)),
        slice_intervals(timeline, rows[starts], timeline.process(rows[starts]), open_until[starts]),
        draft.diagnostics,
        timeline.track[roots],
    )
    served = pick(starts, served)
    draft.link(roots[served >= 0], rows[served[served >= 0]])

    # The async rule.
    work_end = max_by(served, timeline.end[roots], len(rows))
    shows_work = mask_of(served[served >= 0], len(rows))
    never_closed = marks.are(rows, _STARTS) & ~is_closed
    end = np.where(never_closed & shows_work, np.maximum(work_end, end), end)
    # With neither a wait nor any work to end it, nothing says how long it took.
    finished &= ~never_closed | shows_work | _did_their_work(draft, marks, rows, is_fenced & never_closed)
    finished[served[(served >= 0) & ~timeline.finished[roots] & never_closed[served]] if len(rows) else ints()] = False
    outstanding = np.where(shows_work, np.minimum(work_end, end), end)[starts]
    _add_floor(draft, rows[starts], timeline.start[rows[starts]], outstanding, Layer.RUNTIME)
    draft.diagnostics.add(NnapiNote.NO_WORKER_MARKS, np.count_nonzero(has_worker_thread & ~shows_work & finished))
    _attribute_waits(draft, marks, rows[is_closed], closer[is_closed])
    return draft.spans(rows, _CALLS)._replace(end=end, finished=finished)


def _hold(draft: Draft, marks: Roles, calls: Ints, any_of: Is) -> Bools:
    timeline = draft.timeline
    return np.isin(calls, nearest_above(timeline.parent, mask_of(calls, len(timeline)), marks.rows(any_of)))


def _did_their_work(draft: Draft, marks: Roles, calls: Ints, asked: Bools) -> Bools:
    """On the CPU, or before HAL 1.3, a fenced call returns only when its work is done."""
    if not asked.any():
        return asked
    steps = Is.CPU | Is.DEVICE_STEP | Is.DEVICE_METHOD | Is.IPC
    return asked & _hold(draft, marks, calls, steps) & ~_hold(draft, marks, calls, Is.FENCED_STEP | Is.START_COMPUTE)


def _worker_roots(draft: Draft, places: Places) -> Ints:
    on_worker = draft.classified & draft.timeline.of_tracks(places.is_worker)
    return without(outermost(draft.timeline.parent, on_worker), draft.callees)


def _attribute_waits(draft: Draft, marks: Roles, calls: Ints, waits: Ints) -> None:
    timeline = draft.timeline
    # The fenced rule: the driver works while the caller waits for its fence.
    waits_for_driver = _hold(draft, marks, calls, Is.FENCED_STEP)
    draft.layer[waits[waits_for_driver]] = Layer.DRIVER
    elsewhere = timeline.track[calls] != timeline.track[waits]
    for layer, chosen in ((Layer.DRIVER, elsewhere & waits_for_driver), (Layer.RUNTIME, elsewhere & ~waits_for_driver)):
        _add_floor(draft, calls[chosen], timeline.start[waits[chosen]], timeline.end[waits[chosen]], layer)


def _add_floor(draft: Draft, calls: Ints, start: Ints, end: Ints, layer: Layer) -> None:
    draft.floors += (Floor(calls, start, end, np.full(len(calls), cell_of(layer, Phase.EXECUTION))),)


def widen_inferences(draft: Draft, marks: Roles) -> Spans:
    """An application's execution mark that holds exactly one inference takes its place. Returns those in force."""
    timeline, said = draft.timeline, draft.with_outer()
    if said.inferences_are_the_users:
        return said.inferences
    is_wrapper = marks.mask(Is.APPLICATION_EXECUTION)
    if not len(said.inferences.row):
        if not marks.tracks_with(Is.RUNTIME).any():
            draft.inferences = draft.spans(innermost(timeline.parent, is_wrapper), _WRAPPERS)
        return draft.inferences

    row, end, finished, naming = draft.inferences = outermost_inferences(said, Diagnostics())
    wrapped, wrapper = _sole_wrappers(timeline, is_wrapper, row, end)
    row[wrapped], end[wrapped] = wrapper, timeline.end[wrapper]
    finished[wrapped] &= timeline.finished[wrapper]
    widened = {each: each._replace(basis=_WRAPPERS.basis) for each in set(naming)}
    naming[wrapped] = np.fromiter(map(widened.get, naming[wrapped]), object)
    return draft.inferences


def _sole_wrappers(timeline: Timeline, is_wrapper: Bools, row: Ints, end: Ints) -> tuple[Ints, Ints]:
    """The positions of the inferences that have a wrapper to themselves from start to end, and those wrappers."""
    wrapper = nearest_above(timeline.parent, is_wrapper, row)
    while len(short := np.flatnonzero((wrapper >= 0) & timeline.finished[wrapper] & (timeline.end[wrapper] < end))):
        wrapper[short] = nearest_above(timeline.parent, is_wrapper, wrapper[short])
    wrapped = np.flatnonzero(wrapper >= 0)
    wrapper = wrapper[wrapped]
    after_wrapper = count_up_to(timeline.track, timeline.start, timeline.track[wrapper], timeline.end[wrapper] - 1)
    # `row` is sorted, so a wrapper that holds only this one lies between its neighbours.
    padded = np.concatenate([[-1], row, [len(timeline)]])
    holds_one = (padded[wrapped] < wrapper) & (padded[wrapped + 2] >= after_wrapper)
    return wrapped[holds_one], wrapper[holds_one]


def link_other_workers(draft: Draft, marks: Roles, places: Places, inferences: Spans) -> None:
    """Work that no `startCompute` started serves an inference, else an application slice, else stands alone."""
    roots = _worker_roots(draft, places)
    for calls, end in ((inferences.row, inferences.end), (marks.rows(Is.APPLICATION), None)):
        call = pick(calls, innermost_in_process(draft.timeline, roots, calls, end, draft.diagnostics))
        draft.link(roots[call >= 0], call[call >= 0])
        roots = roots[call < 0]


def mark_runs(draft: Draft, marks: Roles) -> None:
    rows = outermost(draft.timeline.parent, marks.mask(Is.RUN))
    draft.runs = draft.spans_by_kind(rows, lambda kind: Naming(marks.of_kind[kind].text))
    draft.warm_ups = marks.rows(Is.WARM_UP)
