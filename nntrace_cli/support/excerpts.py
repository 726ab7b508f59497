"""Blocks of input that are not read or copied until someone needs their bytes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class FilePart:
    """It unpickles as its bytes, so a worker reads them from the file and not from a pipe."""

    path: Path
    offset: int
    size: int

    def __bytes__(self) -> bytes:
        return _read(self.path, self.offset, self.size)

    def __len__(self) -> int:
        return self.size

    def __reduce__(self) -> tuple[Any, ...]:
        return _read, (self.path, self.offset, self.size)


type Excerpt = bytes | FilePart


def _read(path: Path, offset: int, size: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        data = file.read(size)
    if len(data) < size:
        raise OSError("it changed while it was being read")
    return data
