"""The formats, and choosing among them by content."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

import pyarrow

from nntrace_cli.ingest import armnn, chrome_json, perfetto, systrace, systrace_html
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.formats import HEAD_BYTES, Format
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.ingest.stream import Stream
from nntrace_cli.ingest.wrappers import unwrap
from nntrace_cli.model.timeline import Timeline
from nntrace_cli.support.errors import TraceError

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
_OTHER_ARCHIVE = re.compile(rb".{257}ustar(\x0000|  \x00)|\xfd7zXZ\x00|BZh[1-9]1AY|7z\xbc\xaf", re.DOTALL)
_SIGN_OF_EVENTS = re.compile(rb'"(ph|traceEvents|systemTraceEvents)"')


def read_timeline(chunks: Iterable[bytes], wanted_args: Collection[str] = (), file: Path | None = None) -> Timeline:
    """`file` is where the chunks come from, if that is a plain file."""
    stream = unwrap(Stream(chunks, file), is_trace)
    chosen = _format_of(stream)
    if chosen is None:
        raise TraceError(_why_unknown(stream))
    builder = TimelineBuilder(wanted_args)
    chosen.read(stream, builder)
    if stream.cut and ReadNote.FILE_CUT not in builder.diagnostics.counts:
        builder.diagnostics.add(ReadNote.FILE_CUT)
    pyarrow.default_memory_pool().release_unused()
    return builder.build(chosen.name)


def _format_of(stream: Stream) -> Format | None:
    head = stream.peek(HEAD_BYTES)
    if _OTHER_ARCHIVE.match(head):  # a tar's members would pass for one long text
        return None
    return next((each for each in FORMATS if each.recognises(head)), None)


def is_trace(member: Stream) -> bool:
    """Whether it looks like one. JSON with no sign of events is something else."""
    chosen = _format_of(member)
    return bool(_SIGN_OF_EVENTS.search(member.peek(HEAD_BYTES)) if chosen is chrome_json.FORMAT else chosen)


def _why_unknown(stream: Stream) -> str:
    if _OTHER_ARCHIVE.match(stream.peek(HEAD_BYTES)):
        return "this is a tar, xz, bzip2 or 7z archive. Unpack it; gzip, zstd and zip are read as they are."
    head = stream.peek(HEAD_BYTES).strip()
    if stream.cut:
        return "the compressed file is cut short before any whole event. Copy the whole file."
    if not head:
        return "the file is empty. A profiler writes nothing if its process dies before the profile is ended."
    if head.startswith((b"# Session: ", b"# Graph ")):
        return "this is onert's summary table. Use the .chrome.json file beside it."
    if head.startswith(b"PAR1"):
        return "this is a Parquet table, not a trace. For a table from 'batch', use 'nntrace trend'."
    if b"[[budget]]" in head or b"[[rule]]" in head:
        return "this is a settings file, not a trace. Give it with --budget or --rules."
    if head.startswith(b"version https://git-lfs"):
        return "this is a Git LFS pointer. Run 'git lfs pull' to get the trace."
    return (
        f"not a trace (it starts with {head[:16]!r}). Give systrace or atrace text, a Perfetto trace, "
        "Chrome JSON, or Arm NN profiler output."
    )
