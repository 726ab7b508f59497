"""A stream of packets as decoded blocks, with compressed packets read in place and damaged ones left out."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, pairwise, takewhile
from typing import NamedTuple

from google.protobuf.message import DecodeError

from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.ingest.perfetto import schema
from nntrace_cli.ingest.perfetto.columns import Messages, decode
from nntrace_cli.ingest.perfetto.framing import DamagedError, field_at, field_ends, framed, likely_end
from nntrace_cli.ingest.stream import Stream
from nntrace_cli.ingest.wrappers import DamagedDataError, bounded, inflate
from nntrace_cli.model.diagnostics import Diagnostics
from nntrace_cli.support.errors import TraceError
from nntrace_cli.support.excerpts import Excerpt
from nntrace_cli.support.limits import MAX_RECORD_BYTES, MAX_WRAPPERS, MIB
from nntrace_cli.support.parallel import decode_blocks

_CODECS = {"compressed_packets": "zlib", "zstd_compressed_packets": "zstd"}
_PACKETS_WALKED = 512
_COMPACT_EVENT_BYTES = 10
_DAMAGED_PACKET = b"\x0a\x01\xff"
_COPY_AGAIN = "The file is damaged; copy it again in binary mode."
_EVENT_FIELDS = (1, 11)  # the only ones whose insides are decoded with the packet


class Damage(NamedTuple):
    rest_was_read: bool  # only its events are lost; its timestamp and state came in the block before


def read_packets(stream: Stream, notes: Diagnostics, depth: int = 0) -> Iterator[Messages | Damage]:
    """Blocks in file order, with a `Damage` in the place of each packet that does not decode."""
    if depth > MAX_WRAPPERS:
        raise TraceError(f"its packets are compressed more than the limit of {MAX_WRAPPERS} times over.")
    for block, packets in _decoded(_blocks(stream, notes)):
        if packets is None:
            yield from _sound_parts(bytes(block), [0, *field_ends(bytes(block))], notes, depth)
        else:
            yield from _with_compressed_in_place(block, packets, notes, depth)


def _decoded(blocks: Iterator[Excerpt]) -> Iterator[tuple[Excerpt, Messages | None]]:
    """Compact scheduler events are columns already. Workers would take longer to pass them on than to decode them."""
    for block in blocks:
        if _is_mostly_compact(data := bytes(block)):
            yield block, decode(data)
        else:
            rest = chain(iter([block]), blocks)  # an iterator lets go of the block once it is used
            del block, data
            yield from decode_blocks(decode, rest)


def _is_mostly_compact(block: bytes) -> bool:
    size = max(takewhile(lambda end: end <= MIB, islice(field_ends(block), _PACKETS_WALKED)), default=0)
    try:
        compact = schema.parse("Trace", block[:size], merging=True).packet.ftrace_events.compact_sched
    except DecodeError:
        return False
    return _COMPACT_EVENT_BYTES * (len(compact.switch_next_pid) + len(compact.waking_pid)) > size / 2


def _blocks(stream: Stream, notes: Diagnostics) -> Iterator[Excerpt]:
    held = b""
    while more := stream.more(held, "a packet", is_dense=True):
        held += more
        if cut := _end_of_whole_packets(held):
            yield stream.excerpt(held, cut)
            held = held[cut:]
        place = f"byte {stream.position - len(held):,}"
        try:
            if field_at(held, 0)[2] > MAX_RECORD_BYTES:
                limit = f"the limit of {MAX_RECORD_BYTES // MIB} MiB"
                raise TraceError(f"{place}: a packet claims to be longer than {limit}. {_COPY_AGAIN}")
        except DamagedError:
            if any(block.strip(b"\0") for block in chain([held], stream)):  # a preallocated file ends in zeros
                raise TraceError(f"{place}: no packet starts here. {_COPY_AGAIN}") from None
            return
    notes.add(ReadNote.FILE_CUT, bool(held))


def _end_of_whole_packets(data: bytes) -> int:
    """Large packets are walked. Small ones are too many, so the walk takes up again from a guess that parses."""
    walked = max(islice(field_ends(data), _PACKETS_WALKED), default=0)
    guess = likely_end(data)
    if guess > walked:
        with suppress(DecodeError):
            schema.parse("Empty", memoryview(data)[walked:guess])
            walked = guess
    return max(field_ends(data, walked), default=walked)


def _sound_parts(block: bytes, ends: list[int], notes: Diagnostics, depth: int) -> Iterator[Messages | Damage]:
    """Halve a block that failed until the damaged packets stand alone."""
    if len(ends) <= 2:
        rest = _without_events(block[ends[0] : ends[-1]])
        if rest is not None:
            yield rest
        yield Damage(rest is not None)
        return
    middle = len(ends) // 2
    for half in (ends[: middle + 1], ends[middle:]):
        part = block[half[0] : half[-1]]
        if (packets := decode(part)) is None:
            yield from _sound_parts(block, half, notes, depth)
        else:
            yield from _with_compressed_in_place(part, packets, notes, depth)


def _without_events(record: bytes) -> Messages | None:
    """What else a damaged packet says, if its own fields are in order."""
    packet = record[field_at(record, 0)[1] :]
    ends = [0, *field_ends(packet)]
    if ends[-1] != len(packet):
        return None
    rest = b"".join(packet[at:end] for at, end in pairwise(ends) if field_at(packet, at)[0] >> 3 not in _EVENT_FIELDS)
    return decode(framed(rest))


def _inflated(codec: str, data: bytes) -> bytes:
    """The packets in a compressed one. Part of them would put the framing of all that follow out of step."""
    stream = inflate(Stream([data]), codec)
    try:
        content = stream.read(MAX_RECORD_BYTES + 1)
    except DamagedDataError:
        return _DAMAGED_PACKET
    if len(content) > MAX_RECORD_BYTES:
        raise TraceError(f"a compressed packet inflates to more than the limit of {MAX_RECORD_BYTES // MIB} MiB.")
    return _DAMAGED_PACKET if stream.cut else content


def _with_compressed_in_place(
    excerpt: Excerpt, packets: Messages, notes: Diagnostics, depth: int
) -> Iterator[Messages | Damage]:
    if not any(field in packets for field in _CODECS):
        yield packets
        return
    block = bytes(excerpt)
    compressed = {
        row: (codec, data) for field, codec in _CODECS.items() for row, data in packets.payloads(field).items()
    }

    def expanded() -> Iterator[bytes]:
        row = start = 0
        for end in field_ends(block):
            is_packet = block[start] == 0x0A
            yield _inflated(*compressed[row]) if is_packet and row in compressed else block[start:end]
            row, start = row + is_packet, end

    yield from read_packets(Stream(bounded(expanded(), lambda: len(block))), notes, depth + 1)
