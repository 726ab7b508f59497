"""One figure for each part of a model in one trace. Inferences of one process are not independent samples."""

import math
from collections import defaultdict
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from nntrace_cli.analysis.statistics import ERROR_OF_FEW, OUTVOTES_A_STALL, clock_tick, typical, undisturbed
from nntrace_cli.columns.arrays import Codes, Ints, sum_by
from nntrace_cli.columns.sorting import group_codes
from nntrace_cli.model.profile import Profile
from nntrace_cli.model.vocabulary import SET_UP_PHASES, Cell, operator_title
from nntrace_cli.runtimes.registry import stable_name

PartKind: TypeAlias = Literal["latency", "cell", "backend", "operator", "setup"]

FIRST_INFERENCE = "first inference"


class Figure(NamedTuple):
    """Its fields are columns of the batch table."""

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

    @property
    def cell(self) -> Cell:
        return Cell(self.layer, self.phase)

    @property
    def title(self) -> str:
        return " ".join(self.cell) if self.part == "cell" else operator_title(self.name, self.scope)


def model_figures(profile: Profile) -> list[Figure]:
    """For a profile of one model. Without a counted inference, there is only set-up."""
    latency, cell_time = profile.inferences.latency[profile.counted], profile.inferences.cell_time[profile.counted]
    if not len(latency):
        return _set_up(profile)
    measured = partial(_measured, inferences=len(latency), tick_ns=clock_tick(profile.inferences.latency))
    whole = measured([Figure("latency", profile.models[0].title, 0, 0)], np.zeros(len(latency), np.int32), latency)
    inference, cell = np.nonzero(cell_time)
    cells = [Figure("cell", "/".join(each), 0, 0, **each._asdict()) for each in profile.cells]
    operators = measured(*_operator_times(profile))
    backends = _backends(operators, of_few=len(latency) < OUTVOTES_A_STALL)
    cells = _without_interruptions(measured(cells, cell, cell_time[inference, cell]), operators)
    whole[0] = whole[0]._replace(uninterrupted_ns=sum(each.uninterrupted_ns for each in cells))
    return whole + cells + operators + backends + _set_up(profile)


def _without_interruptions(cells: list[Figure], operators: list[Figure]) -> list[Figure]:
    """Every inference may be interrupted somewhere, but each operator has its good runs."""
    held: defaultdict[Cell, list[Figure]] = defaultdict(list)
    for operator in operators:
        held[operator.cell].append(operator)
    for position, cell in enumerate(cells):
        if own := sum(each.uninterrupted_ns for each in held[cell.cell]):
            cells[position] = cell._replace(uninterrupted_ns=min(cell.uninterrupted_ns, own))
    return cells


def _measured(parts: list[Figure], part: Ints, time: Ints, *, inferences: int, tick_ns: int) -> list[Figure]:
    """The parts that ran, given each one's time in each inference that has it."""
    times, errors = typical(part, time, len(parts), inferences, tick_ns)
    runs = np.bincount(part, minlength=len(parts))
    columns = (times, errors, runs, undisturbed(part, time, len(parts)) * runs / inferences)
    return [
        figure._replace(
            typical_ns=ns, typical_error=error, typical_of_few=count < OUTVOTES_A_STALL, uninterrupted_ns=low
        )
        for figure, ns, error, count, low in zip(parts, *(each.tolist() for each in columns), strict=True)
        if count
    ]


def _operator_times(profile: Profile) -> tuple[list[Figure], Ints, Ints]:
    # An operator named after an address or a step has a new name in every inference. Those are one operator.
    ran_once = (
        np.bincount(profile.calls.operator) == 1 if len(profile.counted) > 1 else np.zeros(len(profile.operators))
    )
    parts = Codes[Figure]()
    code = parts.of(
        Figure("operator", stable_name(name) if once else name, 0, 0, False, scope, op_type, backend, layer, phase)
        for (name, op_type, backend, scope, _, layer, phase), once in zip(profile.operators, ran_once, strict=True)
    )
    calls = profile.counted_calls
    part = code[calls.operator]
    visit, first = group_codes(part, calls.inference)
    return list(parts), part[first], sum_by(visit, calls.self_time, len(first))


def _backends(operators: list[Figure], *, of_few: bool) -> list[Figure]:
    by_backend = defaultdict(list)
    for operator in operators:
        by_backend[operator.backend].append(operator)
    figures = []
    for backend, own in by_backend.items():
        time = sum(each.typical_ns for each in own)
        error = math.hypot(*(each.typical_ns * each.typical_error for each in own)) / max(time, 1)
        low = sum(each.uninterrupted_ns for each in own)
        figures.append(Figure("backend", backend, time, error, of_few, uninterrupted_ns=low))
    return figures


def _set_up(profile: Profile) -> list[Figure]:
    """The first inference, and set-up in the warm-up and outside all inferences."""
    times = {FIRST_INFERENCE: float(profile.inferences.latency[0])}
    for phase in SET_UP_PHASES:
        outside = sum(round(ns) for cell, ns in profile.outside_inferences.items() if cell.phase == phase)
        if time := outside + profile.phase_time(phase)[~profile.counted].sum():
            times[phase] = float(time)
    return [Figure("setup", name, time, ERROR_OF_FEW) for name, time in times.items()]
