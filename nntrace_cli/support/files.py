"""Writing output files safely."""

import os
import re
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import BinaryIO

from nntrace_cli.support.errors import NntraceError

type PathLike = str | os.PathLike[str]


def real_path(path: PathLike) -> Path:
    """`Path.resolve` fails on a loop of links, and not with an OSError."""
    return Path(os.path.realpath(path))


def relative_path(path: PathLike, folder: PathLike) -> str:
    """Absolute if it is on another drive."""
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:
        return Path(path).absolute().as_posix()


@contextmanager
def replacing(output: PathLike) -> Iterator[BinaryIO]:
    """A file that replaces `output` once it is whole. "-" is standard output."""
    if output == "-":
        yield sys.stdout.buffer
        return
    try:
        if Path(output).exists() and not Path(output).is_file():  # a device or pipe must not be renamed over
            with Path(output).open("wb") as stream:
                yield stream
            return
        target = real_path(output)
        partial = target.with_name(f".nntrace-{secrets.token_hex(6)}.partial")
        try:
            with partial.open("xb") as stream:
                yield stream
            if target.exists():
                partial.chmod(target.stat().st_mode)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise NntraceError(f"{output}: cannot write: {error.strerror or error}.") from error


def stem_of(path: str) -> str:
    """Without any of its suffixes, as in `.pt.trace.json.gz`."""
    return re.sub(r"(\.[A-Za-z][\w-]*)+$", "", PurePath(path).name)
