"""Work in driver processes: callbacks, roots that no HAL mark holds, and calls that show no driver at all."""

import numpy as np

from nntrace_cli.columns.arrays import Ints, firsts, ints, mask_of, max_by, min_by, pick, without
from nntrace_cli.columns.intervals import count_up_to
from nntrace_cli.columns.sorting import order_by
from nntrace_cli.columns.trees import innermost, nearest_above, nearest_of, outermost
from nntrace_cli.model.annotation import Timed
from nntrace_cli.model.vocabulary import UNSET, Layer, Phase, main_phase
from nntrace_cli.runtimes.draft import Draft
from nntrace_cli.runtimes.linking import Intervals, link, slice_intervals
from nntrace_cli.runtimes.nnapi.marks import Is, NnapiNote, Roles
from nntrace_cli.runtimes.nnapi.processes import Places
from nntrace_cli.support.limits import MAX_TIME_NS

_NEVER = MAX_TIME_NS + 1


def link_drivers(draft: Draft, marks: Roles, places: Places) -> None:
    timeline = draft.timeline
    in_driver = draft.classified & timeline.of_tracks(places.in_driver)
    roots = without(outermost(timeline.parent, in_driver), draft.callees)
    calls = marks.rows(Is.DEVICE_METHOD | Is.IPC | Is.DEVICE_STEP | Is.FINISH_COMPILATION)
    calls = calls[draft.classified[calls] & ~places.in_driver[timeline.track[calls]]]
    call_end = draft.until[calls]

    # The callback rule.
    callback, server = _match_callbacks(draft, marks, places)
    servers, clients = places.servers[server], places.clients[server]
    returns_at = timeline.start[callback]
    compiles = marks.hal_phase(callback) == Phase.COMPILATION
    returns_at[compiles] = np.maximum(returns_at, timeline.end[servers])[compiles]
    draft.claim_until(servers, returns_at)
    draft.deadlines += (Timed(servers, returns_at),)
    calls_back = np.searchsorted(calls, clients)
    call_end[calls_back] = np.maximum(call_end[calls_back], returns_at)

    served = np.full(len(roots), -1)
    around = nearest_above(timeline.parent, mask_of(roots, len(timeline)), callback)
    served[np.searchsorted(roots, around[around >= 0])] = calls_back[around >= 0]
    _serve_device_calls(draft, roots, served, calls, call_end)
    # With no application in the trace, the driver's own marks are all there is to report.
    if (draft.with_outer().classified & ~in_driver).any():
        draft.link(roots, pick(calls, served))
    deadline = min_by(calls_back, returns_at, len(calls), _NEVER)
    draft.deadlines += (Timed(roots, pick(deadline, served, _NEVER)),)
    with_driver = calls[served[served >= 0]]
    _mark_opaque(draft, marks, calls, np.append(places.clients, with_driver))


def _match_callbacks(draft: Draft, marks: Roles, places: Places) -> tuple[Ints, Ints]:
    """The callbacks that have a call, and the position of each one's server in `places`."""
    timeline = draft.timeline
    callbacks = marks.rows(Is.CALLBACK, Is.CLIENT)
    callbacks = callbacks[order_by(timeline.start[callbacks])]
    waiting = np.flatnonzero(marks.are(places.servers, Is.CALLS_BACK))
    if not len(callbacks) or not len(waiting):
        return ints(), ints()
    servers, clients = places.servers[waiting], places.clients[waiting]

    holder = nearest_above(timeline.parent, mask_of(servers, len(timeline)), callbacks)
    is_nested = (holder >= 0) & (marks.hal_phase(holder) == marks.hal_phase(callbacks))
    answered = np.where(is_nested, np.searchsorted(servers, holder), -1)

    def key(rows: Ints) -> Ints:
        keys: Ints = timeline.process(rows) * len(Phase) + marks.hal_phase(rows)
        return keys

    # A thread normally writes nothing between its call and the callback, so its next mark is when it resumes.
    # Failing that, the call stays open for as long as the work that made it goes on.
    for open_until in (_next_mark(draft, clients), _work_goes_on_until(draft, clients)):
        lonely = np.flatnonzero(answered < 0)
        unanswered = without(np.arange(len(servers)), answered)
        at = timeline.start[callbacks[lonely]]
        calls = slice_intervals(timeline, servers[unanswered], key(servers[unanswered]), open_until[unanswered])
        answered[lonely] = pick(
            unanswered, link(Intervals(key(callbacks[lonely]), at, at), calls, draft.diagnostics, lonely)
        )
        answered[without(np.arange(len(answered)), np.unique(answered, return_index=True)[1])] = -1  # a call has one
    return callbacks[answered >= 0], waiting[answered[answered >= 0]]


def _next_mark(draft: Draft, rows: Ints) -> Ints:
    """The time of the first begin or end on each slice's thread after it."""
    timeline = draft.timeline
    track, end = timeline.track[rows], timeline.end[rows]
    following = np.minimum(count_up_to(timeline.track, timeline.start, track, end), len(timeline) - 1)
    begins = (timeline.track[following] == track) & (timeline.start[following] > end)
    next_begin = np.where(begins, timeline.start[following], _NEVER)
    next_end = pick(timeline.end, timeline.parent[rows], _NEVER)
    return np.minimum(next_begin, next_end)


def _work_goes_on_until(draft: Draft, clients: Ints) -> Ints:
    """The end of each client's root, or the same thread's next such call if that is sooner."""
    timeline = draft.timeline
    root = nearest_above(timeline.parent, timeline.parent < 0, clients)
    until = pick(timeline.end, root, _NEVER)
    order = np.argsort(clients)
    has_next = np.flatnonzero(~firsts(timeline.track[clients[order]])) - 1
    earlier, later = order[has_next], order[has_next + 1]
    next_start = timeline.start[clients[later]]
    until[earlier] = np.minimum(until[earlier], next_start)
    return until


def _phase_in_force(draft: Draft, rows: Ints) -> Ints:
    return main_phase(pick(draft.phase, nearest_of(draft.parent, draft.phase != UNSET, rows)))


def _serve_device_calls(draft: Draft, roots: Ints, served: Ints, calls: Ints, call_end: Ints) -> None:
    """Fill in `served`, the position of each driver root's call.

    Device calls nest, and a claim on one is a claim on those around it. So a root first chooses among whole chains of
    calls, and then takes the innermost call of its chain.
    """
    if not len(calls) or not np.any(served < 0):
        return
    timeline = draft.timeline
    root_phase, call_phase = main_phase(draft.phase[roots]), _phase_in_force(draft, calls)
    for phase in np.unique(root_phase[served < 0]).tolist():
        matching = np.flatnonzero((call_phase == phase) | (phase == UNSET))
        tops = outermost(timeline.parent, mask_of(calls[matching], len(timeline)))
        chain = np.searchsorted(tops, nearest_of(timeline.parent, mask_of(tops, len(timeline)), calls[matching]))
        chains = slice_intervals(
            timeline, tops, np.zeros(len(tops), np.int8), max_by(chain, call_end[matching], len(tops))
        )
        seeking = np.flatnonzero((root_phase == phase) & (served < 0))
        callees = slice_intervals(timeline, roots[seeking], np.zeros(len(seeking), np.int8))
        chosen = link(callees, chains, draft.diagnostics, timeline.track[roots[seeking]])
        in_chain = slice_intervals(timeline, calls[matching], chain, call_end[matching])
        at_start = Intervals(chosen, callees.start, callees.start)
        served[seeking] = pick(matching, link(at_start, in_chain, draft.diagnostics, thread=chain))


def _mark_opaque(draft: Draft, marks: Roles, calls: Ints, served: Ints) -> None:
    """The opaque rule: the innermost device call of an execution is the driver, if no driver slice serves it."""
    timeline, notes = draft.timeline, draft.diagnostics
    count = len(timeline)
    shows_driver = mask_of(served, count)
    in_process_driver = np.flatnonzero(draft.layer == Layer.DRIVER)
    holders = nearest_above(timeline.parent, mask_of(calls, count), in_process_driver)
    shows_driver[holders[holders >= 0]] = True

    executes = calls[(draft.phase[calls] == Phase.EXECUTION) & (draft.layer[calls] != Layer.DRIVER)]
    last_calls = innermost(timeline.parent, mask_of(executes, count))
    opaque = last_calls[nearest_of(timeline.parent, shows_driver, last_calls) < 0]
    draft.layer[opaque] = Layer.DRIVER
    notes.add(NnapiNote.DRIVER_INCLUDES_IPC, len(opaque))

    if len(executes):
        compilations = marks.rows(Is.FINISH_COMPILATION)
        compiles = np.flatnonzero(shows_driver)
        compiles = compiles[_phase_in_force(draft, compiles) == Phase.COMPILATION]
        with_driver = nearest_of(timeline.parent, marks.mask(Is.FINISH_COMPILATION), compiles)
        notes.add(NnapiNote.COMPILATION_INCLUDES_DRIVER, len(without(compilations, with_driver)))
