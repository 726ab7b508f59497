"""Every way of running an inference, the worker threads that serve it, and runs."""

from collections import Counter, OrderedDict, defaultdict
from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Bools, Ints, ints, mask_of, max_by, pick, without
from nntrace_cli.columns.intervals import count_up_to
from nntrace_cli.columns.trees import innermost, nearest_above, outermost
from nntrace_cli.model.vocabulary import Layer, Phase, cell_of
from nntrace_cli.runtimes.labels import Floor, Labels, Spans
from nntrace_cli.runtimes.linking import innermost_in_process, link, slice_intervals
from nntrace_cli.runtimes.nnapi.marks import Is, Marks, NnapiNote
from nntrace_cli.runtimes.nnapi.processes import Places
from nntrace_cli.support.limits import MAX_TIME_NS

_STARTS = Is.START_COMPUTE | Is.START_FENCED
_MODEL = "model"  # no mark names one


class Executions(NamedTuple):
    """The outermost calls that run a model."""

    row: Ints
    closer: Ints  # the wait or free that ends an asynchronous one; else -1


def find_executions(labels: Labels, marks: Marks) -> Executions:
    """A wait closes the oldest open call of its thread, else of its process. So does a free that follows no wait."""
    timeline = labels.timeline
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


def link_workers(labels: Labels, marks: Marks, places: Places, executions: Executions) -> Spans:
    """Give workers' roots to the call that started them, and so find the bounds of every execution."""
    timeline = labels.timeline
    rows, closer = executions
    is_closed, is_fenced = closer >= 0, marks.are(rows, Is.START_FENCED)
    # With dynamic temporaries, a fenced call only wraps a `startCompute`.
    has_worker_thread = marks.are(rows, Is.START_COMPUTE) | (is_fenced & _hold(labels, marks, rows, Is.START_COMPUTE))
    last = np.where(is_closed, closer, rows)
    end, finished = (
        np.maximum(timeline.end[last], timeline.end[rows]),
        timeline.finished[last] & timeline.finished[rows],
    )

    roots = _worker_roots(labels, places)
    starts = np.flatnonzero(has_worker_thread)
    next_gap = np.sort(np.append(timeline.gaps.end[timeline.gaps.track < 0], MAX_TIME_NS + 1))
    open_until = np.where(is_closed, end, next_gap[np.searchsorted(next_gap, timeline.start[rows], "right")])
    served = link(
        slice_intervals(labels, roots, timeline.process(roots)),
        slice_intervals(labels, rows[starts], timeline.process(rows[starts]), open_until[starts]),
        labels.diagnostics,
        timeline.track[roots],
    )
    served = pick(starts, served)
    labels.link(roots[served >= 0], rows[served[served >= 0]])

    # The async rule.
    work_end = max_by(served, timeline.end[roots], len(rows))
    shows_work = mask_of(served[served >= 0], len(rows))
    never_closed = marks.are(rows, _STARTS) & ~is_closed
    end = np.where(never_closed & shows_work, np.maximum(work_end, end), end)
    # With neither a wait nor any work to end it, nothing says how long it took.
    finished &= ~never_closed | shows_work | _did_their_work(labels, marks, rows, is_fenced & never_closed)
    finished[served[(served >= 0) & ~timeline.finished[roots] & never_closed[served]] if len(rows) else ints()] = False
    outstanding = np.where(shows_work, np.minimum(work_end, end), end)[starts]
    _add_floor(labels, rows[starts], timeline.start[rows[starts]], outstanding, Layer.RUNTIME)
    labels.diagnostics.add(NnapiNote.NO_WORKER_MARKS, np.count_nonzero(has_worker_thread & ~shows_work & finished))
    _attribute_waits(labels, marks, rows[is_closed], closer[is_closed])
    return Spans(rows, end, finished, np.full(len(rows), labels.names[_MODEL]))


def _hold(labels: Labels, marks: Marks, calls: Ints, any_of: Is) -> Bools:
    timeline = labels.timeline
    return np.isin(calls, nearest_above(timeline.parent, mask_of(calls, len(timeline)), marks.rows(any_of)))


def _did_their_work(labels: Labels, marks: Marks, calls: Ints, asked: Bools) -> Bools:
    """On the CPU, or before HAL 1.3, a fenced call returns only when its work is done."""
    if not asked.any():
        return asked
    steps = Is.CPU | Is.DEVICE_STEP | Is.DEVICE_METHOD | Is.IPC
    return asked & _hold(labels, marks, calls, steps) & ~_hold(labels, marks, calls, Is.FENCED_STEP | Is.START_COMPUTE)


def _worker_roots(labels: Labels, places: Places) -> Ints:
    on_worker = labels.classified & places.is_worker.take(labels.timeline.track)
    return without(outermost(labels.timeline.parent, on_worker), labels.callees)


def _attribute_waits(labels: Labels, marks: Marks, calls: Ints, waits: Ints) -> None:
    timeline = labels.timeline
    # The fenced rule: the driver works while the caller waits for its fence.
    waits_for_driver = _hold(labels, marks, calls, Is.FENCED_STEP)
    labels.layer[waits[waits_for_driver]] = Layer.DRIVER
    elsewhere = timeline.track[calls] != timeline.track[waits]
    for layer, chosen in ((Layer.DRIVER, elsewhere & waits_for_driver), (Layer.RUNTIME, elsewhere & ~waits_for_driver)):
        _add_floor(labels, calls[chosen], timeline.start[waits[chosen]], timeline.end[waits[chosen]], layer)


def _add_floor(labels: Labels, calls: Ints, start: Ints, end: Ints, layer: Layer) -> None:
    labels.floors.append(Floor(calls, start, end, np.full(len(calls), cell_of(layer, Phase.EXECUTION))))


def mark_inferences(labels: Labels, marks: Marks, executions: Spans) -> None:
    timeline = labels.timeline
    if labels.inferences_are_the_users:
        return
    labels.add_inferences(executions, "NNAPI's compute calls")
    labels.keep_outermost_inferences()
    is_wrapper = marks.mask(Is.APPLICATION_EXECUTION)
    basis = "[NN_LA_PE] marks"
    if not len(labels.inferences.row):
        if not marks.tracks_with(Is.RUNTIME).any():
            labels.add_inferences(labels.spans(innermost(timeline.parent, is_wrapper), _MODEL), basis)
        return

    row, end, finished, name = (column.copy() for column in labels.inferences)
    wrapper = nearest_above(timeline.parent, is_wrapper, row)
    while len(short := np.flatnonzero((wrapper >= 0) & timeline.finished[wrapper] & (timeline.end[wrapper] < end))):
        wrapper[short] = nearest_above(timeline.parent, is_wrapper, wrapper[short])
    found = np.flatnonzero(wrapper >= 0)
    wrapper = wrapper[found]
    after_wrapper = count_up_to(timeline.track, timeline.start, timeline.track[wrapper], timeline.end[wrapper] - 1)
    # `row` is sorted, so a wrapper that holds only this one lies between its neighbours.
    padded = np.concatenate([[-1], row, [len(timeline)]])
    holds_one = (padded[found] < wrapper) & (padded[found + 2] >= after_wrapper)
    found, wrapper = found[holds_one], wrapper[holds_one]
    row[found], end[found] = wrapper, timeline.end[wrapper]
    finished[found] &= timeline.finished[wrapper]
    labels.inferences = Spans(row, end, finished, name)
    if len(found):
        labels.inference_basis = basis if len(found) == len(row) else f"{basis}, or {labels.inference_basis}"


def link_other_workers(labels: Labels, marks: Marks, places: Places) -> None:
    """Work that no `startCompute` started serves an inference, else an application slice, else stands alone."""
    roots = _worker_roots(labels, places)
    for calls, end in ((labels.inferences.row, labels.inferences.end), (marks.rows(Is.APPLICATION), None)):
        found = pick(calls, innermost_in_process(labels, roots, calls, end))
        labels.link(roots[found >= 0], found[found >= 0])
        roots = roots[found < 0]


def mark_runs(labels: Labels, marks: Marks) -> None:
    timeline = labels.timeline
    rows = outermost(timeline.parent, marks.mask(Is.RUN))
    names = (marks.of_kind[timeline.kinds[kind]].text for kind in timeline.kind[rows].tolist())
    labels.runs = labels.runs.followed_by(labels.spans(rows, labels.names.of(names)))
    labels.warm_ups = np.append(labels.warm_ups, marks.rows(Is.WARM_UP))
