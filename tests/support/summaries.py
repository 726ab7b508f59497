"""Reading files into summaries, and what must hold for every one. The fuzzer uses this too."""

import math

from nntrace_cli.ingest.formats import HEAD_BYTES
from nntrace_cli.ingest.registry import is_trace
from nntrace_cli.ingest.stream import Stream
from nntrace_cli.ingest.summaries.registry import recordings_of, summary_format_of
from nntrace_cli.ingest.wrappers import unwrap
from nntrace_cli.model.vocabulary import CELLS
from nntrace_cli.support.errors import TraceError


def content_of(data):
    return unwrap(Stream([data.encode() if isinstance(data, str) else data]), is_trace)


def recordings(files):
    """By source, from each file's text or bytes by its path."""
    pieces = []
    for path, data in files.items():
        stream = content_of(data)
        if not (chosen := summary_format_of(stream.peek(HEAD_BYTES))):
            raise TraceError("not a summary")
        pieces += [(str(path), piece) for piece in chosen.read(stream)]
    return {source: sound(summary) for source, summary in recordings_of(pieces)}


def only(files):
    [summary] = recordings(files if isinstance(files, dict) else {"file": files}).values()
    return summary


def from_paths(paths):
    return only({path: path.read_bytes() for path in paths})


def sound(summary):
    assert summary.means or summary.inferences or summary.stated_latency
    figures = [*summary.stated_latency.values(), *summary.set_up.values()]
    for times in (summary.means, *(each.operators for each in summary.inferences)):
        assert len({each.operator for each in times}) == len(times)
        assert all(each.operator.cell in CELLS for each in times)
        figures += [figure for each in times for figure in (each.time_ns, each.calls)]
    for each in summary.inferences:
        assert all(cell in CELLS and isinstance(ns, int) for cell, ns in each.cells.items())
        figures += each.cells.values()
    assert all(math.isfinite(figure) and figure >= 0 for figure in figures)
    assert summary.averaged_over is None or summary.averaged_over >= 1
    return summary


def microseconds(times):
    return {each.operator.title: round(each.time_ns / 1000, 1) for each in times}


def places(times):
    return [(each.operator.backend, each.operator.layer) for each in times]


def notes(summary, severity=None):
    return {each.code for each in summary.diagnostics.listed() if severity in (None, each.severity)}
