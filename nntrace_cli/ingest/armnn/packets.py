"""The external profiling stream: a plain run of packets."""

import struct

from nntrace_cli.columns.arrays import ints
from nntrace_cli.ingest.armnn.binary import Body, ByteOrder, DamagedPacketError
from nntrace_cli.ingest.armnn.counters import CounterDirectory, add_counters
from nntrace_cli.ingest.armnn.executions import add_executions
from nntrace_cli.ingest.armnn.graph import Graph
from nntrace_cli.ingest.armnn.messages import TimelineMessages, read_layout
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.formats import Format
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.ingest.stream import Stream
from nntrace_cli.support.errors import TraceError
from nntrace_cli.support.limits import MIB

_BYTE_ORDERS: dict[bytes, ByteOrder] = {b"4TIE": "<", b"EIT4": ">"}
_HEADER_BYTES = 8
_MAX_TIMELINE_BYTES = MIB  # Arm NN's own limit is 4096, and walking a very long packet is slow

# The upper half of a header's first word: a family of 6 bits and an id of 10.
_METADATA = 0x0000
_COUNTER_DIRECTORY = 0x0002
_TIMELINE_DIRECTORY = 0x0400
_TIMELINE_MESSAGES = 0x0401
_PERIODIC_CAPTURE = 0x0C00
_TIMELINE_FAMILY = 1
_WITHOUT_MEASUREMENTS = {0x0001, 0x0003, 0x0004, 0x0005, 0x0006, 0x0007}  # commands, and the echo of one


class _Packets:
    """Sorts packets by what they hold. Nothing is resolved until the end, as they are not in time order."""

    def __init__(self, order: ByteOrder, builder: TimelineBuilder) -> None:
        self.order = order
        self.builder = builder
        self.pid = ""
        self.counter_directory: Body | None = None  # the last one, since it only grows
        self.captures: list[bytes] = []
        self.messages: TimelineMessages | None = None
        self.damage: list[int] = []  # the places of packets that may have held messages
        self.ended = False

    def read(self, stream: Stream) -> None:
        held = b""
        while not self.ended and (block := stream.more(held, "a packet")):
            held += block
            held = held[self._add_block(held, stream.position - len(held), is_last=not stream.peek(1)) :]
        if self.ended or held:
            self.builder.diagnostics.add(ReadNote.SECOND_TRACE if self.ended else ReadNote.FILE_CUT)

    def _add_block(self, data: bytes, place: int, *, is_last: bool) -> int:
        """Take the whole packets, and of a cut file also the whole messages. Returns the length of the former."""
        header = struct.Struct(self.order + "II").unpack_from
        begins, ends = [], []
        at = 0
        while at + _HEADER_BYTES <= len(data) and not self.ended:
            word, length = header(data, at)
            packet, begin = word >> 16, at + _HEADER_BYTES
            end = begin + (length & 0xFFFFFF if word >> 26 == _TIMELINE_FAMILY else length)
            if packet == _TIMELINE_MESSAGES and self.messages and end - begin <= _MAX_TIMELINE_BYTES:
                if end <= len(data) or is_last:
                    begins.append(begin)
                    ends.append(end)
            elif end <= len(data):
                self._add_packet(packet, Body(data[begin:end], self.order), place + at)
            if end > len(data):
                break
            at = end
        if self.messages:
            self.messages.add_packets(Body(data, self.order), ints(begins), ints(ends), place)
        return at

    def _add_packet(self, packet: int, body: Body, place: int) -> None:
        if packet == _METADATA and body.data[:4] in _BYTE_ORDERS and len(body.data) >= 32:
            pid, _, _, _, name = body.fields("5I", 12)
            # Metadata is sent again until it is acknowledged. That of another process starts another stream.
            self.ended = self.pid not in ("", str(pid))
            if not self.pid:
                self.pid = str(pid)
                self.builder.process_names[self.pid] = body.terminated_string(name) if name else ""
        elif packet == _COUNTER_DIRECTORY:
            self.counter_directory = body
        elif packet == _TIMELINE_DIRECTORY and b"declareLabel" in body.data:
            try:
                self.messages = self.messages or TimelineMessages(read_layout(body))
            except DamagedPacketError:
                raise TraceError(
                    f"byte {place:,}: Arm NN's timeline directory is damaged or of an unknown release. "
                    "Copy the file again in binary mode, or use the JSON output."
                ) from None
        elif packet in (_PERIODIC_CAPTURE, _TIMELINE_DIRECTORY):  # release 19.11 gives captures the directory's id
            self.captures.append(body.data)
        elif packet in (_METADATA, _TIMELINE_MESSAGES):
            self.damage.append(place)
        elif packet not in _WITHOUT_MEASUREMENTS:
            self.builder.diagnostics.add(ReadNote.UNKNOWN_PACKET)


def _read(stream: Stream, builder: TimelineBuilder) -> None:
    packets = _Packets(_BYTE_ORDERS[stream.peek(12)[8:]], builder)
    packets.read(stream)
    counters = {}
    if packets.counter_directory:
        try:
            counters = CounterDirectory(packets.counter_directory).counters(packets.pid)
        except DamagedPacketError:
            builder.diagnostics.add(ReadNote.BAD_EVENT)
    sample_count = add_counters(builder, counters, packets.captures, packets.order)

    inference_count = 0
    if packets.messages:
        packets.damage += packets.messages.take("damage").tolist()
        graph = Graph(packets.messages)
        inference_count = add_executions(builder, graph, ints(packets.damage), packets.pid)
        is_intact = not (builder.diagnostics.counts or packets.damage)
        if is_intact and graph.event_count and not inference_count and not len(graph.entities("network").head):
            raise TraceError(
                "its Arm NN timeline uses labels that it does not declare, as release 20.02 does on Android "
                "and 32-bit systems. Use the JSON output."
            )
    builder.diagnostics.add(ReadNote.BAD_EVENT, len(packets.damage))
    if inference_count or sample_count:
        return
    if builder.diagnostics.counts.keys() - {ReadNote.UNKNOWN_PACKET}:
        raise TraceError(
            "its Arm NN stream is cut short or damaged before any whole inference. "
            "Let Arm NN shut down before the process ends, and copy the file in binary mode."
        )
    if packets.messages or not counters:
        raise TraceError("Arm NN recorded no inferences in this stream. Set m_TimelineEnabled, and run the network.")


def _recognises(head: bytes) -> bool:
    return head[:4] == bytes(4) and head[8:12] in _BYTE_ORDERS


STREAM_FORMAT = Format("armnn-stream", _recognises, _read)
