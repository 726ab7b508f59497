"""Layers and phases, and the cells that they make."""

from enum import IntEnum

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
SET_UP_PHASES = (Phase.INITIALIZATION, Phase.COMPILATION)

# What each layer calls, for total times. The CPU stands beside IPC and the driver, not below them.
CALLED_LAYERS = {
    Layer.APPLICATION: (Layer.RUNTIME, Layer.IPC, Layer.DRIVER, Layer.CPU, Layer.OTHER),
    Layer.RUNTIME: (Layer.IPC, Layer.DRIVER, Layer.CPU, Layer.OTHER),
    Layer.IPC: (Layer.DRIVER,),
}

# Parts of a runtime that run on the host whatever the model's backend is, and so are no fall-back to the CPU.
HOUSEKEEPING_BACKENDS = ("builtin", "controlflow")

CELLS = [(layer, phase) for layer in LAYER_NAMES for phase in PHASE_NAMES]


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
