"""Finding and cutting out text in a block of bytes, column-wise and without copying it."""

import numpy as np
import pyarrow as pa

from nntrace_cli.model.arrays import Bools, Column, Ints


def find_all(data: Column, needle: bytes, rarest: int = 0) -> Ints:
    """Where `needle` starts in an array of bytes. The search is quickest if its byte at `rarest` is a rare one."""
    last = len(data) - len(needle) + 1
    if last <= 0:
        return np.empty(0, np.int64)
    other = rarest - 1 if rarest else len(needle) - 1
    hits = data[rarest : last + rarest] == needle[rarest]
    hits &= data[other : last + other] == needle[other]
    found = np.flatnonzero(hits)
    return found[starts_with(data, found, needle)] if len(needle) > 2 else found


def starts_with(data: Column, at: Ints, prefix: bytes) -> Bools:
    rows = np.flatnonzero(data.take(at, mode="clip") == prefix[0])
    for offset in range(1, len(prefix)):
        rows = rows[data.take(at[rows] + offset, mode="clip") == prefix[offset]]
    found = np.zeros(len(at), np.bool_)
    found[rows] = True
    return found


def _with_gaps(block: bytes, start: Ints, end: Ints) -> pa.Array:
    """The ranges as the even elements of an array whose odd elements, the bytes between them, are null."""
    offsets = np.empty(2 * len(start) + 1, np.int32)
    offsets[0:-1:2], offsets[1::2] = start, end
    offsets[-1] = end[-1] if len(end) else 0
    validity = pa.py_buffer(b"\x55" * (len(start) // 4 + 1))
    return pa.Array.from_buffers(pa.binary(), 2 * len(start), [validity, pa.py_buffer(offsets), pa.py_buffer(block)])


def cut_out(block: bytes, start: Ints, end: Ints) -> pa.Array:
    """The bytes of ascending, disjoint ranges."""
    return _with_gaps(block, start, end).take(np.arange(0, 2 * len(start), 2, dtype=np.int32))


def distinct_ranges(block: bytes, start: Ints, end: Ints) -> tuple[Ints, list[bytes]]:
    """`distinct` of `cut_out`."""
    encoded = _with_gaps(block, start, end).dictionary_encode()
    return np.frombuffer(encoded.indices.buffers()[1], np.int32, len(encoded))[::2], encoded.dictionary.to_pylist()


def distinct(values: pa.Array) -> tuple[Ints, list[bytes]]:
    """A code for each value, and the distinct values. Python then only has to look at those."""
    encoded = values.dictionary_encode(null_encoding="encode")
    return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()


def text(data: bytes | None) -> str:
    return (data or b"").decode(errors="replace")
