"""From a profile of one model and stage to its figures."""

import math
from collections import defaultdict
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from nntrace_cli.analysis.figures import FIRST_INFERENCE, Figure, PartKind
from nntrace_cli.analysis.means import as_mean, grouped_means, latency_and_cells
from nntrace_cli.analysis.operator_groups import group_namer, time_by_group
from nntrace_cli.analysis.preemption import on_a_slower_processor, waits_for_a_core
from nntrace_cli.analysis.statistics import (
    ERROR_OF_FEW,
    OUTVOTES_A_STALL,
    clock_tick,
    or_zero,
    statistic,
    typical,
    uninterrupted,
)
from nntrace_cli.columns.arrays import Codes, Floats, Ints, ints, stack_rows, sum_by
from nntrace_cli.columns.groups import Groups
from nntrace_cli.columns.sorting import group_codes
from nntrace_cli.model.profile import AmountTable, Profile
from nntrace_cli.model.vocabulary import SET_UP_PHASES, Operator
from nntrace_cli.runtimes.registry import stable_name

_SLOW_DOWN = 2  # of most parts at once, which an interruption cannot do
_MOST_PARTS = 0.75
_ROUNDING = 0.02
_LEAST_DELAY = 0.1  # of an inference's uninterrupted time


def model_figures(profile: Profile) -> list[Figure]:
    """The latency comes first. Without a counted inference, there is only set-up."""
    if profile.lists_no_inferences:
        figures = latency_and_cells(profile.models[0].title, profile.workloads[0].shape, profile.averages[0])
    elif profile.counted.any():
        figures = _of_inferences(profile)
    else:
        return _set_up(profile)
    for averages in profile.averages:
        figures += [as_mean(operator_figure(each.operator), [each], averages) for each in averages.operators]
        figures += grouped_means(averages, "backend", lambda operator: operator.backend or "unknown")
    return figures + _set_up(profile)


def _of_inferences(profile: Profile) -> list[Figure]:
    measuring = _Measuring(profile)
    operators, operator_time, operator_calls = _operator_times(profile)
    cells = [Figure("cell", "/".join(each), 0, 0, **each._asdict()) for each in profile.cells]
    cell_time = profile.inferences.cell_time * profile.counted[:, None]

    # An interruption hits one operator, or one cell outside its operators. These are the leaves.
    rest = _outside_operators(profile, cell_time, operators, operator_time)
    outside = _rows_of(rest.clip(0))
    leaf_time = stack_rows(operator_time, outside._replace(part=outside.part + len(operators)))
    leaf_calls = np.append(operator_calls.amount, np.ones_like(outside.amount))
    leaves, lows = measuring.figures(operators + cells, leaf_time, leaf_calls)

    # With the scheduler's events, waits for a core are known, and come off before the estimate.
    if (waited := waits_for_a_core(profile, operators + cells, leaf_time)) is not None:
        leaf_time = leaf_time._replace(amount=leaf_time.amount - waited)
        measured, lows = measuring.figures(leaves, leaf_time, leaf_calls)
        shares = np.bincount(leaf_time.part, waited > _LEAST_DELAY * lows, len(leaves)) / profile.counted.sum()
        leaves = [
            leaf._replace(**summed([own]), preempted_share=share)
            for leaf, own, share in zip(leaves, measured, shares.tolist(), strict=True)
        ]
    leaves, slowed = measuring.with_delays(leaves, leaf_time, lows)
    outside_operators = leaves[len(operators) :]
    operators = measuring.with_calls(leaves[: len(operators)], operator_calls)

    # A cell is the sum of its leaves, unless operators run at once or span other cells.
    cells = measuring.figures(cells, _rows_of(cell_time))[0]
    adds_up = rest.sum(axis=0) >= -_ROUNDING * cell_time.sum(axis=0)
    cells = _ran(list(map(partial(_from_its_leaves, operators), cells, outside_operators, adds_up, strict=True)))
    operators = _ran(operators)
    whole = measuring.latency(profile.models[0].title)._replace(
        **summed(cells), **slowed, preempted_share=math.nan if waited is None else 0
    )
    whole = whole._replace(calls=sum(each.calls for each in operators) if operators else math.nan)
    return [whole, *cells, *operators, *_backends(operators, whole)]


def group_figures(profile: Profile, by: PartKind, depth: int) -> list[Figure]:
    """Of operator types, prefixes or modules."""
    if profile.averages:
        return grouped_means(profile.averages[0], by, group_namer(by, depth))
    names, *times = time_by_group(profile, by, depth)
    groups = [Figure(by, name, 0, 0, module=name if by == "module" else "") for name in names]
    measuring, group_of = _Measuring(profile), group_namer(by, depth)
    operators, operator_time, operator_calls = _operator_times(profile)
    operators = measuring.with_calls(
        measuring.figures(operators, operator_time, operator_calls.amount)[0], operator_calls
    )
    members = defaultdict(list)
    for operator, code in zip(profile.operators, _operator_codes(profile)[1].tolist(), strict=True):
        members[group_of(operator)].append(code)
    figures = []
    for group in _ran(measuring.figures(groups, AmountTable(*times))[0]):
        own = [operators[code] for code in dict.fromkeys(members[group.name])]
        # A module also has time between its operators, which their sum would leave out.
        totals = summed(own) if own and by != "module" else {}
        figures.append(group._replace(**totals, calls=math.fsum(each.calls for each in own)))
    return sorted(figures, key=attrgetter("name"))


class _Measuring:
    """The spread of a part's time is taken within each shape, since other inputs are no noise."""

    def __init__(self, profile: Profile) -> None:
        self._profile, self._tick_ns = profile, clock_tick(profile.inferences.latency)
        shape, shapes = profile.of_workloads("shape")
        in_use, self._counts = np.unique(shape[profile.counted], return_counts=True)
        self._shape, self._total = np.searchsorted(in_use, shape), int(self._counts.sum())
        self._mix = tuple(zip((shapes[each] for each in in_use.tolist()), self._counts.tolist(), strict=True))

    def figures(
        self, parts: list[Figure], times: AmountTable, calls: Ints | None = None
    ) -> tuple[list[Figure], Floats]:
        """Given each part's time in each counted inference that has it. Also, each row's time if uninterrupted."""
        (part, inference, time), counts, size = times, self._counts, (len(parts), len(self._counts))
        group, inferences = part.astype(np.int64) * size[1] + self._shape[inference], np.tile(counts, len(parts))
        by_shape, errors = (each.reshape(size) for each in typical(group, time, inferences, self._tick_ns))
        # More turns of a loop are more work, and no interruption.
        calls = np.ones(len(time), np.int64) if calls is None else calls.clip(1)
        lows, low_errors = uninterrupted(group, time // calls, len(inferences), self._tick_ns)
        runs = np.bincount(group, minlength=len(inferences))
        # How often it runs is an estimate too, unless it always does.
        low_errors = np.hypot(low_errors, np.sqrt((1 - runs / inferences) / runs.clip(1)))
        low_sums = (lows * np.bincount(group, calls, len(inferences))).reshape(size)
        medians = by_shape[:, 0]
        if size[1] > 1:
            medians = typical(part, time, np.full(len(parts), self._total), self._tick_ns)[0]
        columns = (
            medians,
            _error_of_sum(by_shape * counts, errors),
            runs.reshape(size).sum(axis=1),
            low_sums.sum(axis=1) / self._total,
            _error_of_sum(low_sums, low_errors.reshape(size)),
        )
        rows = zip(parts, by_shape, *(each.tolist() for each in columns), strict=True)
        return [
            figure._replace(
                typical_ns=ns,
                typical_error=error,
                typical_of_few=runs < OUTVOTES_A_STALL,
                uninterrupted_ns=low,
                uninterrupted_error=low_error,
                inference_count=self._total if runs else 0,
                run_share=runs / self._total,
                by_shape=own if size[1] > 1 else None,
            )
            for figure, own, ns, error, runs, low, low_error in rows
        ], lows[group] * calls

    def latency(self, title: str) -> Figure:
        counted = np.flatnonzero(self._profile.counted)
        latency = self._profile.inferences.latency[counted]
        [whole], _ = self.figures([Figure("latency", title, 0, 0)], AmountTable(0 * counted, counted, latency))
        usual = whole.typical_ns if whole.by_shape is None else whole.by_shape[self._shape[counted]]
        at_one_shape = whole.typical_ns * latency / np.maximum(usual, 1)
        steady = np.sort(at_one_shape[self._profile.inferences.position[counted] > 0])[:-1]
        mean = float(steady.mean()) if len(steady) else whole.typical_ns
        return whole._replace(mix=self._mix, tail_ns=statistic(at_one_shape, "p90"), steady_mean_ns=mean)

    def with_delays(
        self, leaves: list[Figure], times: AmountTable, lows: Floats
    ) -> tuple[list[Figure], dict[str, Any]]:
        """And the delays of the latency: inferences in which most leaves were slow together."""
        (part, inference, time), inferences = times, self._profile.inferences
        total = partial(np.bincount, inference, minlength=len(inferences.latency))
        is_steady_state = inferences.position > 0  # the first is compared apart, as set-up
        is_steady_state &= ~on_a_slower_processor(self._profile)
        usual = np.minimum(total(lows), inferences.latency)
        is_slowed = is_steady_state & (total(time > _SLOW_DOWN * lows) >= np.maximum(_MOST_PARTS * total(), 3))
        is_delayed = (time - lows > _LEAST_DELAY * usual[inference]) & (is_steady_state & ~is_slowed)[inference]
        delays = Groups(part[is_delayed], (time - lows)[is_delayed].astype(np.int64), len(leaves))
        rows = zip(leaves, delays.count.tolist(), or_zero(delays.percentile(50)).tolist(), strict=True)
        losses = (np.minimum(total(time), inferences.latency) - usual)[is_slowed]
        bursts = np.count_nonzero(np.diff(is_slowed.astype(np.int8), prepend=0) > 0)
        if bursts < OUTVOTES_A_STALL:  # the machine may have slowed for a while, though not without limit
            losses = losses[losses > _SLOW_DOWN * usual[is_slowed]]
        slowed = {"delayed_count": len(losses), "delay_ns": statistic(losses, "p50") if len(losses) else 0}
        return [each._replace(delayed_count=count, delay_ns=ns) for each, count, ns in rows], slowed

    def with_calls(self, operators: list[Figure], calls: AmountTable) -> list[Figure]:
        groups = Groups(calls.part, calls.amount.astype(np.int64), len(operators))
        usual = or_zero(groups.percentile(50))
        as_usual = np.bincount(calls.part, calls.amount == usual[calls.part], len(operators))
        # The first inference may set up, and a recording may cut one.
        is_steady = as_usual >= max(self._total - 2, _MOST_PARTS * self._total)
        amounts = np.where(is_steady, usual, groups.total() / self._total)
        rows = zip(operators, amounts.tolist(), is_steady.tolist(), strict=True)
        return [each._replace(calls=amount, has_steady_calls=steady) for each, amount, steady in rows]


def _error_of_sum(terms: Floats, errors: Floats) -> Floats:
    """Relative, for each row."""
    error: Floats = np.linalg.norm(terms * errors, axis=-1) / terms.sum(axis=-1).clip(1)
    return error


def _ran(figures: list[Figure]) -> list[Figure]:
    return [each for each in figures if each.inference_count]


def _rows_of(table: Ints) -> AmountTable:
    inference, part = np.nonzero(table)
    return AmountTable(part, inference, table[inference, part])


def summed(parts: list[Figure]) -> dict[str, Any]:
    """Every inference may be interrupted somewhere, but each of its parts has its good runs."""
    times, errors = (
        np.array(sorted((each.uninterrupted_ns, each.uninterrupted_error) for each in parts)).reshape(-1, 2).T
    )
    return {"uninterrupted_ns": float(times.sum()), "uninterrupted_error": float(_error_of_sum(times, errors))}


def _from_its_leaves(operators: list[Figure], cell: Figure, rest: Figure, adds_up: bool) -> Figure:
    own = [each for each in operators if (each.layer, each.phase) == cell.cell]
    totals = summed([rest, *own]) if adds_up else {}
    calls = sum(each.calls for each in own) if own else math.nan
    return cell._replace(
        **totals,
        calls=calls,
        delayed_count=rest.delayed_count,
        delay_ns=rest.delay_ns,
        preempted_share=rest.preempted_share,
    )


def _outside_operators(profile: Profile, cell_time: Ints, operators: list[Figure], times: AmountTable) -> Ints:
    columns = {cell: column for column, cell in enumerate(profile.cells)}
    column = ints(columns.get(each.cell, -1) for each in operators)[times.part]
    place = np.where(column < 0, -1, times.inference.astype(np.int64) * len(columns) + column)
    outside: Ints = cell_time - sum_by(place, times.amount, cell_time.size).reshape(cell_time.shape)
    return outside


def _operator_codes(profile: Profile) -> tuple[list[Figure], Ints]:
    """An operator named after an address or a step has a new name in every inference. Those are one operator."""
    ran_once = (np.bincount(profile.calls.operator, minlength=len(profile.operators)) == 1) & (len(profile.counted) > 1)
    parts = Codes[Any]()
    code = parts.of(
        operator_figure(each._replace(name=stable_name(each.name)) if once else each)
        for each, once in zip(profile.operators, ran_once, strict=True)
    )
    return list(parts), code


def operator_figure(operator: Operator) -> Figure:
    name, op_type, backend, scope, _, layer, phase, module, _ = operator
    return Figure("operator", name, 0, 0, False, scope, op_type, backend, layer, phase, module=module)


def _operator_times(profile: Profile) -> tuple[list[Figure], AmountTable, AmountTable]:
    """With the time and the calls of each, in each counted inference that has it."""
    (operators, code), calls = _operator_codes(profile), profile.counted_calls
    part = code[calls.operator]
    visit, first = group_codes(part, calls.inference)
    time, count = (
        AmountTable(part[first], calls.inference[first], sum_by(visit, each, len(first)))
        for each in (calls.self_time, calls.calls)
    )
    return operators, time, count


def _backends(operators: list[Figure], latency: Figure) -> list[Figure]:
    by_backend = defaultdict(list)
    for operator in operators:
        by_backend[operator.backend].append(operator)
    figures = []
    for backend, own in by_backend.items():
        times, errors = np.array([(each.typical_ns, each.typical_error) for each in own]).T
        figure = Figure(
            "backend", backend, float(times.sum()), float(_error_of_sum(times, errors)), latency.typical_of_few
        )
        by_shape = None if own[0].by_shape is None else np.sum([each.by_shape for each in own], axis=0)
        figures.append(figure._replace(**summed(own), calls=sum(each.calls for each in own), by_shape=by_shape))
    return figures


def _set_up(profile: Profile) -> list[Figure]:
    """The first inference, and set-up in the warm-up and outside all inferences."""
    first = profile.averages[0].latency.get("first") if profile.lists_no_inferences else profile.inferences.latency[0]
    times = {} if first is None else {FIRST_INFERENCE: float(first)}
    for phase in SET_UP_PHASES:
        outside = sum(round(ns) for cell, ns in profile.outside_inferences.items() if cell.phase == phase)
        if time := outside + profile.phase_time(phase)[~profile.counted].sum():
            times[phase] = float(time)
    return [Figure("setup", name, time, ERROR_OF_FEW, uninterrupted_ns=time) for name, time in times.items()]
