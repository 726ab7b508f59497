"""Kernels and copies: whose they are, what launched them, and where the host waits for them."""

import re

import numpy as np

from nntrace_cli.columns.arrays import Bools, Ints, bools, ints, join, mask_of, min_by, pick
from nntrace_cli.columns.intervals import count_up_to
from nntrace_cli.columns.sorting import group_codes, order_by
from nntrace_cli.columns.trees import nearest_of, outermost
from nntrace_cli.model.annotation import NamedRows
from nntrace_cli.model.diagnostics import NO_ACTION, Note, TraceNote
from nntrace_cli.model.timeline import NPU_FLOW, Timeline
from nntrace_cli.model.vocabulary import Layer, Phase
from nntrace_cli.runtimes.draft import Draft
from nntrace_cli.runtimes.lost_kernels import drop_damaged
from nntrace_cli.runtimes.pytorch.events import DEVICE_PHASES, is_launch, label_of

VENDORS = ("cuda", "rocm", "xpu", "npu", "mtia")
_NO_WORK = ("cuda_sync", "overhead", "mtia_ccp_events", "cuda_event", NPU_FLOW)
_LAUNCHES_A_KERNEL = re.compile(r"Launch(Cooperative)?Kernel|KernelLaunch|GraphLaunch")
_CAPTURE = re.compile(r"Stream(Begin|End)Capture")
_WAITS = re.compile(r"[sS]ynchronize|Memcpy(?!.*Async)|EventWait|QueueFinish")


class PytorchNote(Note):
    UNKNOWN_DEVICE_WORK = (
        "warning",
        "Device work has a category that nntrace does not know. It counts as kernels only where a launch is known.",
        "Check it with 'nntrace stats --by thread'.",
    )
    EMPTY_STEP = ("info", "The last step holds no work, and is no inference.", NO_ACTION)


def link_device_work(draft: Draft) -> None:
    timeline = draft.timeline
    on_npu = bools(timeline.process_names.get(each.pid) == "Ascend Hardware" for each in timeline.tracks)
    draft.unclassify(flow_ends := np.flatnonzero(on_npu[timeline.track]) if on_npu.any() else ints())
    is_flow_end = timeline.where(lambda kind: kind.category == NPU_FLOW)[flow_ends]
    draft.classify(flow_ends[~is_flow_end], Layer.DRIVER, Phase.COMPUTATION)
    launches = np.flatnonzero(timeline.where(is_launch) & draft.classified)
    correlation = _correlations(timeline, flow_ends[is_flow_end])
    _classify_unknown(draft, launches, correlation)

    work = np.flatnonzero(draft.layer == Layer.DRIVER)
    launch = _launch_of(timeline, work, launches, correlation)
    if not on_npu.any():  # Ascend's copies have no flow
        draft.diagnostics.add(TraceNote.LOST_DEVICE_WORK, _count_without_launch(timeline, work, launch))
    draft.device_work, whole_launch = drop_damaged(draft, work, launch, timeline.track[work])
    draft.link(draft.device_work, whole_launch)
    draft.host_drives_device = len(work) > 0
    draft.idle_launches = _without_work(timeline, launches, launch[launch >= 0], correlation)
    _name_waits(draft, launches, launch[timeline.where(lambda kind: "DtoH" in kind.name)[work]])


def _correlations(timeline: Timeline, flow_ends: Ints) -> Ints:
    """Ascend's kernels have no id, but a flow ends at the start of each."""
    if timeline.correlation is None:
        return np.broadcast_to(-1, len(timeline))
    correlation = timeline.correlation.copy()
    flow_ends = flow_ends[timeline.parent[flow_ends] >= 0]
    correlation[timeline.parent[flow_ends]] = correlation[flow_ends]
    return correlation


def _launch_of(timeline: Timeline, work: Ints, launches: Ints, correlation: Ints) -> Ints:
    """Processes in one file repeat each other's ids. Of several launches, it is the latest before the work."""
    launches = launches[correlation[launches] >= 0]
    launches = launches[order_by(correlation[launches], timeline.start[launches])]
    ids = correlation[launches]
    latest = count_up_to(ids, timeline.start[launches], correlation[work], timeline.start[work]) - 1
    earliest = np.searchsorted(ids, correlation[work])
    launch = pick(launches, np.maximum(latest, earliest).clip(max=len(ids) - 1))
    return np.where(pick(correlation, launch, -2) == correlation[work], launch, -1)


def _count_without_launch(timeline: Timeline, work: Ints, launch: Ints) -> int:
    """Only work that was launched before the recording may lack its launch, and that comes first on its stream."""
    linked, unlinked = work[launch >= 0], work[launch < 0]
    if not len(linked):
        return len(unlinked)
    first = min_by(timeline.track[linked], timeline.start[linked], len(timeline.tracks))
    return int(np.count_nonzero(timeline.start[unlinked] > first[timeline.track[unlinked]]))


def _without_work(timeline: Timeline, launches: Ints, with_work: Ints, correlation: Ints) -> Ints:
    """The launches that must have had work on the device."""
    launches = launches[correlation[launches] >= 0]
    is_in_copy = pick(timeline.where(lambda kind: kind.name == "aten::copy_"), timeline.parent[launches], False)
    copies = timeline.where(lambda kind: kind.name == "cudaMemcpyAsync")[launches] & is_in_copy  # others may be empty
    expecting = launches[timeline.where(lambda kind: _LAUNCHES_A_KERNEL.search(kind.name))[launches] | copies]
    expecting = expecting[~_is_captured(timeline, expecting)]
    both = join([expecting, with_work])
    call = group_codes(timeline.process(both), correlation[both])[0]
    return expecting[~np.isin(call[: len(expecting)], call[len(expecting) :])]


def _is_captured(timeline: Timeline, launches: Ints) -> Bools:
    """A graph's capture launches what only its replays run."""
    marks = np.flatnonzero(timeline.where(lambda kind: _CAPTURE.search(kind.name)))
    marks = marks[order_by(timeline.start[marks])]
    begins = timeline.where(lambda kind: "BeginCapture" in kind.name)[marks]
    is_open = np.append((~begins[:1]).any(), begins)
    return is_open[np.searchsorted(timeline.start[marks], timeline.start[launches], "right")]


def _classify_unknown(draft: Draft, launches: Ints, correlation: Ints) -> None:
    timeline = draft.timeline
    is_stream = bools(
        timeline.thread_names.get(each, each.tid).lower().startswith("stream") for each in timeline.tracks
    )
    is_unknown = timeline.where(lambda kind: not label_of(kind) and kind.category not in _NO_WORK)
    rows = np.flatnonzero(is_unknown & ~draft.classified & ~draft.with_outer().is_summary)
    rows = rows[(correlation[rows] >= 0) | is_stream[timeline.track[rows]]]
    draft.diagnostics.add(PytorchNote.UNKNOWN_DEVICE_WORK, len(rows))
    launch = _launch_of(timeline, rows, launches, correlation)
    draft.classify(
        rows[(launch >= 0) & (timeline.track[launch] != timeline.track[rows])], Layer.DRIVER, Phase.COMPUTATION
    )


def _name_waits(draft: Draft, launches: Ints, copies_back: Ints) -> None:
    """Each after the outermost `aten::` operator around it, such as `aten::item`."""
    timeline = draft.timeline
    if not draft.host_drives_device:
        return
    rows = np.union1d(
        launches[timeline.where(lambda kind: _WAITS.search(kind.name))[launches]], copies_back[copies_back >= 0]
    )
    if vendor_of(timeline) == "npu":  # its synchronising calls are shown in another process
        rows = np.flatnonzero(timeline.where(lambda kind: kind.name == "aten::_local_scalar_dense"))
    is_outermost = mask_of(
        outermost(timeline.parent, timeline.where(lambda kind: kind.name.startswith("aten::"))), len(timeline)
    )
    asker = nearest_of(timeline.parent, is_outermost, rows)
    kinds = timeline.kind[np.where(asker >= 0, asker, rows)].tolist()
    draft.device_waits = NamedRows(rows, np.fromiter((timeline.kinds[each].name for each in kinds), object))


def vendor_of(timeline: Timeline) -> str:
    """ROCm's events have CUDA's categories, and only its calls' names tell."""
    if "Ascend Hardware" in timeline.process_names.values():
        return "npu"
    calls = [kind for kind in timeline.kinds if is_launch(kind)]
    if any(kind.name.startswith("hip") for kind in calls):
        return "rocm"
    prefixes = [
        kind.category.partition("_")[0] for kind in timeline.kinds if is_launch(kind) or kind.category in DEVICE_PHASES
    ]
    return next(
        (each for each in prefixes if each.lower() not in ("cuda", "gpu", "runtime", "kernel", "memcpy", "memset")),
        "cuda",
    )
