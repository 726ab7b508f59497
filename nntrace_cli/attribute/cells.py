"""The layer × phase cells of each inference and each run."""

from collections.abc import Callable
from copy import copy
from itertools import pairwise

import numpy as np

from nntrace_cli.attribute.callers import RemoteWork
from nntrace_cli.attribute.devices import BETWEEN_KERNELS
from nntrace_cli.attribute.membership import Stretches, run_of
from nntrace_cli.attribute.painting import Claims, Painted, paint
from nntrace_cli.attribute.scope import Scope
from nntrace_cli.columns.arrays import (
    Bools,
    Ints,
    firsts,
    ints,
    join,
    lookup,
    mask_of,
    max_by,
    min_by,
    spread,
    stack_rows,
    sum_by,
    take_rows,
)
from nntrace_cli.columns.intervals import covered, overlap, overlaps_another
from nntrace_cli.columns.sorting import group_codes, stable_order
from nntrace_cli.columns.trees import nearest_above
from nntrace_cli.model.annotation import Annotation, Floor
from nntrace_cli.model.diagnostics import Diagnostics, TraceNote
from nntrace_cli.model.vocabulary import CELLS, UNSET, Layer, Phase, cell_of, cells_of
from nntrace_cli.support.limits import MAX_TIME_NS
from nntrace_cli.support.parallel import map_blocks, map_ranges

# Tiers, lowest first. Each thread hop adds `_HOP`.
_UNCLAIMED, _APPLICATION, _FLOOR, _BELOW_APPLICATION, _HOP = range(5)
_MOST_HOPS = 15
_ACCELERATOR = _HOP * (_MOST_HOPS + 1)
_WHOLE_INFERENCE = 2 * _ACCELERATOR

_UNCLAIMED_IN_INFERENCE = cell_of(Layer.APPLICATION, Phase.EXECUTION)
_UNCLAIMED_IN_RUN = cell_of(Layer.APPLICATION, Phase.OTHER)
_SLICES_PER_BATCH = 1 << 16


class Claimants:
    """Every claim on time: the calling threads' own slices, and the work that others do for them."""

    def __init__(self, annotation: Annotation, remote: RemoteWork, selected: Bools) -> None:
        self.annotation, self.remote, self._selected = annotation, remote, selected
        self.cell = cells_of(annotation.layer, annotation.phase)
        self.cell[~(annotation.classified & selected)] = UNSET
        self._tier = _tiers(annotation)
        self.is_own = remote.is_local & (self.cell != UNSET)

        claims = np.flatnonzero(self.cell[remote.row] != UNSET)
        served = self.own(remote.row[claims], remote.call[claims])
        served = served._replace(
            end=np.minimum(served.end, remote.deadline[claims]),
            tier=served.tier + _HOP * np.minimum(remote.hops[claims], _MOST_HOPS).astype(np.int16),
        )
        floors = [take_rows(_floor_claims(floor), selected[floor.call]) for floor in annotation.floors]
        self.served = stack_rows(served, *floors)  # the context of each is the call that it serves
        self.columns = np.union1d(_present(self.cell), _present(self.served.cell))
        self.columns = np.union1d(self.columns, [_UNCLAIMED_IN_INFERENCE, _UNCLAIMED_IN_RUN, BETWEEN_KERNELS])
        self._column_of = np.zeros(len(CELLS), np.int32)
        self._column_of[self.columns] = np.arange(len(self.columns))

    def with_slices(self) -> Claimants:
        """The same claims, with `divmod(cell, len(CELLS))` giving the row of each one's slice plus 1, and its cell."""
        other, remote = copy(self), self.remote
        floors = (floor.call[self._selected[floor.call]] for floor in self.annotation.floors)
        rows = join([remote.row[self.cell[remote.row] != UNSET], *floors])
        other.cell = self.cell + np.arange(1, len(self.cell) + 1) * len(CELLS)
        other.served = self.served._replace(cell=self.served.cell + (rows + 1) * len(CELLS))
        return other

    def own(self, rows: Ints, context: Ints) -> Claims:
        start, until = self.annotation.timeline.start, self.annotation.until
        return Claims(context, start.take(rows), until.take(rows), self._tier.take(rows), self.cell.take(rows))

    def table(self, row: Ints, cell: Ints, ns: Ints, count: int) -> Ints:
        width = len(self.columns)
        return sum_by(row * width + self._column_of.take(cell), ns, count * width).reshape(count, width)


def _present(cells: Ints) -> Ints:
    seen = map_ranges(lambda part: mask_of(cells[part], len(CELLS) + 1)[:-1], len(cells))
    return np.flatnonzero(np.any(seen, axis=0))


def _floor_claims(floor: Floor) -> Claims:
    return Claims(floor.call, floor.start, floor.end, np.full(len(floor.call), _FLOOR, np.int16), floor.cell)


def _tiers(annotation: Annotation) -> Ints:
    """No slice has a lower tier than one around it, so on one thread the innermost always wins."""
    parent = annotation.timeline.parent
    tier = np.full(len(parent), _BELOW_APPLICATION, np.int16)
    rows = np.flatnonzero(annotation.layer == Layer.APPLICATION)
    tier[rows[nearest_above(parent, annotation.layer > Layer.APPLICATION, rows) < 0]] = _APPLICATION
    if not annotation.operators:
        return tier
    # Where operators overlap, the driver comes before the CPU.
    accelerated = (annotation.operator != UNSET) & (annotation.layer == Layer.DRIVER)
    if accelerated.any():
        rows = np.flatnonzero(annotation.classified & ~accelerated)
        accelerated[rows[nearest_above(annotation.parent, accelerated, rows) >= 0]] = True
        tier[accelerated] += _ACCELERATOR
    return tier


def inference_cells(claimants: Claimants, inferences: Stretches) -> Ints:
    def table_of(claims: Claims, painted: Painted, chosen: Stretches, _first: int) -> Ints:
        won = sum_by(painted.claim, painted.length, len(claims.cell))
        table = claimants.table(claims.context, claims.cell, won, len(chosen.row))
        if np.any(table.sum(axis=1) != chosen.end - chosen.start):
            raise AssertionError("the cells of an inference do not add up to its latency")
        return table

    batches = paint_inferences(claimants, inferences, table_of)
    return np.concatenate([np.zeros((0, len(claimants.columns)), np.int64), *batches])


def paint_inferences[Used](
    claimants: Claimants, inferences: Stretches, use: Callable[[Claims, Painted, Stretches, int], Used]
) -> list[Used]:
    """Each inference is painted on its own, in batches that fit the processor's cache.

    `use` gets a batch's claims, who won what, its inferences, and the position of the first of them.
    """
    served = claimants.served._replace(context=inferences.holding(claimants.served.context))
    served = take_rows(served, stable_order(served.context))
    size = inferences.stop - inferences.row + np.bincount(served.context + 1, minlength=len(inferences.row) + 1)[1:]
    batch_of = np.cumsum(size) // _SLICES_PER_BATCH
    edges = [*np.flatnonzero(firsts(batch_of)).tolist(), len(size)]

    def paint_batch(batch: tuple[int, int]) -> Used:
        chosen = take_rows(inferences, slice(*batch))
        claims = _batch_claims(claimants, chosen, served, batch)
        return use(claims, paint(claims, chosen.start, chosen.end), chosen, batch[0])

    return list(map_blocks(paint_batch, pairwise(edges)))


def _batch_claims(claimants: Claimants, chosen: Stretches, served: Claims, batch: tuple[int, int]) -> Claims:
    context, rows = spread(chosen.row, chosen.stop)
    if not (is_own := claimants.is_own.take(rows)).all():
        context, rows = context[is_own], rows[is_own]
    served = take_rows(served, slice(*np.searchsorted(served.context, np.array(batch, served.context.dtype))))
    unclaimed = _spanning(chosen, _UNCLAIMED, _UNCLAIMED_IN_INFERENCE)._replace(context=np.arange(len(chosen.row)))
    return stack_rows(unclaimed, claimants.own(rows, context), served._replace(context=served.context - batch[0]))


def run_cells(claimants: Claimants, scope: Scope, by_inference: Ints, notes: Diagnostics) -> tuple[Ints, Ints]:
    """The cells and wall time of each run. With no runs, those of the whole trace.

    An inference that has its thread to itself is attributed already, and enters as one claim that only holds its place.
    """
    timeline, runs = claimants.annotation.timeline, scope.runs
    window = (runs.start, runs.end) if len(runs.row) else (ints([-MAX_TIME_NS]), ints([MAX_TIME_NS]))
    is_alone = _alone(claimants, scope.inferences) & _inside_one_run(scope, window[1])
    claims = _claims_in_runs(claimants, scope, is_alone)
    run = _run_of_claims(claimants.annotation, scope, claims.context, notes)
    claims, run = take_rows(claims, run >= 0), run[run >= 0]

    track = timeline.track[claims.context]
    claim, start, length = _paint_each_thread(claims, run, track, *window)
    run, cell, end = run[claim], claims.cell[claim], start + length
    if len(runs.row):
        wall = runs.end - runs.start
        # Other callers displace the time in which the run's own thread does nothing that it marks.
        is_guest = track[claim] != timeline.track[runs.row][run]
        idle = np.flatnonzero(~is_guest & (cell == _UNCLAIMED_IN_RUN))
        length[idle] -= overlap(run[idle], start[idle], end[idle], run[is_guest], start[is_guest], end[is_guest])
    else:
        wall = covered(run, start, end, 1)

    rest = claims.tier[claim] != _WHOLE_INFERENCE
    table = claimants.table(run[rest], cell[rest], length[rest], len(wall))
    run_if_alone = np.where(is_alone, scope.run, -1)
    for column in range(table.shape[1]):
        table[:, column] += sum_by(run_if_alone, by_inference[:, column], len(wall))
    return table, wall


def _inside_one_run(scope: Scope, run_end: Ints) -> Bools:
    inferences, run_rows = scope.inferences, scope.runs.row
    holds_no_run = np.searchsorted(run_rows, inferences.row, "right") == np.searchsorted(run_rows, inferences.stop)
    inside: Bools = holds_no_run & (inferences.end <= run_end[scope.run])
    return inside


def _claims_in_runs(claimants: Claimants, scope: Scope, is_alone: Bools) -> Claims:
    """The context of each is a slice of its calling thread."""
    alone, shared = take_rows(scope.inferences, is_alone), take_rows(scope.inferences, ~is_alone)
    rows = np.flatnonzero(claimants.is_own & (alone.of_every_slice(len(scope.selected)) < 0))
    return stack_rows(
        _spanning(alone, _WHOLE_INFERENCE, _UNCLAIMED_IN_INFERENCE),
        _spanning(scope.runs, _UNCLAIMED, _UNCLAIMED_IN_RUN),
        _spanning(shared, _APPLICATION, _UNCLAIMED_IN_INFERENCE),
        claimants.own(rows, rows),
        take_rows(claimants.served, alone.holding(claimants.served.context) < 0),
    )


def _run_of_claims(annotation: Annotation, scope: Scope, rows: Ints, notes: Diagnostics) -> Ints:
    timeline, runs = annotation.timeline, scope.runs
    if not len(runs.row):
        return np.zeros(len(rows), np.int32)
    # A slice of a guest's inference joins the run that the inference joined.
    inference = np.where(runs.holding(rows) < 0, scope.inferences.holding(rows), -1)
    run = lookup(scope.run, inference)
    run[inference < 0] = run_of(timeline, runs, rows[inference < 0], notes)
    outside = np.unique(rows[run < 0])
    notes.add(
        TraceNote.OUTSIDE_RUNS, np.count_nonzero(nearest_above(timeline.parent, annotation.classified, outside) < 0)
    )
    return run


def _paint_each_thread(claims: Claims, run: Ints, track: Ints, run_start: Ints, run_end: Ints) -> Painted:
    """An instant counts once on each calling thread of a run."""
    lane, first = group_codes(run, track)
    start = np.maximum(min_by(lane, claims.start, len(first)), run_start[run[first]])
    end = np.minimum(max_by(lane, claims.end, len(first)), run_end[run[first]])
    return paint(claims._replace(context=lane), start, np.maximum(end, start))


def _spanning(spans: Stretches, tier: int, cell: int) -> Claims:
    count = len(spans.row)
    return Claims(spans.row, spans.start, spans.end, np.full(count, tier, np.int16), np.full(count, cell, np.int8))


def _alone(claimants: Claimants, inferences: Stretches) -> Bools:
    """Whether nothing but its own slices and callees claims an inference's time on its thread."""
    timeline, served = claimants.annotation.timeline, claimants.served
    track = timeline.track[inferences.row]
    foreign = take_rows(served, (inferences.holding(served.context) < 0) & (served.end > served.start))
    disturbed = (
        overlap(track, inferences.start, inferences.end, timeline.track[foreign.context], foreign.start, foreign.end)
        > 0
    )
    # A slice that starts inside an asynchronous inference can outlast it.
    bounds = np.stack([inferences.row, inferences.stop - 1], axis=1).ravel()
    reach = np.maximum(np.maximum.reduceat(timeline.end, bounds)[::2], timeline.end[inferences.stop - 1])
    if len(work := claimants.annotation.device_work):  # and its kernels then run beside the next
        late = max_by(inferences.of_slices(claimants.remote)[work], timeline.end[work], len(track)) > inferences.end
        disturbed |= late.any()
    shared: Bools = overlaps_another(track, inferences.start, inferences.end) | disturbed | (reach > inferences.end)
    return ~shared
