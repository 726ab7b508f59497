"""The text report of `AnalyzeEventsAndWriteResults`. Only its first table is of use, and its "ms" are microseconds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nntrace_cli.columns.arrays import Bools, Codes, Ints, bools, firsts, join, lookup, mask_of, pick, take_rows
from nntrace_cli.columns.sorting import order_by
from nntrace_cli.columns.trees import nearest
from nntrace_cli.ingest.armnn import kinds
from nntrace_cli.ingest.armnn.events import NO_INFERENCES, Events, add_events
from nntrace_cli.ingest.armnn.json_profile import holds_document, report_start
from nntrace_cli.ingest.armnn.json_syntax import LOG_LINE
from nntrace_cli.ingest.armnn.times import is_consistent, nanoseconds, trimmed
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.byte_columns import cut_out, distinct, text
from nntrace_cli.ingest.formats import HEAD_BYTES, Format
from nntrace_cli.ingest.nesting import find_parents
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.ingest.refusals import check_line_ends
from nntrace_cli.ingest.stream import Stream
from nntrace_cli.model.diagnostics import Diagnostics, TraceNote
from nntrace_cli.model.timeline import Kind, Track
from nntrace_cli.support.errors import TraceError
from nntrace_cli.support.text import numbered_namesakes

_SEQUENCE_HEADER = b"Event Sequence - Name | Duration"
_STATS_HEADER = b"Event Stats - Name"
_PER_INFERENCE = b"> Begin Inference: "
_REFUSAL = b"Cannot write profiling stats."
_LOG_LINE = re.compile(LOG_LINE)
_DECIMALS = 6


@dataclass
class _EventSequence:
    """The text of one event sequence."""

    blocks: list[bytes] = field(default_factory=list)
    whole: bool = False


class _Rows(NamedTuple):
    name: Ints
    device: Ints
    duration: Ints
    start: Ints
    stop: Ints
    line: Ints


def _tables(stream: Stream) -> Iterator[_EventSequence]:
    """The first table of each report, leaving out the ones that it repeats for each inference."""
    table, is_repeat, refused, has_table = None, False, False, False
    for block in stream.whole_lines():
        refused |= _REFUSAL in block
        for index, part in enumerate(block.split(_SEQUENCE_HEADER)):
            if index:
                if table:
                    yield table
                table, is_repeat, has_table = None if is_repeat else _EventSequence(), False, True
                part = part[part.find(b"\n") + 1 :]
            if table:
                rows, header, part = part.partition(_STATS_HEADER)
                table.blocks.append(rows[: rows.rfind(b"\n") + 1])
                if header:
                    table.whole = True
                    yield table
                    table = None
            is_repeat |= _PER_INFERENCE in part
    if table:
        yield table
    if refused and not has_table:
        raise TraceError(
            "Arm NN refused to write this report, as an event was still open. Write it after EnqueueWorkload returns."
        )


def _parse(block: bytes, first_line: int, texts: Codes[str], diagnostics: Diagnostics) -> tuple[_Rows, list[int]]:
    """The rows, and the lines that are damaged.

    Columns are cut by the last three decimal points of each line, since wide numbers touch their neighbours.
    """
    data = np.frombuffer(block, np.uint8)
    line_end = np.flatnonzero(data == ord("\n")) + 1
    line_start = np.append([0], line_end)[:-1]
    points, is_space = np.flatnonzero(data == ord(".")), data == ord(" ")
    words = np.flatnonzero(is_space[:-1] & ~is_space[1:])
    points_before = np.searchsorted(points, line_end)
    number_ends = [pick(points, np.maximum(points_before - back, -1)) + 1 + _DECIMALS for back in (3, 2, 1)]
    name_end = pick(words, np.searchsorted(words, number_ends[0] - 1 - _DECIMALS) - 1)
    cuts = np.maximum.accumulate(np.clip([line_start, name_end, *number_ends, line_end], line_start, line_end))
    name, *numbers, device = (cut_out(block, begin, end) for begin, end in pairwise(cuts))

    duration, start, stop = (nanoseconds(column, "us") for column in numbers)
    good = is_consistent(duration, start, stop)
    damaged = []
    for line in np.flatnonzero(~good).tolist():
        unread = block[line_start[line] : line_end[line]].strip()
        if _LOG_LINE.match(unread):
            diagnostics.add(ReadNote.UNPARSED_LINE)
        elif unread:
            damaged.append(first_line + line)
    diagnostics.add(ReadNote.BAD_EVENT, len(damaged))
    codes = (_encode(column.filter(good), texts) for column in (name, device))
    return _Rows._make([*codes, duration[good], start[good], stop[good], first_line + np.flatnonzero(good)]), damaged


def _encode(column: pa.Array, texts: Codes[str]) -> Ints:
    code, values = distinct(trimmed(column))
    return texts.of(map(text, values)).take(code)


def _rows(table: _EventSequence, texts: Codes[str], diagnostics: Diagnostics) -> tuple[_Rows, Bools]:
    """The rows by start, and after which of them something is lost."""
    parts, lost, line_count = [], [], 0
    for block in filter(None, table.blocks):
        part, damaged = _parse(block, line_count, texts, diagnostics)
        parts.append(part)
        lost += damaged
        line_count += block.count(b"\n")
    lost += [] if table.whole else [line_count]
    rows = _Rows._make(join([part[column] for part in parts]) for column in range(len(_Rows._fields)))
    before_loss = mask_of(np.searchsorted(rows.line, lost), len(rows.line) + 1)[1:]
    order = order_by(rows.start, -rows.stop)
    return take_rows(rows, order), before_loss[order]


def _latest_tables(stream: Stream, diagnostics: Diagnostics) -> list[_EventSequence]:
    """One for each profiler. Reports are cumulative, so those of one profiler have the same first row."""
    latest: dict[bytes, _EventSequence] = {}
    for table in _tables(stream):
        diagnostics.add(ReadNote.FILE_CUT, not table.whole)
        key = next((block.lstrip().partition(b"\n")[0] for block in table.blocks if block.strip()), None)
        if key and (key not in latest or sum(map(len, table.blocks)) >= sum(map(len, latest[key].blocks))):
            latest[key] = table
    return list(latest.values())


def _events(
    rows: _Rows, before_loss: Bools, texts: list[str], networks: Codes[object], diagnostics: Diagnostics
) -> Events:
    def named(name: str) -> Bools:
        return bools(each == name for each in texts)[rows.name]

    parent = find_parents(np.zeros_like(rows.name), rows.start, rows.stop)
    is_inference = named(kinds.INFERENCE_EVENT)
    inference = nearest(parent, is_inference)
    is_executor = named(kinds.EXECUTOR_EVENT) & lookup(is_inference, parent, 0)
    is_workload = lookup(is_executor, parent, 0) & ~named(kinds.ALLOCATION_EVENT) & ~is_inference

    touched = np.setdiff1d(inference[before_loss], -1)
    diagnostics.add(TraceNote.INFERENCE_IN_GAP, len(touched))
    kept = nearest(parent, mask_of(touched, len(parent))) < 0
    all_kinds = Codes[Kind]()
    kind = all_kinds.of(Kind(name, kinds.EVENT) for name in texts)[rows.name]

    # An inference's row leads those of its workloads, and each distinct such sequence is labelled once.
    members = np.flatnonzero((is_inference | is_workload) & kept)
    members = members[order_by(inference[members])]
    steps = np.column_stack([rows.name[members], rows.device[members]])
    labelled: dict[bytes, Ints] = {}
    profiler = object()
    for low, high in pairwise([*np.flatnonzero(firsts(inference[members])).tolist(), len(members)]):
        sequence = steps[low:high].tobytes()
        if sequence not in labelled:
            workloads = [(texts[name], texts[device]) for name, device in steps[low + 1 : high].tolist()]
            # Whether an input is copied or imported can change from one inference to the next.
            layers = tuple(name for name, _ in workloads if not name.endswith("MemGeneric_Execute"))
            labelled[sequence] = all_kinds.of(_inference_kinds(workloads, networks[profiler, layers]))
        kind[members[low:high]] = labelled[sequence]

    parent = lookup(np.cumsum(kept) - 1, parent)
    columns = (kind, parent, rows.start, rows.duration, np.zeros_like(kept))
    return Events(list(all_kinds), *(column[kept] for column in columns))


def _inference_kinds(workloads: list[tuple[str, str]], network_index: int) -> Iterator[Kind]:
    network = kinds.network_name(network_index)
    yield kinds.with_args(Kind(kinds.INFERENCE_EVENT, kinds.INFERENCE), network=network)
    for (name, device), operator in zip(workloads, numbered_namesakes([name for name, _ in workloads]), strict=True):
        yield kinds.with_args(Kind(name, kinds.WORKLOAD), network=network, operator=operator, backend=device)


def _read(stream: Stream, builder: TimelineBuilder) -> None:
    check_line_ends(stream.peek(HEAD_BYTES))
    diagnostics, networks, slice_count = builder.diagnostics, Codes[object](), 0
    for table in _latest_tables(stream, diagnostics):
        texts, track = Codes[str](), Track("", kinds.network_name(len(networks)))
        rows, before_loss = _rows(table, texts, diagnostics)
        if len(rows.name):
            events = _events(rows, before_loss, list(texts), networks, diagnostics)
            add_events(builder, events, track)
            slice_count += len(events.kind)
    if not slice_count and diagnostics.counts:
        raise TraceError("its Arm NN report is cut short or damaged before any whole inference. Copy the whole file.")
    if not slice_count:
        raise TraceError(NO_INFERENCES)


def _recognises(head: bytes) -> bool:
    start = report_start(head)
    return bool(start and b"\0" not in head[: start.start()]) and not holds_document(head)


REPORT_FORMAT = Format("armnn-text", _recognises, _read)
