"""The parts of an inference: layers and phases, the cells that they make, and operators."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Ints

UNSET = -1  # a layer, phase, operator, parent or inference that a slice does not have


class Layer(IntEnum):
    APPLICATION = 0
    RUNTIME = 1
    IPC = 2
    DRIVER = 3
    CPU = 4
    OTHER = 5


class Phase(IntEnum):
    INITIALIZATION = 0
    PREPARATION = 1
    COMPILATION = 2
    EXECUTION = 3
    IO = 4
    TRANSFORMATION = 5
    COMPUTATION = 6
    RESULTS = 7
    TERMINATION = 8
    OTHER = 9


LAYER_NAMES = [layer.name.lower() for layer in Layer]
PHASE_NAMES = [phase.name.lower() for phase in Phase]
SUBPHASES = (Phase.IO, Phase.TRANSFORMATION, Phase.COMPUTATION, Phase.RESULTS)
SET_UP_PHASES = ("initialization", "preparation", "compilation")
# Callers may prepare their buffers in every inference, so only these make one a warm-up.
WARM_UP_PHASES = ("initialization", "compilation")

# What each layer calls, for total times. The CPU stands beside IPC and the driver, not below them.
CALLED_LAYERS = {
    "application": ("runtime", "ipc", "driver", "cpu", "other"),
    "runtime": ("ipc", "driver", "cpu", "other"),
    "ipc": ("driver",),
}


class Cell(NamedTuple):
    layer: str
    phase: str

    @property
    def main_phase(self) -> str:
        return "execution" if self.phase and Phase[self.phase.upper()] in SUBPHASES else self.phase


CELLS = [Cell(layer, phase) for layer in LAYER_NAMES for phase in PHASE_NAMES]


class Operator(NamedTuple):
    """One node of a graph. Nodes that are equal here are one row."""

    name: str
    op_type: str
    backend: str
    scope: str = ""  # tells apart nodes of one name: the loop that holds it, or its position
    is_housekeeping: bool = False  # the runtime always runs it on the host
    layer: str = ""  # these two are filled in by attribution
    phase: str = ""
    module: str = ""  # the path from the root module, joined by "/"
    launched_by: tuple[tuple[str, str], ...] = ()  # a kernel's operators on the host, innermost first: name and type

    @property
    def cell(self) -> Cell:
        return Cell(self.layer, self.phase)

    @property
    def title(self) -> str:
        return operator_title(self.name, self.scope)

    @property
    def is_cpu_work(self) -> bool:
        """Copies and housekeeping are no fall-back to the CPU."""
        return self.layer == "cpu" and self.phase != "io" and not self.is_housekeeping

    @property
    def is_accelerated(self) -> bool:
        return self.layer in ("driver", "runtime") and self.phase != "io"


class Workload(NamedTuple):
    """What an inference was asked to do. Those of one model, stage and shape are comparable."""

    stage: str = ""  # prefill, decode or mixed, for a language model
    shape: str = ""
    label: str = ""  # the name that gave the stage
    requests: int = 1  # that a prefill starts
    tokens: int = 1  # that a decode step gives
    context: int = -1  # the length of a decode step's cache


def stage_title(model: str, stage: str) -> str:
    return stage if stage and model == "model" else f"{model} {stage}" if stage else model


def operator_title(name: str, scope: str) -> str:
    return f"{name} ({scope})" if scope else name


def cell_of(layer: Layer, phase: Phase) -> int:
    """The position of a layer and phase in `CELLS`."""
    return layer * len(Phase) + phase


def cells_of(layer: Ints, phase: Ints) -> Ints:
    """`cell_of` for columns; UNSET where either is."""
    cell: Ints = layer * len(Phase) + phase
    cell[(layer < 0) | (phase < 0)] = UNSET
    return cell


def main_phase(phase: Ints) -> Ints:
    """With subphases counted as execution."""
    return np.where((phase >= min(SUBPHASES)) & (phase <= max(SUBPHASES)), Phase.EXECUTION.value, phase)
