"""The process rule and the HAL marks: which processes are drivers, which threads workers, and so each mark's layer."""

from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Bools, Ints, mask_of, pick, without
from nntrace_cli.columns.trees import nearest_above
from nntrace_cli.model.diagnostics import Diagnostics
from nntrace_cli.model.vocabulary import Layer
from nntrace_cli.runtimes.labels import Labels
from nntrace_cli.runtimes.linking import link, slice_intervals
from nntrace_cli.runtimes.nnapi.marks import Is, Marks


class Places(NamedTuple):
    in_driver: Bools  # by track
    is_worker: Bools  # by track
    servers: Ints  # the HAL server slices that serve the application
    clients: Ints  # the client of each


def classify(labels: Labels, marks: Marks) -> Places:
    timeline = labels.timeline
    track = timeline.track
    other_runtimes = mask_of(track[labels.classified], len(timeline.tracks))
    other_runtimes[track[labels.inferences.row]] = True
    labels.classify_kinds(lambda kind: marks.of_kind[kind].label)

    has_marks = marks.processes_with(Is.TAGGED)[timeline.process_of_track]
    servers, clients = _serve_clients(labels, marks)
    in_driver = _driver_processes(labels, marks, servers, clients, has_marks)[timeline.process_of_track]
    # Whatever its process serves, a thread that calls the API is a caller.
    is_caller = marks.tracks_with(Is.API_CALL | Is.APPLICATION) | other_runtimes
    in_driver &= ~is_caller
    in_application = has_marks & ~in_driver

    device_calls = marks.rows(Is.DEVICE_METHOD, Is.CLIENT | Is.PASSTHROUGH)
    device_calls = device_calls[in_application[track[device_calls]]]
    does_work = marks.tracks_with(Is.TAGGED) | mask_of(track[device_calls], len(timeline.tracks))
    is_worker = in_application & does_work & ~is_caller
    _classify_hal(labels, marks, device_calls, Layer.IPC)

    support = marks.rows(Is.SUPPORT_METHOD, Is.CLIENT | Is.PASSTHROUGH)
    is_for_nnapi = is_worker[track[support]] | (nearest_above(timeline.parent, labels.classified, support) >= 0)
    _classify_hal(labels, marks, support[is_for_nnapi & in_application[track[support]]], Layer.IPC)

    burst_callbacks = marks.rows(Is.BURST_CALLBACK, Is.CLIENT | Is.PASSTHROUGH)
    _classify_hal(labels, marks, burst_callbacks[(has_marks | in_driver)[track[burst_callbacks]]], Layer.IPC)
    is_served = pick(labels.classified, clients, False)
    calls_back = is_served & marks.are(servers, Is.BURST_CALLBACK)
    _classify_hal(labels, marks, servers[calls_back], Layer.IPC)
    serves = is_served & ~calls_back & in_driver[track[servers]]
    _classify_hal(labels, marks, servers[serves], Layer.DRIVER)
    labels.link(servers[serves | calls_back], clients[serves | calls_back])

    _place_computation(labels, marks, in_driver)
    labels.switch(marks.rows(Is.SWITCH))
    return Places(in_driver, is_worker, servers[serves], clients[serves])


def _serve_clients(labels: Labels, marks: Marks) -> tuple[Ints, Ints]:
    """Every server slice and its client, or -1. Other processes' clients compete, so that we take none of theirs."""
    methods = Is.DEVICE_METHOD | Is.SUPPORT_METHOD | Is.BURST_CALLBACK
    servers, clients = marks.rows(Is.SERVER, methods), marks.rows(Is.CLIENT, methods)
    found = np.full(len(servers), -1)
    for method, notes in (
        (Is.SUPPORT_METHOD, Diagnostics()),
        (Is.DEVICE_METHOD | Is.BURST_CALLBACK, labels.diagnostics),
    ):
        chosen = marks.are(servers, method)
        callees = slice_intervals(labels, servers[chosen], marks.method(servers[chosen]))
        # A call has one server slice, even where one thread serves several calls in turn.
        served = link(callees, slice_intervals(labels, clients, marks.method(clients)), notes, servers[chosen])
        found[chosen] = pick(clients, served)
    return servers, found


def _driver_processes(labels: Labels, marks: Marks, servers: Ints, clients: Ints, has_marks: Bools) -> Bools:
    timeline = labels.timeline
    is_driver = marks.processes_with(Is.DRIVER) & ~marks.processes_with(Is.APPLICATION | Is.RUNTIME)
    is_driver |= marks.processes_with(Is.BURST_SERVER)
    # Other HALs have an IDevice too: with a method that they may share, it takes an NNAPI client to be sure.
    serves_nnapi = marks.are(servers, Is.DEVICE_METHOD) & (clients >= 0) & has_marks[timeline.track[clients]]
    is_driver[timeline.process(servers[serves_nnapi | marks.are(servers, Is.ONLY_NNAPI)])] = True
    return is_driver


def _classify_hal(labels: Labels, marks: Marks, rows: Ints, layer: Layer) -> None:
    labels.classify(rows, layer, None)
    labels.phase[rows] = marks.hal_phase(rows)


def _place_computation(labels: Labels, marks: Marks, in_driver: Bools) -> None:
    """Drivers reuse the CPU executor and its tags, and the application can hold a driver's, so the place decides."""
    timeline = labels.timeline
    passes_through = marks.mask(Is.PASSTHROUGH) & labels.classified
    tracks = in_driver | marks.tracks_with(Is.DRIVER) | marks.tracks_with(Is.PASSTHROUGH)
    rows = np.flatnonzero(tracks.take(timeline.track) & marks.mask(Is.CPU | Is.DRIVER))
    is_driver = in_driver[timeline.track[rows]] | (nearest_above(timeline.parent, passes_through, rows) >= 0)
    labels.layer[rows] = np.where(is_driver, Layer.DRIVER, Layer.CPU)

    # The burst rule: with no driver marks inside it, the server's slice is all that shows the driver's work.
    servers = marks.rows(Is.BURST_SERVER)
    if len(servers):
        with_marks = nearest_above(timeline.parent, marks.mask(Is.BURST_SERVER), marks.rows(Is.DRIVER))
        labels.layer[without(servers, with_marks)] = Layer.DRIVER
