"""The formats, and choosing among them by content."""

import re
from collections.abc import Collection, Iterable

import pyarrow

from nntrace_cli.ingest import armnn, chrome_json, etdump, perfetto, systrace, systrace_html
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.formats import HEAD_BYTES, Format
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.ingest.refusals import XPLANE, explain_lookalike
from nntrace_cli.ingest.stream import Stream
from nntrace_cli.ingest.summaries.registry import SUMMARY_FORMATS
from nntrace_cli.ingest.wrappers import unwrap
from nntrace_cli.model.timeline import Timeline
from nntrace_cli.support.errors import TraceError

# The first to recognise a file reads it.
FORMATS = (
    etdump.FORMAT,
    armnn.STREAM_FORMAT,
    perfetto.FORMAT,
    armnn.JSON_FORMAT,
    armnn.REPORT_FORMAT,
    chrome_json.FORMAT,
    systrace_html.FORMAT,
    systrace.FORMAT,
)
_OTHER_ARCHIVE = re.compile(rb".{257}ustar(\x0000|  \x00)|\xfd7zXZ\x00|BZh[1-9]1AY|7z\xbc\xaf", re.DOTALL)


def read_timeline(chunks: Iterable[bytes], wanted_args: Collection[str] = ()) -> Timeline:
    return read_content(unwrap(Stream(chunks), is_trace), wanted_args)


def read_content(stream: Stream, wanted_args: Collection[str]) -> Timeline:
    """From a stream whose wrappers are off."""
    chosen = _format_of(stream)
    if chosen is None:
        raise TraceError(_why_unknown(stream))
    builder = TimelineBuilder(wanted_args)
    chosen.read(stream, builder)
    if stream.cut:
        builder.note_once(ReadNote.FILE_CUT)
    pyarrow.default_memory_pool().release_unused()
    return builder.build(chosen.name)


def _format_of(stream: Stream) -> Format | None:
    head = stream.peek(HEAD_BYTES)
    if _OTHER_ARCHIVE.match(head) or XPLANE.match(head):  # a tar's members would pass for one long text
        return None
    return next((each for each in FORMATS if each.recognises(head)), None)


def is_trace(member: Stream) -> bool:
    """Whether it looks like one, among files that may be anything."""
    chosen = _format_of(member)
    return chosen is not None and bool(chosen.confirms(member.peek(HEAD_BYTES)))


def _why_unknown(stream: Stream) -> str:
    if _OTHER_ARCHIVE.match(stream.peek(HEAD_BYTES)):
        return "this is a tar, xz, bzip2 or 7z archive. Unpack it; gzip, zstd and zip are read as they are."
    if XPLANE.match(stream.peek(HEAD_BYTES)):
        return "this is an XPlane profile of JAX or TensorFlow. Give the .trace.json.gz beside it."
    head = stream.peek(HEAD_BYTES).strip()
    if stream.cut:
        return "the compressed file is cut short before any whole event. Copy the whole file."
    if not head:
        return "the file is empty. A profiler writes nothing if its process dies before the profile is ended."
    return explain_lookalike(head) or (
        f"not a trace (it starts with {head[:16]!r}). Give systrace or atrace text, a Perfetto trace, "
        f"Chrome JSON, or a profile of ExecuTorch, {', '.join(each.tool for each in SUMMARY_FORMATS)} or Arm NN."
    )
