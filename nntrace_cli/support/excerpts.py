"""Blocks of input that are not copied until someone needs their bytes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Excerpt:
    """It unpickles as bytes. If it is part of a plain file, the worker reads it from there, and not from a pipe."""

    parts: tuple[bytes | memoryview, ...]
    file: Path | None = None
    offset: int = 0

    def __bytes__(self) -> bytes:
        return b"".join(self.parts)

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    def __reduce__(self) -> tuple[Any, ...]:
        return (_read, (self.file, self.offset, len(self))) if self.file else (bytes, (bytes(self),))


def _read(path: Path, offset: int, size: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        data = file.read(size)
    if len(data) < size:
        raise OSError("it changed while it was being read")
    return data
