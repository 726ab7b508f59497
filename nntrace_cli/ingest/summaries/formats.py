"""What a reader of summaries offers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from nntrace_cli.ingest.stream import Stream
from nntrace_cli.model.summary_file import SummaryFile
from nntrace_cli.support import limits
from nntrace_cli.support.errors import TraceError


@dataclass(frozen=True)
class Piece:
    """What one file says about one recording."""

    summary: SummaryFile
    kind: str = ""  # which of its tool's files it is, where the tool writes several
    facts: Mapping[str, str] = field(default_factory=dict)  # that complete the other files of the recording


type FilePiece = tuple[str, Piece]  # with its file's path
type NamedSummary = tuple[str, SummaryFile]


def each_alone(pieces: list[FilePiece]) -> list[NamedSummary]:
    return [(path, piece.summary) for path, piece in pieces]


@dataclass(frozen=True)
class SummaryFormat:
    """One line of the registry."""

    name: str
    tool: str
    recognises: Callable[[bytes], object]  # given the first `HEAD_BYTES`, with wrappers taken off
    parse: Callable[[str], list[Piece]]
    join: Callable[[list[FilePiece]], list[NamedSummary]] = each_alone  # given the pieces of one folder

    def read(self, stream: Stream) -> list[Piece]:
        data = stream.read(limits.MAX_SUMMARY_BYTES + 1)
        if len(data) > limits.MAX_SUMMARY_BYTES:
            limit = limits.MAX_SUMMARY_BYTES // limits.MIB
            raise TraceError(f"this {self.tool} profile is larger than the limit of {limit} MiB. Profile fewer runs.")
        if stream.cut:
            raise TraceError(f"the compressed {self.tool} profile is cut short. Copy the whole file.")
        return self.parse(data.decode(errors="replace"))
