"""Bytes from a file, a pipe or a wrapper, read once from start to end."""

from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

from nntrace_cli.support.errors import TraceError
from nntrace_cli.support.excerpts import Excerpt
from nntrace_cli.support.limits import MAX_RECORD_BYTES, MIB

# Large enough to hide the cost of each kernel call, small enough to stay in the processor's cache.
BLOCK_BYTES = 4 * MIB


class Stream:
    """Chunks of bytes, with look-ahead."""

    def __init__(self, chunks: Iterable[bytes], file: Path | None = None) -> None:
        self._file = file  # if the chunks are that file's own bytes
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

    def more(self, held: bytes, record: str) -> bytes:
        """The next block, for a caller that holds part of a `record`. Blocks grow with it, to keep the cost linear."""
        if len(held) > MAX_RECORD_BYTES:
            place = self.position - len(held)
            raise TraceError(f"byte {place:,}: {record} is longer than the limit of {MAX_RECORD_BYTES // MIB} MiB.")
        size = min(len(held), MAX_RECORD_BYTES + 1 - len(held))
        return self.read(size if size > BLOCK_BYTES else None)

    def excerpt(self, *parts: bytes | memoryview, before: bytes = b"") -> Excerpt:
        """The bytes that were read last, but for those of `before`."""
        return Excerpt(parts, self._file, self.position - len(before) - sum(map(len, parts)))

    def whole_lines(self) -> Iterator[bytes]:
        return map(bytes, self.line_blocks())

    def line_blocks(self) -> Iterator[Excerpt]:
        """Blocks that end with a newline, but for the last if the input does not."""
        rest = b""
        while block := self.more(rest, "a line"):
            cut = block.rfind(b"\n") + 1
            if cut:
                yield self.excerpt(rest, memoryview(block)[:cut], before=block[cut:])
            rest = block[cut:] if cut else rest + block
        if rest:
            yield self.excerpt(rest)
