"""From an annotated timeline to its inferences, runs and cells."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from nntrace_cli.attribute.callers import RemoteWork, follow_links
from nntrace_cli.attribute.cells import Claimants, inference_cells, run_cells
from nntrace_cli.attribute.devices import DeviceTime, device_time_of_whole
from nntrace_cli.attribute.inheritance import cells_of_all_slices, with_inherited_cells
from nntrace_cli.attribute.scheduling import scheduling_of
from nntrace_cli.attribute.scope import Scope, chosen_pids, find_scope
from nntrace_cli.columns.arrays import Bools, Ints, bools, mask_of, sum_by, take_rows
from nntrace_cli.columns.intervals import covered
from nntrace_cli.columns.sorting import group_codes, order_by, running_totals
from nntrace_cli.columns.trees import nearest_of
from nntrace_cli.model.annotation import Annotation
from nntrace_cli.model.diagnostics import Diagnostic, Diagnostics, TraceNote
from nntrace_cli.model.options import ReadOptions
from nntrace_cli.model.profile import NO_AMOUNTS, AmountTable, InferenceTable, Model, RunTable, SchedulerFigure
from nntrace_cli.model.timeline import CounterSamples, Timeline
from nntrace_cli.model.vocabulary import CELLS, WARM_UP_PHASES, Cell, Workload
from nntrace_cli.runtimes.annotating import annotate

WHOLE_TRACE = "whole trace"


@dataclass(frozen=True)
class Attribution:
    """A timeline, with each slice's place in an inference. Views of single slices read this; all else, its profile."""

    annotation: Annotation
    runtimes: list[str]
    options: ReadOptions
    diagnostics: list[Diagnostic]
    remote: RemoteWork
    selected: Bools  # whether each slice passes the filters
    inference: Ints  # of each slice, or -1
    models: list[Model]
    cells: list[Cell]
    inferences: InferenceTable
    workloads: list[Workload]
    runs: RunTable
    unfinished_ns: dict[str, int]
    device_time: DeviceTime | None
    scheduler_figures: list[SchedulerFigure]
    scheduling: AmountTable

    @property
    def timeline(self) -> Timeline:
        return self.annotation.timeline

    @cached_property
    def pids(self) -> set[str] | None:
        return chosen_pids(self.timeline, self.options.process)

    @cached_property
    def counters(self) -> CounterSamples:
        """Those of the chosen processes."""
        counters = self.timeline.counters
        if self.pids is None:
            return counters
        chosen = bools(each.pid in self.pids for each in counters.series)
        rows = chosen[counters.of_series]
        of_series = np.cumsum(chosen)[counters.of_series[rows]] - 1
        return CounterSamples(
            list(compress(counters.series, chosen)), of_series, counters.time[rows], counters.value[rows]
        )

    @cached_property
    def duration(self) -> Ints:
        return self.timeline.end - self.timeline.start

    @cached_property
    def self_time(self) -> Ints:
        """Each slice's time outside its children."""
        timeline = self.timeline
        if timeline.has_overlaps:
            return self.duration - covered(timeline.parent, timeline.start, timeline.end, len(timeline))
        in_children = sum_by(timeline.parent, self.duration, len(timeline))
        return np.subtract(self.duration, in_children, out=in_children)

    @cached_property
    def slice_cells(self) -> tuple[Ints, Ints]:
        return cells_of_all_slices(self.annotation)


def attribute(timeline: Timeline, options: ReadOptions) -> Attribution:
    annotation, runtimes = annotate(timeline, options)
    annotation, notes = with_inherited_cells(annotation), Diagnostics()
    remote = follow_links(annotation, notes)
    scope = find_scope(annotation, remote, options, notes)

    claimants = Claimants(annotation, remote, scope.selected)
    by_inference = inference_cells(claimants, scope.inferences)
    by_run, wall = run_cells(claimants, scope, by_inference, notes)

    by_start = order_by(scope.inferences.start)
    inference = scope.inferences.of_slices(remote, np.argsort(by_start).astype(np.int32))
    device_time = _device_time(annotation, scope, by_start, inference)
    by_inference = by_inference[by_start]
    if device_time and scope.models:
        by_inference += device_time.tail_table(claimants.columns)

    in_use = by_run.any(axis=0) | by_inference.any(axis=0)
    cells = [CELLS[cell] for cell in claimants.columns[in_use]]
    inferences = _inference_table(annotation, scope, by_start, by_inference[:, in_use], cells, notes)
    _note_operators_left_out(annotation, scope, inference, notes)
    return Attribution(
        annotation,
        runtimes,
        options,
        (annotation.diagnostics + notes).listed(),
        remote,
        scope.selected,
        inference,
        scope.models,
        cells,
        inferences,
        scope.workloads,
        _run_table(scope, wall, by_run[:, in_use]),
        scope.unfinished_ns,
        device_time,
        # The scheduler knows nothing of the time that a device adds after an inference's label.
        *(([], NO_AMOUNTS) if device_time else scheduling_of(claimants, scope.inferences, np.argsort(by_start))),
    )


def _device_time(annotation: Annotation, scope: Scope, by_start: Ints, inference: Ints) -> DeviceTime | None:
    work = annotation.device_work
    if not (annotation.timeline.finished[work] & scope.selected[work]).any():
        return None
    if not scope.models:
        return device_time_of_whole(annotation, scope.selected)
    return DeviceTime(annotation, inference, scope.inferences.start[by_start], scope.inferences.end[by_start])


def _note_operators_left_out(annotation: Annotation, scope: Scope, inference: Ints, notes: Diagnostics) -> None:
    if annotation.operators and scope.models:
        is_operator = (annotation.operator >= 0) & scope.selected
        notes.add(
            TraceNote.LOST_OPERATOR, np.count_nonzero(is_operator & (inference >= 0) & ~annotation.timeline.finished)
        )
        notes.add(TraceNote.OUTSIDE_INFERENCES, np.count_nonzero(is_operator & (inference < 0)))


def _inference_table(
    annotation: Annotation, scope: Scope, by_start: Ints, cell_time: Ints, cells: list[Cell], notes: Diagnostics
) -> InferenceTable:
    inferences, model = take_rows(scope.inferences, by_start), scope.model[by_start]
    timeline = annotation.timeline
    is_warm_up = nearest_of(timeline.parent, mask_of(annotation.warm_ups, len(timeline)), inferences.row) >= 0
    sets_up = cell_time[:, bools(cell.phase in WARM_UP_PHASES for cell in cells)].sum(axis=1) > 0
    always_sets_up = (np.bincount(model, ~sets_up) == 0)[model]
    notes.add(TraceNote.SET_UP_IN_EVERY_INFERENCE, np.count_nonzero(always_sets_up))
    plain_so_far = running_totals(group_codes(model, scope.run[by_start])[0], ~sets_up) if sets_up.any() else 1
    is_warm_up |= (plain_so_far == 0) & ~always_sets_up
    latency = cell_time.sum(axis=1)  # the label's were checked against its length; a device may add to them
    position, workload = scope.position[by_start], scope.workload[by_start]
    return InferenceTable(model, position, workload, inferences.start, latency, is_warm_up, cell_time)


def _run_table(scope: Scope, wall: Ints, cell_time: Ints) -> RunTable:
    runs, count = scope.runs, np.bincount(scope.run, minlength=len(wall))
    if not len(runs.row) and (cell_time.any() or count.any()):
        return RunTable([WHOLE_TRACE], wall, bools([True]), count, cell_time)
    order = order_by(runs.start)
    names = [naming.name for naming in runs.naming[order]]
    return RunTable(names, wall[order], runs.finished[order], count[order], cell_time[order])
