"""One block of valid JSON events to columns."""

import re
from functools import cache
from itertools import repeat, starmap
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from nntrace_cli.columns.arrays import Bools, Codes, Ints, bools, narrow
from nntrace_cli.ingest.byte_columns import cut_out
from nntrace_cli.ingest.chrome_json.folding import PLACEHOLDER, fold
from nntrace_cli.ingest.decimal_times import MICROSECONDS, Times, parse_times

ASYNC_PHASES = ("b", "e", "S", "F")
_NO_TIME = msgspec.Raw(b"null")
_LEADING_COMMAS = re.compile(rb"[ \t\r\n,]*")
_SHAPE_FIELDS = ("ph", "name", "cat", "pid", "tid")


class Shape(NamedTuple):
    """An event without its times or its thread."""

    phase: str
    name: str
    category: str
    args: tuple[tuple[str, str], ...]


class EventBlock(NamedTuple):
    shapes: list[Shape]
    shape: Ints
    threads: list[tuple[str, str]]  # pid and tid as text, so that 7 and "7" agree
    thread: Ints
    start: Ints
    end: Ints  # before `start` if the event has no duration
    timed: Bools
    correlation: Ints | None
    extra: Ints | None  # a code in `extras`
    extras: list[Any]  # an async event's identity, or a counter event's values


class _Extras(msgspec.Struct, gc=False):
    """The fields that only async and counter events need."""

    args: msgspec.Raw = _NO_TIME
    id: Any = None
    id2: Any = None
    scope: Any = None


_EXTRAS = msgspec.json.Decoder(list[_Extras])


@cache
def _decoder(wanted_args: tuple[str, ...]) -> tuple[msgspec.json.Decoder[list[Any]], Any]:
    """A decoder that skips every field and argument that nobody reads, and the empty arguments."""
    names = {f"arg{index}": key for index, key in enumerate(wanted_args)}
    fields: list[Any] = [(name, Any, None) for name in (*names, "correlation")]
    args = msgspec.defstruct("Args", fields, rename=names, frozen=True, gc=False)
    fields = [(name, Any, None) for name in _SHAPE_FIELDS]
    fields += [("ts", msgspec.Raw, _NO_TIME), ("dur", msgspec.Raw, _NO_TIME)]
    fields += [("args", args | list[msgspec.Raw] | str | float | bool | None, None)]
    return msgspec.json.Decoder(list[msgspec.defstruct("Event", fields, gc=False)]), args  # type: ignore[misc]


def decode(block: bytes, wanted_args: tuple[str, ...]) -> EventBlock | None:
    """None unless the block is nothing but whole, valid events with commas between."""
    decoder, args_type = _decoder(wanted_args)
    folded = fold(block)
    try:
        if folded:
            document = b"[%b]" % folded.events
            events = decoder.decode(document)
            times = b"".join(map(attrgetter("ts"), events)).replace(b'"', b"")
            if len(events) != folded.distinct or times != PLACEHOLDER * len(events):
                folded = None
        if not folded:
            document = b"".join([b"[", memoryview(block)[_LEADING_COMMAS.match(block).end() :], b"]"])  # type: ignore[union-attr]
            events = decoder.decode(document)
        correlation = _take_correlations(events)
        shapes, shape, threads, thread = _shapes_and_threads(events, wanted_args, args_type)
        extra, extras = _extras(document, shape, shapes)
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
        return None

    has_length = any(each.phase == "X" for each in shapes)
    duration = _times(list(map(attrgetter("dur"), events))) if has_length else None
    if folded:
        start = parse_times(folded.times, MICROSECONDS)
        shape, thread = shape.take(folded.original), thread.take(folded.original)
        duration = duration and Times._make(column[folded.original] for column in duration)
        correlation, extra = (None if column is None else column[folded.original] for column in (correlation, extra))
    else:
        start = _times(list(map(attrgetter("ts"), events)))
    start_ns, timed = start.rounded(), start.usable
    end_ns = start_ns
    if duration:
        is_x = bools(each.phase == "X" for each in shapes).take(shape)
        stated = duration.usable & (duration.whole + duration.rest >= 0)
        end_ns = np.where(stated, start.plus(duration).rounded(), start_ns - 1)
        # A missing duration means "still running"; one that is there but no number is damage.
        for row in np.flatnonzero(is_x & ~duration.usable).tolist():
            timed[row] &= events[folded.original[row] if folded else row].dur is _NO_TIME
    return EventBlock(shapes, shape, threads, thread, start_ns, end_ns, timed, correlation, extra, extras)


def _times(raws: list[msgspec.Raw]) -> Times:
    # No JSON value holds a NUL, so it can separate them.
    joined = b"\0".join([*raws, b""]).replace(b"null\0", b"nan\0")
    end = np.flatnonzero(np.frombuffer(joined, np.uint8) == 0)
    numbers: pa.Array = cut_out(joined, np.append(0, end + 1)[:-1], end)
    return parse_times(numbers, MICROSECONDS)


def _take_correlations(events: list[Any]) -> Ints | None:
    """They differ for every launch, so they get a column and leave the shapes."""
    args = list(map(attrgetter("args"), events))
    values = list(map(getattr, args, repeat("correlation"), repeat(None)))
    if values.count(None) == len(values):
        return None
    correlation = np.full(len(events), -1)
    for row, value in enumerate(values):
        if value is not None:
            msgspec.structs.force_setattr(args[row], "correlation", None)
            if (digits := str(value)).isascii() and digits.isdigit() and len(digits) < 19:
                correlation[row] = int(digits)
    return correlation


def _shapes_and_threads(
    events: list[Any], wanted_args: tuple[str, ...], args_type: Any
) -> tuple[list[Shape], Ints, list[tuple[str, str]], Ints]:
    def values_of(args: Any) -> tuple[Any, ...]:
        if isinstance(args, args_type):
            return msgspec.structs.astuple(args)
        return args if isinstance(args, tuple) else ()

    def shape_of(phase: object, name: object, category: object, args: Any) -> Shape:
        pairs = zip(wanted_args, values_of(args), strict=False)
        kept = tuple((key, _text(value)) for key, value in pairs if value is not None)
        return Shape(_text(phase), _text(name), _text(category), kept)

    def hashable(fields: tuple[Any, ...]) -> tuple[Any, ...]:
        *plain, args = fields
        return *map(_text, plain), tuple(None if value is None else _text(value) for value in values_of(args))

    fields_of = attrgetter(*_SHAPE_FIELDS, "args")
    distinct, shapes, threads = (Codes[tuple[Any, ...]]() for _ in range(3))
    try:
        code = distinct.of(map(fields_of, events))
    except TypeError:  # a list or an object where a name was expected
        code = distinct.of(map(hashable, map(fields_of, events)))
    shape, thread = shapes.of(map(itemgetter(0, 1, 2, 5), distinct)), threads.of(map(itemgetter(3, 4), distinct))
    thread_ids = [(_text(pid), _text(tid)) for pid, tid in threads]
    return list(starmap(shape_of, shapes)), narrow(shape).take(code), thread_ids, narrow(thread).take(code)


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if type(value) is int or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    return "" if value is None else msgspec.json.encode(value).decode()


def _extras(document: bytes, shape: Ints, shapes: list[Shape]) -> tuple[Ints | None, list[Any]]:
    needed = bools(each.phase == "C" or each.phase in ASYNC_PHASES for each in shapes)
    if not needed.any():
        return None, []
    events, rows = _EXTRAS.decode(document), np.flatnonzero(needed[shape])
    extras: list[Any] = []
    for row, code in zip(rows.tolist(), shape[rows].tolist(), strict=True):
        event = events[row]
        if shapes[code].phase == "C":
            extras.append((event.id if isinstance(event.id, str) else None, msgspec.json.decode(event.args)))
        else:
            id2 = event.id2 if isinstance(event.id2, dict) else {}
            identity = event.id if event.id is not None else id2.get("local", id2.get("global"))
            extras.append((_text(event.scope), _text(identity), event.id is None and "local" in id2))
    extra = np.full(len(shape), -1)
    extra[rows] = np.arange(len(rows))
    return extra, extras
