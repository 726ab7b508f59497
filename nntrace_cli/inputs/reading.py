"""Opening a trace."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import BinaryIO, TypeAlias, TypedDict

from nntrace_cli.attribute.attribution import Attribution, Filters, attribute
from nntrace_cli.ingest import stream
from nntrace_cli.ingest.registry import read_timeline
from nntrace_cli.model.timeline import Timeline
from nntrace_cli.runtimes.registry import WANTED_ARGS, label
from nntrace_cli.runtimes.user_rules import Rule, read_rules
from nntrace_cli.support.errors import NntraceError, TraceError
from nntrace_cli.support.files import PathLike
from nntrace_cli.support.parallel import map_ranges

Source: TypeAlias = PathLike | BinaryIO
Progress: TypeAlias = Callable[[str, int, int | None], None]  # the file's name, the bytes read, and its size if known

_LARGE_FILE_BYTES = 1 << 25


class Options(TypedDict, total=False):
    """The filters, which mean the same for every call."""

    warmup: int | None  # mark each model's first N inferences as warm-up
    model: str | None  # a pattern
    process: str | int | None  # a pid, or a pattern for the name
    inference_marker: str | None  # a pattern for the slices that are inferences
    rules: PathLike | None
    progress: Progress | None


def source_name(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        return "standard input" if source == "-" else os.fspath(source)
    return str(getattr(source, "name", "the stream"))


def opened(source: Source) -> AbstractContextManager[BinaryIO]:
    if not isinstance(source, str | os.PathLike):
        return nullcontext(source)
    if source == "-":
        return nullcontext(sys.stdin.buffer)
    if Path(source).is_dir():
        raise TraceError("this is a folder. Name a trace in it, or read them all with 'nntrace batch'.")
    return Path(source).open("rb")


def checked_options(options: Options) -> tuple[Filters, list[Rule]]:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    if (warmup := options.get("warmup") or 0) < 0:
        raise NntraceError("warmup must be 0 or more.")
    process = options.get("process")
    filters = Filters(warmup, options.get("model"), None if process is None else str(process))
    return filters, read_rules(path) if (path := options.get("rules")) else []


def read(source: Source, options: Options) -> Attribution:
    """Read, label and attribute. Every error names the file."""
    if not isinstance(source, str | os.PathLike) and not hasattr(source, "read"):
        raise TypeError(f"expected one path or binary file, not {type(source).__name__}")
    name = source_name(source)
    filters, rules = checked_options(options)
    try:
        with opened(source) as file:
            path = _plain_file(source)
            size = path.stat().st_size if path else None
            timeline = read_timeline(_chunks(file, name, size, options.get("progress")), WANTED_ARGS, path)
        _refuse_overflow(timeline)
        return attribute(*label(timeline, options.get("inference_marker"), rules), filters)
    except TraceError as error:
        raise TraceError(f"{name}: {error}") from None
    except OSError as error:
        raise TraceError(f"{name}: {error.strerror or error}. Check the path.") from error


def _plain_file(source: Source) -> Path | None:
    """A path at which another process would find the same bytes. Files of /proc and /sys claim to be empty."""
    if not isinstance(source, str | os.PathLike) or source == "-":
        return None
    path = Path(source).resolve()
    return path if path.is_file() and path.stat().st_size and path.parts[1:3] != ("dev", "fd") else None


def _chunks(file: BinaryIO, name: str, size: int | None, progress: Progress | None) -> Iterator[bytes]:
    done = 0
    while chunk := file.read(stream.BLOCK_BYTES):
        done += len(chunk)
        if progress:
            progress(name, done, size)
        yield chunk
    if done > _LARGE_FILE_BYTES:  # the analysis leaves a core idle, and its result will need pandas
        Thread(target=import_module, args=["pandas"]).start()


def _refuse_overflow(timeline: Timeline) -> None:
    """Every total must fit in int64."""
    parts = map_ranges(lambda part: (timeline.end[part] - timeline.start[part]).sum(dtype=float), len(timeline))
    if sum(parts) >= 2.0**63:
        raise TraceError("its durations add up to more than 2^63 ns. Check the producer's clock and unit.")
