"""From the event tree of one profiler, read from its JSON or its report, to slices that nest exactly."""

from dataclasses import dataclass

import numpy as np

from nntrace_cli.columns.arrays import Bools, Ints, bools, firsts, mask_of
from nntrace_cli.columns.sorting import group_codes, order_by, running_totals
from nntrace_cli.columns.trees import depths
from nntrace_cli.ingest.armnn.kinds import GPU_KERNEL, QUEUEING, WORKLOAD, with_args
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.ingest.refusals import beyond_time_limit
from nntrace_cli.model.timeline import Kind, Track
from nntrace_cli.support.errors import TraceError
from nntrace_cli.support.limits import MAX_TIME_NS

MAX_DEPTH = 100  # real trees are five deep

NO_INFERENCES = (
    "Arm NN recorded no inferences. Call EnableProfiling(true) on the network's profiler before running it, "
    "and print the profile afterwards."
)


@dataclass
class Events:
    """A row for each time that an event ran. Parents come before their children, and siblings in the order run."""

    kinds: list[Kind]
    kind: Ints
    parent: Ints
    start: Ints  # 0 where the file has none
    duration: Ints
    incomplete: Bools  # some of its children are lost


def add_events(builder: TimelineBuilder, events: Events, track: Track) -> None:
    """Durations are kept as recorded. Starts give way, so that children lie in their parents one after another."""
    if events.start.max(initial=0) + events.duration.sum(dtype=np.float64) > MAX_TIME_NS:
        raise beyond_time_limit(remedy="Copy the file again, or record again.")
    on_gpu = bools(kind.category == GPU_KERNEL for kind in events.kinds)[events.kind]
    placed = _place(events, ~on_gpu)
    kernels = np.flatnonzero(on_gpu & placed[events.parent])
    kernels = kernels[order_by(events.start[events.parent[kernels]], events.parent[kernels])]
    workloads = events.parent[kernels]
    events.start[kernels] = _end_to_end(events.start[workloads], events.duration[kernels])
    builder.diagnostics.add(ReadNote.UNPLACED_MEASUREMENT, np.count_nonzero(~placed) - len(kernels))

    count = len(placed)
    flags = mask_of(workloads, count), mask_of(kernels[~firsts(workloads)], count), events.incomplete
    variant, examples = group_codes(events.kind, *(flag.astype(np.int8) for flag in flags))
    kinds = (_variant(events.kinds[events.kind[row]], *(flag[row] for flag in flags)) for row in examples)
    kind = builder.kinds.of(kinds)[variant]
    for rows, lane in ((np.flatnonzero(placed), ""), (kernels, "GPU")):
        start, on_track = events.start[rows], np.full(len(rows), builder.tracks[track._replace(lane=lane)])
        builder.add_slices(start, start + events.duration[rows], on_track, kind[rows])


def _variant(kind: Kind, has_gpu_kernels: bool, continues: bool, incomplete: bool) -> Kind:
    if has_gpu_kernels and kind.category == WORKLOAD:
        kind = kind._replace(category=QUEUEING)
    return with_args(kind, continues="true" if continues else "", incomplete="true" if incomplete else "")


def _place(events: Events, on_host: Bools) -> Bools:
    """Settle the starts, a level at a time. Returns which rows have room in their parent."""
    parent, start, duration = events.parent, events.start, events.duration
    depth = depths(parent)
    if depth.max(initial=0) > MAX_DEPTH:
        raise TraceError(f"its events nest deeper than the limit of {MAX_DEPTH}.")
    placed: Bools = depth == 0
    roots = np.flatnonzero(placed)
    roots = roots[order_by(start[roots])]
    start[roots] = _end_to_end(start[roots], duration[roots])
    for level in range(1, depth.max(initial=0) + 1):
        rows = np.flatnonzero((depth == level) & on_host & placed[parent])
        rows = rows[order_by(start[parent[rows]], parent[rows])]
        fits = running_totals(parent[rows], duration[rows]) <= duration[parent[rows]] if len(rows) else bools(())
        events.incomplete[parent[rows[~fits]]] = True
        rows = rows[fits]
        placed[rows] = True
        length, above = duration[rows], parent[rows]
        end = _end_to_end(np.maximum(start[rows], start[above]), length) + length
        # The same again with time running backwards pulls in those that now end after their parent.
        latest_end = np.minimum(end, start[above] + duration[above])
        start[rows] = -_end_to_end(-latest_end[::-1], length[::-1])[::-1] - length
    return placed


def _end_to_end(earliest: Ints, duration: Ints) -> Ints:
    """Starts, each the later of `earliest` and the end of the one before."""
    before = np.cumsum(duration) - duration
    start: Ints = before + np.maximum.accumulate(earliest - before)
    return start
