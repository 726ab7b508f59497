"""Keeping an output from replacing a file that the user would miss."""

import html
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq

from nntrace_cli.ingest.formats import HEAD_BYTES
from nntrace_cli.ingest.manifest import MARKER
from nntrace_cli.ingest.registry import is_trace
from nntrace_cli.ingest.summaries.registry import summary_format_of
from nntrace_cli.inputs.reading import content_of
from nntrace_cli.store.baseline import BASELINE_SIGNATURE
from nntrace_cli.support.errors import NntraceError, TraceError
from nntrace_cli.support.files import PathLike

type FileKind = Literal[
    "trace", "baseline", "settings file", "batch table", "timeline", "page", "binary file, perhaps a trace", "other"
]


def refuse_to_destroy(output: PathLike, own: FileKind, inputs: Iterable[PathLike] = ()) -> None:
    """A command replaces only its `own` earlier output, or text that is nothing to nntrace."""
    if output == "-" or not Path(output).is_file():
        return
    for each in inputs:
        with suppress(OSError):  # what does not exist cannot be lost
            if os.path.samestat(os.fstat(0) if each == "-" else Path(each).stat(), Path(output).stat()):
                raise NntraceError(f"{output}: the output is also an input. Choose another name.")
    if (kind := _kind_of(Path(output))) not in (own, "other"):
        raise NntraceError(f"{output}: it is a {kind}, and would be lost. Choose another name.")


def _kind_of(path: Path) -> FileKind:
    try:
        with content_of(path) as content:
            head, is_a_trace = content.peek(HEAD_BYTES), is_trace(content)
            is_a_trace |= summary_format_of(head) is not None
    except TraceError:  # it is compressed or locked, and may be anything
        return "trace"
    if BASELINE_SIGNATURE.match(head):
        return "baseline"
    if is_a_trace:
        is_page = b"script-src 'sha256-" in html.unescape(head[:2048].decode("latin-1")).encode()
        return "timeline" if MARKER.encode() in head[:256] else "page" if is_page else "trace"
    if head.strip() and (path.suffix.lower() == ".toml" or re.search(rb"(?m)^\s*\[\[?(budget|rule)\b", head)):
        return "settings file"
    if head.startswith(b"PAR1"):
        with suppress(pa.ArrowException):
            head = ",".join(pq.read_schema(path).names).encode()
    if re.match(rb"\W*trace\b.*typical_ns", head):
        return "batch table"
    return "binary file, perhaps a trace" if b"\0" in head else "other"
