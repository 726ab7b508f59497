"""What a runtime says about slices. The analysis reads only this, and so is the same for every runtime."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Bools, Codes, Ints, bools, ints, join, mask_of
from nntrace_cli.columns.trees import nearest_above, nearest_of
from nntrace_cli.model.timeline import Kind, Timeline
from nntrace_cli.model.vocabulary import UNSET, Layer, Phase


class Operator(NamedTuple):
    """One node of a graph. Nodes that are equal here are one row."""

    name: str
    op_type: str
    backend: str
    scope: str = ""  # tells apart nodes of one name: the loop that holds it, or its position


class Label(NamedTuple):
    """What one kind of slice is. A layer or phase of None is inherited."""

    layer: Layer | None
    phase: Phase | None
    operator: Operator | None = None


class Spans(NamedTuple):
    """Inferences or runs: the slice that starts each, its end, and its name."""

    row: Ints
    end: Ints
    finished: Bools
    name: Ints  # a code in `Labels.names`

    def take(self, rows: Ints | Bools) -> "Spans":
        return Spans._make(column[rows] for column in self)

    def followed_by(self, other: "Spans") -> "Spans":
        return Spans._make(map(np.append, self, other))


class Floor(NamedTuple):
    """Stretches of a caller's time that belong to a cell, unless something below the application claims them."""

    call: Ints  # the slice on the calling thread whose work it stands for
    start: Ints
    end: Ints
    cell: Ints


class Labels:
    """A column for each fact, with a row for each slice of the timeline."""

    def __init__(self, timeline: Timeline) -> None:
        count = len(timeline)
        self.timeline = timeline
        self.diagnostics = timeline.diagnostics
        self.classified = np.zeros(count, np.bool_)
        self.layer = np.full(count, UNSET, np.int8)
        self.phase = np.full(count, UNSET, np.int8)
        self.until = timeline.end  # how long a slice claims time; set it with `claim_until`
        self.switches = self.switched_off = ints()
        self.is_summary = np.zeros(count, np.bool_)  # it repeats or sums up other slices, and is not work

        self.operators = Codes[Operator]()
        self.operator = np.full(count, UNSET, np.int32)
        self.continues_call = np.zeros(count, np.bool_)  # a further part of the operator slice in the row before
        self.cpu_drives_device = False  # CPU operators then launch the device's work, and are no fall-back from it
        self.waiting: list[tuple[Ints, Ints]] = []  # operator slices, and how long each only waited for others

        # A callee is a slice that works for a slice on another track. Its link then acts as its parent.
        self.parent = timeline.parent.copy()
        self.callees = ints()
        self.unlinked = ints()  # callees whose caller is not in the trace
        self.deadlines: list[tuple[Ints, Ints]] = []  # callees, and when time returns from all inside them
        self.floors: list[Floor] = []

        self.names = Codes[str]()
        self.inferences = self.runs = Spans(ints(), ints(), bools(()), ints())
        self.inference_basis = ""  # what bounds an inference, in words
        self.inferences_are_the_users = False  # runtimes then add none of their own
        self.warm_ups = ints()  # slices in which every inference is warm-up

    def classify(self, rows: Ints | Bools, layer: Layer | None, phase: Phase | None) -> None:
        self.classified[rows] = True
        self.layer[rows] = UNSET if layer is None else layer
        self.phase[rows] = UNSET if phase is None else phase

    def unclassify(self, rows: Ints | Bools) -> None:
        self.classify(rows, None, None)
        self.classified[rows] = False

    def classify_kinds(self, label_of: Callable[[Kind], Label | None]) -> None:
        """Label slices by their kind. Those for which `label_of` gives None stay as they are."""
        labels = [label_of(kind) for kind in self.timeline.kinds]
        chosen = self.timeline.of_kinds(bools(labels))
        self.classified |= chosen
        layers = [UNSET if not label or label.layer is None else label.layer for label in labels]
        phases = [UNSET if not label or label.phase is None else label.phase for label in labels]
        operators = [self.operators[label.operator] if label and label.operator else UNSET for label in labels]
        for column, by_kind in ((self.layer, layers), (self.phase, phases), (self.operator, operators)):
            if max(by_kind, default=UNSET) != UNSET or column.max(initial=UNSET) != UNSET:
                np.copyto(column, np.array(by_kind, column.dtype).take(self.timeline.kind), where=chosen)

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
        linked = calls >= 0
        self.parent[callees[linked]] = calls[linked]
        self.callees = join([self.callees, callees[linked]])
        self.unlinked = join([self.unlinked, callees[~linked]])

    def spans(self, rows: Ints, name: str | Ints) -> Spans:
        """Spans with the bounds of their slices. `name` is one for all, or codes in `names`."""
        codes = np.full(len(rows), self.names[name]) if isinstance(name, str) else name
        return Spans(rows, self.timeline.end[rows], self.timeline.finished[rows], codes)

    def add_inferences(self, inferences: Spans, basis: str) -> None:
        """Offer inferences, named after their model. Of nested ones, the outermost counts."""
        if len(inferences.row) and not self.inferences_are_the_users:
            self.inferences = self.inferences.followed_by(inferences)
            self.inference_basis = self.inference_basis or basis

    def keep_outermost_inferences(self) -> None:
        """Drop those inside another, and sort the rest by row."""
        rows, first = np.unique(self.inferences.row, return_index=True)
        is_outermost = nearest_above(self.parent, mask_of(rows, len(self.timeline)), rows) < 0
        self.inferences = self.inferences.take(first[is_outermost])

    def inference_of(self, rows: Ints) -> Ints:
        """The slice of the inference that holds each of `rows`, or that it works for; -1 if there is none."""
        return nearest_of(self.parent, mask_of(self.inferences.row, len(self.timeline)), rows)


@dataclass(frozen=True)
class Runtime:
    """One line of the registry."""

    name: str
    wrote: Callable[[Kind], object]  # whether a slice of this kind shows that the runtime is in the trace
    label: Callable[[Labels], None]
    args: tuple[str, ...] = ()  # the event arguments that readers must keep for it
    fits: Callable[[Timeline], object] = lambda _: True  # a further test, where names alone prove little
