"""Opening a trace."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, BinaryIO

import msgspec

from nntrace_cli.attribute.attribution import Attribution, attribute
from nntrace_cli.attribute.profiling import profile_of
from nntrace_cli.ingest import stream
from nntrace_cli.ingest.registry import is_trace
from nntrace_cli.ingest.stream import PlainFile, Stream
from nntrace_cli.ingest.ticks import at_tick_rate
from nntrace_cli.ingest.wrappers import unwrap
from nntrace_cli.inputs.options import Progress
from nntrace_cli.model.options import ReadOptions
from nntrace_cli.model.profile import Profile
from nntrace_cli.model.timeline import Timeline
from nntrace_cli.support.errors import NoMatchError, TraceError
from nntrace_cli.support.escaping import encodable
from nntrace_cli.support.files import PathLike, real_path, stem_of
from nntrace_cli.support.parallel import map_ranges
from nntrace_cli.support.patterns import matcher

if TYPE_CHECKING:
    from nntrace_cli.analysis.recordings import Recordings

type Source = PathLike | BinaryIO

_LARGE_FILE_BYTES = 1 << 25


class LoadedTrace:
    def __init__(self, source: str, timeline: Timeline, options: ReadOptions, inputs: Sequence[PathLike] = ()) -> None:
        self.source, self.inputs = source, inputs
        self._in_ticks = timeline if timeline.counts_ticks else None  # for reading at another rate
        with errors_naming(source):
            timeline = at_tick_rate(timeline, options.tick_rate) if options.tick_rate else timeline
            _refuse_overflow(timeline)
            self.attribution = _attributed(source, timeline, options)

    @cached_property
    def profile(self) -> Profile:
        return profile_of(self.attribution, self.source)

    def with_options(self, options: ReadOptions) -> LoadedTrace:
        """As if it had been read with these."""
        if options == self.attribution.options:
            return self
        timeline = self.attribution.timeline if self._in_ticks is None else self._in_ticks
        return LoadedTrace(self.source, timeline, options, self.inputs)

    def require_timeline(self) -> None:
        self.require_slices()

    def require_slices(self) -> None:
        timeline = self.attribution.timeline
        if len(timeline):
            return
        if losses := self.profile.losses:
            remedy = f"{losses[0].message} {losses[0].remedy}"
        elif len(timeline.counters.time):
            remedy = "It has counters: see 'nntrace counters'."
        else:
            remedy = "Record while the model runs, with its marks on (on Android: atrace -a PACKAGE nnapi hal)."
        raise TraceError(f"{self.source}: this {timeline.format} trace has no slices. {remedy}")


def _attributed(source: str, timeline: Timeline, options: ReadOptions) -> Attribution:
    """A file's only model also goes by the file's name."""
    try:
        return attribute(timeline, options)
    except NoMatchError:
        if not is_named_by(source, options):
            raise
        whole = attribute(timeline, msgspec.structs.replace(options, model=None))
        if len(whole.models) != 1:
            raise
        return replace(whole, options=options)


def is_named_by(source: str, options: ReadOptions) -> bool:
    return options.model is not None and bool(matcher(options.model)(stem_of(source)))


class TraceSet:
    """The files of one call to `load`, each recording's together and in order."""

    def __init__(self, parts: list[LoadedTrace]) -> None:
        self.parts, self.inputs = parts, list(dict.fromkeys(each for part in parts for each in part.inputs))
        self.source = parts[0].source + (f" and {len(parts) - 1:,} more" if parts[1:] else "")

    @cached_property
    def recordings(self) -> Recordings:
        from nntrace_cli.analysis.recordings import Recordings  # it needs pandas

        return Recordings([each.attribution for each in self.parts], [each.profile for each in self.parts])

    def require_slices(self) -> None:
        for part in self.parts:
            part.require_slices()

    def require_timeline(self) -> None:
        for part in self.parts:
            part.require_timeline()


def those_that_match[Item, Read](
    sources: Iterable[Item], read: Callable[[Item], Read]
) -> tuple[list[Read], list[NoMatchError]]:
    """Among several files, a filter may leave nothing of some."""
    matching, misses = [], []
    for source in sources:
        try:
            matching.append(read(source))
        except NoMatchError as miss:
            misses.append(miss)
    if misses and not matching:
        raise misses[0]
    return matching, misses


def source_name(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        return "standard input" if source == "-" else encodable(os.fspath(source))
    if not hasattr(source, "read"):
        raise TypeError(f"expected one path or binary file, not {type(source).__name__}")
    return encodable(str(getattr(source, "name", "the stream")))


@contextmanager
def errors_naming(name: str) -> Iterator[None]:
    try:
        yield
    except TraceError as error:
        raise (NoMatchError if isinstance(error, NoMatchError) else TraceError)(f"{name}: {error}") from None
    except OSError as error:
        raise TraceError(f"{name}: {error.strerror or error}. Check the path.") from error


@contextmanager
def content_of(source: Source, progress: Progress | None = None) -> Iterator[Stream]:
    """With its wrappers off. Every error names the file."""
    name = source_name(source)
    with errors_naming(name), _opened(source) as file:
        path = plain_file(source)
        content = unwrap(_stream_of(file, path, partial(progress, name) if progress else lambda *_: None), is_trace)
        yield content
    if content.position > _LARGE_FILE_BYTES:  # the analysis leaves a core idle, and its result will need pandas
        Thread(target=import_module, args=["pandas"]).start()


def _opened(source: Source) -> AbstractContextManager[BinaryIO]:
    if not isinstance(source, str | os.PathLike):
        return nullcontext(source)
    if source == "-":
        return nullcontext(sys.stdin.buffer)
    if Path(source).is_dir():
        raise TraceError("this is a folder. Name a trace in it.")
    return Path(source).open("rb")


def plain_file(source: Source) -> Path | None:
    """A path at which another process would find the same bytes. Files of /proc and /sys claim to be empty."""
    if not isinstance(source, str | os.PathLike) or source == "-":
        return None
    path = real_path(source)
    return path if path.is_file() and path.stat().st_size and path.parts[1:3] != ("dev", "fd") else None


def _stream_of(file: BinaryIO, path: Path | None, progress: Callable[[int, int | None], object]) -> Stream:
    size = path.stat().st_size if path else None

    def chunks(done: int) -> Iterator[bytes]:
        while chunk := file.read(stream.BLOCK_BYTES):
            progress(done := done + len(chunk), size)
            yield chunk

    def chunks_from(position: int) -> Iterator[bytes]:
        progress(file.seek(position), size)
        return chunks(position)

    return Stream(chunks(0), PlainFile(path, size, chunks_from) if path and size else None)


def _refuse_overflow(timeline: Timeline) -> None:
    """Every total must fit in int64."""
    parts = map_ranges(lambda part: (timeline.end[part] - timeline.start[part]).sum(dtype=float), len(timeline))
    if sum(parts) >= 2.0**63:
        raise TraceError("its durations add up to more than 2^63 ns. Check the producer's clock and unit.")
