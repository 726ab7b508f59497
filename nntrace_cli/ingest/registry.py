"""The formats, and choosing among them by content."""

from collections.abc import Collection, Iterable

import pyarrow

from nntrace_cli.ingest import armnn, chrome_json, perfetto, systrace, systrace_html
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.formats import HEAD_BYTES, Format
from nntrace_cli.ingest.stream import Stream
from nntrace_cli.ingest.wrappers import unwrap
from nntrace_cli.model.diagnostics import Note
from nntrace_cli.model.errors import TraceError
from nntrace_cli.model.timeline import Timeline

# The first to recognise a file reads it.
FORMATS = (
    armnn.STREAM_FORMAT,
    perfetto.FORMAT,
    armnn.JSON_FORMAT,
    armnn.REPORT_FORMAT,
    chrome_json.FORMAT,
    systrace_html.FORMAT,
    systrace.FORMAT,
)


def read_timeline(chunks: Iterable[bytes], wanted_args: Collection[str] = ()) -> Timeline:
    stream = unwrap(Stream(chunks), lambda member: _format_of(member) is not None)
    chosen = _format_of(stream)
    if chosen is None:
        raise TraceError(_why_unknown(stream))
    builder = TimelineBuilder(wanted_args)
    chosen.read(stream, builder)
    if stream.cut and Note.FILE_CUT not in builder.diagnostics.counts:
        builder.diagnostics.add(Note.FILE_CUT)
    pyarrow.default_memory_pool().release_unused()
    return builder.build(chosen.name)


def _format_of(stream: Stream) -> Format | None:
    head = stream.peek(HEAD_BYTES)
    return next((each for each in FORMATS if each.recognises(head)), None)


def _why_unknown(stream: Stream) -> str:
    head = stream.peek(HEAD_BYTES).strip()
    if stream.cut:
        return "the compressed file is cut short before any whole event. Copy the whole file."
    if not head:
        return "the file is empty. A profiler writes nothing if its process dies before the profile is ended."
    if head.startswith((b"# Session: ", b"# Graph ")):
        return "this is onert's summary table. Use the .chrome.json file beside it."
    if head.startswith(b"version https://git-lfs"):
        return "this is a Git LFS pointer. Run 'git lfs pull' to get the trace."
    return (
        f"not a trace (it starts with {head[:16]!r}). Give systrace or atrace text, a Perfetto trace, "
        "Chrome JSON, or Arm NN profiler output."
    )
