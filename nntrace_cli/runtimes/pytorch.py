"""PyTorch's profiler (Kineto): nested operators, labels, and device work joined to its launch."""

import re

import numpy as np

from nntrace_cli.columns.arrays import Bools, Codes, Ints, mask_of, pick, sum_by
from nntrace_cli.columns.sorting import group_codes, occurrence, order_by
from nntrace_cli.columns.trees import nearest_of, outermost
from nntrace_cli.model.annotation import Naming
from nntrace_cli.model.timeline import Kind
from nntrace_cli.model.vocabulary import Layer, Operator, Phase
from nntrace_cli.runtimes.draft import Draft, Label, Runtime
from nntrace_cli.runtimes.linking import adopt_helpers

_OPERATORS = ("cpu_op", "Operator")
_DEVICE_PHASES = {"kernel": Phase.COMPUTATION, "Kernel": Phase.COMPUTATION, "mtia_ccp_events": Phase.COMPUTATION}
_DEVICE_PHASES |= dict.fromkeys(("gpu_memcpy", "gpu_memset", "Memcpy", "Memset"), Phase.IO)
_UNSTABLE = re.compile(r"(?<=CompiledFxGraph )\w+|(?<=Step#)\d+")  # torch.compile's cache key, and a step's number
_KERNEL_FAMILY = re.compile(r"(?:void )?(?:(?:\w+|\(anonymous namespace\))::)*([^<(]*)")


def _is_step(kind: Kind) -> bool:
    return kind.name.startswith("ProfilerStep#") and kind.category in ("user_annotation", *_OPERATORS)


def _is_launch(kind: Kind) -> bool:
    return kind.category == "Runtime" or kind.category.endswith(("_runtime", "_driver"))


def _label_of(kind: Kind) -> Label | None:
    if kind.category == "user_annotation" or _is_step(kind):
        return Label(Layer.APPLICATION, None)
    if kind.category in _OPERATORS:
        return Label(Layer.CPU, Phase.COMPUTATION)
    if _is_launch(kind):
        return Label(Layer.RUNTIME, Phase.EXECUTION)
    if kind.category == "mtia_ccp_events" and kind.name.startswith(("event_", "dma_")):
        return Label(Layer.DRIVER, Phase.IO) if kind.name.startswith("dma_") else None  # waiting is no work
    return Label(Layer.DRIVER, _DEVICE_PHASES[kind.category]) if kind.category in _DEVICE_PHASES else None


def _annotate(draft: Draft) -> None:
    timeline = draft.timeline
    draft.classify_kinds(_label_of)
    name = Codes[str]().of(kind.name for kind in timeline.kinds).take(timeline.kind)
    is_operator = timeline.where(lambda kind: kind.category in _OPERATORS and not _is_step(kind))
    _fold_redispatch(draft, is_operator, name)
    device_work = np.flatnonzero(timeline.where(lambda kind: kind.category in _DEVICE_PHASES) & draft.classified)
    draft.host_drives_device = len(device_work) > 0
    _mark_inferences(draft)
    draft.link(device_work, _launches(draft, device_work))
    adopt_helpers(draft, any_process=True)  # some traces give the step another pid than its operators
    _name_operators(draft, is_operator, device_work, name)


def _fold_redispatch(draft: Draft, is_operator: Bools, name: Ints) -> None:
    """An only child with its parent's name is the same call, as in PyTorch's own summary."""
    parent = draft.timeline.parent
    rows = np.flatnonzero(is_operator & (parent >= 0) & (name.take(parent) == name))
    if len(rows):
        rows = rows[np.bincount(parent + 1)[parent[rows] + 1] == 1]
        is_operator[rows] = False
        draft.unclassify(rows)


def _mark_inferences(draft: Draft) -> None:
    timeline = draft.timeline
    steps = np.flatnonzero(timeline.where(_is_step))
    if len(steps):
        draft.inferences = draft.spans(steps, Naming("ProfilerStep", "ProfilerStep#N", is_given=False))
        return
    rows = outermost(timeline.parent, timeline.where(lambda kind: kind.category == "user_annotation"))
    names = Codes[str]()
    name = names.of(_UNSTABLE.sub("*", timeline.kinds[kind].name) for kind in timeline.kind[rows].tolist())
    time = sum_by(name, timeline.end[rows] - timeline.start[rows], len(names)) * (np.bincount(name) > 1)
    if time.any():
        chosen = list(names)[time.argmax()]
        draft.inferences = draft.spans(rows[name == time.argmax()], Naming(chosen, f"the label {chosen!r}"))


def _launches(draft: Draft, device_work: Ints) -> Ints:
    correlation = draft.timeline.correlation
    if correlation is None:
        return np.full(len(device_work), -1)
    launches = np.flatnonzero(draft.timeline.where(_is_launch) & (correlation >= 0))
    launches = launches[order_by(correlation[launches])]
    launch = pick(launches, np.searchsorted(correlation[launches], correlation[device_work], "right") - 1)
    return np.where(pick(correlation, launch, -2) == correlation[device_work], launch, -1)


def _name_operators(draft: Draft, is_operator: Bools, device_work: Ints, name: Ints) -> None:
    """Nodes have no identity, so position gives one: `aten::conv2d#3/aten::mkldnn_convolution`.

    That is the third top-level `aten::conv2d` of its inference, and a call inside it. Without inferences, only the name
    is left.
    """
    timeline = draft.timeline
    is_work = is_operator | mask_of(device_work, len(timeline))
    rows, tops = np.flatnonzero(is_work), outermost(draft.parent, is_work)
    tops = tops[order_by(timeline.start[tops])]
    said = draft.with_outer()
    inference = nearest_of(said.parent, mask_of(said.inferences.row, len(timeline)), tops)
    top_position = np.zeros(len(timeline), np.int32)
    top_position[tops] = np.where(inference >= 0, occurrence(inference, name[tops]) + 1, 0)
    top = nearest_of(draft.parent, mask_of(tops, len(timeline)), rows)
    placed = top_position[top] > 0
    is_inner = placed & (top != rows)
    position = np.where(is_inner, occurrence(top, name[rows]) + 1, 0)

    columns = (timeline.kind[rows], position, np.where(is_inner, timeline.kind[top], -1), top_position[top])
    code, first = group_codes(*columns)
    operators = []
    for kind_code, own_position, top_kind, outer_position in zip(
        *(each[first].tolist() for each in columns), strict=True
    ):
        kind = timeline.kinds[kind_code]
        if top_kind >= 0:
            inner = f"{kind.name}#{own_position}" if own_position > 1 else kind.name
            path = f"{timeline.kinds[top_kind].name}#{outer_position}/{inner}"
        else:
            path = f"{kind.name}#{outer_position}" if outer_position else kind.name
        operators.append(draft.operators[Operator(path, *_type_and_backend(kind))])
    draft.operator[rows] = np.array(operators, np.int32)[code]


def _type_and_backend(kind: Kind) -> tuple[str, str]:
    if kind.category in _OPERATORS:
        return kind.name, "cpu"
    family = _KERNEL_FAMILY.match(kind.name)
    return (family and family[1].strip()) or kind.name, "mtia" if kind.category.startswith("mtia") else "cuda"


def _wrote(kind: Kind) -> bool:
    is_old_operator = kind.category == "Operator" and "::" in kind.name
    is_own = kind.category in ("cpu_op", "user_annotation", "cuda_runtime", "gpu_memcpy")
    return is_own or is_old_operator or (kind.category == "Trace" and kind.name.startswith("PyTorch Profiler"))


RUNTIME = Runtime(
    "pytorch",
    _wrote,
    _annotate,
    backends=("cpu", "cuda", "mtia"),
    op_types=("aten::*",),
    unstable_names=_UNSTABLE.pattern,
)
