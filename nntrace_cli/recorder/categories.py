"""How an event's category carries its layer, phase and role: `nntrace:<layer>:<phase>[:<role>]`."""

from nntrace_cli.support.errors import NntraceError

PREFIX = "nntrace:"
SWITCH = "switch"
SUBTRACTED = "subtracted"
INFERENCE = "inference"
FAILED = "failed"
WARM_UP = "warm_up"
RUN = "run"
# Arguments of an inference. Exported timelines state the shapes of operators in the same way.
STAGE_ARG, SHAPES_ARG = "inference_stage", "tensor_shapes"

# The model's vocabulary imports numpy. A test holds these to it.
LAYERS = ("application", "runtime", "ipc", "driver", "cpu", "other")
STAGES = ("prefill", "decode", "mixed")
PHASES = (
    "initialization",
    "preparation",
    "compilation",
    "execution",
    "io",
    "transformation",
    "computation",
    "results",
    "termination",
    "other",
)


class Categories(dict[tuple[str | None, str | None], str]):
    """The category of each layer and phase, for one role. Names are checked once, at their first use."""

    def __init__(self, role: str = "") -> None:
        self._suffix = f":{role}" if role else ""

    def __missing__(self, cell: tuple[str | None, str | None]) -> str:
        layer, phase = cell
        for what, name, choices in (("layer", layer, LAYERS), ("phase", phase, PHASES)):
            if name is not None and name not in choices:
                raise NntraceError(f"{name!r} is no {what}. Use {', '.join(choices)}.")
        category = self[cell] = f"{PREFIX}{layer or ''}:{phase or ''}{self._suffix}"
        return category
