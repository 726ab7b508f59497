"""Perfetto's protobuf traces."""

from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.formats import Format
from nntrace_cli.ingest.perfetto.framing import recognises
from nntrace_cli.ingest.stream import Stream


def _read(stream: Stream, builder: TimelineBuilder) -> None:
    from nntrace_cli.ingest.perfetto.reader import read  # protobuf takes a while to import

    read(stream, builder)


FORMAT = Format("perfetto", recognises, _read)
