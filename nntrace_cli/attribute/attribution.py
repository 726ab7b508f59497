"""From a labelled timeline to its inferences, runs and cells."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from nntrace_cli.attribute.callers import Remote, follow_links
from nntrace_cli.attribute.cells import Claimants, inference_cells, run_cells
from nntrace_cli.attribute.inheritance import settle_labels
from nntrace_cli.attribute.membership import (
    Stretches,
    chosen_models,
    chosen_pids,
    find_runs,
    name_models,
    run_of,
    whole_inferences,
)
from nntrace_cli.columns.arrays import Bools, Ints, bools, lookup, mask_of, sum_by
from nntrace_cli.columns.intervals import covered
from nntrace_cli.columns.sorting import occurrence, order_by
from nntrace_cli.columns.trees import nearest_above
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.model.diagnostics import TraceNote
from nntrace_cli.model.timeline import Timeline
from nntrace_cli.model.vocabulary import SET_UP_PHASES, Phase
from nntrace_cli.runtimes.labels import Labels

WHOLE_TRACE = "whole trace"


@dataclass(frozen=True)
class Filters:
    warmup: int = 0
    model: str | None = None
    process: str | None = None


class Inferences(NamedTuple):
    """By start."""

    row: Ints
    start: Ints
    dur: Ints
    model: Ints
    run: Ints
    position: Ints  # among those of its model
    warm_up: Bools  # by the trace or by the user
    cells: Ints  # a column for each of `Attribution.cells`


class Runs(NamedTuple):
    """By start."""

    name: list[str]
    wall: Ints
    complete: Bools
    cells: Ints


@dataclass(frozen=True)
class Attribution:
    labels: Labels
    runtimes: list[str]
    filters: Filters
    models: list[str]
    cells: Ints  # positions in `CELLS`
    inferences: Inferences
    runs: Runs
    inference: Ints  # of each slice, or -1
    selected: Bools  # whether each slice passes the filters
    remote: Remote

    @property
    def timeline(self) -> Timeline:
        return self.labels.timeline

    @cached_property
    def dur(self) -> Ints:
        return self.timeline.end - self.timeline.start

    @cached_property
    def self_time(self) -> Ints:
        """Each slice's time outside its children."""
        timeline = self.timeline
        if ReadNote.OVERLAPPING_SLICES in timeline.diagnostics.counts:
            return self.dur - covered(timeline.parent, timeline.start, timeline.end, len(timeline))
        in_children = sum_by(timeline.parent, self.dur, len(timeline))
        return np.subtract(self.dur, in_children, out=in_children)

    @cached_property
    def counted(self) -> Bools:
        """The slices that the tables by name and operator cover."""
        counted = self.selected & self.timeline.finished
        if self.filters.warmup:
            counted &= ~lookup(self.inferences.warm_up, self.inference, False)
        return counted


def attribute(labels: Labels, runtimes: list[str], filters: Filters) -> Attribution:
    timeline = labels.timeline
    settle_labels(labels)
    remote = follow_links(labels)
    runs, inferences = find_runs(labels), whole_inferences(labels, remote)
    selected = np.ones(len(timeline), np.bool_)
    if filters.process is not None:
        pids = chosen_pids(timeline, filters.process)
        selected = _with_callees(
            bools(track.pid in pids for track in timeline.tracks)[timeline.track], remote, keep=True
        )
        runs, inferences = runs.take(selected[runs.row]), inferences.take(selected[inferences.row])
    if len(runs.row):
        inferences = inferences.take(run_of(labels, runs, inferences.row) >= 0)
    run = _runs_of(labels, runs, inferences)
    model, models = name_models(labels, inferences, run, runs)
    if filters.model is not None:
        wanted = chosen_models(models, filters.model)
        runs, inferences, of_model = _only(labels, runs, inferences, run, wanted[model])
        selected &= _with_callees(of_model, remote, keep=False)
        model, models = (np.cumsum(wanted) - 1)[model[wanted[model]]], list(compress(models, wanted))
        run = _runs_of(labels, runs, inferences)

    claimants = Claimants(labels, remote, selected)
    by_inference = inference_cells(claimants, inferences)
    by_run, wall = run_cells(claimants, runs, inferences, run, by_inference)
    in_use = by_run.any(axis=0) | by_inference.any(axis=0)
    cells = claimants.columns[in_use]

    order, run_order = order_by(inferences.start), order_by(runs.start)
    index = np.argsort(order).astype(np.int32)
    inference = inferences.of_every_slice(len(timeline), index)
    inference[~remote.is_local] = -1
    inference[remote.row] = inference[remote.call]
    if len(runs.row):
        names = list(labels.names)
        run = np.argsort(run_order)[run]
        by_start = Runs(
            [names[each] for each in runs.name[run_order]],
            wall[run_order],
            runs.finished[run_order],
            by_run[run_order][:, in_use],
        )
    else:
        has_any = int(by_run.any() or len(order) > 0)
        by_start = Runs([WHOLE_TRACE][:has_any], wall[:has_any], bools([True][:has_any]), by_run[:has_any, in_use])

    inferences, model, by_inference = inferences.take(order), model[order], by_inference[order][:, in_use]
    position = occurrence(model)
    marked = _warm_ups(labels, inferences.row, model, by_inference[:, np.isin(cells % len(Phase), SET_UP_PHASES)])
    warm_up = marked | (position < filters.warmup)
    listed = Inferences(
        inferences.row,
        inferences.start,
        inferences.end - inferences.start,
        model,
        run[order],
        position,
        warm_up,
        by_inference,
    )
    return Attribution(labels, runtimes, filters, models, cells, listed, by_start, inference, selected, remote)


def _with_callees(chosen: Bools, remote: Remote, *, keep: bool) -> Bools:
    chosen[remote.row] = chosen[remote.call] | (chosen[remote.row] & keep)
    return chosen


def _runs_of(labels: Labels, runs: Stretches, inferences: Stretches) -> Ints:
    return run_of(labels, runs, inferences.row) if len(runs.row) else np.zeros(len(inferences.row), np.int32)


def _only(
    labels: Labels, runs: Stretches, inferences: Stretches, run: Ints, chosen: Bools
) -> tuple[Stretches, Stretches, Bools]:
    """The chosen inferences, with their runs and slices."""
    count = len(labels.timeline)
    if chosen.all() and not len(runs.row):
        return runs, inferences, np.ones(count, np.bool_)
    runs = runs.take(np.unique(run[chosen])) if len(runs.row) else runs
    inference = inferences.of_every_slice(count)
    slices = np.where(inference >= 0, chosen[inference], runs.of_every_slice(count) >= 0)
    return runs, inferences.take(chosen), slices


def _warm_ups(labels: Labels, rows: Ints, model: Ints, set_up_cells: Ints) -> Bools:
    """Those that the trace marks, and those that set up, unless every inference of their model does."""
    is_marker = mask_of(labels.warm_ups, len(labels.timeline))
    marked = is_marker[rows] | (nearest_above(labels.timeline.parent, is_marker, rows) >= 0)
    sets_up = set_up_cells.any(axis=1)
    always = np.bincount(model, ~sets_up) == 0
    labels.diagnostics.add(TraceNote.SET_UP_IN_EVERY_INFERENCE, np.count_nonzero(always[model]))
    warm_up: Bools = marked | (sets_up & ~always[model])
    return warm_up
