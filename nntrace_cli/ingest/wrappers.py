"""Taking off gzip, zstd, zip and byte order marks, all recognised by content."""

import codecs
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from compression import zstd
from lzma import LZMAError
from typing import Any

from isal import isal_zlib

from nntrace_cli.ingest.stream import Stream
from nntrace_cli.support import limits
from nntrace_cli.support.errors import TraceError

_GZIP = b"\x1f\x8b"
_ZSTD = b"\x28\xb5\x2f\xfd"
_ZIP = b"PK\x03\x04"
_ZSTD_SKIPPABLE = b"\x50\x2a\x4d\x18"  # parallel zstd starts each frame with one of these
_EVENTS = re.compile(rb'"ph"|tracing_mark_write')
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# Input is fed in small steps to bound each step's output: zstd expands up to 32,000 times.
_STEP_BYTES = {"gzip": 32_768, "zlib": 32_768, "zstd": 2_048}
_DAMAGED: tuple[Any, ...] = (isal_zlib.error, zstd.ZstdError)

_DAMAGED_ZIP = (
    zipfile.BadZipFile,
    zlib.error,
    LZMAError,
    zstd.ZstdError,
    EOFError,
    RuntimeError,
    ValueError,
    OverflowError,
    OSError,
)


class _NoTraceError(TraceError):
    pass


class DamagedDataError(TraceError):
    """Compressed data that does not inflate."""


def unwrap(stream: Stream, is_trace: Callable[[Stream], bool], depth: int = 0) -> Stream:
    """The innermost content of a stream. `is_trace` picks the trace from a zip of several files."""
    source = stream
    while True:
        head = stream.peek(4)
        if head.startswith(codecs.BOM_UTF8):
            stream.read(len(codecs.BOM_UTF8))
            return stream
        if head.startswith(_UTF16_MARKS):
            return _inner(stream, (text.encode() for text in codecs.iterdecode(stream, "utf-16", "replace")))
        if not head.startswith((_GZIP, _ZSTD, _ZSTD_SKIPPABLE, _ZIP)):
            return stream
        depth += 1
        if depth > limits.MAX_WRAPPERS:
            raise TraceError(f"it is compressed more than the limit of {limits.MAX_WRAPPERS} times over.")
        if head.startswith(_ZIP):
            stream = _inner(stream, bounded(_unzip(stream, is_trace, depth), lambda: source.position))
        else:
            stream = inflate(stream, "gzip" if head.startswith(_GZIP) else "zstd", source)


def inflate(stream: Stream, codec: str, source: Stream | None = None) -> Stream:
    """Inflate "gzip", "zlib" or "zstd". Other bytes after the end are ignored; an early end sets `cut`."""

    def chunks() -> Iterator[bytes]:
        while True:
            inflater = (
                zstd.ZstdDecompressor() if codec == "zstd" else isal_zlib.decompressobj(31 if codec == "gzip" else 15)
            )
            while not inflater.eof:
                block = stream.read(limits.MIB // 4)
                if not block:
                    stream.cut = True
                    return
                for at in range(0, len(block), step := _STEP_BYTES[codec]):
                    try:
                        yield inflater.decompress(block[at : at + step])
                    except _DAMAGED as error:
                        place = stream.position - len(block) + at
                        raise DamagedDataError(
                            f"near byte {place:,}: the {codec} data is damaged. Copy the file again in binary mode."
                        ) from error
                    if inflater.eof:
                        stream.unread(inflater.unused_data + block[at + step :])
                        break
            if codec == "zlib" or not stream.peek(4).startswith((_GZIP, _ZSTD, _ZSTD_SKIPPABLE)):
                # A plain trace that was appended must meet the reader, and not pass for padding.
                yield from stream if codec != "zlib" and _EVENTS.search(stream.peek(limits.MIB // 4)) else ()
                return

    return _inner(stream, bounded(chunks(), lambda: (source or stream).position))


def _inner(outer: Stream, chunks: Iterable[bytes]) -> Stream:
    def passing_on_the_cut() -> Iterator[bytes]:
        yield from chunks
        inner.cut = outer.cut

    inner = Stream(passing_on_the_cut())
    return inner


def bounded(chunks: Iterable[bytes], compressed_size: Callable[[], int]) -> Iterator[bytes]:
    """Pass on inflated bytes, up to the limits."""
    size = 0
    for chunk in chunks:
        size += len(chunk)
        if size > limits.MAX_INFLATED_BYTES:
            raise TraceError(f"it inflates to more than the limit of {limits.MAX_INFLATED_BYTES >> 30} GiB.")
        if size > max(limits.INFLATION_RATIO_FROM_BYTES, compressed_size() * limits.MAX_INFLATION_RATIO):
            raise TraceError(
                f"it inflates to more than the limit of {limits.MAX_INFLATION_RATIO} times its size. "
                "If it is a trace, unpack it first."
            )
        yield chunk


def _unzip(stream: Stream, is_trace: Callable[[Stream], bool], depth: int) -> Iterator[bytes]:
    # A zip's directory is at its end, and a pipe cannot seek.
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        try:
            with zipfile.ZipFile(copy) as archive:

                def content(member: zipfile.ZipInfo) -> Iterator[bytes]:
                    with archive.open(member) as file:
                        yield from iter(lambda: file.read(limits.MIB), b"")

                def holds_trace(member: zipfile.ZipInfo) -> bool:
                    try:
                        return is_trace(unwrap(Stream(content(member)), is_trace, depth))
                    except _NoTraceError:  # such as a model's weights, which are often a zip too
                        return False

                members = [member for member in archive.infolist() if member.file_size]
                if len(members) > 1:
                    members = list(filter(holds_trace, members))
                if not members:
                    raise _NoTraceError("the zip holds no trace.")
                if len(members) > 1:
                    names = ", ".join(repr(member.filename) for member in members[:4])
                    raise TraceError(f"the zip holds several traces ({names}). Unzip it and name one.")
                yield from content(members[0])
        except _DAMAGED_ZIP as error:
            raise TraceError(f"the zip cannot be read: {error}. Unzip it, or copy it again.") from error
