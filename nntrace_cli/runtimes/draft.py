"""What a runtime declares, and the draft on which it writes its annotation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Bools, Codes, Ints, bools, ints, join
from nntrace_cli.columns.trees import nearest_above
from nntrace_cli.model.annotation import Annotation, Floor, Fragment, InputFinder, NamedRows, Naming, Spans, Timed
from nntrace_cli.model.diagnostics import Diagnostics
from nntrace_cli.model.timeline import Kind, Timeline
from nntrace_cli.model.vocabulary import UNSET, Layer, Operator, Phase
from nntrace_cli.runtimes.merging import merge_annotations


class Label(NamedTuple):
    """What one kind of slice is. A layer or phase of None is inherited."""

    layer: Layer | None
    phase: Phase | None
    operator: Operator | None = None


class Draft:
    """The fields of an `Annotation`, while one runtime writes them. `outer` is what its callers have said."""

    def __init__(self, timeline: Timeline, outer: Annotation | None = None) -> None:
        count = len(timeline)
        self.timeline, self._outer, self.diagnostics = timeline, outer, Diagnostics()
        self.classified, self.is_summary = np.zeros(count, np.bool_), np.zeros(count, np.bool_)
        self.layer, self.phase = np.full(count, UNSET, np.int8), np.full(count, UNSET, np.int8)
        self.operators = Codes[Operator]()
        self.operator = np.full(count, UNSET, np.int32)
        self.until, self.parent = timeline.end, timeline.parent  # copied when first written
        self.callees = self.unlinked = self.switches = self.switched_off = self.continued_calls = self.warm_ups = ints()
        self.waiting: tuple[Timed, ...] = ()
        self.deadlines: tuple[Timed, ...] = ()
        self.floors: tuple[Floor, ...] = ()
        self.inferences = self.runs = self.spans(ints(), Naming(""))
        self.inferences_are_the_users = self.host_drives_device = self.marks_every_inference = False
        self.device_work = self.idle_launches = ints()
        self.module_frames = self.device_waits = NamedRows(ints(), np.empty(0, object))
        self.input_finder: InputFinder | None = None
        self.fragment: Fragment | None = None

    def frozen(self) -> Annotation:
        return Annotation(*(_read_only(getattr(self, each.name)) for each in fields(Annotation)))

    def with_outer(self) -> Annotation:
        """All that has been said so far, by this runtime and its callers."""
        return merge_annotations(self._outer, self.frozen()) if self._outer else self.frozen()

    def classify(self, rows: Ints | Bools, layer: Layer | None, phase: Phase | None) -> None:
        self.classified[rows] = True
        self.layer[rows] = UNSET if layer is None else layer
        self.phase[rows] = UNSET if phase is None else phase

    def unclassify(self, rows: Ints | Bools) -> None:
        self.classify(rows, None, None)
        self.classified[rows] = False

    def classify_kinds(self, label_of: Callable[[Kind], Label | None]) -> None:
        """Label slices by their kind. It comes before any other labelling."""
        labels = [label_of(kind) for kind in self.timeline.kinds]
        self.classified = self.timeline.of_kinds(bools(labels))
        layers = [UNSET if not label or label.layer is None else label.layer for label in labels]
        phases = [UNSET if not label or label.phase is None else label.phase for label in labels]
        operators = [self.operators[label.operator] if label and label.operator else UNSET for label in labels]
        for column, by_kind in ((self.layer, layers), (self.phase, phases), (self.operator, operators)):
            if max(by_kind, default=UNSET) != UNSET:
                np.array(by_kind, column.dtype).take(self.timeline.kind, out=column, mode="clip")

    def claim_until(self, rows: Ints, times: Ints) -> None:
        if self.until is self.timeline.end:
            self.until = self.until.copy()
        self.until[rows] = times

    def switch(self, rows: Ints) -> None:
        """The switch rule: each of these slices ends the layer and phase of its nearest classified ancestor."""
        ended = nearest_above(self.timeline.parent, self.classified, rows)
        rows, ended = rows[ended >= 0], ended[ended >= 0]
        self.claim_until(ended[::-1], self.timeline.start[rows[::-1]])  # the first switch is assigned last
        self.switches, self.switched_off = join([self.switches, rows]), join([self.switched_off, ended])

    def link(self, callees: Ints, calls: Ints) -> None:
        """Say which slice each callee works for. With a call of -1, it is left out of the cells."""
        if self.parent is self.timeline.parent:
            self.parent = self.parent.copy()
        linked = calls >= 0
        self.parent[callees[linked]] = calls[linked]
        self.callees = join([self.callees, callees[linked]])
        self.unlinked = join([self.unlinked, callees[~linked]])

    def spans(self, rows: Ints, naming: Naming | Sequence[Naming], code: Ints | None = None) -> Spans:
        """Spans with the bounds of their slices: all of one naming, or each of `naming[code]`."""
        namings = np.fromiter([naming] if code is None else naming, object)
        code = np.zeros(len(rows), np.int8) if code is None else code
        return Spans(rows, self.timeline.end[rows], self.timeline.finished[rows], namings[code])

    def spans_by_kind(self, rows: Ints, naming_of: Callable[[Kind], Naming]) -> Spans:
        kinds, code = np.unique(self.timeline.kind[rows], return_inverse=True)
        return self.spans(rows, [naming_of(self.timeline.kinds[kind]) for kind in kinds.tolist()], code)


def _read_only(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


def op_types_of(family: str) -> list[str]:
    return (Path(__file__).with_name("op_types") / f"{family}.txt").read_text("utf-8").split()


class ProfilingCost(NamedTuple):
    """What a profiler spends on each event of some kinds, as benchmarks/profiling_cost.py finds on a fast machine."""

    is_paid_by: Callable[[Kind], object]
    ns: int
    option: str = ""  # of the profiler, if only that records them


@dataclass(frozen=True)
class Runtime:
    """One line of the registry."""

    name: str
    wrote: Callable[[Kind], object]  # whether a slice of this kind shows that the runtime is in the trace
    annotate: Callable[[Draft], None]
    args: tuple[str, ...] = ()  # the event arguments that readers must keep for it
    fits: Callable[[Timeline], object] = lambda _: True  # a further test, where names alone prove little
    # A count limit may name these although a trace has none. Case and underscores do not matter.
    backends: Sequence[str] = ()
    op_types: Sequence[str] = ()  # one that ends in `*` is a family too large to list
    rival_backends: Sequence[str] = ()  # a trace that has one of these is of no other
    fall_back: str = ""  # the backend of the operators that no delegate took
    on_one_clock: Callable[[Timeline], Timeline] = lambda timeline: timeline
    unstable_names: str = ""  # a regular expression for the parts of names that differ between recordings
    profiling_costs: Sequence[ProfilingCost] = ()
