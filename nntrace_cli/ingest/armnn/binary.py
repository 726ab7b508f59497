"""Numbers and strings of the external profiling stream, in which nothing is aligned."""

import struct
from typing import Any, Literal, NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Column, Ints

type ByteOrder = Literal["<", ">"]

MAX_STRING_BYTES = 4096  # the most that a whole packet holds


class DamagedPacketError(Exception):
    """A length or an offset in a packet cannot be right."""


class Body(NamedTuple):
    """Bytes, and the byte order of the machine that wrote them."""

    data: bytes
    order: ByteOrder

    def fields(self, layout: str, offset: int) -> tuple[Any, ...]:
        if offset + struct.calcsize(self.order + layout) > len(self.data):
            raise DamagedPacketError
        return struct.unpack_from(self.order + layout, self.data, offset)

    def halves(self, offset: int) -> tuple[int, int]:
        """The high and low 16 bits of a word."""
        word: int = self.fields("I", offset)[0]
        return divmod(word, 1 << 16)

    def counted_string(self, offset: int) -> str:
        (length,) = self.fields("I", offset)
        if length > MAX_STRING_BYTES or offset + 4 + length > len(self.data):
            raise DamagedPacketError
        return self.terminated_string(offset + 4, length)

    def terminated_string(self, offset: int, longest: int = MAX_STRING_BYTES) -> str:
        return self.data[offset : offset + longest].partition(b"\0")[0].decode(errors="replace")

    def after_string(self, offset: int) -> int:
        length: int = self.fields("I", offset)[0]
        return offset + 4 + (length + 3) // 4 * 4

    def gather(self, width: int, offsets: Ints) -> Column:
        """The unsigned numbers of `width` bytes at many offsets. Eight bytes keep their bits, as an int64."""
        every_byte = np.ndarray(max(len(self.data) - width + 1, 0), f"{self.order}u{width}", self.data, strides=(1,))
        return every_byte[offsets].astype(np.int64)
