"""One figure for each part of a model in one trace. Inferences of one process are not independent samples."""

import math
from collections import defaultdict
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from nntrace_cli.analysis.operator_groups import time_by_group
from nntrace_cli.analysis.statistics import ERROR_OF_FEW, OUTVOTES_A_STALL, clock_tick, typical, undisturbed
from nntrace_cli.columns.arrays import Codes, Floats, Ints, sum_by
from nntrace_cli.columns.sorting import group_codes
from nntrace_cli.model.profile import Profile
from nntrace_cli.model.vocabulary import SET_UP_PHASES, Cell, operator_title
from nntrace_cli.runtimes.registry import stable_name

PartKind: TypeAlias = Literal["latency", "cell", "backend", "operator", "setup", "op-type", "prefix", "module"]

FIRST_INFERENCE = "first inference"


class Figure(NamedTuple):
    """The batch table has a column for each field."""

    part: PartKind
    name: str  # a cell's is "layer/phase"
    typical_ns: float
    typical_error: float  # its relative standard error within the trace
    typical_of_few: bool = False  # it comes from too few values for a median to drop a stall
    scope: str = ""
    op_type: str = ""
    backend: str = ""
    layer: str = ""
    phase: str = ""
    uninterrupted_ns: float = math.nan  # each operator and cell at its low percentile, added up
    module: str = ""
    mix: tuple[tuple[str, int], ...] = ()  # the latency's alone: each input shape, and how many inferences have it
    by_shape: Floats | None = None  # `typical_ns` for each of those, if there are several

    @property
    def cell(self) -> Cell:
        return Cell(self.layer, self.phase)

    @property
    def title(self) -> str:
        return " ".join(self.cell) if self.part == "cell" else operator_title(self.name, self.scope)


def model_figures(profile: Profile) -> list[Figure]:
    """For a profile of one model and stage. Without a counted inference, there is only set-up."""
    counted = np.flatnonzero(profile.counted)
    if not len(counted):
        return _set_up(profile)
    latency, cell_time = profile.inferences.latency[counted], profile.inferences.cell_time[counted]
    measuring = _Measuring(profile)
    [whole] = measuring.figures([Figure("latency", profile.models[0].title, 0, 0)], 0 * counted, counted, latency)
    row, cell = np.nonzero(cell_time)
    cells = [Figure("cell", "/".join(each), 0, 0, **each._asdict()) for each in profile.cells]
    operators = measuring.figures(*_operator_times(profile))
    backends = _backends(operators, of_few=len(latency) < OUTVOTES_A_STALL)
    cells = _without_interruptions(measuring.figures(cells, cell, counted[row], cell_time[row, cell]), operators)
    whole = whole._replace(uninterrupted_ns=sum(each.uninterrupted_ns for each in cells), mix=measuring.mix)
    return [whole, *cells, *operators, *backends, *_set_up(profile)]


def group_figures(profile: Profile, by: PartKind, depth: int) -> list[Figure]:
    """Of operator types, prefixes or modules."""
    names, *times = time_by_group(profile, by, depth)
    return _Measuring(profile).figures(
        [Figure(by, name, 0, 0, module=name if by == "module" else "") for name in names], *times
    )


def _without_interruptions(cells: list[Figure], operators: list[Figure]) -> list[Figure]:
    """Every inference may be interrupted somewhere, but each operator has its good runs."""
    held: defaultdict[Cell, list[Figure]] = defaultdict(list)
    for operator in operators:
        held[operator.cell].append(operator)
    for position, cell in enumerate(cells):
        if own := sum(each.uninterrupted_ns for each in held[cell.cell]):
            cells[position] = cell._replace(uninterrupted_ns=min(cell.uninterrupted_ns, own))
    return cells


class _Measuring:
    """The spread of a part's time is taken within each shape, since other inputs are no noise."""

    def __init__(self, profile: Profile) -> None:
        self._tick_ns = clock_tick(profile.inferences.latency)
        shape, shapes = profile.of_workloads("shape")
        in_use, self._counts = np.unique(shape[profile.counted], return_counts=True)
        self._shape = np.searchsorted(in_use, shape)
        self.mix = tuple(zip((shapes[each] for each in in_use.tolist()), self._counts.tolist(), strict=True))

    def figures(self, parts: list[Figure], part: Ints, inference: Ints, time: Ints) -> list[Figure]:
        """The parts that ran, given each one's time in each counted inference that has it."""
        counts, size = self._counts, (len(parts), len(self._counts))
        group, inferences = part.astype(np.int64) * size[1] + self._shape[inference], np.tile(counts, len(parts))
        by_shape, errors = (each.reshape(size) for each in typical(group, time, inferences, self._tick_ns))
        low = undisturbed(group, time, inferences).reshape(size) @ counts / counts.sum()
        times, error = by_shape[:, 0], errors[:, 0]
        if size[1] > 1:
            times = typical(part, time, np.full(len(parts), counts.sum()), self._tick_ns)[0]
            error = np.linalg.norm(errors * by_shape * counts, axis=1) / (by_shape @ counts).clip(1)
        columns = (each.tolist() for each in (times, error, np.bincount(part, minlength=len(parts)), low))
        return [
            figure._replace(
                typical_ns=ns,
                typical_error=error,
                typical_of_few=runs < OUTVOTES_A_STALL,
                uninterrupted_ns=low,
                by_shape=own if size[1] > 1 else None,
            )
            for figure, own, ns, error, runs, low in zip(parts, by_shape, *columns, strict=True)
            if runs
        ]


def _operator_times(profile: Profile) -> tuple[list[Figure], Ints, Ints, Ints]:
    # An operator named after an address or a step has a new name in every inference. Those are one operator.
    ran_once = (
        np.bincount(profile.calls.operator) == 1 if len(profile.counted) > 1 else np.zeros(len(profile.operators))
    )
    parts = Codes[Any]()
    code = parts.of(
        Figure(
            "operator",
            stable_name(name) if once else name,
            0,
            0,
            False,
            scope,
            op_type,
            backend,
            layer,
            phase,
            module=module,
        )
        for (name, op_type, backend, scope, _, layer, phase, module, _), once in zip(
            profile.operators, ran_once, strict=True
        )
    )
    calls = profile.counted_calls
    part = code[calls.operator]
    visit, first = group_codes(part, calls.inference)
    return list(parts), part[first], calls.inference[first], sum_by(visit, calls.self_time, len(first))


def _backends(operators: list[Figure], *, of_few: bool) -> list[Figure]:
    by_backend = defaultdict(list)
    for operator in operators:
        by_backend[operator.backend].append(operator)
    figures = []
    for backend, own in by_backend.items():
        time = sum(each.typical_ns for each in own)
        error = math.hypot(*(each.typical_ns * each.typical_error for each in own)) / max(time, 1)
        low = sum(each.uninterrupted_ns for each in own)
        by_shape = None if own[0].by_shape is None else np.sum([each.by_shape for each in own], axis=0)  # type: ignore[arg-type]
        figures.append(Figure("backend", backend, time, error, of_few, uninterrupted_ns=low, by_shape=by_shape))
    return figures


def _set_up(profile: Profile) -> list[Figure]:
    """The first inference, and set-up in the warm-up and outside all inferences."""
    times = {FIRST_INFERENCE: float(profile.inferences.latency[0])}
    for phase in SET_UP_PHASES:
        outside = sum(round(ns) for cell, ns in profile.outside_inferences.items() if cell.phase == phase)
        if time := outside + profile.phase_time(phase)[~profile.counted].sum():
            times[phase] = float(time)
    return [Figure("setup", name, time, ERROR_OF_FEW) for name, time in times.items()]
