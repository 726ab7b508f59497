"""What each of Kineto's events is."""

import re

from nntrace_cli.model.timeline import NPU_FLOW, Kind
from nntrace_cli.model.vocabulary import Layer, Phase
from nntrace_cli.runtimes.draft import Label

OPERATOR_CATEGORIES = ("cpu_op", "Operator")
DEVICE_PHASES = {"kernel": Phase.COMPUTATION, "Kernel": Phase.COMPUTATION, "mtia_ccp_events": Phase.COMPUTATION}
DEVICE_PHASES |= dict.fromkeys(("gpu_memcpy", "gpu_memset", "Memcpy", "Memset"), Phase.IO)
UNSTABLE = re.compile(r"(?<=CompiledFxGraph )\w+|(?<=Step#)\d+")  # torch.compile's cache key, and a step's number
MODULE_PREFIX = "nn.Module: "


def is_step(kind: Kind) -> bool:
    return kind.name.startswith("ProfilerStep#") and kind.category in ("user_annotation", *OPERATOR_CATEGORIES)


def is_launch(kind: Kind) -> bool:
    return kind.category in ("Runtime", NPU_FLOW) or kind.category.endswith(("_runtime", "_driver"))


def label_of(kind: Kind) -> Label | None:
    if kind.category == "user_annotation" or is_step(kind):
        return Label(Layer.APPLICATION, None)
    if kind.category in OPERATOR_CATEGORIES:
        return Label(Layer.CPU, Phase.COMPUTATION)
    if is_launch(kind):
        return Label(Layer.RUNTIME, Phase.EXECUTION)
    if kind.category == "mtia_ccp_events" and kind.name.startswith(("event_", "dma_")):
        return Label(Layer.DRIVER, Phase.IO) if kind.name.startswith("dma_") else None  # waiting is no work
    return Label(Layer.DRIVER, DEVICE_PHASES[kind.category]) if kind.category in DEVICE_PHASES else None


def is_module(kind: Kind) -> bool:
    return kind.category == "python_function" and kind.name.startswith(MODULE_PREFIX)
