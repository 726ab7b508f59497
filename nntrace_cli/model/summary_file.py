"""What a profiler that keeps no timeline wrote about one model. Whatever it did not write stays empty."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from nntrace_cli.model.diagnostics import Diagnostics
from nntrace_cli.model.vocabulary import Cell, Operator


class OperatorTime(NamedTuple):
    operator: Operator  # with its layer and phase
    time_ns: float  # in one inference, all its calls together. No instant is in two operators.
    calls: float = 1  # in one inference


class ListedInference(NamedTuple):
    cells: Mapping[Cell, int]  # they add up to its latency
    operators: Sequence[OperatorTime] = ()
    is_warm_up: bool = False


@dataclass(frozen=True)
class SummaryFile:
    format: str
    runtime: str
    model: str = ""  # if the file names it
    latency_basis: str = ""  # what was timed, to follow "Latency of"
    inferences: Sequence[ListedInference] = ()  # in order, if the file has each one
    stated_latency: Mapping[str, float] = field(default_factory=dict)  # else count, and first, min, avg, p50... in ns
    means: Sequence[OperatorTime] = ()  # in the order in which they run
    shape: str = ""  # what it says of the input
    averaged_over: int | None = None  # inferences
    set_up: Mapping[Cell, float] = field(default_factory=dict)  # outside every inference
    diagnostics: Diagnostics = field(default_factory=Diagnostics)
