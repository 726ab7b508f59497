"""The runtimes, and what they declare."""

import difflib
import re
from collections.abc import Collection
from functools import partial

from nntrace_cli.recorder.categories import SHAPES_ARG
from nntrace_cli.runtimes import armnn, executorch, nnapi, onert, onnxruntime, pytorch, recorded, tflite
from nntrace_cli.runtimes.draft import Runtime
from nntrace_cli.support.patterns import matcher

# These write only summaries, so they have names to declare and no slice to annotate.
_declared = partial(Runtime, wrote=lambda kind: False, annotate=lambda draft: None)
# OpenVINO numbers the layers that it makes. These types are not ONNX's, whose numbered names are stable.
_OPENVINO_COUNTER = r"(?:(?<=Convert_)|(?<=Result_)|(?<=Multiply_)|(?<=Subtract_)|(?<=Divide_)|(?<=FakeQuantize_))\d+"

# A runtime comes before those that it can call.
RUNTIMES = (
    recorded.RUNTIME,
    pytorch.RUNTIME,
    onnxruntime.RUNTIME,
    executorch.RUNTIME,
    tflite.RUNTIME,
    onert.RUNTIME,
    armnn.RUNTIME,
    nnapi.RUNTIME,
    _declared("openvino", backends=("openvino-cpu", "openvino-gpu", "openvino-npu"), unstable_names=_OPENVINO_COUNTER),
    _declared("tensorrt", backends=("tensorrt-engine",)),
    _declared("qnn", backends=("qnn-htp",)),
)

WANTED_ARGS = (SHAPES_ARG, *dict.fromkeys(arg for runtime in RUNTIMES for arg in runtime.args))
FALL_BACKS = {runtime.name: runtime.fall_back for runtime in RUNTIMES}

_ADDRESS = r"0x[0-9a-fA-F]{6,}"
_HASH = r"(?<![0-9A-Za-z])(?=[a-f]*\d)[0-9a-f]{10,}(?![0-9A-Za-z])"
_LINE_NUMBER = r"(?<=\.py:)\d+(?=\))|(?<=\.py\()\d+(?=\))"
_UNSTABLE = re.compile(
    "|".join(filter(None, [_ADDRESS, _HASH, _LINE_NUMBER, *(each.unstable_names for each in RUNTIMES)]))
)
_LOOKS_MISSPELT = 0.9


def stable_name(name: str) -> str:
    """The name with `*` for the parts that differ between two recordings of the same thing."""
    return _UNSTABLE.sub("*", name)


def could_mean(selector: str, pattern: str, present: Collection[str], runtimes: Collection[str]) -> bool:
    """Whether a pattern names a backend or operator type of these runtimes, and misspells none that is `present`."""
    matches = matcher(pattern.replace("_", ""), ignore_case=True)
    if selector == "backend" and any(
        any(map(matches, each.rival_backends)) and set(each.rival_backends) & set(present) for each in RUNTIMES
    ):
        return False
    own = [each for each in RUNTIMES if each.name in runtimes]
    if not own or not all(each.backends for each in own):  # a user's own marks may use any runtime's words
        own = list(RUNTIMES)
    known = [name for each in own for name in (("cpu", *each.backends) if selector == "backend" else each.op_types)]
    if any(name.endswith("*") and pattern.startswith(name[:-1]) for name in known):
        return not difflib.get_close_matches(pattern, present, 1, _LOOKS_MISSPELT)
    return any(matches(name.replace("_", "")) for name in known)
