"""The formats of summaries, choosing among them by content, and putting their files together."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from nntrace_cli.ingest.summaries import litert, openvino, qnn, tensorrt
from nntrace_cli.ingest.summaries.formats import FilePiece, NamedSummary, Piece, SummaryFormat
from nntrace_cli.ingest.summaries.notes import ProfilerNote, noted
from nntrace_cli.model.summary_file import SummaryFile
from nntrace_cli.support.text import numbered_namesakes

__all__ = ["SUMMARY_FORMATS", "Piece", "SummaryFormat", "recordings_of", "summary_format_of"]

SUMMARY_FORMATS = (
    litert.FORMAT,
    openvino.FORMAT,
    tensorrt.FORMAT,
    qnn.FORMAT,
)
# A timeline can carry a benchmark's log along, and then says more than the log does.
_TIMELINE = re.compile(rb'tracing_mark_write|# tracer:|<(?i:html)|"(ph|traceEvents|ArmNN)"\s*+:|Event Sequence - Name')
_BINARY = re.compile(rb"\n[^\0-\6]*+[\0-\6]|([^\0-\6]*+[\0-\6]){16}")  # a console's log can hold a stray NUL


def summary_format_of(head: bytes) -> SummaryFormat | None:
    """Given the first `HEAD_BYTES`, with wrappers taken off."""
    chosen = next((each for each in SUMMARY_FORMATS if each.recognises(head)), None)
    return None if chosen is None or _TIMELINE.search(head) or _BINARY.match(head) else chosen


def recordings_of(pieces: list[tuple[str, Piece]]) -> list[tuple[str, SummaryFile]]:
    """From pieces with their files' paths. A recording is named after its main file, and they keep those files' order.

    An error names its own files.
    """
    folders: defaultdict[tuple[str, Path], list[FilePiece]] = defaultdict(list)
    for path, piece in pieces:
        folders[piece.summary.format, Path(path).parent.resolve()].append((path, piece))
    join = {each.name: each.join for each in SUMMARY_FORMATS}
    joined: list[NamedSummary] = [each for (name, _), together in folders.items() for each in join[name](together)]
    position = {path: index for index, (path, _) in enumerate(pieces)}
    joined.sort(key=lambda each: position[each[0]])
    names = numbered_namesakes(path for path, _ in joined)
    return [(name, _with_unknown_devices(summary)) for name, (_, summary) in zip(names, joined, strict=True)]


def _with_unknown_devices(summary: SummaryFile) -> SummaryFile:
    times = [*summary.means, *(each for inference in summary.inferences for each in inference.operators)]
    unknown = {each.operator for each in times if each.operator.layer == "other"}
    return replace(summary, diagnostics=summary.diagnostics + noted(ProfilerNote.UNKNOWN_DEVICE, len(unknown)))
