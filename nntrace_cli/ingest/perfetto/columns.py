"""Decoding a block of packets to columns."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from google.protobuf.message import DecodeError
from ptars import HandlerPool

from nntrace_cli.columns.arrays import Bools, Column, Ints, narrow, ranges
from nntrace_cli.ingest.byte_columns import distinct, text
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.ingest.perfetto import schema
from nntrace_cli.model.diagnostics import Diagnostics


class _Field(NamedTuple):
    """One field of many messages, in numpy's terms, which are cheap to pass between processes."""

    present: Bools | None  # None if all have it
    values: Column | None = None  # numbers, codes in `distinct`, or where each list starts and the last one ends
    distinct: list[bytes] | None = None
    inner: Messages | None = None  # the messages, or the elements of the lists


class Messages:
    """Messages of one type, a column for each field. A field that none of them has may have no column."""

    def __init__(self, fields: dict[str, _Field], count: int) -> None:
        self._fields = fields
        self._count = count

    def __len__(self) -> int:
        return self._count

    def __contains__(self, name: str) -> bool:
        return name in self._fields

    def has(self, name: str) -> Bools:
        present = self._fields[name].present if name in self else None
        return np.full(len(self), name in self) if present is None else present

    def numbers(self, name: str, default: float = 0) -> Column:
        present, values, *_ = self._fields.get(name, _ABSENT)
        if values is None:
            return np.broadcast_to(default, len(self))
        values = values if values.dtype.kind == "f" else values.astype(np.int64, copy=False)
        return values if present is None or default == 0 else np.where(present, values, default)

    def texts(self, name: str) -> tuple[Ints, list[str]]:
        """A code for each message, and the texts; an absent one is empty."""
        _, codes, distinct, _ = self._fields.get(name, _ABSENT)
        if codes is None or not distinct:
            return np.zeros(len(self), np.int32), [""]
        return codes.astype(np.int32), list(map(text, distinct))

    def payloads(self, name: str) -> dict[int, bytes]:
        """The bytes of a rare field, by row."""
        _, codes, distinct, _ = self._fields.get(name, _ABSENT)
        if codes is None or not distinct:
            return {}
        rows = np.flatnonzero(self.has(name))
        return dict(zip(rows.tolist(), map(distinct.__getitem__, codes[rows].tolist()), strict=True))

    def parsed(self, name: str, message_type: str, notes: Diagnostics) -> dict[int, Any]:
        """The messages of a rare field, by row."""
        messages = {}
        for row, payload in self.payloads(name).items():
            try:
                messages[row] = schema.parse(message_type, payload)
            except DecodeError:
                notes.add(ReadNote.BAD_EVENT)
        return messages

    def take(self, rows: Ints) -> Messages:
        """`rows` ascend."""
        if len(rows) == len(self):
            return self
        return Messages({name: _taken(field, rows) for name, field in self._fields.items()}, len(rows))

    def child(self, name: str) -> Messages:
        """A message field. Where it is absent, so are its own fields."""
        inner = self._fields.get(name, _ABSENT).inner
        return Messages({}, len(self)) if inner is None else inner

    def repeated(self, name: str) -> tuple[Ints, Messages]:
        """Each element's row, and the elements."""
        rows = np.repeat(np.arange(len(self)), self.lengths(name)) if name in self else np.empty(0, np.int64)
        return rows, self.elements(name)

    def lengths(self, name: str) -> Ints:
        """Of a repeated field."""
        bounds = self._fields.get(name, _ABSENT).values
        return np.zeros(len(self), np.int64) if bounds is None else np.diff(bounds)

    def elements(self, name: str) -> Messages:
        """Of a repeated field. Scalars are the one field of theirs, under the same name."""
        elements = self._fields.get(name, _ABSENT).inner
        return Messages({}, 0) if elements is None else elements


_ABSENT = _Field(None)


def _taken(field: _Field, rows: Ints) -> _Field:
    present, values, distinct, inner = field
    present = None if present is None else present.take(rows)
    if inner is None:
        return _Field(present, None if values is None else values.take(rows), distinct)
    if values is None:
        return _Field(present, inner=inner.take(rows))
    low, high = values.take(rows), values.take(rows + 1)
    return _Field(present, np.append([0], np.cumsum(high - low)), None, inner.take(ranges(low, high)))


def _messages(structs: pa.Array) -> Messages:
    names = [field.name for field in structs.type]
    return Messages(dict(zip(names, map(_field, names, structs.flatten(), strict=True), strict=True)), len(structs))


def _field(name: str, column: pa.Array) -> _Field:
    present = np.asarray(column.is_valid()) if column.null_count else None
    if pa.types.is_struct(column.type):
        return _Field(present, inner=_messages(column))
    if pa.types.is_list(column.type):
        elements, bounds = column.flatten(), np.append([0], np.cumsum(column.value_lengths().fill_null(0)))
        is_scalar = not pa.types.is_struct(elements.type)
        inner = Messages({name: _field(name, elements)}, len(elements)) if is_scalar else _messages(elements)
        return _Field(present, bounds, inner=inner)
    if pa.types.is_binary(column.type):
        codes, texts = distinct(column)
        return _Field(present, narrow(codes), [each or b"" for each in texts])
    values = np.asarray(column.fill_null(0))
    return _Field(present, values if values.dtype.kind == "f" else narrow(values))


def machine_prefix(machine_id: int) -> str:
    """Another machine has its own pids and tids."""
    return f"{machine_id}:" if machine_id else ""


def decode(block: bytes) -> Messages | None:
    """The packets of a block, or None if any is damaged."""
    try:
        # ptars spends time on every declared field of every row, and panics at absurd lengths. A quick first parse,
        # which merges all packets into one, checks the block and shows which fields it uses.
        used = _fields_in(schema.parse("Trace", block, merging=True))
        batch = _handler(frozenset(used)).list_to_record_batch([block]) if used else None
    except DecodeError, ValueError:
        return None
    return _messages(batch["packet"].flatten()) if batch is not None else Messages({}, 0)


def _fields_in(message: Any) -> set[str]:
    names = set()
    for field, value in message.ListFields():
        names.add(field.full_name)
        if field.message_type:
            # Arrow has no struct without fields.
            names |= _fields_in(value) or {field.message_type.fields[0].full_name}
    return names


@lru_cache(64)
def _handler(fields: frozenset[str]) -> Any:
    trace = schema.pool_of(schema.describe(only=fields)).FindMessageTypeByName("Trace")
    return HandlerPool([trace.file]).get_for_message(trace)
