"""The one analysed form of a trace. It is plain data, and holds no reference to its timeline."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import msgspec
import numpy as np

from nntrace_cli.columns.arrays import Bools, Codes, Column, Floats, Ints, bools, ints, lookup, max_by, take_rows
from nntrace_cli.columns.sorting import group_codes, occurrence, split_by
from nntrace_cli.model.annotation import Fragment
from nntrace_cli.model.diagnostics import Diagnostic
from nntrace_cli.model.options import ReadOptions
from nntrace_cli.model.summary_file import OperatorTime
from nntrace_cli.model.vocabulary import Cell, Operator, Workload

type _Rows = Ints | slice
# The tables whose first two columns are a part and an inference, each with the list of its parts.
PART_TABLES = {
    "calls": "operators",
    "spans": "names",
    "module_time": "modules",
    "device_use": "device_figures",
    "scheduling": "scheduler_figures",
    "borrowers": "sampled_tables",
}


class Model(NamedTuple):
    title: str  # for people; it is unique in its trace, and may mean another model in the next
    name: str  # empty unless the trace names it
    process: str  # its process's name, where several processes run a model of one name


class InferenceTable(NamedTuple):
    """By start."""

    model: Ints
    position: Ints  # among those of its model, in its recording
    workload: Ints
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
    device_time: Ints  # of the kernels that it launched itself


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


class AmountTable(NamedTuple):
    part: Ints
    inference: Ints
    amount: Ints


class DeviceFigure(NamedTuple):
    """docs/accelerators.md says what each kind is."""

    kind: str
    name: str = ""  # of the operator, for a wait


class SchedulerFigure(NamedTuple):
    """An amount that the kernel's events give for an inference. It is a time, unless the kind is a unit.

    The kinds are running, runnable and sleeping; "callee runnable", the sleep that a callee's wait for a core caused;
    "runnable in" and "asleep in" a call; "held by" a task, "on core", "on cluster" and "throttled by" a cooling device;
    the means "kHz" and "kHz limit", each also with "least " before it; and "nJ" of a power rail.
    """

    kind: str
    name: str = ""
    operator: str = ""  # these three are a call's
    layer: str = ""
    phase: str = ""


class CounterValues(NamedTuple):
    name: str
    unit: str
    values: Floats  # in time order


class Averages(NamedTuple):
    """What a file says of one model where it does not list the inferences."""

    model: int
    latency: dict[str, float]  # whichever of count, first, min, avg, p50, p95, max and std it states
    operators: list[OperatorTime]
    inference_count: int | None  # that the operators' means are over


NO_START = np.iinfo(np.int64).min  # of an inference in a file without a timeline
HELD_BACK = DeviceFigure("held back")
NO_AMOUNTS = AmountTable(ints(), ints(), ints())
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
    workloads: list[Workload]
    inferences: InferenceTable
    cells: list[Cell]
    operators: list[Operator]
    calls: CallTable
    outside_inferences: dict[Cell, float]  # the rest of a run's time, on average over runs
    runs: RunTable = NO_RUNS
    unfinished_ns: Mapping[str, int] = field(default_factory=dict)  # by title, the length of an inference that was cut
    left_out_ns: int = 0  # of operators outside every inference
    host_drives_device: bool = False
    fragment: Fragment | None = None
    modules: Sequence[str] = ()
    module_time: AmountTable = NO_AMOUNTS  # outside its operators and inner modules
    device_figures: Sequence[DeviceFigure] = ()
    device_use: AmountTable = NO_AMOUNTS  # with no inferences, of the whole trace
    scheduler_figures: Sequence[SchedulerFigure] = ()
    scheduling: AmountTable = NO_AMOUNTS
    has_timeline: bool = True
    averages: Sequence[Averages] = ()  # such a model may have no row in `inferences`, and has none in `calls`

    # These are as large as the timeline, so they are filled only for a baseline, or a budget that selects slices.
    names: Sequence[SliceName] = ()
    spans: SpanTable = NO_SPANS

    # In a long baseline: the inferences whose "spans" are another's, and how many share those.
    sampled_tables: Sequence[str] = ()
    borrowers: AmountTable = NO_AMOUNTS

    @cached_property
    def counted(self) -> Bools:
        """The inferences that count, in every figure: all but warm-up, which the trace marks or the user asks for."""
        return ~self.inferences.is_marked_warm_up & (self.inferences.position >= self.options.warmup)

    @cached_property
    def counted_calls(self) -> CallTable:
        return self.calls if self.counted.all() else take_rows(self.calls, self.counted[self.calls.inference])

    @property
    def lists_no_inferences(self) -> bool:
        return bool(self.averages) and not len(self.counted)

    @property
    def losses(self) -> list[Diagnostic]:
        return [each for each in self.diagnostics if each.is_loss]

    def with_warmup(self, warmup: int) -> Profile:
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

    def device_amounts(self, kind: str) -> Ints:
        """For each inference; -1 where the trace does not tell."""
        rows = take_rows(
            self.device_use, bools(each.kind == kind for each in self.device_figures)[self.device_use.part]
        )
        return max_by(rows.inference, rows.amount, len(self.counted), -1)

    def scheduled(self, kind: str) -> AmountTable:
        return take_rows(
            self.scheduling, bools(each.kind == kind for each in self.scheduler_figures)[self.scheduling.part]
        )

    def scheduled_amounts(self, kind: str) -> Floats:
        """For each inference; NaN where the trace does not tell."""
        amounts, rows = np.full(len(self.counted), np.nan), self.scheduled(kind)
        amounts[rows.inference] = rows.amount
        return amounts

    @property
    def held_back(self) -> Ints:
        """How much sooner each inference would end on an idle device."""
        return self.device_amounts(HELD_BACK.kind).clip(0)

    def of_workloads(self, field: str) -> tuple[Ints, list[str]]:
        """Each inference's stage or shape, as a code and its text."""
        texts = Codes[str]().of(getattr(each, field) for each in self.workloads)
        code, first = group_codes(texts[self.inferences.workload])
        return code, [getattr(self.workloads[each], field) for each in self.inferences.workload[first].tolist()]

    @cached_property
    def shapes(self) -> Column:
        """Of each inference, as text."""
        return np.array([each.shape for each in self.workloads], object)[self.inferences.workload]

    @cached_property
    def by_model(self) -> list[Profile]:
        if self.averages and len(self.models) == 1:
            return [self]
        return [each for each in self.split(self.inferences.model, len(self.models)) if each.models]

    @cached_property
    def by_stage(self) -> list[Profile]:
        """A profile of each stage of each model; or of the model, if it has none."""
        if not any(each.stage for each in self.workloads):
            return self.by_model
        group, first = group_codes(self.inferences.model, self.of_workloads("stage")[0])
        return self.split(group, len(first))

    def where(self, kept: Bools) -> Profile:
        return self.split(kept.astype(np.int8) - 1, 1)[0]

    def without(self, field: str) -> Profile:
        """As if the trace did not tell its stages, or its shapes."""
        blank: dict[str, Any] = {field: ""}
        return replace(self, workloads=[each._replace(**blank) for each in self.workloads])

    def split(self, group: Ints, count: int) -> list[Profile]:
        """A profile of each group of inferences, with only the models and parts that it has. Group -1 is left out."""
        if count == 1 and not group.any():
            return [self._taking(np.arange(len(group)), slice(None), *[slice(None)] * len(PART_TABLES))]
        groups = (group, *(lookup(group, getattr(self, table).inference) for table in PART_TABLES))
        rows = (split_by(each, np.arange(len(each)), count) for each in groups)
        return list(map(partial(self._taking, occurrence(group)), *rows, strict=True))

    def _taking(self, new_index: Ints, inference_rows: _Rows, *part_rows: _Rows) -> Profile:
        inferences, changes = take_rows(self.inferences, inference_rows), dict[str, Any]()
        for (table, parts), rows in zip(PART_TABLES.items(), part_rows, strict=True):
            part, inference, *rest = own = take_rows(getattr(self, table), rows)
            part, changes[parts] = _in_use(getattr(self, parts), part)
            changes[table] = own._make([part, new_index[inference], *rest])
        model, models = _in_use(self.models, inferences.model)
        workload, workloads = _in_use(self.workloads, inferences.workload)
        has_cell = np.flatnonzero(inferences.cell_time.any(axis=0))
        inferences = inferences._replace(model=model, workload=workload, cell_time=inferences.cell_time[:, has_cell])
        cells = [self.cells[each] for each in has_cell]
        return replace(self, models=models, workloads=workloads, inferences=inferences, cells=cells, **changes)


def _in_use(values: Sequence[Any], codes: Ints) -> tuple[Ints, list[Any]]:
    code, first = group_codes(codes)
    return code, [values[each] for each in codes[first].tolist()]
