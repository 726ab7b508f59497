"""Decoding a block of packets to columns."""

from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from google.protobuf.message import DecodeError
from ptars import HandlerPool

from nntrace_cli.ingest.byte_columns import distinct, text
from nntrace_cli.ingest.perfetto import schema
from nntrace_cli.model.arrays import Bools, Column, Ints
from nntrace_cli.model.diagnostics import Diagnostics, Note


class Messages:
    """Messages of one type, a column for each field. A field that none of them has may have no column."""

    def __init__(self, fields: dict[str, pa.Array], count: int) -> None:
        self._fields = fields
        self._count = count

    @classmethod
    def _of(cls, structs: pa.Array) -> "Messages":
        return cls({field.name: structs.field(field.name) for field in structs.type}, len(structs))

    def __len__(self) -> int:
        return self._count

    def __contains__(self, name: str) -> bool:
        return name in self._fields

    def has(self, name: str) -> Bools:
        if name not in self:
            return np.zeros(len(self), np.bool_)
        return np.asarray(self._fields[name].is_valid())

    def numbers(self, name: str, default: float = 0) -> Column:
        if name not in self:
            return np.broadcast_to(default, len(self))
        return np.asarray(self._fields[name].fill_null(default))

    def texts(self, name: str) -> tuple[Ints, list[str]]:
        """A code for each message, and the texts; an absent one is empty."""
        if name not in self:
            return np.zeros(len(self), np.int32), [""]
        codes, values = distinct(self._fields[name])
        return codes, list(map(text, values))

    def payloads(self, name: str) -> dict[int, bytes]:
        """The bytes of a rare field, by row."""
        rows = np.flatnonzero(self.has(name))
        return dict(zip(rows.tolist(), self._fields[name].take(rows).to_pylist(), strict=True)) if len(rows) else {}

    def parsed(self, name: str, message_type: str, notes: Diagnostics) -> dict[int, Any]:
        """The messages of a rare field, by row."""
        messages = {}
        for row, payload in self.payloads(name).items():
            try:
                messages[row] = schema.parse(message_type, payload)
            except DecodeError:
                notes.add(Note.BAD_EVENT)
        return messages

    def take(self, rows: Ints) -> "Messages":
        """`rows` ascend."""
        if len(rows) == len(self):
            return self
        return Messages({name: column.take(rows) for name, column in self._fields.items()}, len(rows))

    def child(self, name: str) -> "Messages":
        """A message field. Where it is absent, so are its own fields."""
        if name not in self:
            return Messages({}, len(self))
        structs = self._fields[name]
        return Messages(dict(zip([field.name for field in structs.type], structs.flatten(), strict=True)), len(self))

    def repeated(self, name: str) -> tuple[Ints, "Messages"]:
        """Each element's row, and the elements. Scalars are the one field of theirs, under the same name."""
        if name not in self:
            return np.empty(0, np.int64), Messages({}, 0)
        lists = self._fields[name]
        elements = lists.flatten()
        owner = np.asarray(lists.value_parent_indices())
        return owner, self._of(elements) if pa.types.is_struct(elements.type) else Messages(
            {name: elements}, len(owner)
        )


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
    except (DecodeError, ValueError):
        return None
    return Messages({"packet": batch["packet"]}, 1).repeated("packet")[1] if used and batch else Messages({}, 0)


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
