"""The arguments that differ from one call to the next. Each gets a column, so that a trace keeps few kinds."""

from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from nntrace_cli.columns.arrays import Ints, ints
from nntrace_cli.ingest.byte_columns import distinct_ranges

SHAPE_KEYS = ("input_type_shape", "Input Dims", "output_type_shape")
# What ONNX Runtime says of its arena after each node.
MEMORY_KEYS = {"mem_bytes_in_use": "memory in use", "mem_in_use_peak": "memory peak", "mem_arena_held": "memory held"}
VARYING_KEYS = ("correlation", *SHAPE_KEYS, *MEMORY_KEYS)
ABSENT = msgspec.Raw()


class VaryingArguments(NamedTuple):
    """A row for each event. A column is None if no event has it, and -1 where one lacks it."""

    correlation: Ints | None
    shape: Ints | None  # a position in `shapes`
    shapes: list[bytes]
    memory: dict[str, Ints]

    def take(self, rows: Ints) -> "VaryingArguments":
        correlation, shape = (None if each is None else each[rows] for each in (self.correlation, self.shape))
        memory = {name: column[rows] for name, column in self.memory.items()}
        return VaryingArguments(correlation, shape, self.shapes, memory)


NONE_VARYING = VaryingArguments(None, None, [], {})


def varying_arguments(args: list[Any]) -> VaryingArguments:
    """Each of `args` has a field of raw JSON for each of `VARYING_KEYS`."""
    raws = attrgetter(*(f"varying{index}" for index in range(len(VARYING_KEYS))))
    # No JSON value holds a NUL, so it can separate them.
    joined = b"\0".join(chain(chain.from_iterable(map(raws, args)), [b""]))
    end = np.flatnonzero(np.frombuffer(joined, np.uint8) == 0).reshape(len(args), -1)
    start = np.append(0, end.ravel()[:-1] + 1).reshape(end.shape)
    numbers = {
        key: _numbers(joined, start[:, column], end[:, column])
        for column, key in enumerate(VARYING_KEYS)
        if key not in SHAPE_KEYS and (end[:, column] > start[:, column]).any()
    }
    memory = {name: numbers[key] for key, name in MEMORY_KEYS.items() if key in numbers}
    return VaryingArguments(numbers.get("correlation"), *_shapes(joined, start[:, 1], end[:, len(SHAPE_KEYS)]), memory)


def _shapes(joined: bytes, start: Ints, end: Ints) -> tuple[Ints | None, list[bytes]]:
    is_stated = end - start >= len(SHAPE_KEYS)
    if not is_stated.any():
        return None, []
    code, texts = distinct_ranges(joined, start, end)
    return np.where(is_stated, code, -1), [text.replace(b"\0", b"", 1) for text in texts]


def _numbers(joined: bytes, start: Ints, end: Ints) -> Ints:
    code, texts = distinct_ranges(joined, start, end)
    return ints(int(digits) if (digits := text.strip(b'"')).isdigit() and len(digits) < 19 else -1 for text in texts)[
        code
    ]
