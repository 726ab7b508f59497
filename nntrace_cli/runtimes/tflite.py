"""TFLite and LiteRT on atrace, whose sections are named `TAG@node/subgraph`."""

import re

import numpy as np

from nntrace_cli.columns.arrays import Bools, Codes, Ints, mask_of
from nntrace_cli.columns.trees import nearest_above, outermost
from nntrace_cli.model.annotation import Naming
from nntrace_cli.model.diagnostics import Note
from nntrace_cli.model.timeline import Kind
from nntrace_cli.model.vocabulary import Layer, Operator, Phase
from nntrace_cli.runtimes.draft import Draft, Label, Runtime, op_types_of
from nntrace_cli.runtimes.nnapi.marks import is_tagged
from nntrace_cli.runtimes.unnamed_models import kind_weights, numbered_models

_SECTION = re.compile(r"(.+)@-?\d+/\d+")
_INTERPRETER = {
    "ModifyGraphWithDelegate": Label(Layer.RUNTIME, Phase.COMPILATION),
    "AllocateTensors": Label(Layer.RUNTIME, Phase.PREPARATION),
    "invoke": Label(Layer.RUNTIME, Phase.EXECUTION),
    # XNNPACK and the GPU delegate write nothing, and nothing tells their time from the interpreter's own.
    "Invoke": Label(Layer.OTHER, Phase.EXECUTION),
}
_MARKERS = ("delegate_settings", "delegate_status")
_CPU_DELEGATES = ("TfLiteXNNPackDelegate", "YNNPackDelegate", "TfLiteFlexDelegate")
_GPU_DELEGATES = ("TfLiteGpuDelegateV2", "LITERT_CL")
_DELEGATES = (*_CPU_DELEGATES, "TfLiteNnapiDelegate", "TfLiteHexagonDelegate", *_GPU_DELEGATES)
_OPENCL_CALL = re.compile(r"cl(Enqueue[A-Z]|Finish|Flush|WaitForEvents)")


class TfliteNote(Note):
    HIDDEN_TIME = (
        "info",
        "TFLite's XNNPACK and GPU delegates write no marks, so time between operators is in the layer 'other'.",
        "To split it, use TFLite's own operator profiler. Time the OpenCL delegate with debug.tflite.trace off, "
        "as that inflates its latency.",
    )
    PROFILED_GPU = (
        "warning",
        "Inferences ran on the GPU while TFLite traced. Its OpenCL delegate then runs the graph at least twice.",
        "Set debug.tflite.trace to 0, and mark inferences in the application.",
    )


def _tag(kind: Kind) -> str:
    section = "@" in kind.name and _SECTION.fullmatch(kind.name)
    return section[1] if section else ""


def _is_delegate(tag: str) -> bool:
    return ("Delegate" in tag and tag not in _INTERPRETER) or tag.startswith("LITERT_")


def _label_of(kind: Kind) -> Label | None:
    tag = _tag(kind)
    if not tag or tag in _INTERPRETER or tag in _MARKERS:
        return _INTERPRETER.get(tag)
    layer = Layer.DRIVER if _is_delegate(tag) and tag not in _CPU_DELEGATES else Layer.CPU
    return Label(layer, Phase.COMPUTATION, Operator(kind.name, tag, tag if _is_delegate(tag) else "cpu"))


def _annotate(draft: Draft) -> None:
    timeline = draft.timeline
    draft.classify_kinds(_label_of)
    # A lone `invoke` that an older release never closed would claim all the time between inferences.
    draft.unclassify(timeline.where(lambda kind: _tag(kind) == "invoke") & ~timeline.finished)

    # Where NNAPI's own marks show the work, the delegate's node is only the runtime that calls it.
    is_delegate = timeline.where(lambda kind: _is_delegate(_tag(kind)))
    holders = nearest_above(timeline.parent, is_delegate, np.flatnonzero(timeline.where(is_tagged)))
    draft.classify(holders[holders >= 0], Layer.RUNTIME, Phase.EXECUTION)

    is_subgraph = timeline.where(lambda kind: _tag(kind) == "Invoke")
    bare = _without_subgraphs(draft, is_subgraph)
    draft.classify(bare[timeline.finished[bare]], Layer.OTHER, Phase.EXECUTION)
    invokes = np.sort(np.append(outermost(timeline.parent, is_subgraph), bare))
    draft.inferences = draft.spans(invokes, *_models(draft, invokes))
    draft.marks_every_inference = True
    draft.diagnostics.add(TfliteNote.HIDDEN_TIME, len(invokes))
    on_gpu = np.flatnonzero(timeline.where(lambda kind: _tag(kind) in _GPU_DELEGATES or _OPENCL_CALL.match(kind.name)))
    holders = nearest_above(timeline.parent, mask_of(invokes, len(timeline)), on_gpu)
    draft.diagnostics.add(TfliteNote.PROFILED_GPU, len(np.unique(holders[holders >= 0])))


def _without_subgraphs(draft: Draft, is_subgraph: Bools) -> Ints:
    """The `invoke` sections of old releases, which write no `Invoke`. In a newer one, a bare `invoke` has failed."""
    timeline = draft.timeline
    rows = np.flatnonzero(timeline.where(lambda kind: _tag(kind) == "invoke"))
    holds_nodes = np.isin(rows, timeline.parent[draft.operator >= 0])
    return rows[holds_nodes | ~np.isin(timeline.process(rows), timeline.process(np.flatnonzero(is_subgraph)))]


def _models(draft: Draft, invokes: Ints) -> tuple[list[Naming], Ints]:
    """Nothing names a model, but its subgraph and top-level nodes are the same in every inference."""
    timeline = draft.timeline
    nodes = np.flatnonzero(draft.operator >= 0)
    holder = nearest_above(timeline.parent, draft.classified, nodes)
    on_top = mask_of(invokes, len(timeline) + 1)[holder]
    nodes, holder = nodes[on_top], np.searchsorted(invokes, holder[on_top])
    weight = kind_weights(timeline)
    signature = weight[timeline.kind[invokes]]
    np.add.at(signature, holder, weight[timeline.kind[nodes]])
    whole = np.flatnonzero(timeline.finished[invokes])
    start = timeline.start[invokes[whole]]
    whole = whole[np.argsort(start, kind="stable")]
    signatures, model = Codes[int](), np.zeros(len(invokes), np.int32)
    model[whole] = signatures.of(signature[whole].tolist())
    return numbered_models(len(signatures), "TFLite's Invoke"), model


RUNTIME = Runtime(
    "tflite",
    lambda kind: _tag(kind) in _INTERPRETER,
    _annotate,
    backends=("cpu", *_DELEGATES),
    op_types=(*op_types_of("tflite"), *_DELEGATES),
)
