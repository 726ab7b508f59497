"""The JSON of `IProfiler::Print`: one tree of events, in which value i of every array belongs to inference i."""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Codes, Column, Ints, join, lookup, mask_of, pick
from nntrace_cli.columns.trees import nearest
from nntrace_cli.ingest.armnn import kinds
from nntrace_cli.ingest.armnn.events import NO_INFERENCES, Events, add_events
from nntrace_cli.ingest.armnn.json_measurements import Kernel, child_events, first_time, measurements
from nntrace_cli.ingest.armnn.json_syntax import DOCUMENT_START, Document, JsonNode, documents
from nntrace_cli.ingest.armnn.times import slack
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.formats import Format
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.ingest.stream import Stream
from nntrace_cli.model.diagnostics import Diagnostics
from nntrace_cli.model.timeline import Kind, Track
from nntrace_cli.support.errors import TraceError
from nntrace_cli.support.text import numbered_namesakes

_REPORT_START = re.compile(rb"^(?:Event Sequence - Name \| Duration|Cannot write profiling stats\.)", re.MULTILINE)
_LOG_START = re.compile(rb"^Info: ArmNN v\d", re.MULTILINE)
_BARE_START = re.compile(rb'\s*\{\s*"ArmNN"\s*:')
# The names that the text report gives the same events.
_EVENT_NAMES = {
    "inference_measurements": kinds.INFERENCE_EVENT,
    "layer_measurements": kinds.EXECUTOR_EVENT,
    "optimize_measurements": "Optimizer",
    "loaded_network_measurements": "LoadedNetwork",
}


class _Timings(NamedTuple):
    """The times that one event ran, in order of `place`, the position in its arrays."""

    place: Ints
    row: Ints
    start: Ints
    end: Ints
    array_length: int


class _Tree:
    """Turns the nodes of one document into rows."""

    def __init__(self, network: str, origin: int, diagnostics: Diagnostics) -> None:
        self.network = network
        self.origin = origin  # where inferences with no start time begin
        self.diagnostics = diagnostics
        self.kinds = Codes[Kind]()
        self.columns: defaultdict[str, list[Column]] = defaultdict(list)
        self.count = 0

    def add_section(self, node: JsonNode) -> None:
        name = _EVENT_NAMES.get(node.name, node.name)
        is_inference = name == kinds.INFERENCE_EVENT
        inference = kinds.with_args(Kind(name, kinds.INFERENCE), network=self.network)
        self._add_event(node, inference if is_inference else Kind(name, kinds.EVENT), None)

    def events(self) -> Events:
        kind, parent, start, duration, children, misnamed = (
            join(self.columns[name]) for name in ("kind", "parent", "start", "duration", "children", "misnamed")
        )
        is_kernel = np.isin(kind, [code for each, code in self.kinds.items() if each.category.endswith("_kernel")])
        kept = nearest(parent, lookup(mask_of(misnamed, self.count), parent, 0) & ~is_kernel) < 0
        self.diagnostics.add(ReadNote.UNPLACED_MEASUREMENT, np.count_nonzero(~kept))
        incomplete = np.bincount(parent[kept & ~is_kernel] + 1, minlength=self.count + 1)[1:] != children
        parent = lookup(np.cumsum(kept) - 1, parent)
        return Events(list(self.kinds), *(column[kept] for column in (kind, parent, start, duration, incomplete)))

    def _add_event(self, node: JsonNode, kind: Kind, above: _Timings | None, in_inference: bool = False) -> Ints | None:
        """Add an event with all below it. If its arrays are short, returns the parent rows that it did run in."""
        duration, start, kernels = measurements(node, self.diagnostics)
        length = len(duration)
        place = np.flatnonzero(duration >= 0)
        self.diagnostics.add(ReadNote.BAD_EVENT, length - len(place))
        parent = np.full(len(place), -1)
        if above is not None:
            parent = _parent_rows(above, place, duration, start)
            self.diagnostics.add(ReadNote.UNPLACED_MEASUREMENT, np.count_nonzero(parent < 0))
            place, parent = place[parent >= 0], parent[parent >= 0]
        if start is None:
            self.diagnostics.add(ReadNote.RECONSTRUCTED_POSITIONS, len(place))
            start = np.full(length, self.origin)

        children = child_events(node)
        # No count of children is right for an event in which the document breaks off.
        rows = self._add_rows(kind, parent, start[place], duration[place], len(children) if node.closed else -1)
        runs = _Timings(place, rows, start[place], start[place] + duration[place], length)
        for kernel in kernels:
            self._add_kernel(kernel, kind, runs)
        ran_in = None
        for child, child_kind in zip(children, self._kinds_of(children, kind, in_inference), strict=True):
            ran_in = self._add_event(child, child_kind, runs, kind.category == kinds.INFERENCE)
        if ran_in is not None and node.closed:
            # Events are filed by position too: where the last has no value, any of them may be under another's name.
            self.columns["misnamed"].append(np.setdiff1d(rows, ran_in))
        return parent if above is not None and length < above.array_length else None

    def _kinds_of(self, children: list[JsonNode], parent: Kind, parent_in_inference: bool) -> list[Kind]:
        names = [_EVENT_NAMES.get(child.name, child.name) for child in children]
        if not (parent_in_inference and parent.name == kinds.EXECUTOR_EVENT):
            return [Kind(name, kinds.EVENT) for name in names]
        return [
            Kind(name, kinds.EVENT)
            if name == kinds.ALLOCATION_EVENT
            else kinds.with_args(Kind(name, kinds.WORKLOAD), network=self.network, operator=operator)
            for name, operator in zip(names, numbered_namesakes(names), strict=True)
        ]

    def _add_kernel(self, kernel: Kernel, workload: Kind, runs: _Timings) -> None:
        self.diagnostics.add(ReadNote.BAD_EVENT, np.count_nonzero(kernel.duration < 0))
        place = np.flatnonzero(kernel.duration > 0)
        parent = pick(runs.row, _position(runs.place, place))
        self.diagnostics.add(ReadNote.UNPLACED_MEASUREMENT, np.count_nonzero(parent < 0))
        place, parent = place[parent >= 0], parent[parent >= 0]
        self.diagnostics.add(ReadNote.RECONSTRUCTED_POSITIONS, len(place))
        on_gpu = kernel.name.startswith("OpenCl")
        kind = Kind(kernel.name, kinds.GPU_KERNEL, workload.args) if on_gpu else Kind(kernel.name, kinds.CPU_KERNEL)
        self._add_rows(kind, parent, np.zeros_like(parent), kernel.duration[place], 0)

    def _add_rows(self, kind: Kind, parent: Ints, start: Ints, duration: Ints, children: int) -> Ints:
        count = len(parent)
        same = {"kind": np.full(count, self.kinds[kind]), "children": np.full(count, children)}
        for name, column in {"parent": parent, "start": start, "duration": duration, **same}.items():
            self.columns[name].append(column)
        self.count += count
        return np.arange(self.count - count, self.count)


def _position(places: Ints, wanted: Ints) -> Ints:
    """Where each wanted value is in the sorted `places`, else -1."""
    at = np.searchsorted(places, wanted, "right") - 1
    return np.where(pick(places, at) == wanted, at, -1)


def _parent_rows(above: _Timings, place: Ints, duration: Ints, start: Ints | None) -> Ints:
    """The run of the parent in which each value lies, else -1."""
    run = _position(above.place, place)
    if start is None:
        return pick(above.row, run)
    begin, end = start[place], start[place] + duration[place]
    if len(start) != above.array_length:
        run = np.searchsorted(above.start, begin + slack(begin), "right") - 1
    inside = (begin >= pick(above.start, run) - slack(begin)) & (end <= pick(above.end, run) + slack(end))
    return np.where(inside, pick(above.row, run), -1)


def _latest_documents(stream: Stream, diagnostics: Diagnostics) -> list[Document]:
    """One for each profiler. Printing does not reset it, so the last whole print holds all that the others do."""
    latest: dict[bytes, Document] = {}
    has_document = has_graph = False
    for document in documents(stream, diagnostics):
        has_document, has_graph = True, has_graph or document.has_graph
        key = next(filter(None, map(first_time, child_events(document.root))), None)
        if key and (document.root.closed or key not in latest):
            latest[key] = document
    if latest or ReadNote.FILE_CUT in diagnostics.counts or ReadNote.BAD_EVENT in diagnostics.counts:
        return list(latest.values())
    if has_graph:
        raise TraceError("it holds Arm NN's layer details but no times. Record with DetailsWithEvents instead.")
    if not has_document:
        raise TraceError(
            "it holds no Arm NN JSON profile. Run ExecuteNetwork with -e, or call IProfiler::Print, "
            "and keep all of the output."
        )
    raise TraceError(NO_INFERENCES)


def _read(stream: Stream, builder: TimelineBuilder) -> None:
    origin, slice_count = 0, 0
    for index, document in enumerate(_latest_documents(stream, builder.diagnostics)):
        builder.diagnostics.add(ReadNote.JSON_REPAIRED, document.repairs)
        tree = _Tree(kinds.network_name(index), origin, builder.diagnostics)
        for section in child_events(document.root):
            tree.add_section(section)
        events = tree.events()
        add_events(builder, events, Track("", tree.network))
        origin = int((events.start + events.duration).max(initial=origin))
        slice_count += len(events.kind)
    if not slice_count:
        raise TraceError("its Arm NN profile is cut short or damaged before any whole event. Copy the whole file.")


def report_start(head: bytes) -> re.Match[bytes] | None:
    return _REPORT_START.search(head.replace(b"\r", b"\n"))  # so that bare carriage returns get their own refusal


def holds_document(head: bytes) -> bool:
    start = DOCUMENT_START.search(head)
    return bool(_BARE_START.match(head) or (start and b"\0" not in head[: start.start()]))


def _recognises(head: bytes) -> bool:
    # A log can print far more than a head's worth of tensors before its profile.
    return holds_document(head) or bool(_LOG_START.search(head) and b"\0" not in head and not report_start(head))


JSON_FORMAT = Format("armnn-json", _recognises, _read)
