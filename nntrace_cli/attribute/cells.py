"""The layer × phase cells of each inference and each run."""

from functools import partial
from itertools import pairwise

import numpy as np

from nntrace_cli.attribute.callers import Remote
from nntrace_cli.attribute.membership import Stretches, run_of
from nntrace_cli.attribute.painting import Claims, paint, together
from nntrace_cli.columns.arrays import Bools, Ints, ints, lookup, mask_of, max_by, min_by, spread, sum_by
from nntrace_cli.columns.intervals import covered, overlap, overlaps_another
from nntrace_cli.columns.sorting import group_codes, stable_order
from nntrace_cli.columns.trees import nearest_above
from nntrace_cli.model.diagnostics import TraceNote
from nntrace_cli.model.vocabulary import CELLS, UNSET, Layer, Phase, cell_of, cells_of
from nntrace_cli.runtimes.labels import Floor, Labels
from nntrace_cli.support.limits import MAX_TIME_NS
from nntrace_cli.support.parallel import map_blocks, map_ranges

# Tiers, lowest first. Each thread hop adds `_HOP`.
_RUN, _APPLICATION, _FLOOR, _BELOW_APPLICATION, _HOP = 0, 1, 2, 3, 4
_MOST_HOPS = 15
_ACCELERATOR = _HOP * (_MOST_HOPS + 1)
_WHOLE_INFERENCE = 2 * _ACCELERATOR

_UNCLAIMED_IN_INFERENCE = cell_of(Layer.APPLICATION, Phase.EXECUTION)
_UNCLAIMED_IN_RUN = cell_of(Layer.APPLICATION, Phase.OTHER)
_SLICES_PER_BATCH = 1 << 16


class Claimants:
    """Every claim on time: the calling threads' own slices, and the work that others do for them."""

    def __init__(self, labels: Labels, remote: Remote, selected: Bools) -> None:
        self.labels = labels
        self.cell = cells_of(labels.layer, labels.phase)
        self.cell[~(labels.classified & selected)] = UNSET
        self._tier = _tiers(labels)
        self.is_own = remote.is_local & (self.cell != UNSET)

        claims = np.flatnonzero(self.cell[remote.row] != UNSET)
        served = self.own(remote.row[claims], remote.call[claims])
        served = served._replace(
            end=np.minimum(served.end, remote.deadline[claims]),
            tier=served.tier + _HOP * np.minimum(remote.hops[claims], _MOST_HOPS).astype(np.int16),
        )
        floors = [_floor_claims(floor).take(selected[floor.call]) for floor in labels.floors]
        self.served = together(served, *floors)  # the context of each is the call that it serves
        self.columns = np.union1d(_present(self.cell), _present(self.served.cell))
        self.columns = np.union1d(self.columns, [_UNCLAIMED_IN_INFERENCE, _UNCLAIMED_IN_RUN])
        self._column_of = np.zeros(len(CELLS), np.int32)
        self._column_of[self.columns] = np.arange(len(self.columns))

    def own(self, rows: Ints, context: Ints) -> Claims:
        start, until = self.labels.timeline.start, self.labels.until
        return Claims(context, start.take(rows), until.take(rows), self._tier.take(rows), self.cell.take(rows))

    def table(self, row: Ints, cell: Ints, ns: Ints, count: int) -> Ints:
        width = len(self.columns)
        return sum_by(row * width + self._column_of.take(cell), ns, count * width).reshape(count, width)


def _present(cells: Ints) -> Ints:
    seen = map_ranges(lambda part: mask_of(cells[part], len(CELLS) + 1)[:-1], len(cells))
    return np.flatnonzero(np.any(seen, axis=0))


def _floor_claims(floor: Floor) -> Claims:
    return Claims(floor.call, floor.start, floor.end, np.full(len(floor.call), _FLOOR, np.int16), floor.cell)


def _tiers(labels: Labels) -> Ints:
    """No slice has a lower tier than one around it, so on one thread the innermost always wins."""
    parent = labels.timeline.parent
    tier = np.full(len(parent), _BELOW_APPLICATION, np.int16)
    rows = np.flatnonzero(labels.layer == Layer.APPLICATION)
    tier[rows[nearest_above(parent, labels.layer > Layer.APPLICATION, rows) < 0]] = _APPLICATION
    # Where operators overlap, the driver comes before the CPU.
    if labels.operators and (accelerated := (labels.operator != UNSET) & (labels.layer == Layer.DRIVER)).any():
        rows = np.flatnonzero(labels.classified & ~accelerated)
        accelerated[rows[nearest_above(labels.parent, accelerated, rows) >= 0]] = True
        tier[accelerated] += _ACCELERATOR
    return tier


def inference_cells(claimants: Claimants, inferences: Stretches) -> Ints:
    """Each inference is attributed on its own, in batches that fit the processor's cache."""
    served = claimants.served._replace(context=inferences.holding(claimants.served.context))
    served = served.take(stable_order(served.context))
    size = inferences.stop - inferences.row + np.bincount(served.context + 1, minlength=len(inferences.row) + 1)[1:]
    edges = np.append(np.flatnonzero(np.diff(np.cumsum(size) // _SLICES_PER_BATCH, prepend=-1)), len(size)).tolist()
    batches = map_blocks(partial(_batch_cells, claimants, inferences, served), pairwise(edges))
    return np.concatenate([np.zeros((0, len(claimants.columns)), np.int64), *batches])


def _batch_cells(claimants: Claimants, inferences: Stretches, served: Claims, batch: tuple[int, int]) -> Ints:
    chosen = inferences.take(np.arange(*batch))
    context, rows = spread(chosen.row, chosen.stop)
    if not (is_own := claimants.is_own.take(rows)).all():
        context, rows = context[is_own], rows[is_own]
    served = served.take(slice(*np.searchsorted(served.context, np.array(batch, served.context.dtype))))
    claims = together(claimants.own(rows, context), served._replace(context=served.context - batch[0]))
    painted = paint(claims, chosen.start, chosen.end)
    won = sum_by(painted.claim, painted.length, len(claims.cell))
    table = claimants.table(claims.context, claims.cell, won, len(chosen.row))
    unclaimed = chosen.end - chosen.start - table.sum(axis=1)
    table[:, np.searchsorted(claimants.columns, _UNCLAIMED_IN_INFERENCE)] += unclaimed
    return table


def run_cells(
    claimants: Claimants, runs: Stretches, inferences: Stretches, inference_run: Ints, by_inference: Ints
) -> tuple[Ints, Ints]:
    """The cells and wall time of each run. With no runs, those of the whole trace.

    Each calling thread of a run is a lane, in which an instant counts once. An inference that has its lane to itself is
    attributed already, and enters as one claim.
    """
    labels, timeline = claimants.labels, claimants.labels.timeline
    window_start, window_end = (runs.start, runs.end) if len(runs.row) else (ints([-MAX_TIME_NS]), ints([MAX_TIME_NS]))
    is_alone = _alone(claimants, inferences) & (inferences.end <= window_end[inference_run])
    is_alone &= np.searchsorted(runs.row, inferences.row, "right") == np.searchsorted(runs.row, inferences.stop)
    alone, shared = inferences.take(is_alone), inferences.take(~is_alone)
    rows = np.flatnonzero(claimants.is_own & (alone.of_every_slice(len(timeline)) < 0))
    claims = together(
        _spanning(alone, _WHOLE_INFERENCE, _UNCLAIMED_IN_INFERENCE),
        _spanning(runs, _RUN, _UNCLAIMED_IN_RUN),
        _spanning(shared, _APPLICATION, _UNCLAIMED_IN_INFERENCE),
        claimants.own(rows, rows),
        claimants.served.take(alone.holding(claimants.served.context) < 0),
    )

    run = np.zeros(len(claims.context), np.int32)
    if len(runs.row):
        # A slice of a guest's inference joins the run that the inference joined.
        holder = np.where(runs.holding(claims.context) < 0, inferences.holding(claims.context), -1)
        run = lookup(inference_run, holder)
        run[holder < 0] = run_of(labels, runs, claims.context[holder < 0])
        outside = claims.context[run < 0]
        labels.diagnostics.add(
            TraceNote.OUTSIDE_RUNS,
            len(np.unique(outside[nearest_above(timeline.parent, labels.classified, outside) < 0])),
        )
        claims, run = claims.take(run >= 0), run[run >= 0]
    track = timeline.track[claims.context]
    lane, first = group_codes(run, track)
    lane_start = np.maximum(min_by(lane, claims.start, len(first)), window_start[run[first]])
    lane_end = np.maximum(np.minimum(max_by(lane, claims.end, len(first)), window_end[run[first]]), lane_start)
    claim, start, length = paint(claims._replace(context=lane), lane_start, lane_end)
    run, cell = run[claim], claims.cell[claim]

    if len(runs.row):
        wall = runs.end - runs.start
        # Other callers displace the time in which the run's own thread does nothing that it marks.
        is_guest = track[claim] != timeline.track[runs.row][run]
        idle = np.flatnonzero(~is_guest & (cell == _UNCLAIMED_IN_RUN))
        end = start + length
        length[idle] -= overlap(run[idle], start[idle], end[idle], run[is_guest], start[is_guest], end[is_guest])
    else:
        wall = covered(run, start, start + length, 1)
    rest = claim >= len(alone.row)
    table = claimants.table(run[rest], cell[rest], length[rest], len(wall))
    alone_run = np.where(is_alone, inference_run, -1)
    for column in range(table.shape[1]):
        table[:, column] += sum_by(alone_run, by_inference[:, column], len(wall))
    return table, wall


def _spanning(spans: Stretches, tier: int, cell: int) -> Claims:
    count = len(spans.row)
    return Claims(spans.row, spans.start, spans.end, np.full(count, tier, np.int16), np.full(count, cell, np.int8))


def _alone(claimants: Claimants, inferences: Stretches) -> Bools:
    """Whether nothing but its own slices and callees claims an inference's time on its thread."""
    timeline, served = claimants.labels.timeline, claimants.served
    track = timeline.track[inferences.row]
    foreign = served.take((inferences.holding(served.context) < 0) & (served.end > served.start))
    disturbed = (
        overlap(track, inferences.start, inferences.end, timeline.track[foreign.context], foreign.start, foreign.end)
        > 0
    )
    # A slice that starts inside an asynchronous inference can outlast it.
    bounds = np.stack([inferences.row, inferences.stop - 1], axis=1).ravel()
    reach = np.maximum(np.maximum.reduceat(timeline.end, bounds)[::2], timeline.end[inferences.stop - 1])
    shared: Bools = overlaps_another(track, inferences.start, inferences.end) | disturbed | (reach > inferences.end)
    return ~shared
