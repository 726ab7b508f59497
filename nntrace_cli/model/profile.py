"""The one analysed form of a trace. It is plain data, and holds no reference to its timeline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import msgspec
import numpy as np

from nntrace_cli.columns.arrays import Bools, Floats, Ints, bools, ints, lookup, take_rows
from nntrace_cli.columns.sorting import group_codes, split_by
from nntrace_cli.model.diagnostics import Diagnostic
from nntrace_cli.model.options import ReadOptions
from nntrace_cli.model.vocabulary import Cell, Operator

_Rows: TypeAlias = Ints | slice


class Model(NamedTuple):
    title: str  # for people; it is unique in its trace, and may mean another model in the next
    name: str  # empty unless the trace names it
    process: str  # its process's name, where several processes run a model of one name


class InferenceTable(NamedTuple):
    """By start."""

    model: Ints
    position: Ints  # among those of its model
    start: Ints
    latency: Ints
    is_marked_warm_up: Bools  # by the trace; see `Profile.counted`
    cell_time: Ints  # a column for each of `Profile.cells`


class CallTable(NamedTuple):
    """A row for each call of an operator, or for several calls in one inference that were stored as a sum."""

    operator: Ints
    inference: Ints  # -1 in a trace without inferences
    calls: Ints
    self_time: Ints
    duration: Ints  # of one call with all inside it; -1 in a sum


class RunTable(NamedTuple):
    """By start."""

    name: list[str]
    wall: Ints
    complete: Bools
    inference_count: Ints
    cell_time: Ints


class SliceName(NamedTuple):
    """Slices of one name in one cell. The cell is empty if they have none."""

    name: str
    layer: str
    phase: str


class SpanTable(NamedTuple):
    """When each name was open. Times count from the start of the inference, and stop at its end."""

    name: Ints
    inference: Ints
    slices: Ints  # how many the row stands for
    start: Ints
    end: Ints


class CounterValues(NamedTuple):
    name: str
    unit: str
    values: Floats  # in time order


NO_RUNS = RunTable([], ints(), bools(()), ints(), ints())
NO_SPANS = SpanTable(ints(), ints(), ints(), ints(), ints())


@dataclass(frozen=True)
class Profile:
    source: str
    format: str
    runtimes: list[str]
    inference_basis: str
    options: ReadOptions
    diagnostics: list[Diagnostic]
    counters: list[CounterValues]

    models: list[Model]
    inferences: InferenceTable
    cells: list[Cell]
    operators: list[Operator]
    calls: CallTable
    outside_inferences: dict[Cell, float]  # the rest of a run's time, on average over runs
    runs: RunTable = NO_RUNS
    unfinished_ns: int = 0  # how long an inference had run when the recording ended
    host_drives_device: bool = False

    # These are as large as the timeline, so they are filled only for a baseline, or a budget that selects slices.
    names: Sequence[SliceName] = ()
    spans: SpanTable = NO_SPANS

    @cached_property
    def counted(self) -> Bools:
        """The inferences that count, in every figure: all but warm-up, which the trace marks or the user asks for."""
        return ~self.inferences.is_marked_warm_up & (self.inferences.position >= self.options.warmup)

    @cached_property
    def counted_calls(self) -> CallTable:
        return self.calls if self.counted.all() else take_rows(self.calls, self.counted[self.calls.inference])

    @property
    def losses(self) -> list[Diagnostic]:
        return [each for each in self.diagnostics if each.is_loss]

    def with_warmup(self, warmup: int) -> "Profile":
        if warmup == self.options.warmup:
            return self
        return replace(self, options=msgspec.structs.replace(self.options, warmup=warmup))

    def cell_time(self, test: Callable[[Cell], object]) -> Ints:
        """Each inference's time in the cells that pass `test`."""
        time: Ints = self.inferences.cell_time[:, bools(map(test, self.cells))].sum(axis=1)
        return time

    def layer_time(self, layer: str) -> Ints:
        return self.cell_time(lambda cell: cell.layer == layer)

    def phase_time(self, phase: str) -> Ints:
        return self.cell_time(lambda cell: cell.phase == phase)

    @cached_property
    def by_model(self) -> list["Profile"]:
        """A profile of each model alone, with only the cells, operators and names that it has."""
        model, count = self.inferences.model, len(self.models)
        if count == 1:
            return [self._of_model(self.models[0], *[slice(None)] * 3)]
        of_calls, of_spans = lookup(model, self.calls.inference), model[self.spans.inference]
        groups = (split_by(each, np.arange(len(each)), count) for each in (model, of_calls, of_spans))
        return list(map(self._of_model, self.models, *groups))

    def _of_model(self, model: Model, inference_rows: _Rows, call_rows: _Rows, span_rows: _Rows) -> "Profile":
        inferences, position = take_rows(self.inferences, inference_rows), self.inferences.position
        calls, spans = take_rows(self.calls, call_rows), take_rows(self.spans, span_rows)
        has_cell = np.flatnonzero(inferences.cell_time.any(axis=0))
        (operator, first_call), (name, first_span) = group_codes(calls.operator), group_codes(spans.name)
        return replace(
            self,
            models=[model],
            inferences=inferences._replace(
                model=np.zeros_like(inferences.model), cell_time=inferences.cell_time[:, has_cell]
            ),
            cells=[self.cells[each] for each in has_cell],
            operators=[self.operators[each] for each in calls.operator[first_call].tolist()],
            calls=calls._replace(operator=operator, inference=position[calls.inference]),
            names=[self.names[each] for each in spans.name[first_span].tolist()],
            spans=spans._replace(name=name, inference=position[spans.inference]),
        )
