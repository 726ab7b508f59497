"""The timeline as Perfetto track events.

Protobuf encodes each distinct part once. A message is its fields end to end, so whole columns of packets are then
joined from those parts and the numbers.
"""

from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos

from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.columns.arrays import Floats, Ints, ints
from nntrace_cli.ingest.manifest import (
    CORRELATION,
    DURATION,
    FIRST_COUNTER_UUID,
    FIRST_PIECE_UUID,
    FIRST_PROCESS_UUID,
    FIRST_UUID,
    MARKER,
)
from nntrace_cli.store.timeline.byte_rows import column_of, joined, only, write_rows
from nntrace_cli.store.timeline.lanes import is_thread
from nntrace_cli.store.timeline.layout import ExportedMarks, ExportLayout, Style, lay_out

_Packet, _Event, _Annotation = protos.TracePacket, protos.TrackEvent, protos.DebugAnnotation
_VARINT, _FIXED64, _DELIMITED = 0, 1, 2
_SEQUENCE = _Packet(trusted_packet_sequence_id=1).SerializeToString()
_TYPES = column_of(_Event(type=each).SerializeToString() for each in (_Event.TYPE_SLICE_END, _Event.TYPE_SLICE_BEGIN))
_COUNTER = _Event(type=_Event.TYPE_COUNTER).SerializeToString()


def write(attributed: Attribution, file: BinaryIO) -> None:
    layout = lay_out(attributed)
    for descriptor in _descriptors(layout):
        packet = _Packet(trusted_packet_sequence_id=1, track_descriptor=descriptor)
        file.write(protos.Trace(packet=[packet]).SerializeToString())
    places = _number(_Event, "track_uuid", FIRST_UUID + ints(lane.tid for lane in layout.lanes.listed))
    styles = column_of(map(_encoded_style, layout.styles))
    for marks in layout.marks():
        write_rows(file, _packets(marks.time, _slice_events(marks, places, styles)))
    for series, time, value in layout.samples():
        place = _number(_Event, "track_uuid", FIRST_COUNTER_UUID + series.astype(np.int64))
        write_rows(file, _packets(time, joined(_COUNTER, place, _double(_Event, "double_counter_value", value))))


def _descriptors(layout: ExportLayout) -> Iterator[dict[str, Any]]:
    lanes = layout.lanes
    for number, piece in enumerate(layout.manifest.pieces()):  # a track without events is not shown
        yield {"uuid": FIRST_PIECE_UUID + number, "name": MARKER + piece}
    for pid, name in lanes.process_names.items():
        yield {"uuid": FIRST_PROCESS_UUID + pid, "process": {"pid": pid, "process_name": name or None}}
    for lane, name in zip(lanes.listed, lanes.names, strict=True):
        thread = {"thread": {"pid": lane.pid, "tid": lane.tid, "thread_name": name or None}}
        named_track = {"parent_uuid": FIRST_PROCESS_UUID + lane.pid, "name": name}
        yield {"uuid": FIRST_UUID + lane.tid, **(thread if is_thread(lane) else named_track)}
    for number, each in enumerate(layout.manifest.counters):
        yield {
            "uuid": FIRST_COUNTER_UUID + number,
            "parent_uuid": FIRST_PROCESS_UUID + each.pid,
            "name": each.label,
            "counter": {"unit_name": each.series.unit or None},
        }


def _encoded_style(style: Style) -> bytes:
    annotations = [{"name": key, "string_value": value} for key, value in style.args.items()]
    event = _Event(name=style.name, categories=filter(None, [style.category]), debug_annotations=annotations)
    encoded: bytes = event.SerializeToString()
    return encoded


def _slice_events(marks: ExportedMarks, places: pa.Array, styles: pa.Array) -> pa.Array:
    parts = [_TYPES.take(marks.is_begin.astype(np.int8)), places.take(marks.lane)]
    parts.append(only(marks.is_begin, styles.take(marks.style[marks.is_begin])))
    for key, values in (("inference", marks.inference), (CORRELATION, marks.correlation), (DURATION, marks.duration)):
        known = marks.is_begin & (values >= 0)
        annotation = joined(_Annotation(name=key).SerializeToString(), _number(_Annotation, "int_value", values[known]))
        parts.append(only(known, _nested(_Event, "debug_annotations", annotation)))
    return joined(*parts)


def _packets(time: Ints, events: pa.Array) -> pa.Array:
    packets = joined(_number(_Packet, "timestamp", time), _SEQUENCE, _nested(_Packet, "track_event", events))
    return _nested(protos.Trace, "packet", packets)


def _tag(message: Any, field: str, wire_type: int) -> bytes:
    tag: bytes = _varints(ints([message.DESCRIPTOR.fields_by_name[field].number << 3 | wire_type]))[0].as_py()
    return tag


def _number(message: Any, field: str, values: Ints) -> pa.Array:
    return joined(_tag(message, field, _VARINT), _varints(values))


def _double(message: Any, field: str, values: Floats) -> pa.Array:
    encoded = pa.array(values.astype("<f8")).view(pa.binary(8)).cast(pa.large_binary())
    return joined(_tag(message, field, _FIXED64), encoded)


def _nested(message: Any, field: str, payloads: pa.Array) -> pa.Array:
    return joined(_tag(message, field, _DELIMITED), _varints(pc.binary_length(payloads).to_numpy()), payloads)


def _varints(values: Ints) -> pa.Array:
    """None is negative."""
    width = max(-(-int(values.max(initial=0)).bit_length() // 7), 1)
    rest = values.astype(np.int64)[:, None] >> np.arange(0, 7 * width, 7)
    used = rest > 0
    used[:, 0] = True
    digits = (rest.astype(np.uint8) & 0x7F) | ((rest > 0x7F).view(np.uint8) << 7)
    offsets = np.append([0], np.cumsum(used.sum(axis=1), dtype=np.int64))
    return pa.Array.from_buffers(pa.large_binary(), len(values), [None, *map(pa.py_buffer, (offsets, digits[used]))])
