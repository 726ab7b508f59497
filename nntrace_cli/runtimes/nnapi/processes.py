"""The process rule and the HAL marks: which processes are drivers, which threads workers, and so each mark's layer."""

from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Bools, Ints, mask_of, pick, without
from nntrace_cli.columns.trees import nearest_above
from nntrace_cli.model.diagnostics import Diagnostics
from nntrace_cli.model.vocabulary import Layer
from nntrace_cli.runtimes.draft import Draft
from nntrace_cli.runtimes.linking import link, slice_intervals
from nntrace_cli.runtimes.nnapi.marks import Is, Roles


class Places(NamedTuple):
    in_driver: Bools  # by track
    is_worker: Bools  # by track
    servers: Ints  # the HAL server slices that serve the application
    clients: Ints  # the client of each


def classify(draft: Draft, marks: Roles) -> Places:
    timeline = draft.timeline
    track = timeline.track
    outer = draft.with_outer()
    other_runtimes = mask_of(np.append(track[outer.classified], track[outer.inferences.row]), len(timeline.tracks))
    draft.classify_kinds(lambda kind: marks.of_kind[kind].label)

    has_marks = marks.processes_with(Is.TAGGED)[timeline.process_of_track]
    servers, clients = _serve_clients(draft, marks)
    in_driver = _driver_processes(draft, marks, servers, clients, has_marks)[timeline.process_of_track]
    # Whatever its process serves, a thread that calls the API is a caller.
    is_caller = marks.tracks_with(Is.API_CALL | Is.APPLICATION) | other_runtimes
    in_driver &= ~is_caller
    in_application = has_marks & ~in_driver

    device_calls = marks.rows(Is.DEVICE_METHOD, Is.CLIENT | Is.PASSTHROUGH)
    device_calls = device_calls[in_application[track[device_calls]]]
    does_work = marks.tracks_with(Is.TAGGED) | mask_of(track[device_calls], len(timeline.tracks))
    is_worker = in_application & does_work & ~is_caller
    _classify_hal(draft, marks, device_calls, Layer.IPC)

    support = marks.rows(Is.SUPPORT_METHOD, Is.CLIENT | Is.PASSTHROUGH)
    is_for_nnapi = is_worker[track[support]] | (
        nearest_above(timeline.parent, draft.classified | outer.classified, support) >= 0
    )
    _classify_hal(draft, marks, support[is_for_nnapi & in_application[track[support]]], Layer.IPC)

    burst_callbacks = marks.rows(Is.BURST_CALLBACK, Is.CLIENT | Is.PASSTHROUGH)
    _classify_hal(draft, marks, burst_callbacks[(has_marks | in_driver)[track[burst_callbacks]]], Layer.IPC)
    is_served = pick(draft.classified, clients, False)
    calls_back = is_served & marks.are(servers, Is.BURST_CALLBACK)
    _classify_hal(draft, marks, servers[calls_back], Layer.IPC)
    serves = is_served & ~calls_back & in_driver[track[servers]]
    _classify_hal(draft, marks, servers[serves], Layer.DRIVER)
    draft.link(servers[serves | calls_back], clients[serves | calls_back])

    _place_computation(draft, marks, in_driver)
    draft.switch(marks.rows(Is.SWITCH))
    return Places(in_driver, is_worker, servers[serves], clients[serves])


def _serve_clients(draft: Draft, marks: Roles) -> tuple[Ints, Ints]:
    """Every server slice and its client, or -1. Other processes' clients compete, so that we take none of theirs."""
    timeline, methods = draft.timeline, Is.DEVICE_METHOD | Is.SUPPORT_METHOD | Is.BURST_CALLBACK
    servers, clients = marks.rows(Is.SERVER, methods), marks.rows(Is.CLIENT, methods)
    client = np.full(len(servers), -1)
    for method, notes in (
        (Is.SUPPORT_METHOD, Diagnostics()),
        (Is.DEVICE_METHOD | Is.BURST_CALLBACK, draft.diagnostics),
    ):
        chosen = marks.are(servers, method)
        callees = slice_intervals(timeline, servers[chosen], marks.method(servers[chosen]))
        # A call has one server slice, even where one thread serves several calls in turn.
        served = link(callees, slice_intervals(timeline, clients, marks.method(clients)), notes, servers[chosen])
        client[chosen] = pick(clients, served)
    return servers, client


def _driver_processes(draft: Draft, marks: Roles, servers: Ints, clients: Ints, has_marks: Bools) -> Bools:
    timeline = draft.timeline
    is_driver = marks.processes_with(Is.DRIVER) & ~marks.processes_with(Is.APPLICATION | Is.RUNTIME)
    is_driver |= marks.processes_with(Is.BURST_SERVER)
    # Other HALs have an IDevice too: with a method that they may share, it takes an NNAPI client to be sure.
    serves_nnapi = marks.are(servers, Is.DEVICE_METHOD) & (clients >= 0) & has_marks[timeline.track[clients]]
    is_driver[timeline.process(servers[serves_nnapi | marks.are(servers, Is.ONLY_NNAPI)])] = True
    return is_driver


def _classify_hal(draft: Draft, marks: Roles, rows: Ints, layer: Layer) -> None:
    draft.classify(rows, layer, None)
    draft.phase[rows] = marks.hal_phase(rows)


def _place_computation(draft: Draft, marks: Roles, in_driver: Bools) -> None:
    """Drivers reuse the CPU executor and its tags, and the application can hold a driver's, so the place decides."""
    timeline = draft.timeline
    passes_through = marks.mask(Is.PASSTHROUGH) & draft.classified
    tracks = in_driver | marks.tracks_with(Is.DRIVER) | marks.tracks_with(Is.PASSTHROUGH)
    rows = np.flatnonzero(timeline.of_tracks(tracks) & marks.mask(Is.CPU | Is.DRIVER))
    is_driver = in_driver[timeline.track[rows]] | (nearest_above(timeline.parent, passes_through, rows) >= 0)
    draft.layer[rows] = np.where(is_driver, Layer.DRIVER, Layer.CPU)

    # The burst rule: with no driver marks inside it, the server's slice is all that shows the driver's work.
    servers = marks.rows(Is.BURST_SERVER)
    if len(servers):
        with_marks = nearest_above(timeline.parent, marks.mask(Is.BURST_SERVER), marks.rows(Is.DRIVER))
        draft.layer[without(servers, with_marks)] = Layer.DRIVER
