"""CUDA's and ROCm's `Kernel` events, and WebGPU's `Api` events, joined to their nodes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nntrace_cli.columns.arrays import Codes, Ints, firsts, ints, join, lookup, mask_of, pick
from nntrace_cli.columns.sorting import group_codes, order_by, split_by
from nntrace_cli.columns.trees import nearest_of
from nntrace_cli.model.annotation import NamedRows
from nntrace_cli.model.diagnostics import NO_ACTION, Note
from nntrace_cli.model.timeline import Kind, Timeline
from nntrace_cli.model.vocabulary import Layer, Operator, Phase
from nntrace_cli.runtimes.draft import Draft
from nntrace_cli.runtimes.kernels import note_launchers, short_kernel_name
from nntrace_cli.runtimes.lost_kernels import drop_damaged

NODE_SUFFIX = "_kernel_time"
# A node on one of these only queues its work.
QUEUEING_PROVIDERS = {
    f"{name}ExecutionProvider"
    for name in ["CUDA", "ROCM", "Tensorrt", "NvTensorRTRTX", "MIGraphX", "Dml", "CANN", "WebGpu", "Js"]
}


class OnnxRuntimeNote(Note):
    HOST_TIME_ONLY = (
        "warning",
        "Nodes on a GPU have only the host's time to queue them, so their time on the device is unknown.",
        "Use a build with CUDA or ROCm profiling, or turn on WebGPU's timestamp queries.",
        "device time",
    )
    REPLAYED_GRAPH = (
        "warning",
        "Inferences replay a captured graph and have no node events, so their operators' times are unknown.",
        "Profile with graph capture switched off.",
        "device time",
    )
    ALIGNED_CLOCK = ("info", "WebGPU's clock is its own, so its work was put as early as its nodes allow.", NO_ACTION)


def is_a_node(kind: Kind) -> bool:
    return kind.category == "Node" and kind.name.endswith(NODE_SUFFIX)


def _is_dispatch(kind: Kind) -> bool:
    return kind.category == "Api" and kind.name.count("&") >= 2


def _owner(kind: Kind) -> tuple[str, str]:
    """The name and type of a kernel's node."""
    if _is_dispatch(kind):
        name, op_type, _ = kind.name.rsplit("&", 2)
        return name, op_type
    return kind.arg("parent_name").removesuffix(NODE_SUFFIX), kind.arg("op_name")


def _with_their_nodes(timeline: Timeline, kernels: Ints) -> Iterator[tuple[Ints, Ints]]:
    """The kernels of each kind, and the calls of their node, both by start."""
    node_kinds = defaultdict(list)
    for code, kind in enumerate(timeline.kinds):
        if is_a_node(kind):
            name, op_type = kind.name.removesuffix(NODE_SUFFIX), kind.arg("op_name")
            for key in {name, "" if name == f"{op_type}_{kind.arg('node_index')}" else name}:
                node_kinds[key, op_type].append(code)
    by_start = order_by(timeline.start)
    rows_of = split_by(timeline.kind[by_start], by_start, len(timeline.kinds))
    for code in np.unique(timeline.kind[kernels]).tolist():
        nodes = join([rows_of[each] for each in node_kinds.get(_owner(timeline.kinds[code]), ())])
        yield rows_of[code], nodes[order_by(timeline.start[nodes])]


def _in_turn(timeline: Timeline, pairs: list[tuple[Ints, Ints]]) -> tuple[Ints, Ints] | None:
    """Kernels and the node of each, if every call has the same kernels and they then run in their nodes' order."""
    pairs = [(kernels, nodes) for kernels, nodes in pairs if len(nodes)]
    if any(len(kernels) % len(nodes) for kernels, nodes in pairs):
        return None
    work = join([kernels for kernels, _ in pairs])
    own = join([np.repeat(nodes, len(kernels) // len(nodes)) for kernels, nodes in pairs])
    stream = _streams(timeline, work)
    order = order_by(stream, timeline.start[work], timeline.start[own])
    is_in_order = firsts(stream[order])[1:] | (np.diff(timeline.start[own[order]]) >= 0)
    return (work, own) if is_in_order.all() else None


def _streams(timeline: Timeline, work: Ints) -> Ints:
    """They share one track."""
    return Codes[str]().of(kind.arg("stream") for kind in timeline.kinds)[timeline.kind[work]]


def with_webgpu_on_the_hosts_clock(timeline: Timeline) -> Timeline:
    """Its clock starts at the first dispatch, and no dispatch can start before its node."""
    if not any(map(_is_dispatch, timeline.kinds)):
        return timeline
    dispatches = np.flatnonzero(timeline.where(_is_dispatch))
    pairs = [(kernels, nodes) for kernels, nodes in _with_their_nodes(timeline, dispatches) if len(nodes)]
    kernels, nodes = _in_turn(timeline, pairs) or (ints(pair[side][0] for pair in pairs) for side in (0, 1))
    shift = int((timeline.start[nodes] - timeline.start[kernels]).max(initial=0))
    notes = timeline.diagnostics.copy()
    notes.add(OnnxRuntimeNote.ALIGNED_CLOCK, shift > 0)
    moved = shift * np.isin(timeline.track, timeline.track[dispatches])
    return replace(timeline, start=timeline.start + moved, end=timeline.end + moved, diagnostics=notes)


def join_kernels(draft: Draft, runs: Ints) -> None:
    timeline = draft.timeline
    only_queues = timeline.where(lambda kind: kind.arg("provider") in QUEUEING_PROVIDERS and is_a_node(kind))
    if not len(queueing := np.flatnonzero(only_queues)):
        return
    with_nodes = nearest_of(draft.parent, mask_of(runs, len(timeline)), np.flatnonzero(draft.operator >= 0))
    draft.diagnostics.add(OnnxRuntimeNote.REPLAYED_GRAPH, len(np.setdiff1d(runs, with_nodes)))
    work = np.flatnonzero(timeline.where(lambda kind: kind.category == "Kernel" or _is_dispatch(kind)))
    launch = _launches(timeline, work, runs)

    operators = list(draft.operators)
    backend = Codes[str]().of(each.backend for each in operators)
    is_timed = np.isin(backend[draft.operator[queueing]], lookup(backend, pick(draft.operator, launch)))
    draft.diagnostics.add(OnnxRuntimeNote.HOST_TIME_ONLY, np.count_nonzero(~is_timed))
    if not len(work):
        return
    is_copy = draft.phase[queueing] == Phase.IO
    draft.classify(queueing[is_timed], Layer.RUNTIME, Phase.EXECUTION)
    draft.phase[queueing[is_timed & is_copy]] = Phase.IO
    copies_back = queueing[timeline.where(lambda kind: kind.arg("op_name") == "MemcpyToHost")[queueing]]
    draft.device_waits = NamedRows(copies_back, np.full(len(copies_back), "MemcpyToHost", object))
    draft.idle_launches = _in_runs_without_kernels(draft, queueing, launch, runs)
    _add_kernels(draft, work, launch, operators[draft.operator[queueing[0]]].backend)


def _launches(timeline: Timeline, work: Ints, runs: Ints) -> Ints:
    """Each kernel's node: by turn where that fits, else the latest to have started. Without a node, its run."""
    launch, runs = np.full(len(timeline), -1), runs[order_by(timeline.start[runs])]
    pairs = list(_with_their_nodes(timeline, work)) if len(work) else []
    for kernels, nodes in pairs:
        is_set_up = timeline.kinds[timeline.kind[kernels[0]]].arg("parent_name") == "session_initialization"
        calls = nodes if len(nodes) or is_set_up else runs
        launch[kernels] = pick(calls, np.searchsorted(timeline.start[calls], timeline.start[kernels], "right") - 1)
    if turns := _in_turn(timeline, pairs):
        kernels, nodes = turns
        if (timeline.start[nodes] <= timeline.start[kernels]).all():
            launch[kernels] = nodes
    return launch[work]


def _in_runs_without_kernels(draft: Draft, nodes: Ints, launch: Ints, runs: Ints) -> Ints:
    """A node's kernels may come and go with its inputs, but not those of a whole run."""
    is_run, launch = mask_of(runs, len(draft.timeline)), launch[launch >= 0]
    nodes = nodes[np.isin(draft.operator[nodes], draft.operator[launch])]
    return nodes[~np.isin(nearest_of(draft.parent, is_run, nodes), nearest_of(draft.parent, is_run, launch))]


def _add_kernels(draft: Draft, work: Ints, launch: Ints, usual_backend: str) -> None:
    timeline, operators = draft.timeline, list(draft.operators)
    draft.classify(work, Layer.DRIVER, Phase.COMPUTATION)
    draft.phase[work[timeline.where(lambda kind: kind.name.lower().startswith(("memcpy", "memset")))[work]]] = Phase.IO
    work, launch = drop_damaged(draft, work, launch, _streams(timeline, work))

    node = pick(draft.operator, launch)
    code, first = group_codes(timeline.kind[work], node)
    named = []
    for kind, owner in zip(timeline.kind[work[first]].tolist(), node[first].tolist(), strict=True):
        kernel = timeline.kinds[kind]
        name = short_kernel_name(kernel.name.rpartition("&")[2] if _is_dispatch(kernel) else kernel.name)
        own = operators[owner] if owner >= 0 else Operator("", "", usual_backend)
        named.append(own._replace(name=f"{own.name}/{name}" if own.name else name, op_type=name))
    draft.operator[work], draft.device_work = draft.operators.of(named)[code], work
    draft.link(work, launch)
    note_launchers(draft)
