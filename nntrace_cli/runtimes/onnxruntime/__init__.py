"""ONNX Runtime's profiler: `model_run` is the inference, and each `<node>_kernel_time` an operator."""

from collections import defaultdict

import numpy as np

from nntrace_cli.columns.arrays import Bools, Ints, lookup, mask_of, pick
from nntrace_cli.columns.sorting import group_codes
from nntrace_cli.columns.trees import nearest_above
from nntrace_cli.model.annotation import Fragment, Naming
from nntrace_cli.model.diagnostics import Diagnostics, TraceNote
from nntrace_cli.model.timeline import Kind
from nntrace_cli.model.vocabulary import Layer, Operator, Phase
from nntrace_cli.runtimes.draft import Draft, Label, ProfilingCost, Runtime, op_types_of
from nntrace_cli.runtimes.linking import Intervals, adopt_helpers, link
from nntrace_cli.runtimes.onnxruntime.devices import (
    NODE_SUFFIX,
    is_a_node,
    join_kernels,
    with_webgpu_on_the_hosts_clock,
)
from nntrace_cli.runtimes.onnxruntime.inputs import model_inputs

_EXECUTOR = "SequentialExecutor::Execute"
_SESSION_PHASES = {
    "model_loading_uri": Phase.PREPARATION,
    "model_loading_array": Phase.PREPARATION,
    "model_loading_proto": Phase.PREPARATION,
    "model_loading_istream": Phase.PREPARATION,
    "model_loading_from_saved_proto": Phase.PREPARATION,
    "session_initialization": Phase.COMPILATION,
    "model_run": Phase.EXECUTION,
    _EXECUTOR: Phase.EXECUTION,
    "ParallelExecutor::Execute": Phase.EXECUTION,
}
_CPU_PROVIDERS = {f"{name}ExecutionProvider" for name in ("CPU", "Xnnpack", "Dnnl", "ACL", "ArmNN")} | {""}
_PROVIDERS = """CPU CUDA Tensorrt ROCM MIGraphX OpenVINO Nnapi QNN SNPE CoreML Xnnpack Dnnl Dml ACL ArmNN CANN VitisAI
    Rknpu WebGpu WebNN VSINPU"""
_HOLDS_A_GRAPH = {"Loop", "If", "Scan", "SequenceMap", "BeamSearch", "WhisperBeamSearch", "GreedySearch", "Sampling"}
_EVENT_CAP = 1_000_000


def _label_of(kind: Kind) -> Label | None:
    if is_a_node(kind):
        layer = Layer.CPU if kind.arg("provider") in _CPU_PROVIDERS else Layer.DRIVER
        return Label(layer, Phase.IO if kind.arg("op_name").startswith("Memcpy") else Phase.COMPUTATION)
    if kind.category == "Session" and kind.name in _SESSION_PHASES:
        return Label(Layer.RUNTIME, _SESSION_PHASES[kind.name])
    return None


def _annotate(draft: Draft) -> None:
    timeline = draft.timeline
    draft.classify_kinds(_label_of)
    is_node = timeline.where(is_a_node)
    holds_graph = timeline.where(lambda kind: is_a_node(kind) and kind.arg("op_name") in _HOLDS_A_GRAPH)
    runs = np.flatnonzero(timeline.where(lambda kind: (kind.category, kind.name) == ("Session", "model_run")))
    runs = _outermost_twins(draft, runs, is_node & ~holds_graph)
    draft.inferences = draft.spans(runs, Naming("model", "model_run", is_given=False))
    adopt_helpers(draft)
    _name_nodes(draft, np.flatnonzero(is_node), np.flatnonzero(holds_graph))
    join_kernels(draft, runs)

    draft.marks_every_inference, draft.input_finder = True, model_inputs
    if len(runs) == 1 and not np.isin(draft.phase, (Phase.PREPARATION, Phase.COMPILATION)).any():
        draft.fragment = Fragment(timeline.tracks[timeline.track[runs[0]]].pid, None)  # a run-level profile

    caps = [kind.arg("dropped_event_count") for kind in timeline.kinds if kind.name == "profile_truncated"]
    dropped = sum(int(count) if count.isdecimal() and len(count) < 19 else 1 for count in caps)
    draft.diagnostics.add(TraceNote.EVENT_CAP, dropped or len(timeline) == _EVENT_CAP)


def _outermost_twins(draft: Draft, runs: Ints, is_leaf: Bools) -> Ints:
    """Children are written first, so one as long as its parent, to the microsecond, was nested the wrong way round."""
    timeline = draft.timeline
    wrappers = np.flatnonzero(draft.layer == Layer.RUNTIME)
    inverted = wrappers[nearest_above(timeline.parent, is_leaf, wrappers) >= 0]
    draft.unclassify(inverted)
    while True:
        parent = timeline.parent[runs]
        is_twin = (
            (parent >= 0)
            & (timeline.start[parent] == timeline.start[runs])
            & (timeline.end[parent] == timeline.end[runs])
        )
        if not is_twin.any():
            return runs
        runs = np.where(is_twin, parent, runs)


def _name_nodes(draft: Draft, nodes: Ints, holders: Ints) -> None:
    """A name is unique only within its graph, so a node's scope is the chain of loops and branches around it."""
    timeline = draft.timeline
    # Starts and lengths are truncated separately, so a node can overhang its loop. Its start decides.
    holder = link(
        Intervals(timeline.track[nodes], timeline.start[nodes], timeline.start[nodes]),
        Intervals(timeline.track[holders], timeline.start[holders], timeline.end[holders]),
        Diagnostics(),
    )
    holder = pick(holders, holder)
    is_holder = mask_of(holders, len(timeline))
    holder = np.where((holder >= nodes) | is_holder[nodes], nearest_above(timeline.parent, is_holder, nodes), holder)

    scope_of_holder = {-1: ""}
    for row, outer in zip(holders.tolist(), holder[is_holder[nodes]].tolist(), strict=True):
        name = timeline.kinds[timeline.kind[row]].name.removesuffix(NODE_SUFFIX)
        scope_of_holder[row] = f"{scope_of_holder[outer]}/{name}"[-1000:] if outer >= 0 else name
    scopes = {scope: code for code, scope in enumerate(dict.fromkeys(scope_of_holder.values()))}
    scope_codes = np.array([scopes[scope_of_holder[row]] for row in holders.tolist()], np.int32)
    scope = lookup(scope_codes, np.where(holder >= 0, np.searchsorted(holders, holder), -1), 0)

    code, first = group_codes(timeline.kind[nodes], scope)
    indexes: defaultdict[Operator, list[str]] = defaultdict(list)
    operators, scope_names = [], list(scopes)
    for kind_code, scope_code in zip(timeline.kind[nodes[first]].tolist(), scope[first].tolist(), strict=True):
        kind = timeline.kinds[kind_code]
        name = kind.name.removesuffix(NODE_SUFFIX) or f"{kind.arg('op_name')}_{kind.arg('node_index')}"
        module = name.strip("/").rpartition("/")[0] if name.startswith("/") else ""
        operator = Operator(name, kind.arg("op_name"), kind.arg("provider"), scope_names[scope_code], module=module)
        if kind.arg("node_index") not in indexes[operator]:
            indexes[operator].append(kind.arg("node_index"))
        if rank := indexes[operator].index(kind.arg("node_index")):
            operator = operator._replace(scope=f"{operator.scope}#{rank + 1}")
        operators.append(draft.operators[operator])
    draft.operator[nodes] = np.array(operators, np.int32)[code]


RUNTIME = Runtime(
    "onnxruntime",
    lambda kind: _label_of(kind) is not None,
    _annotate,
    args=("op_name", "provider", "node_index", "parameter_size", "parent_name", "stream", "dropped_event_count"),
    backends=[f"{name}ExecutionProvider" for name in _PROVIDERS.split()],
    op_types=op_types_of("onnx"),
    on_one_clock=with_webgpu_on_the_hosts_clock,
    profiling_costs=(ProfilingCost(is_a_node, 5000),),
)
