"""What a reader offers."""

from collections.abc import Callable
from dataclasses import dataclass

from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.stream import Stream

HEAD_BYTES = 1 << 18


@dataclass(frozen=True)
class Format:
    """One line of the registry. A file that is recognised but broken fails in its reader, with a `TraceError`."""

    name: str
    recognises: Callable[[bytes], object]  # given the first `HEAD_BYTES`, with wrappers taken off
    read: Callable[[Stream, TimelineBuilder], None]
    # A stricter test, for picking a trace from among other files, where `recognises` also takes some that are none.
    confirms: Callable[[bytes], object] = lambda head: True
