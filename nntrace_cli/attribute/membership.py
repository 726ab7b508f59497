"""Which inferences and runs count, and which slices each holds."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from nntrace_cli.attribute.callers import Remote
from nntrace_cli.columns.arrays import Bools, Codes, Ints, bools, firsts, last_true, lookup, mask_of, max_by, unique
from nntrace_cli.columns.intervals import count_up_to, overlap
from nntrace_cli.columns.sorting import group_codes, order_by
from nntrace_cli.model.diagnostics import TraceNote
from nntrace_cli.model.timeline import Timeline
from nntrace_cli.runtimes.labels import Labels, Spans
from nntrace_cli.runtimes.linking import innermost_in_process
from nntrace_cli.support.errors import TraceError
from nntrace_cli.support.patterns import matcher, suggestion


class Stretches(NamedTuple):
    """Inferences or runs, sorted by row. On its own thread, each holds the slices from `row` up to `stop`."""

    row: Ints
    stop: Ints
    start: Ints
    end: Ints
    finished: Bools
    name: Ints

    def take(self, rows: Ints | Bools) -> "Stretches":
        return Stretches._make(column[rows] for column in self)

    def holding(self, rows: Ints) -> Ints:
        """The position of the stretch that holds each row, or -1. Of several, it is the latest to start."""
        if not len(self.row):
            return np.full(len(rows), -1, np.int32)
        latest = np.searchsorted(self.row, rows, "right") - 1
        lasts_longest = last_true(self.stop == np.maximum.accumulate(self.stop))
        found = np.where(self.stop[latest] > rows, latest, lasts_longest[latest])
        return np.where((latest >= 0) & (self.stop[found] > rows), found, -1).astype(np.int32)

    def of_every_slice(self, count: int, numbers: Ints | None = None) -> Ints:
        """`holding` for all rows, or `numbers` at those positions."""
        # The answer only changes where a stretch starts or stops.
        edges = unique(np.concatenate([[0], self.row, self.stop]))
        holder = self.holding(edges)
        return np.repeat(holder if numbers is None else lookup(numbers, holder), np.diff(edges, append=count))


def stretches(timeline: Timeline, spans: Spans) -> Stretches:
    row, end = spans.row, spans.end
    stop = np.maximum(count_up_to(timeline.track, timeline.start, timeline.track[row], end - 1), row + 1)
    # Slices of no length at its very end are still inside it, if the stack says so.
    growing = np.flatnonzero(stop < len(timeline))
    while len(growing):
        following = stop[growing]
        growing = growing[(timeline.parent[following] >= row[growing]) & (timeline.end[following] <= end[growing])]
        stop[growing] += 1
        growing = growing[stop[growing] < len(timeline)]
    return Stretches(row, stop, timeline.start[row], end, spans.finished, spans.name)


def find_runs(labels: Labels) -> Stretches:
    """A cut run lasts to its thread's last mark, or to that thread's next run."""
    timeline = labels.timeline
    runs = labels.runs.take(order_by(labels.runs.row))
    if not runs.finished.all():
        track = timeline.track[runs.row]
        until = max_by(timeline.track, timeline.end, len(timeline.tracks))[track]
        has_next = np.flatnonzero(~firsts(track)) - 1
        until[has_next] = timeline.start[runs.row[has_next + 1]]
        runs = runs._replace(end=np.where(runs.finished, runs.end, until))
        labels.diagnostics.add(TraceNote.INCOMPLETE_RUN, np.count_nonzero(~runs.finished))
    return stretches(timeline, runs)


def run_of(labels: Labels, runs: Stretches, rows: Ints) -> Ints:
    """The run that holds each slice of a calling thread, or that it joins by its start; -1 if there is none."""
    run = runs.holding(rows)
    others = np.flatnonzero(run < 0)
    run[others] = innermost_in_process(labels, rows[others], runs.row, runs.end)
    return run


def whole_inferences(labels: Labels, remote: Remote) -> Stretches:
    """Those that the trace holds from start to end, with no events lost."""
    inferences = stretches(labels.timeline, labels.inferences)
    in_gap = _touch_a_gap(labels, inferences, remote)
    labels.diagnostics.add(TraceNote.INFERENCE_IN_GAP, np.count_nonzero(in_gap))
    labels.diagnostics.add(TraceNote.CUT_INFERENCE, np.count_nonzero(~inferences.finished & ~in_gap))
    return inferences.take(inferences.finished & ~in_gap)


def _touch_a_gap(labels: Labels, inferences: Stretches, remote: Remote) -> Bools:
    """A gap on a calling thread touches only its own inferences. One on a worker or a driver can touch any."""
    timeline, gaps = labels.timeline, labels.timeline.gaps
    if not len(gaps.track):
        return np.zeros(len(inferences.row), np.bool_)
    serves_others = mask_of(timeline.track[np.append(remote.row, labels.unlinked)], len(timeline.tracks))
    track = np.where(lookup(serves_others, gaps.track, True), -1, gaps.track)
    # Doubled, so that a gap between two marks of the same time still has a length.
    is_instant = gaps.start == gaps.end
    gap_start, gap_end = 2 * gaps.start - is_instant, 2 * gaps.end
    # A cut inference ends with its last mark before the gap.
    start, end = 2 * inferences.start, 2 * inferences.end + ~inferences.finished
    own = timeline.track[inferences.row].astype(np.int64)
    touched: Bools = overlap(own, start, end, track, gap_start, gap_end) > 0
    return touched | (overlap(np.full(len(own), -1), start, end, track, gap_start, gap_end) > 0)


def name_models(labels: Labels, inferences: Stretches, run: Ints, runs: Stretches) -> tuple[Ints, list[str]]:
    """A model is a run's name, else what the runtime calls it. The same name in two processes is two models."""
    timeline, names = labels.timeline, list(labels.names)
    order = order_by(inferences.start)
    run_name = runs.name[run] if len(runs.row) else np.full(len(run), -1)
    process = np.where(run_name < 0, timeline.process(inferences.row), -1)
    code, first = group_codes(run_name[order], inferences.name[order], process[order])
    keys = [(int(run_name[row]), int(inferences.name[row]), int(row)) for row in order[first]]
    models = Codes[str]()
    numbers = []
    siblings = Counter(in_run if in_run >= 0 else ~own for in_run, own, _ in keys)
    for in_run, own, row in keys:
        pid = timeline.tracks[timeline.track[inferences.row[row]]].pid
        if in_run >= 0:
            name = names[in_run] if siblings[in_run] == 1 else f"{names[in_run]}: {names[own]}"
        else:
            name = names[own] if siblings[~own] == 1 else f"{names[own]} in {timeline.process_label(pid)}"
        numbers.append(models[f"{name} ({pid})" if name in models else name])
    model = np.empty(len(order), np.int32)
    model[order] = np.array(numbers, np.int32)[code]
    return model, list(models)


def chosen_pids(timeline: Timeline, process: str) -> set[str]:
    """The processes with this pid or name."""
    matches = matcher(process)
    pids = {track.pid for track in timeline.tracks} | {series.pid for series in timeline.counters.series}
    names = {pid: timeline.process_names.get(pid, pid) for pid in pids}
    chosen = {pid for pid, name in names.items() if matches(pid) or matches(name)}
    if not chosen:
        known = sorted(set(names.values()))
        raise TraceError(f"no process matches {process!r}.{suggestion(process, known) or _it_has(known)}")
    return chosen


def chosen_models(models: list[str], pattern: str) -> Bools:
    chosen = bools(map(matcher(pattern), models))
    if not chosen.any():
        raise TraceError(f"no model matches {pattern!r}.{_it_has(models)}")
    return chosen


def _it_has(names: list[str]) -> str:
    return f" It has {', '.join(map(repr, names[:6]))}{', …' * (len(names) > 6)}." if names else " It has none."
