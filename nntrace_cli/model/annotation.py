"""What runtimes say about slices. Attribution reads only this, and so is the same for every runtime."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from nntrace_cli.columns.arrays import Bools, Column, Ints
from nntrace_cli.model.diagnostics import Diagnostics
from nntrace_cli.model.shapes import Tensor
from nntrace_cli.model.timeline import Kind, Timeline
from nntrace_cli.model.vocabulary import Operator, Workload


class Naming(NamedTuple):
    """What an inference or a run is called."""

    name: str
    basis: str = ""  # what bounds an inference, in words
    is_given: bool = True  # false for a stand-in such as "model 2", which another trace may give to another model
    workload: Workload = Workload()


class Spans(NamedTuple):
    """Inferences or runs."""

    row: Ints  # the slice that starts each
    end: Ints
    finished: Bools
    naming: Column  # of `Naming` objects


class Timed(NamedTuple):
    row: Ints
    ns: Ints


class OperatorCall(NamedTuple):
    """What a runtime looks at to tell a model's inputs from its weights and its inner tensors."""

    kind: Kind
    inputs: list[Tensor]
    outputs: list[Tensor]


# Given the first call of each operator in one inference, by end: the position and slot of each model input.
type InputFinder = Callable[[list[OperatorCall]], Iterable[tuple[int, int]]]


class NamedRows(NamedTuple):
    row: Ints
    name: Column  # of text


class Fragment(NamedTuple):
    """What shows that a file may be one of several that a process wrote in one recording."""

    pid: str
    first_step: int | None  # None if only the files' names give their order


class Floor(NamedTuple):
    """Stretches of a caller's time that belong to a cell, unless something below the application claims them."""

    call: Ints  # the slice on the calling thread whose work it stands for
    start: Ints
    end: Ints
    cell: Ints


@dataclass(frozen=True)
class Annotation:
    timeline: Timeline
    diagnostics: Diagnostics

    # A row for each slice:
    classified: Bools
    layer: Ints
    phase: Ints
    operator: Ints  # a position in `operators`
    until: Ints  # how long it claims time
    parent: Ints  # a callee's is its call
    is_summary: Bools  # it repeats or sums up other slices, and is not work

    # Slices:
    callees: Ints  # those that work for a slice on another track
    unlinked: Ints  # callees whose caller is not in the trace
    switches: Ints
    switched_off: Ints
    continued_calls: Ints  # further parts of the operator slice in the row before
    warm_ups: Ints  # every inference in them is warm-up
    device_work: Ints  # it runs when the device gets to it, which may be after the inference that launched it
    idle_launches: Ints  # those whose device work the trace lacks

    operators: Collection[Operator]
    waiting: tuple[Timed, ...]  # how long operators only waited for others
    deadlines: tuple[Timed, ...]  # when time returns from all that is inside callees
    floors: tuple[Floor, ...]
    module_frames: NamedRows  # the calls of modules, each with its path
    device_waits: NamedRows  # where the host waits for a device, each with the operator that asked
    runs: Spans
    inferences: Spans
    inferences_are_the_users: bool
    host_drives_device: bool  # operators on the CPU then launch the device's work, and are no fall-back from it
    marks_every_inference: bool  # an operator outside them then shows that one was lost
    input_finder: InputFinder | None
    fragment: Fragment | None
