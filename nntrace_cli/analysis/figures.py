"""One figure for each part of a model in one trace. Inferences of one process are not independent samples."""

import math
from typing import Literal, NamedTuple

from nntrace_cli.columns.arrays import Floats
from nntrace_cli.model.vocabulary import Cell, operator_title

type PartKind = Literal["latency", "cell", "backend", "operator", "setup", "op-type", "prefix", "module", "tail"]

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
    uninterrupted_error: float = 0
    inference_count: int = 0
    # The inferences in which it lost much time, and the median loss. For a cell, outside its operators; for the
    # latency, in most parts at once.
    delayed_count: int = 0
    delay_ns: float = 0
    preempted_share: float = math.nan  # of the inferences, if the kernel says. Its uninterrupted time is then measured.
    calls: float = math.nan  # in an inference
    has_steady_calls: bool = False  # nearly every inference makes just that many
    stall_ns: float = 0  # if it is a mean, what one stall would add to it
    run_share: float = 1  # of the inferences, those that have it
    tail_ns: float = math.nan  # these two are the latency's alone: its 90th percentile,
    steady_mean_ns: float = math.nan  # and its mean without the first inference and the slowest
    module: str = ""
    mix: tuple[tuple[str, int], ...] = ()  # the latency's alone: each input shape, and how many inferences have it
    by_shape: Floats | None = None  # `typical_ns` for each of those, if there are several

    @property
    def cell(self) -> Cell:
        return Cell(self.layer, self.phase)

    @property
    def title(self) -> str:
        return " ".join(self.cell) if self.part == "cell" else operator_title(self.name, self.scope)
