"""Finding the profiler's documents in a log, and parsing them.

No JSON library will do: names are not escaped, the old layout repeats keys, and a cut document is still of use.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from nntrace_cli.ingest.armnn.events import MAX_DEPTH
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.ingest.stream import Stream
from nntrace_cli.model.diagnostics import Diagnostics
from nntrace_cli.support.errors import TraceError

DOCUMENT_START = re.compile(rb'\{\s*"ArmNN"\s*:\s*\{(?=\s*"(?:Graph|[a-z_]+_measurements))')
LOG_LINE = rb"(?:Trace|Debug|Info|Warning|Error|Fatal): "

_AS_PRINTED = re.compile(rb'\{\r*\n\t"ArmNN": \{')
_TOKEN = re.compile(
    rb"""[\s,]*+(?:
        (?P<close>\})
      | "raw"\s*:\s*(?P<raw>\[)
      | "unit"\s*:\s*"(?P<unit>\w*)"
      | "(?:type|GUID)"\s*:\s*"\w*"
      | "Graph"\s*:\s*(?P<graph>\[)(?P<empty_graph>\s*\])?
      | "(?P<name>.{0,4096}?)_\#(?P<number>\d{1,12})"\s*:\s*\{
      | "(?P<old_name>.{0,4096}?)"\s*:\s*\{
      | (?P<log>%b).*\n
    )"""
    % LOG_LINE.replace(b" ", b"[ ]"),
    re.VERBOSE,
)
_ARRAY_END = re.compile(rb"\]")
_GRAPH_END = re.compile(rb"\}\s*\]")
_LOOK_AHEAD = 1 << 14  # more than any token


@dataclass
class JsonNode:
    """An event or a measurement."""

    name: str
    number: int | None = None  # of `_#n`, which the old layout lacks
    raw: bytes | None = None  # left as text, since most documents of a cumulative log are never used
    unit: str = ""
    children: list[JsonNode] = field(default_factory=list)
    closed: bool = False


@dataclass
class Document:
    root: JsonNode
    has_graph: bool = False
    repairs: int = 0


class _Scanner:
    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.data = b""
        self.at = 0

    def token(self) -> re.Match[bytes] | None:
        while len(self.data) - self.at < _LOOK_AHEAD and self._read_on(self.at):
            pass
        match = _TOKEN.match(self.data, self.at)
        if match:
            self.at = match.end()
        return match

    def skip_past(self, pattern: re.Pattern[bytes], *, keep_skipped: bool = False) -> re.Match[bytes] | None:
        while not (match := pattern.search(self.data, self.at)):
            if not self._read_on(self.at if keep_skipped else max(self.at, len(self.data) - _LOOK_AHEAD)):
                self.at = len(self.data)
                return None
        self.at = match.end()
        return match

    def array(self) -> bytes | None:
        end = self.skip_past(_ARRAY_END, keep_skipped=True)
        return self.data[end.pos : end.start()] if end else None

    def _read_on(self, keep_from: int) -> bool:
        held = self.data[keep_from:]
        block = self.stream.more(held, "an array of measurements")
        if block:
            self.data, self.at = held + block, 0
        return bool(block)


def documents(stream: Stream, diagnostics: Diagnostics) -> Iterator[Document]:
    """Each document as far as it can be read. The nodes in which it breaks off are not `closed`."""
    scanner = _Scanner(stream)
    while start := scanner.skip_past(DOCUMENT_START):
        document = _parse(scanner, diagnostics, escaped=not _AS_PRINTED.match(start[0]))
        if not document.root.closed:
            goes_on = scanner.data.find(b"}", scanner.at) >= 0
            diagnostics.add(ReadNote.BAD_EVENT if goes_on else ReadNote.FILE_CUT)
        yield document


def _parse(scanner: _Scanner, diagnostics: Diagnostics, *, escaped: bool) -> Document:
    document = Document(JsonNode("ArmNN"))
    stack = [document.root]
    while stack and (token := scanner.token()):
        match token.lastgroup:
            case "close":
                stack.pop().closed = True
            case "raw":
                stack[-1].raw = scanner.array()
            case "unit":
                stack[-1].unit = token["unit"].decode()
            case "graph":
                document.has_graph = True
                scanner.skip_past(_GRAPH_END)
            case "log":
                diagnostics.add(ReadNote.UNPARSED_LINE)
            case "number" | "old_name":
                if len(stack) > MAX_DEPTH:
                    raise TraceError(f"its events nest deeper than the limit of {MAX_DEPTH}.")
                number = int(token["number"]) if token["number"] else None
                name, repaired = _name(token["old_name" if number is None else "name"], escaped)
                document.repairs += repaired
                stack[-1].children.append(JsonNode(name, number))
                stack.append(stack[-1].children[-1])
    return document


def _name(key: bytes, escaped: bool) -> tuple[str, bool]:
    """A key's text, and whether it was not proper JSON. Only a tool that rewrote the document escapes anything."""
    name = key.decode(errors="replace")
    if escaped and "\\" in name:
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(f'"{name}"', type=str), False
    return name, any(sign in name for sign in '"\\\ufffd')
