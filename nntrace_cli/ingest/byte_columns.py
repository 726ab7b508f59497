"""Finding and cutting out text in a block of bytes, column-wise and without copying it."""

from functools import reduce

import numpy as np
import pyarrow as pa

from nntrace_cli.columns.arrays import Bools, Column, Ints, join

_FITS_IN_CACHE = 1 << 17
_WORD = 8


def find_all(data: Column, needle: bytes, rarest: int = 0) -> Ints:
    """Where `needle` starts in an array of bytes. The search is quickest if its byte at `rarest` is a rare one."""
    other = rarest - 1 if rarest else len(needle) - 1
    parts = []
    for start in range(0, len(data) - len(needle) + 1, _FITS_IN_CACHE):
        stop = min(start + _FITS_IN_CACHE, len(data) - len(needle) + 1)
        hits = data[start + rarest : stop + rarest] == needle[rarest]
        if other != rarest:
            hits &= data[start + other : stop + other] == needle[other]
        parts.append(hits.nonzero()[0] + start)
    starts = join(parts)
    for offset in set(range(len(needle))) - {rarest, other}:
        matches = data[offset:].take(starts) == needle[offset]
        starts = starts if matches.all() else starts[matches]
    return starts


def next_from(places: Ints, start: Ints, missing: int) -> Ints:
    """The first of `places` at or after each start. Both ascend, which `interp` makes use of and `searchsorted` not.

    >>> next_from(np.array([3, 8]), start=np.array([0, 3, 4, 9]), missing=99).tolist()
    [3, 3, 8, 99]
    """
    places = np.append(places, [missing])
    position: Ints = np.ceil(np.interp(start, places, np.arange(len(places), dtype=float))).astype(np.intp)
    return places.take(position)


def words_at(block: bytes, at: Ints) -> Ints:
    """The eight bytes from each position as one integer, for `starts_with`. Past the end, they are zeros."""
    block = block.ljust(_WORD, b"\0")
    inside = np.minimum(at, len(block) - _WORD)
    words: Ints = np.ndarray(len(block) - _WORD + 1, "<u8", block, strides=(1,))[inside]
    words >>= (8 * (at - inside)).astype(np.uint64)
    return words


def starts_with(words: Ints, *prefixes: bytes) -> Bools:
    """Whether each starts with any of the prefixes, of which only the first eight bytes count."""
    matches = (
        words & np.uint64(256 ** len(each[:_WORD]) - 1) == np.uint64(int.from_bytes(each[:_WORD], "little"))
        for each in prefixes
    )
    is_any: Bools = reduce(np.logical_or, matches)
    return is_any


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


def coded_ranges(block: bytes, start: Ints, end: Ints) -> tuple[Ints, pa.Array]:
    """A code for each range, and the distinct ones."""
    encoded = _with_gaps(block, start, end).dictionary_encode()
    return np.frombuffer(encoded.indices.buffers()[1], np.int32, len(encoded))[::2], encoded.dictionary


def distinct_ranges(block: bytes, start: Ints, end: Ints) -> tuple[Ints, list[bytes]]:
    """`distinct` of `cut_out`."""
    code, texts = coded_ranges(block, start, end)
    return code, texts.to_pylist()


def distinct(values: pa.Array) -> tuple[Ints, list[bytes]]:
    """A code for each value, and the distinct values. Python then only has to look at those."""
    encoded = values.dictionary_encode(null_encoding="encode")
    return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()


def text(data: bytes | None) -> str:
    return (data or b"").decode(errors="replace")
