"""Bytes from a file, a pipe or a wrapper, read once from start to end."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from nntrace_cli.support.errors import TraceError
from nntrace_cli.support.excerpts import Excerpt, FilePart
from nntrace_cli.support.limits import MAX_RECORD_BYTES, MIB

# Large enough to hide the cost of each kernel call, small enough to stay in the processor's cache.
BLOCK_BYTES = 4 * MIB
_WINDOWS_PER_BLOCK = 128


class PlainFile(NamedTuple):
    """The file whose own bytes a stream's chunks are."""

    path: Path
    size: int
    chunks_from: Callable[[int], Iterator[bytes]]


class Stream:
    """Chunks of bytes, with look-ahead."""

    def __init__(self, chunks: Iterable[bytes], file: PlainFile | None = None) -> None:
        self._file = file
        self._chunks = iter(chunks)
        self._held: deque[bytes] = deque()
        self.position = 0
        self.cut = False  # set by a wrapper whose data stops early

    def __iter__(self) -> Iterator[bytes]:
        while block := self.read():
            yield block

    def read(self, size: int | None = None) -> bytes:
        """The next `size` bytes; fewer come only at the end. Without a size, a block or somewhat less."""
        missing = BLOCK_BYTES if size is None else size
        # Taking a short block brings the blocks back in step with the chunks, which then need no copying.
        slack = BLOCK_BYTES // 2 if size is None else 0
        parts = []
        while missing > slack:
            if (chunk := self._held.popleft() if self._held else next(self._chunks, None)) is None:
                break
            if len(chunk) > missing:
                self._held.appendleft(chunk[missing:])
            parts.append(chunk[:missing])
            missing -= len(chunk)
        data = b"".join(parts)
        self.position += len(data)
        return data

    def unread(self, data: bytes) -> None:
        self._held.appendleft(data)
        self.position -= len(data)

    def peek(self, size: int) -> bytes:
        data = self.read(size)
        self.unread(data)
        return data

    def more(self, held: bytes, record: str, *, is_dense: bool = False) -> bytes:
        """The next block, for a caller that holds part of a `record`. Blocks grow with it, to keep the cost linear.

        A dense format takes many times its size to decode, so it gets half a block.
        """
        if len(held) > MAX_RECORD_BYTES:
            place = self.position - len(held)
            raise TraceError(f"byte {place:,}: {record} is longer than the limit of {MAX_RECORD_BYTES // MIB} MiB.")
        size = min(len(held), MAX_RECORD_BYTES + 1 - len(held))
        return self.read(size if size > BLOCK_BYTES else (BLOCK_BYTES + 1) // 2 if is_dense else None)

    def excerpt(self, data: bytes, size: int) -> Excerpt:
        """The first `size` bytes of `data`, which was read last."""
        return FilePart(self._file.path, self.position - len(data), size) if self._file else data[:size]

    def unread_block(self, last_end: Callable[[bytes], int]) -> FilePart | None:
        """Pass over a block of whole records, reading only enough of its end for `last_end` to find where to cut.

        None if that takes more: this is no plain file, it is nearly over, or the records are long.
        """
        file, window = self._file, BLOCK_BYTES // _WINDOWS_PER_BLOCK
        start, window_start = self.position, self.position + BLOCK_BYTES - window
        if not file or start + BLOCK_BYTES >= file.size:
            return None
        if not (cut := last_end(bytes(FilePart(file.path, window_start, window)))):
            return None
        self.position = window_start + cut
        self._held.clear()
        self._chunks = file.chunks_from(self.position)
        return FilePart(file.path, start, self.position - start)

    def whole_lines(self) -> Iterator[bytes]:
        return map(bytes, self.line_blocks())

    def line_blocks(self) -> Iterator[Excerpt]:
        """Blocks that end with a newline, but for the last if the input does not."""
        while part := self.unread_block(_end_of_lines):
            yield part
        rest = b""
        while block := self.more(rest, "a line"):
            if cut := _end_of_lines(block):
                yield b"".join([rest, memoryview(block)[:cut]])
            rest = block[cut:] if cut else rest + block
        if rest:
            yield rest


def _end_of_lines(block: bytes) -> int:
    return block.rfind(b"\n") + 1
