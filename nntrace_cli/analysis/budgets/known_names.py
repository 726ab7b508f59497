"""Backends and operator types that a user could mean, although a trace has none of them.

A count limit may match nothing, which is how it forbids something. A misspelling must not pass for that.
"""

from functools import cache
from importlib.resources import files

from nntrace_cli.support.patterns import matcher

_PROVIDERS = """cpu cuda tensorrt rocm migraphx openvino nnapi qnn snpe coreml xnnpack dnnl dml acl armnn cann vitisai
    rknpu webgpu webnn vsinpu"""
_BACKENDS = """cpu cuda mtia cpuref cpuacc gpuacc gpufsa ethosnacc tosaref ruy xnnpack acl_cl acl_neon gpu_cl trix
    builtin tflitennapidelegate tflitehexagondelegate tflitexnnpackdelegate tflitegpudelegatev2 tfliteflexdelegate
    litert_cl"""


@cache
def known_names(selector: str) -> list[str]:
    """In lower case. Types are those of ONNX, TFLite, onert and Arm NN, without underscores."""
    if selector == "backend":
        return [*_BACKENDS.split(), *(f"{name}executionprovider" for name in _PROVIDERS.split())]
    return files(__package__).joinpath("known_types.txt").read_text(encoding="utf-8").split()


def could_mean(selector: str, pattern: str) -> bool:
    if selector == "op_type":
        if pattern.startswith("aten::"):  # PyTorch has thousands
            return True
        pattern = pattern.replace("_", "")
    return any(map(matcher(pattern, ignore_case=True), known_names(selector)))
