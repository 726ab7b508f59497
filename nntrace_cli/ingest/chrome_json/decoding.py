"""One block of valid JSON events to columns."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import repeat, starmap
from operator import add, attrgetter, is_, itemgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from nntrace_cli.columns.arrays import Bools, Codes, Ints, bools, narrow
from nntrace_cli.ingest.byte_columns import cut_out
from nntrace_cli.ingest.chrome_json.arguments import (
    ABSENT,
    NONE_VARYING,
    VARYING_KEYS,
    VaryingArguments,
    varying_arguments,
)
from nntrace_cli.ingest.chrome_json.folding import PLACEHOLDER, fold
from nntrace_cli.ingest.decimal_times import MICROSECONDS, Times, parse_times

ASYNC_PHASES = ("b", "e", "S", "F")
MEMORY_EVENT = "[memory]"  # PyTorch writes one for each allocation
_NO_TIME = msgspec.Raw(b"null")
_LEADING_COMMAS = re.compile(rb"[ \t\r\n,]*")
_FORM_FIELDS = ("ph", "name", "cat", "pid", "tid")


class EventForm(NamedTuple):
    """An event without its times or its thread."""

    phase: str
    name: str
    category: str
    args: tuple[tuple[str, str], ...]


class EventBlock(NamedTuple):
    forms: list[EventForm]
    form: Ints
    threads: list[tuple[str, str]]  # pid and tid as text, so that 7 and "7" agree
    thread: Ints
    start: Ints
    end: Ints  # before `start` if the event has no duration
    timed: Bools
    varying: VaryingArguments
    extra: Ints | None  # a code in `extras`
    extras: list[Any]  # an async event's identity, or the values of a counter or a memory event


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
    plain = {f"arg{index}": key for index, key in enumerate(wanted_args)}
    varying = {f"varying{index}": key for index, key in enumerate(VARYING_KEYS)}
    fields: list[Any] = [*((name, Any, None) for name in plain), *((name, msgspec.Raw, ABSENT) for name in varying)]
    args = msgspec.defstruct("Args", fields, rename=plain | varying, frozen=True, eq=False, gc=False)
    no_args = args()
    fields = [(name, Any, None) for name in _FORM_FIELDS]
    fields += [("ts", msgspec.Raw, _NO_TIME), ("dur", msgspec.Raw, _NO_TIME)]
    fields += [("args", args | list[msgspec.Raw] | str | float | bool | None, no_args)]
    return msgspec.json.Decoder(list[msgspec.defstruct("Event", fields, gc=False)]), no_args  # type: ignore[misc]


def decode(block: bytes, wanted_args: tuple[str, ...]) -> EventBlock | None:
    """None unless the block is nothing but whole, valid events with commas between."""
    decoder, no_args = _decoder(wanted_args)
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
        args = _arguments(events, no_args)
        varying = varying_arguments(args) if args else NONE_VARYING
        forms, form, threads, thread = _forms_and_threads(events, args, wanted_args)
        extra, extras = _extras(document, form, forms)
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
        return None

    has_length = any(each.phase == "X" for each in forms)
    duration = _times(list(map(attrgetter("dur"), events))) if has_length else None
    if folded:
        start = parse_times(folded.times, MICROSECONDS)
        form, thread = form.take(folded.original), thread.take(folded.original)
        duration = duration and Times._make(column[folded.original] for column in duration)
        varying, extra = varying.take(folded.original), None if extra is None else extra[folded.original]
    else:
        start = _times(list(map(attrgetter("ts"), events)))
    start_ns, timed = start.rounded(), start.usable
    end_ns = start_ns
    if duration:
        is_x = bools(each.phase == "X" for each in forms).take(form)
        stated = duration.usable & (duration.whole + duration.rest >= 0)
        end_ns = np.where(stated, start.plus(duration).rounded(), start_ns - 1)
        # A missing duration means "still running"; one that is there but no number is damage.
        for row in np.flatnonzero(is_x & ~duration.usable).tolist():
            timed[row] &= events[folded.original[row] if folded else row].dur is _NO_TIME
    return EventBlock(forms, form, threads, thread, start_ns, end_ns, timed, varying, extra, extras)


def _times(raws: list[msgspec.Raw]) -> Times:
    # No JSON value holds a NUL, so it can separate them.
    joined = b"\0".join([*raws, b""]).replace(b"null\0", b"nan\0")
    end = np.flatnonzero(np.frombuffer(joined, np.uint8) == 0)
    numbers: pa.Array = cut_out(joined, np.append(0, end + 1)[:-1], end)
    return parse_times(numbers, MICROSECONDS)


def _arguments(events: list[Any], no_args: Any) -> list[Any]:
    """Empty if no event has any."""
    args = list(map(attrgetter("args"), events))
    if set(map(type, args)) - {type(no_args)}:
        args = [each if isinstance(each, type(no_args)) else no_args for each in args]
    return [] if all(map(is_, args, repeat(no_args))) else args


def _forms_and_threads(
    events: list[Any], args: list[Any], wanted_args: tuple[str, ...]
) -> tuple[list[EventForm], Ints, list[tuple[str, str]], Ints]:
    def form_of(phase: object, name: object, category: object, *values: object) -> EventForm:
        kept = tuple((key, _text(value)) for key, value in zip(wanted_args, values, strict=False) if value is not None)
        return EventForm(_text(phase), _text(name), _text(category), kept)

    def rows() -> Iterator[tuple[Any, ...]]:
        fields = map(attrgetter(*_FORM_FIELDS), events)
        values_of = attrgetter(*(f"arg{index}" for index in range(len(wanted_args))), "arg0")  # always a tuple
        return map(add, fields, map(values_of, args)) if args else fields

    distinct, forms, threads = (Codes[tuple[Any, ...]]() for _ in range(3))
    try:
        code = distinct.of(rows())
    except TypeError:  # a list or an object where a name was expected
        code = distinct.of(tuple(None if each is None else _text(each) for each in row) for row in rows())
    form, thread = forms.of(row[:3] + row[5:] for row in distinct), threads.of(map(itemgetter(3, 4), distinct))
    thread_ids = [(_text(pid), _text(tid)) for pid, tid in threads]
    return list(starmap(form_of, forms)), narrow(form).take(code), thread_ids, narrow(thread).take(code)


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if type(value) is int or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    return "" if value is None else msgspec.json.encode(value).decode()


def _extras(document: bytes, form: Ints, forms: list[EventForm]) -> tuple[Ints | None, list[Any]]:
    needed = bools(each.phase == "C" or each.phase in ASYNC_PHASES or each.name == MEMORY_EVENT for each in forms)
    if not needed.any():
        return None, []
    events, rows = _EXTRAS.decode(document), np.flatnonzero(needed[form])
    extras: list[Any] = []
    for row, code in zip(rows.tolist(), form[rows].tolist(), strict=True):
        event = events[row]
        if forms[code].phase not in ASYNC_PHASES:
            extras.append((event.id if isinstance(event.id, str) else None, msgspec.json.decode(event.args)))
        else:
            id2 = event.id2 if isinstance(event.id2, dict) else {}
            identity = event.id if event.id is not None else id2.get("local", id2.get("global"))
            extras.append((_text(event.scope), _text(identity), event.id is None and "local" in id2))
    extra = np.full(len(form), -1)
    extra[rows] = np.arange(len(rows))
    return extra, extras
