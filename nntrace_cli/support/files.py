"""Writing output files safely."""

import os
import secrets
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from nntrace_cli.support.errors import NntraceError

PathLike: TypeAlias = str | os.PathLike[str]


def refuse_to_overwrite(output: PathLike, inputs: Iterable[PathLike]) -> None:
    for each in inputs:
        with suppress(OSError):  # what does not exist cannot be lost
            source = os.fstat(0) if each == "-" else Path(each).stat()
            if Path(output).is_file() and os.path.samestat(source, Path(output).stat()):
                raise NntraceError(f"{output}: the output is also an input. Choose another name.")


@contextmanager
def replacing(output: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[BinaryIO]:
    """A file that replaces `output` once it is whole, but never one of `inputs`. "-" is standard output."""
    if output == "-":
        yield sys.stdout.buffer
        return
    refuse_to_overwrite(output, inputs)
    try:
        if Path(output).exists() and not Path(output).is_file():  # a device or pipe must not be renamed over
            with Path(output).open("wb") as stream:
                yield stream
            return
        target = Path(os.path.realpath(output))  # `resolve` fails on a loop of links, and not with an OSError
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
