"""The HTML that systrace writes: a viewer, and then sections of ftrace text, JSON and process lists."""

import re
from collections.abc import Iterator

from nntrace_cli.ingest import chrome_json, systrace
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.byte_columns import text
from nntrace_cli.ingest.formats import HEAD_BYTES, Format
from nntrace_cli.ingest.refusals import check_line_ends
from nntrace_cli.ingest.stream import Stream
from nntrace_cli.ingest.systrace.reader import EVENT
from nntrace_cli.support.errors import TraceError

_HTML = re.compile(rb"\s*+(?><!--.*?-->\s*+)*+<(!doctype html|html|head)", re.IGNORECASE | re.DOTALL)
# The viewer's own code holds these too, but never at the start of a line.
_OPENING = re.compile(rb'^[ \t]*+(<script class="trace-data" type="application/text">|var linuxPerfData = "\\)', re.M)
_CLOSING = b"</script>"


class _Page:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._blocks = stream.whole_lines()
        self._lines = b""
        self._at = 0

    def sections(self) -> Iterator[Stream]:
        while self._has_more():
            opening = _OPENING.search(self._lines, self._at)
            self._at = opening.end() if opening else len(self._lines)
            if opening:
                self._section = Stream(self._content())
                yield self._section
                for _ in self._section:
                    pass

    def _has_more(self) -> bool:
        if self._at >= len(self._lines):
            self._lines, self._at = next(self._blocks, b""), 0
        return bool(self._lines)

    def _content(self) -> Iterator[bytes]:
        while self._has_more():
            start, end = self._at, self._lines.find(_CLOSING, self._at)
            if end < 0:
                self._at = len(self._lines)
                yield self._lines[start:]
                continue
            self._at = self._lines.find(b"\n", end) + 1 or len(self._lines)
            lines, line_end = self._lines, self._at
            # Where events go on, the tag was part of a mark's name.
            if not (self._has_more() and EVENT.search(self._lines[self._at : self._at + 200].partition(b"\n")[0])):
                yield lines[start:end] + b"\n"
                return
            yield lines[start:line_end]
        self._section.cut = self._stream.cut = True


def _read(stream: Stream, builder: TimelineBuilder) -> None:
    check_line_ends(stream.peek(HEAD_BYTES))
    has_sections = False
    for section in _Page(stream).sections():
        head = section.peek(HEAD_BYTES)
        has_sections = True
        if head.lstrip().startswith(b"PROCESS DUMP"):
            _read_process_dump(section, builder)
        elif chrome_json.FORMAT.recognises(head):
            chrome_json.read_embedded(section, builder)
        elif systrace.FORMAT.recognises(head):
            systrace.FORMAT.read(section, builder)
    if not has_sections:
        raise TraceError("this HTML page holds no trace data. Give the file that systrace wrote.")


def _read_process_dump(section: Stream, builder: TimelineBuilder) -> None:
    lists_threads = False
    for block in section.whole_lines():
        for line in text(block).split("\n"):
            fields = line.split(None, 3 if lists_threads else 9)
            if fields[:2] == ["USER", "PID"]:
                lists_threads = fields[2:3] == ["TID"]
            elif lists_threads and len(fields) == 4:
                builder.kernel_threads.pids[fields[2]] = fields[1]
                builder.kernel_threads.names[fields[2]] = fields[3].strip()
            elif len(fields) >= 9:
                builder.process_names[fields[1]] = fields[8]


FORMAT = Format("systrace", _HTML.match, _read)
