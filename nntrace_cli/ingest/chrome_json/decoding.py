"""One block of valid JSON events to columns."""

from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np

from nntrace_cli.columns.arrays import Bools, Codes, Ints, bools, narrow, take_rows
from nntrace_cli.ingest.chrome_json.fields import Fields, VaryingArguments, as_array
from nntrace_cli.ingest.chrome_json.folding import PLACEHOLDER, fold
from nntrace_cli.ingest.decimal_times import MICROSECONDS, parse_times
from nntrace_cli.model.timeline import NPU_FLOW

ASYNC_PHASES = ("b", "e", "S", "F")
FLOW_PHASES = ("s", "f")
MEMORY_EVENT = "[memory]"  # PyTorch writes one for each allocation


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

    args: msgspec.Raw = msgspec.Raw(b"null")
    id: Any = None
    id2: Any = None
    scope: Any = None


_EXTRAS = msgspec.json.Decoder(list[_Extras])


def decode(block: bytes, wanted_args: tuple[str, ...]) -> EventBlock | None:
    """None unless the block is nothing but whole, valid events with commas between."""
    folded = fold(block)
    try:
        if folded:
            fields = Fields(folded.events, wanted_args)
            times = b"".join(fields.times("ts").to_pylist()).replace(b'"', b"")
            if fields.count != folded.distinct or times != PLACEHOLDER * fields.count:
                folded = None
        if not folded:
            fields = Fields(block, wanted_args)
        forms, form, threads, thread = _forms_and_threads(fields)
        varying, (extra, extras) = fields.varying(), _extras(folded.events if folded else block, form, forms)
    except msgspec.MsgspecError, UnicodeDecodeError, RecursionError:
        return None

    rows = folded.original if folded else slice(None)
    if folded:
        form, thread = form.take(folded.original), thread.take(folded.original)
        varying, extra = varying.take(folded.original), None if extra is None else extra[rows]
    start = parse_times(folded.times if folded else fields.times("ts"), MICROSECONDS)
    start_ns, timed = start.rounded(), start.usable
    end_ns = start_ns
    if any(each.phase == "X" for each in forms):
        texts = fields.times("dur")
        duration = take_rows(parse_times(texts, MICROSECONDS), rows)
        stated = duration.usable & (duration.whole + duration.rest >= 0)
        end_ns = np.where(stated, start.plus(duration).rounded(), start_ns - 1)
        # A missing duration means "still running"; one that is there but no number is damage.
        if (is_in_doubt := bools(each.phase == "X" for each in forms).take(form) & ~duration.usable).any():
            timed &= ~is_in_doubt | bools(each == b"nan" for each in texts.to_pylist())[rows]
    return EventBlock(forms, form, threads, thread, start_ns, end_ns, timed, varying, extra, extras)


def _forms_and_threads(fields: Fields) -> tuple[list[EventForm], Ints, list[tuple[str, str]], Ints]:
    (place, places), (event, events) = fields.threads_and_forms()
    forms, threads = Codes[EventForm](), Codes[tuple[str, str]]()
    form, thread = forms.of(map(_form_of, events)), threads.of(map(_thread_of, places))
    return list(forms), narrow(form).take(event), list(threads), narrow(thread).take(place)


@lru_cache(1 << 14)
def _form_of(text: bytes) -> EventForm:
    event = msgspec.json.decode(text)
    args = tuple((key, _text(value)) for key, value in event["args"].items() if value is not None)
    return EventForm(_text(event["ph"]), _text(event.get("name")), _text(event.get("cat")), args)


def _thread_of(text: bytes) -> tuple[str, str]:
    ids = msgspec.json.decode(text)
    return _text(ids["pid"]), _text(ids["tid"])


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if type(value) is int or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    return "" if value is None else msgspec.json.encode(value).decode()


def _extras(block: bytes, form: Ints, forms: list[EventForm]) -> tuple[Ints | None, list[Any]]:
    needed = bools(
        each.phase == "C" or each.phase in ASYNC_PHASES or each.category == NPU_FLOW or each.name == MEMORY_EVENT
        for each in forms
    )
    if not needed.any():
        return None, []
    events, rows = _EXTRAS.decode(as_array(block)), np.flatnonzero(needed[form])
    extras: list[Any] = []
    for row, code in zip(rows.tolist(), form[rows].tolist(), strict=True):
        event = events[row]
        if forms[code].phase not in (*ASYNC_PHASES, *FLOW_PHASES):
            extras.append((event.id if isinstance(event.id, str) else None, msgspec.json.decode(event.args)))
        else:
            id2 = event.id2 if isinstance(event.id2, dict) else {}
            identity = event.id if event.id is not None else id2.get("local", id2.get("global"))
            extras.append((_text(event.scope), _text(identity), event.id is None and "local" in id2))
    extra = np.full(len(form), -1)
    extra[rows] = np.arange(len(rows))
    return extra, extras
