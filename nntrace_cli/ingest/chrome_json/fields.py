"""The fields of a block's events, as ranges of bytes.

Touching each field of each event from Python costs more than parsing it. So the events are decoded to raw fields, and
encoded again in a fixed order, with a NUL between the groups of fields. No JSON holds a NUL, so numpy can find them.

>>> fields = Fields(b'{"name":"a","args":{"x":1,"correlation":7},"ts":5},{"ts":6,"name":"a"}', ())
>>> fields.times("ts").to_pylist(), fields.threads_and_forms()[1][0].tolist(), fields.varying().correlation.tolist()
([b'5', b'6'], [0, 0], [7, -1])
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nntrace_cli.columns.arrays import Ints, bools, ints
from nntrace_cli.ingest.byte_columns import coded_ranges, cut_out, distinct, distinct_ranges
from nntrace_cli.ingest.chrome_json.repair import EVENT_START

# What ONNX Runtime says of its arena after each node.
MEMORY_KEYS = {"mem_bytes_in_use": "memory in use", "mem_in_use_peak": "memory peak"}
_SHAPE_KEYS = ("input_type_shape", "Input Dims", "output_type_shape")
_GROUPS = ("ts", "dur", "form", "correlation", "shapes", "memory")

_NUL, _NO_TIME, _NULL = msgspec.Raw(b"\0"), msgspec.Raw(b"nan"), msgspec.Raw(b"null")
# It looks like the end of one event and the start of the next. Decoding what lies before it proves that it is.
BOUNDARY = re.compile(rb"\}(?=\s*+,?\s*+%b)" % EVENT_START.encode())
_LEADING_COMMAS = re.compile(rb"[ \t\r\n,]*")
_PIECE_BYTES = 1 << 17
_ENCODER = msgspec.json.Encoder()
_SEPARATOR_BYTES = len(b',"~0":')

type Coded = tuple[Ints, list[bytes]]  # a code for each event, and the distinct JSON objects


class VaryingArguments(NamedTuple):
    """Those that differ from call to call, and so belong in no kind. None if no event has one; else -1 for a lack."""

    correlation: Ints | None
    shape: Ints | None  # a position in `shapes`
    shapes: list[bytes]
    memory: dict[str, Ints]

    def take(self, rows: Ints) -> VaryingArguments:
        correlation, shape = (None if each is None else each[rows] for each in (self.correlation, self.shape))
        memory = {name: column[rows] for name, column in self.memory.items()}
        return VaryingArguments(correlation, shape, self.shapes, memory)


@cache
def _decoder(wanted_args: tuple[str, ...]) -> tuple[msgspec.json.Decoder[list[Any]], Any]:
    """A decoder that skips every field and argument that nobody reads, and the empty arguments."""

    def struct(name: str, fields: list[Any]) -> Any:
        keys = {f"field{index}": each[0] for index, each in enumerate(fields)}
        listed: list[Any] = [(key, *each[1:]) for key, each in zip(keys, fields, strict=True)]
        return msgspec.defstruct(
            name,
            listed,
            rename=keys,
            frozen=name == "Args",
            gc=False,
        )

    def group(keys: Iterable[str], default: object = msgspec.UNSET) -> list[Any]:
        return [(key, msgspec.Raw, default) for key in keys]

    ends = [group([f"~{index}"], _NUL) for index in range(len(_GROUPS))]
    args = struct(
        "Args",
        [
            *group(wanted_args),
            *ends[2],
            *group(["correlation"]),
            *ends[3],
            *group(_SHAPE_KEYS),
            *ends[4],
            *group(MEMORY_KEYS),
            *ends[5],
        ],
    )
    times = [*group(["ts"], _NO_TIME), *ends[0], *group(["dur"], _NO_TIME), *ends[1]]
    any_args = ("args", args | list[msgspec.Raw] | str | float | bool | None, args())
    thread, phase = group(("pid", "tid"), _NULL), group(["ph"], _NULL)
    event = struct("Event", [*times, *thread, *phase, *group(("name", "cat")), any_args])
    return msgspec.json.Decoder(list[event]), args()  # type: ignore[valid-type]


def pieces_of(block: bytes, size: int) -> Iterator[memoryview]:
    """Each of about `size` bytes. They end with an event, unless one only looks like a boundary."""
    start = 0
    while boundary := BOUNDARY.search(block, start + size):
        yield memoryview(block)[start : boundary.end()]
        start = boundary.end()
    yield memoryview(block)[start:]


def as_array(events: bytes | memoryview) -> bytes:
    return b"".join([b"[", events[_LEADING_COMMAS.match(events).end() :], b"]"])  # type: ignore[union-attr]


def _encoded(piece: memoryview, wanted_args: tuple[str, ...]) -> tuple[bytes, Ints]:
    """Each event with a line end after it, and where the NULs are."""
    decoder, no_args = _decoder(wanted_args)
    events = decoder.decode(as_array(piece))
    for _ in range(2):
        text = _ENCODER.encode_lines(events)
        if len(nuls := np.flatnonzero(np.frombuffer(text, np.uint8) == 0)) == len(events) * len(_GROUPS):
            return text, nuls
        for event in events:  # some have arguments that are no object
            if not isinstance(getattr(event, field := event.__struct_fields__[-1]), type(no_args)):
                setattr(event, field, no_args)
    raise msgspec.ValidationError("an event has the key of a separator")


class Fields:
    def __init__(self, events: bytes, wanted_args: tuple[str, ...]) -> None:
        """From events with commas between. Small pieces stay in the processor's cache."""
        try:
            pieces = [_encoded(piece, wanted_args) for piece in pieces_of(events, _PIECE_BYTES)]
        except msgspec.DecodeError:  # a cut may have fallen inside an event
            pieces = [_encoded(memoryview(events), wanted_args)]
        texts, nuls = zip(*pieces, strict=True)
        self._text = b"".join(texts)
        offsets = np.cumsum([0, *map(len, texts[:-1])])
        end = np.concatenate([own + offset for own, offset in zip(nuls, offsets, strict=True)])
        self.count = len(end) // len(_GROUPS)
        self._end = end.reshape(-1, len(_GROUPS)) - _SEPARATOR_BYTES
        self._start = np.append([-len(b"}}\n")], end + 1)[:-1].reshape(self._end.shape)

    def _range(self, group: str, skipped: bytes = b"") -> tuple[Ints, Ints]:
        column = _GROUPS.index(group)
        return np.minimum(self._start[:, column] + len(skipped), self._end[:, column]), self._end[:, column]

    def times(self, key: str) -> pa.Array:
        """`nan` where there is none."""
        return cut_out(self._text, *self._range(key, b'}}\n{"ts":' if key == "ts" else b',"dur":'))

    def threads_and_forms(self) -> tuple[Coded, Coded]:
        """Each event's pid and tid; and the rest of it, without its times and its varying arguments."""
        code, texts = coded_ranges(self._text, *self._range("form", b","))
        halves = pc.split_pattern(texts, b',"ph":', max_splits=1).flatten()
        (thread, threads), (form, forms) = (distinct(halves.take(np.arange(at, len(halves), 2))) for at in (0, 1))
        # With no wanted arguments, the range ends just before their opening brace.
        closed = [b'{"ph":%b%b}}' % (text, b"{" if text.endswith(b'"args":') else b"") for text in forms]
        return (thread.take(code), [b"{%b}" % each for each in threads]), (form.take(code), closed)

    def varying(self) -> VaryingArguments:
        correlation = shape = None
        shapes, memory = [], {}
        if coded := self._distinct("correlation", b',"correlation":'):
            correlation = ints(map(_whole_number, coded[1]))[coded[0]]
        if coded := self._distinct("shapes", b","):
            shapes = coded[1]
            shape = np.where(bools(coded[1])[coded[0]], coded[0], -1)
        if coded := self._distinct("memory", b","):
            figures = zip(*map(_memory_figures, coded[1]), strict=True)
            memory = {name: ints(each)[coded[0]] for name, each in zip(MEMORY_KEYS.values(), figures, strict=True)}
        return VaryingArguments(correlation, shape, shapes, memory)

    def _distinct(self, group: str, skipped: bytes) -> tuple[Ints, list[bytes]] | None:
        start, end = self._range(group, skipped)
        return distinct_ranges(self._text, start, end) if (end > start).any() else None


@lru_cache(1 << 14)
def _memory_figures(members: bytes) -> tuple[int, ...]:
    stated = msgspec.json.decode(b"{%b}" % members, type=dict[str, msgspec.Raw])
    return tuple(_whole_number(bytes(stated.get(key, b""))) for key in MEMORY_KEYS)


def _whole_number(raw: bytes) -> int:
    return int(digits) if (digits := raw.strip(b'"')).isdigit() and len(digits) < 19 else -1
