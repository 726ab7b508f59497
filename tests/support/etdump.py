"""Writing ETDumps. A block is a name and a list of events, which are in the order in which they end."""

import struct
from typing import NamedTuple

LATE = 2**40  # a time that no 32-bit counter gives


class Event(NamedTuple):
    name: str
    start: int
    end: int
    instruction: int = 0
    chain: int = 0
    delegate_id: str | int | None = None


def kernel(name, ticks):
    """An instruction, as a function of its start and id. Without a name, it writes no event of its own."""

    def events(start, at):
        named = [Event(f"native_call_{name}", start + bool(ticks), start + ticks, at)] if name else []
        return [*named, Event("OPERATOR_CALL", start, start + ticks, at)]

    return events


def partition(ticks, *inner):
    """Kernels are laid end to end. A name with no number gets its value as the end, and 0 as the start."""

    def events(start, at):
        inside, now = [], start
        for name, length in inner:
            times = (now, now + length) if "#" in str(name) else (0, length)
            inside.append(Event("", *times, at, delegate_id=name))
            now += length
        return [*inside, Event("DELEGATE_CALL", start, start + ticks, at)]

    return events


def _jump(start, at):
    return [Event("JF_CALL", start, start + 1, at)]


JUMP = _jump


def blocks_of(*inferences, loads=1, origin=LATE, overhead=2):
    """Each load takes 100 ticks. An inference lists its instructions, with None for one that it skips."""
    blocks, now = [], origin
    for _ in range(loads):
        init, load = (
            Event("Method::init", now + 10, now + 90, chain=-1),
            Event("Program::load_method", now, now + 100, chain=-1),
        )
        blocks.append(("Default", [init, load]))
        now += 100
    for steps in inferences:
        events, start, now = [], now, now + overhead
        for at, step in enumerate(steps):
            if step:
                events += step(now, at)
                now = events[-1].end
        blocks.append(("Execute", [*events, Event("Method::execute", start, now, chain=-1)]))
    return blocks


def retimed(blocks, convert):
    return [
        (name, [each._replace(start=convert(each.start), end=convert(each.end)) for each in events])
        for name, events in blocks
    ]


def wrapped(blocks):
    return retimed(blocks, lambda ticks: ticks % 2**32)


def dump(*inferences, **options):
    return encode(blocks_of(*inferences, **options))


def encode(blocks):
    data = bytearray(b"\0" * 8 + b"ED00")
    _point(data, 4, {1: [{0: name, 3: [{0: _fields(each)} for each in events]} for name, events in blocks]})
    struct.pack_into("<I", data, 0, len(data) - 4)
    return bytes(data)


def _fields(event):
    """Those at their default are left out."""
    fields = {0: event.name} if event.name else {}
    numbers = [
        (1, "<i", event.chain, 0),
        (2, "<i", event.instruction, -1),
        (6, "<Q", event.start, 0),
        (7, "<Q", event.end, 0),
    ]
    fields |= {field: struct.pack(form, value) for field, form, value, default in numbers if value != default}
    if isinstance(event.delegate_id, int):
        fields[3] = struct.pack("<i", event.delegate_id)
    elif event.delegate_id:
        fields[4] = event.delegate_id
    return fields


def _point(data, slot, value):
    """Append a string, a list of tables or a table, and store the way to it at `slot`."""
    start, inner = len(data), []
    if isinstance(value, str):
        data += struct.pack("<I", len(value.encode())) + value.encode() + b"\0"
    elif isinstance(value, list):
        data += struct.pack("<I", len(value)) + bytes(4 * len(value))
        inner = [(start + 4 + 4 * at, each) for at, each in enumerate(value)]
    else:
        offsets, body = [0] * (max(value) + 1), b""
        for field, each in value.items():
            offsets[field] = 4 + len(body)
            body += each if isinstance(each, bytes) else bytes(4)
        vtable = struct.pack(f"<{len(offsets) + 2}H", 4 + 2 * len(offsets), 4 + len(body), *offsets)
        data += vtable + struct.pack("<i", len(vtable)) + body
        start += len(vtable)
        inner = [(start + offsets[field], each) for field, each in value.items() if not isinstance(each, bytes)]
    struct.pack_into("<I", data, slot, start - slot)
    for each in inner:
        _point(data, *each)
