"""Cutting an array of events into blocks, and mending the blocks that do not decode."""

from collections.abc import Iterator
from functools import partial

from nntrace_cli.ingest.chrome_json.decoding import EventBlock, decode
from nntrace_cli.ingest.chrome_json.events import EventReader
from nntrace_cli.ingest.chrome_json.fields import BOUNDARY, pieces_of
from nntrace_cli.ingest.chrome_json.repair import salvage, stand_in
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.ingest.stream import Stream
from nntrace_cli.support.errors import TraceError
from nntrace_cli.support.excerpts import Excerpt
from nntrace_cli.support.limits import MAX_RECORD_BYTES, MIB
from nntrace_cli.support.parallel import decode_blocks

_SMALLEST_PIECE = 1 << 14
_PIECES = 16


def read_array(stream: Stream, events: EventReader) -> bool:
    """Read from just after `[` to just after `]`. Returns whether the array was closed."""
    mender = _Mender(events, stream.position)
    blocks = _blocks(stream, mender)
    for block, decoded in decode_blocks(partial(decode, wanted_args=events.wanted_args), blocks):
        mender.add(block, decoded)
    if mender.held and not mender.closed:
        mender.mend(is_last=True)
    if mender.closed:
        stream.unread(mender.held)
    return mender.closed


def _blocks(stream: Stream, mender: _Mender) -> Iterator[Excerpt]:
    while not mender.closed and (part := stream.unread_block(_last_boundary)):
        yield part
    held = b""
    while not mender.closed and (more := stream.more(held, "an event")):
        cut = _last_boundary(more)
        if cut:
            yield b"".join([held, memoryview(more)[:cut]])
            held = more[cut:]
        elif len(held := held + more) > 2 * len(more):  # perhaps the array is over, and this is some other value
            yield held
            held = b""
    if held:
        yield held


def _last_boundary(block: bytes) -> int:
    """The position after the last event that is followed by another, or 0."""
    window = 1 << 12
    while True:
        ends = [each.end() for each in BOUNDARY.finditer(block, max(len(block) - window, 0))]
        if ends or window >= len(block):
            return ends[-1] if ends else 0
        window *= 16


class _Mender:
    """Takes blocks in order. One that failed is split until only a few events have to be read leniently."""

    def __init__(self, events: EventReader, position: int) -> None:
        self._events = events
        self._position = position  # of the end of what it has taken
        self.closed = False
        self.held = b""  # the start of an event that the last block cut; once closed, all after the array
        self._retry_at = 0

    def add(self, excerpt: Excerpt, decoded: EventBlock | None) -> None:
        if decoded and not self.held and not self.closed:
            self._position += len(excerpt)
            self._events.add(decoded)
            return
        block = bytes(excerpt)
        if self.closed:
            self.held += block
        elif len(pieces := _split(block)) > 1:
            for piece in pieces:
                self.add(piece, None if self.closed or self.held else decode(piece, self._events.wanted_args))
        else:
            self._position += len(block)
            self.held += block
            if len(self.held) >= self._retry_at:
                self.mend(is_last=False)

    def mend(self, *, is_last: bool) -> None:
        place = f"after byte {max(self._position - len(self.held), 0):,}"
        try:
            salvaged = salvage(self.held, is_last=is_last)
        except TraceError as error:
            raise TraceError(f"{place}: {error}") from None
        self.held, self.closed = salvaged.rest, salvaged.closed
        if len(self.held) > MAX_RECORD_BYTES and not self.closed:
            raise TraceError(f"{place}: an event is longer than the limit of {MAX_RECORD_BYTES // MIB} MiB.")
        # Waiting for twice as much keeps the cost linear when one event spans many pieces.
        self._retry_at = 2 * len(self.held) if len(self.held) > _SMALLEST_PIECE else 0
        notes = self._events.diagnostics
        notes.add(ReadNote.JSON_REPAIRED, salvaged.repairs)
        notes.add(ReadNote.BAD_EVENT, salvaged.dropped)
        notes.add(ReadNote.FILE_CUT, salvaged.cut)
        self._add_whole(salvaged.events)

    def _add_whole(self, events: list[bytes]) -> None:
        if not events:
            return
        if decoded := decode(b",".join(events), self._events.wanted_args):
            self._events.add(decoded)
        elif len(events) == 1:
            self._events.diagnostics.add(ReadNote.BAD_EVENT)
            if decoded := decode(b"".join(stand_in(events[0].decode())), self._events.wanted_args):
                self._events.add(decoded)
        else:
            self._add_whole(events[: len(events) // 2])
            self._add_whole(events[len(events) // 2 :])


def _split(block: bytes) -> list[bytes]:
    if len(block) <= _SMALLEST_PIECE:
        return [block]
    return list(map(bytes, pieces_of(block, max(len(block) // _PIECES, _SMALLEST_PIECE // 4))))
