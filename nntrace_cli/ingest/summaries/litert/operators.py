"""What a row of the profiler is, and where it ran."""

import re

from nntrace_cli.ingest.summaries.litert.log import BenchmarkRun
from nntrace_cli.ingest.summaries.litert.rows import ProfilerRow
from nntrace_cli.model.vocabulary import Operator

_XNNPACK = "TfLiteXNNPackDelegate"
_ON_CPU = ("cpu", _XNNPACK, "TfLiteFlexDelegate")
_DELEGATE_CALLED = {
    "XNNPACK": _XNNPACK,
    "GPU": "TfLiteGpuDelegateV2",
    "NNAPI": "TfLiteNnapiDelegate",
    "Hexagon": "TfLiteHexagonDelegate",
}
_XNNPACK_KERNEL = re.compile(r" \(N[CDHTW]{1,4}[,)]")  # it names each after its layout: "Softmax (NC, F32)"
_BUILT_IN = re.compile(r"[A-Z][A-Z0-9_]*+")
_TENSORS = re.compile(r"\[(.*)](:\d++)?")
_INTERPRETERS_OWN = ("AllocateTensors", "ModifyGraphWithDelegate", "Misc Runtime Ops")
_CALL_SUBGRAPHS = ("WHILE", "IF", "CALL_ONCE", "STABLEHLO_WHILE", "STABLEHLO_COMPOSITE", "STABLEHLO_CASE")


def is_inside_delegate(row: ProfilerRow) -> bool:
    return row.name.startswith(("Delegate/", "[Delegate]")) or row.op_type.startswith("Delegate/")


def is_node(row: ProfilerRow) -> bool:
    """The profiler lists the runtime's own work too, under its tag and subgraph."""
    is_tagged = row.name.rpartition("/")[0] == row.op_type
    return not (is_tagged or row.op_type in _INTERPRETERS_OWN or row.op_type.startswith("LiteRT::"))


def calls_subgraphs(op_type: str) -> bool:
    return op_type in _CALL_SUBGRAPHS


def operator_of(row: ProfilerRow, run: BenchmarkRun, scope: str) -> Operator:
    """The node's index is left out of its name, as it shifts when the graph is edited."""
    op_type = row.op_type.removeprefix("Delegate/")
    if op_type.startswith("LiteRT::"):
        return Operator(op_type, op_type, "", scope, is_housekeeping=True, layer="runtime", phase="io")
    if not is_node(row):
        return Operator(op_type, op_type, "cpu", scope, is_housekeeping=True, layer="cpu", phase="execution")
    tensors = _TENSORS.fullmatch(row.name)
    name = tensors[1] if tensors and tensors[1] not in ("", "Unknown", "Builtin", "Delegate") else op_type
    backend = _backend(row, op_type, run)
    layer = "cpu" if backend in _ON_CPU else "driver" if backend else "other"
    return Operator(name, op_type, backend, scope, layer=layer, phase="computation")


def _backend(row: ProfilerRow, op_type: str, run: BenchmarkRun) -> str:
    if _XNNPACK_KERNEL.search(op_type):
        return _XNNPACK
    if is_inside_delegate(row):
        delegates = run.applied_delegates or {_DELEGATE_CALLED.get(name, "") for name in run.created_delegates}
        if op_type[:1].islower():  # XNNPACK is created beside any other, but its kernels' names are capitalised
            delegates = delegates - {_XNNPACK}
        return next(iter(delegates)) if len(delegates) == 1 else ""
    tag = op_type.partition("/")[0]  # a description may follow
    if "Delegate" in tag or tag.startswith("LITERT_"):
        return tag
    # By its type alone, a custom operator looks like a delegate's kernel.
    return "cpu" if row.name or _BUILT_IN.fullmatch(tag) else ""
