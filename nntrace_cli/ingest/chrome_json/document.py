"""The document around the events: a bare array, or an object with `traceEvents` and `systemTraceEvents`."""

import json
import re
from collections.abc import Iterator

import msgspec

from nntrace_cli.ingest import systrace
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.byte_columns import text
from nntrace_cli.ingest.chrome_json.array import read_array
from nntrace_cli.ingest.chrome_json.events import EventReader
from nntrace_cli.ingest.chrome_json.repair import escape_stray_backslashes
from nntrace_cli.ingest.formats import HEAD_BYTES
from nntrace_cli.ingest.manifest import MARKER
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.ingest.refusals import explain_lookalike
from nntrace_cli.ingest.stream import Stream
from nntrace_cli.model.diagnostics import TraceNote
from nntrace_cli.support.errors import TraceError

START = re.compile(rb"\s*+(\{\s*+([\"}]|\Z)|\[\s*+([{\],]|\Z))")
SIGN_OF_EVENTS = re.compile(rb'"(ph|traceEvents|systemTraceEvents)"')
_COMPRESSED = rb"\x1f\x8b\x08|\x28\xb5\x2f\xfd"
_SPACE = rb"\s{0,100}"
# Other values can be huge and are not needed, so they are searched and never parsed.
_LANDMARK = re.compile(
    rb'"(?<!\\")(?:(?P<events>traceEvents)"%b:%b\[|(?P<ftrace>systemTraceEvents)"%b:%b"|(?P<overflow>overflow)"%b:%btrue)'
    % ((_SPACE,) * 6)
    + rb'|\}%b(?P<second>\[?%b\{)(?=%b"\w{1,30}"%b:)' % ((_SPACE,) * 4)  # in one document, a comma comes between
    + rb"|(?P<full>Exceeded max GPU buffer count)|(?P<packed>%b)" % _COMPRESSED
)
_LONGEST_LANDMARK = 256
_STRING_BODY = re.compile(rb'(?:[^"\\]++|\\.)*+', re.DOTALL)
_NOT_A_TRACE = "this JSON is not a trace: {}. Give the profiler's Chrome trace output."


def read(stream: Stream, builder: TimelineBuilder) -> None:
    head = stream.peek(HEAD_BYTES)
    if not read_embedded(stream, builder):
        raise TraceError(explain_lookalike(head) or _NOT_A_TRACE.format("it has no traceEvents"))


def read_embedded(stream: Stream, builder: TimelineBuilder) -> bool:
    """Read a document, and say whether it has any place for events."""
    head = stream.peek(HEAD_BYTES)
    events = EventReader(builder, is_exported=MARKER.encode() in head)
    if head.lstrip().startswith(b"["):
        stream.read(head.index(b"[") + 1)
        read_array(stream, events)
        for block in stream:
            if block.strip(b" \t\r\n\0\x1a,"):
                holds_events = re.search(b'"ph"|' + _COMPRESSED, block + stream.peek(HEAD_BYTES))
                builder.diagnostics.add(ReadNote.SECOND_TRACE if holds_events else ReadNote.TRAILING_DATA)
                break
        if events.without_phase and not events.with_phase:
            raise TraceError(_NOT_A_TRACE.format('its objects have no "ph"'))
        return True

    is_trace, head_start = False, stream.position
    while landmark := _seek_landmark(stream):
        if landmark.lastgroup in ("overflow", "full"):
            builder.diagnostics.add(TraceNote.EVENT_CAP)
        elif landmark.lastgroup in ("second", "packed"):
            if is_trace:
                builder.diagnostics.add(ReadNote.SECOND_TRACE)
                break
        elif _is_nested(head, stream.position - head_start):
            continue
        elif landmark.lastgroup == "events":
            is_trace = True
            if not read_array(stream, events):
                builder.note_once(ReadNote.FILE_CUT)
        else:
            is_trace = True
            systrace.FORMAT.read(Stream(_string_content(stream)), builder)
    return is_trace


def _seek_landmark(stream: Stream) -> re.Match[bytes] | None:
    """Move to just after the next one."""
    window = b""
    while block := stream.read(1 << 16):
        window = window[-_LONGEST_LANDMARK:] + block
        if landmark := _LANDMARK.search(window):
            stream.unread(window[landmark.end() :])
            return landmark
    return None


def _is_nested(head: bytes, value_start: int) -> bool:
    """Whether a key belongs to an inner object: closing one object there leaves the document unfinished."""
    try:
        msgspec.json.decode(head[: value_start - 1] + b"0}", type=msgspec.Raw)
    except msgspec.DecodeError as error:
        return value_start <= len(head) and "truncated" in str(error)
    except RecursionError:
        return True
    return False


def _string_content(stream: Stream) -> Iterator[bytes]:
    """A string of any length, unescaped, after its opening quote."""
    held = b""
    while block := stream.more(held, "a line of systemTraceEvents"):
        held += block
        end = _STRING_BODY.match(held).end()  # type: ignore[union-attr]
        closed = held[end : end + 1] == b'"'
        if not closed:  # stop before a newline's escape, so as to cut no escape or character in two
            end = len(held[: max(held.rfind(b"\\n"), 0)].rstrip(b"\\"))
        content = json.loads(f'"{escape_stray_backslashes(text(held[:end]))}"', strict=False)
        yield content.encode(errors="replace")
        held = held[end:]
        if closed:
            stream.unread(held[1:])
            yield b"\n"
            return
    stream.cut = True
    yield b"\n"
