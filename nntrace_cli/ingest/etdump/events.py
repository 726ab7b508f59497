"""The timed events of an ETDump, as columns in the file's order. An event is stored when it ends."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Bools, Codes, Ints, bools, ints
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.etdump.flatbuffer import FlatTables, require
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.ingest.stream import Stream
from nntrace_cli.support.errors import TraceError

_MAGIC = b"\0\0ED00"  # with the high half of the root's offset, which keeps text out
_LARGEST_FLATBUFFER = (1 << 31) - 1


class DumpEvents(NamedTuple):
    at: Ints  # in the file
    block: Ints  # each load and each inference opens one
    name: Ints
    is_delegates: Bools
    chain: Ints
    instruction: Ints
    start: Ints  # in ticks; negative past 2^63
    end: Ints


class EventNames(Codes[str]):
    def where(self, test: Callable[[str], object], codes: Ints) -> Bools:
        passes: Bools = bools(map(test, self))[codes]
        return passes


def recognises(head: bytes) -> bool:
    """The size comes first, unless Python's serializer left it out."""
    return _MAGIC in (head[6:12], head[2:8])


def read_events(stream: Stream, names: EventNames, builder: TimelineBuilder) -> tuple[DumpEvents, Ints]:
    """The events, and the name of each block."""
    base = 4 if stream.peek(12)[6:] == _MAGIC else 0
    data = _content(stream, builder, has_size=bool(base))
    _, blocks = FlatTables(data, ints([base + int.from_bytes(data[base : base + 4], "little")])).vectors(1)
    block, events = blocks.vectors(3)
    timed = events.pointers(0)
    require((timed | events.pointers(1) | events.pointers(2)) > 0, events.at, "an event is empty")
    table = FlatTables(data, timed[timed > 0])  # the rest describe allocations and tensors
    name, delegates_name = table.strings(0, names), table.strings(4, names)
    is_delegates = (delegates_name != names[""]) | (table.scalars(3, "<i4", -1) != -1)
    require(is_delegates | (name != names[""]), table.at, "an event has no name")
    return DumpEvents(
        table.at,
        block[timed > 0],
        np.where(is_delegates, delegates_name, name),
        is_delegates,
        table.scalars(1, "<i4"),
        table.scalars(2, "<i4", -1),
        table.scalars(6, "<i8"),
        table.scalars(7, "<i8"),
    ), blocks.strings(0, names)


def _content(stream: Stream, builder: TimelineBuilder, *, has_size: bool) -> bytes:
    size = 4 + int.from_bytes(stream.peek(4), "little") if has_size else _LARGEST_FLATBUFFER
    data = stream.read(min(size, _LARGEST_FLATBUFFER))
    rest = stream.peek(12)
    if rest and len(data) == _LARGEST_FLATBUFFER:
        raise TraceError("it is larger than a FlatBuffer's limit of 2 GiB. Record fewer inferences.")
    if has_size and len(data) < size:  # it is written back to front, so no part can be read without the end
        raise TraceError(f"the ETDump is cut short: it has {len(data):,} of {size:,} bytes. Copy the whole file.")
    if rest:
        builder.note_once(ReadNote.SECOND_TRACE if recognises(rest) else ReadNote.TRAILING_DATA)
    return data
