"""Arm NN. Its readers say what each slice is in the category and the arguments, whichever output they read."""

import re

import numpy as np

from nntrace_cli.columns.arrays import Codes, Ints, lookup, mask_of
from nntrace_cli.columns.intervals import overlap
from nntrace_cli.columns.sorting import group_codes, occurrence
from nntrace_cli.columns.trees import nearest_above
from nntrace_cli.model.annotation import Naming, Timed
from nntrace_cli.model.diagnostics import Note
from nntrace_cli.model.timeline import Kind
from nntrace_cli.model.vocabulary import Layer, Operator, Phase
from nntrace_cli.runtimes.draft import Draft, Label, Runtime, op_types_of

_EVENT, _INFERENCE, _WORKLOAD, _LAYER = "armnn", "armnn.inference", "armnn.workload", "armnn.layer"
_QUEUEING, _GPU_KERNEL = "armnn.queueing", "armnn.gpu_kernel"
_NETWORK, _OPERATOR, _OP_TYPE, _BACKEND = "armnn_network", "armnn_operator", "armnn_op_type", "armnn_backend"
_CONTINUES, _INCOMPLETE = "armnn_continues", "armnn_incomplete"

_COMPILING = ("Optimizer", "LoadedNetwork")
_CLASS = re.compile(r"(?:^|_)(?:(Ref|Neon|Cl)(?=[A-Z]))?([A-Za-z0-9]+?)(?:Workload)?_Execute(?: \(\d+\))?$")
_BACKEND_OF_PREFIX = {"Ref": "CpuRef", "Neon": "CpuAcc", "Cl": "GpuAcc"}
_COPIES = {"CopyMemGeneric", "ImportMemGeneric", "SyncMemGeneric", "Copy", "Input", "Output"}
_GPU, _UNKNOWN = "GpuAcc", "Unknown"


class ArmnnNote(Note):
    NO_KERNEL_TIMES = (
        "warning",
        "GPU workloads have no kernel times, so their figures are only the time to queue them.",
        "Use the JSON output, with GPU profiling switched on.",
        "device time",
    )


def _operator(kind: Kind) -> Operator:
    name = kind.arg(_OPERATOR)
    match = None if kind.category == _LAYER else _CLASS.search(name)
    prefix, op_type = match.groups() if match else ("", kind.arg(_OP_TYPE))
    backend = _GPU if kind.category == _GPU_KERNEL else kind.arg(_BACKEND) or _BACKEND_OF_PREFIX.get(prefix, _UNKNOWN)
    return Operator(name, op_type, backend)


def _layer(operator: Operator) -> Layer:
    if operator.backend == _UNKNOWN:
        return Layer.CPU if operator.op_type in _COPIES else Layer.OTHER
    return Layer.CPU if operator.backend.startswith("Cpu") or operator.backend.endswith("Ref") else Layer.DRIVER


def _label_of(kind: Kind) -> Label | None:
    if kind.category in (_WORKLOAD, _LAYER, _GPU_KERNEL) and kind.arg(_OPERATOR):
        operator = _operator(kind)
        return Label(_layer(operator), Phase.IO if operator.op_type in _COPIES else Phase.COMPUTATION, operator)
    # Where workloads are lost, their time must not pass for the runtime's own.
    layer = Layer.OTHER if kind.arg(_INCOMPLETE) else Layer.RUNTIME
    if kind.category in (_INFERENCE, _QUEUEING):
        return Label(layer, Phase.EXECUTION)
    if kind.category == _EVENT and kind.name in _COMPILING:
        return Label(Layer.RUNTIME, Phase.COMPILATION)
    if kind.category == _EVENT and kind.name == "Execute" and kind.arg(_INCOMPLETE):
        return Label(layer, Phase.EXECUTION)
    return None


def _annotate(draft: Draft) -> None:
    timeline = draft.timeline
    draft.classify_kinds(_label_of)
    is_inference = timeline.where(lambda kind: kind.category == _INFERENCE)
    inferences = np.flatnonzero(is_inference)
    basis = "EnqueueWorkload" if any(kind.category == _EVENT for kind in timeline.kinds) else "Arm NN's inferences"
    draft.inferences = draft.spans_by_kind(inferences, lambda kind: Naming(kind.arg(_NETWORK), basis, is_given=False))

    kernels = _link_kernels(draft)
    kernels_inference = nearest_above(draft.parent, is_inference, kernels)
    workloads = np.flatnonzero(timeline.where(lambda kind: kind.category in (_WORKLOAD, _LAYER)))
    inference = nearest_above(timeline.parent, is_inference, workloads)
    if len(kernels):
        # The copy that follows GPU work blocks until the queue has drained.
        is_copy = draft.phase[workloads] == Phase.IO
        copies = workloads[is_copy]
        during_kernels = kernels_inference, timeline.start[kernels], timeline.end[kernels]
        waited = overlap(inference[is_copy], timeline.start[copies], timeline.end[copies], *during_kernels)
        draft.waiting += (Timed(copies, waited),)

    on_gpu = timeline.where(lambda kind: kind.category in (_WORKLOAD, _LAYER) and _operator(kind).backend == _GPU)
    # Beside timed kernels, a GPU workload that has none (a constant, say) is not missing anything.
    untimed = on_gpu[workloads] & ~mask_of(kernels_inference, len(timeline) + 1)[inference]
    draft.diagnostics.add(ArmnnNote.NO_KERNEL_TIMES, int(np.count_nonzero(untimed)))


def _link_kernels(draft: Draft) -> Ints:
    """The GPU runs kernels in the order queued, so an operator's nth batch belongs to its nth workload."""
    timeline = draft.timeline
    kernels = np.flatnonzero(timeline.where(lambda kind: kind.category == _GPU_KERNEL and kind.arg(_OPERATOR)))
    if not len(kernels):
        return kernels
    workloads = np.flatnonzero(timeline.where(lambda kind: kind.category == _QUEUEING))
    operator = Codes[tuple[str, str]]().of((kind.arg(_NETWORK), kind.arg(_OPERATOR)) for kind in timeline.kinds)
    continues = timeline.where(lambda kind: kind.arg(_CONTINUES))[kernels]
    continues[0] = False
    draft.continued_calls = kernels[continues]

    keys = [operator[timeline.kind[rows]] for rows in (workloads, kernels[~continues])]
    call, first_row = group_codes(np.concatenate(keys), np.concatenate([occurrence(key) for key in keys if len(key)]))
    partner = first_row[call[len(workloads) :]]
    workload_of_batch = lookup(workloads, np.where(partner < len(workloads), partner, -1))
    draft.link(kernels, workload_of_batch[np.cumsum(~continues) - 1])
    return kernels


RUNTIME = Runtime(
    "armnn",
    lambda kind: kind.category == _INFERENCE or (kind.category == _EVENT and kind.name in _COMPILING),
    _annotate,
    (_NETWORK, _OPERATOR, _OP_TYPE, _BACKEND, _CONTINUES, _INCOMPLETE),
    backends=("CpuRef", "CpuAcc", "GpuAcc", "GpuFsa", "EthosNAcc", "TosaRef"),
    op_types=op_types_of("armnn"),
)
