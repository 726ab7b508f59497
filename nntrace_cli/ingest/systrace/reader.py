"""Plain ftrace text and atrace's output, compressed or not."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from nntrace_cli.columns.arrays import ints
from nntrace_cli.ingest.atrace_marks import MarkReader, cpu_frequency
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.formats import HEAD_BYTES
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.ingest.refusals import check_line_ends
from nntrace_cli.ingest.stream import Stream
from nntrace_cli.ingest.systrace.lines import Lines, decode
from nntrace_cli.ingest.wrappers import inflate
from nntrace_cli.model.timeline import BEFORE_ALL
from nntrace_cli.support.errors import TraceError
from nntrace_cli.support.excerpts import Excerpt
from nntrace_cli.support.limits import MAX_TIME_NS
from nntrace_cli.support.parallel import decode_blocks

_BANNER = re.compile(rb"TRACE:(\r*\n)")
_BANNER_BYTES = 2048
_ZLIB_HEADS = (b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda")
_HEADER = re.compile(rb"^\s{0,40}(# tracer:|cpus=\d+\s*$)", re.MULTILINE)
EVENT = re.compile(rb"-\d{1,10} {1,20}(\([ \d-]{1,10}\) ?)?\[\d{1,6}\][^\n:]{0,40}\d: ")
# A name may end in a space, but these lines never do unless an editor or a terminal padded them all.
_PADDED = re.compile(rb"(# tracer: \w{1,20}|: E(\|\d{1,10})?)[ \t]++\r*+\n")
_WHOLE_LINE = re.compile(rb"\d: +[^\s:]{1,100}: .")
_END_MARK = re.compile(rb": E(\||\s*+\Z)")  # it means the same however short it is cut


def recognises(head: bytes) -> object:
    return _BANNER.search(head, 0, _BANNER_BYTES) or _HEADER.search(head) or EVENT.search(head)


def read(stream: Stream, builder: TimelineBuilder) -> None:
    text = _after_banner(stream)
    marks, gaps = MarkReader(builder), _GapFinder(builder)
    head = text.peek(HEAD_BYTES)
    check_line_ends(head)
    decoder = partial(decode, padded=bool(_PADDED.search(head)))
    scheduled_names: dict[str, str] = {}
    timed_marks = counted_times = 0
    restarts = _RestartFinder(builder)
    for _, lines in decode_blocks(decoder, _whole_lines(text, builder)):
        builder.diagnostics.update(lines.notes)
        marks.add(lines.marks)
        gaps.add(lines)
        restarts.add(lines)
        builder.saw_time(lines.last_time or -MAX_TIME_NS)
        builder.kernel_threads.names.update(lines.thread_names)
        scheduled_names.update(lines.scheduled_names)
        timed_marks, counted_times = timed_marks + len(lines.cpu), counted_times + lines.counted_times
        builder.kernel_threads.pids.update(lines.pids)
        if lines.frequencies:
            times, cpus, values = zip(*lines.frequencies, strict=True)
            builder.add_counters(ints(times), builder.series.of(map(cpu_frequency, cpus)), ints(values))
    if counted_times > timed_marks:
        raise TraceError("its timestamps are counts, not seconds. Record with the 'boot' or 'mono' trace clock.")
    builder.kernel_threads.names = scheduled_names | builder.kernel_threads.names
    gaps.finish()
    builder.diagnostics.add(ReadNote.SECOND_TRACE, text is not stream and b"TRACE:" in stream.peek(_BANNER_BYTES))


def _after_banner(stream: Stream) -> Stream:
    head = stream.peek(_BANNER_BYTES)
    banner = _BANNER.search(head)
    if not banner or EVENT.search(head, 0, banner.start()):
        return stream
    stream.read(banner.end())
    if not stream.peek(2).startswith(_ZLIB_HEADS):
        return stream
    if banner[1] != b"\n":  # adb changed every newline, inside the compressed bytes too
        return inflate(Stream(block.replace(banner[1], b"\n") for block in stream.whole_lines()), "zlib")
    return inflate(stream, "zlib")


def _whole_lines(text: Stream, builder: TimelineBuilder) -> Iterator[Excerpt]:
    """Editors drop the last newline, so a line without one is kept if it can be whole."""
    ends_early = False
    for lines in text.line_blocks():
        if lines.parts[-1][-1:] == b"\n":
            yield lines
        elif not (block := bytes(lines)).strip(b" \t\r\0\x1a") or block.startswith(b"#"):
            continue
        elif text.cut or not _WHOLE_LINE.search(block):
            ends_early = True
        else:
            builder.diagnostics.add(ReadNote.LAST_LINE_IN_DOUBT, not _END_MARK.search(block))
            yield lines
    builder.diagnostics.add(ReadNote.FILE_CUT, ends_early or text.cut)


class _RestartFinder:
    """A header after which time starts again begins another trace, whose marks would pair with the first's."""

    def __init__(self, builder: TimelineBuilder) -> None:
        self._builder, self._last_mark, self._follows_header = builder, -MAX_TIME_NS, False

    def add(self, lines: Lines) -> None:
        time = lines.marks.time
        for position in {*lines.headers, *([0] if self._follows_header else [])} - {len(time)}:
            before = time[position - 1] if position else self._last_mark
            self._builder.diagnostics.add(ReadNote.SECOND_TRACE, time[position] < before)
        self._follows_header = len(time) in lines.headers or (self._follows_header and not len(time))
        self._last_mark = int(time[-1]) if len(time) else self._last_mark


class _GapFinder:
    """A loss marker stands for a gap from the last mark on its CPU to the next mark."""

    def __init__(self, builder: TimelineBuilder) -> None:
        self._builder = builder
        self._last_mark: dict[int | None, int] = {None: -MAX_TIME_NS}  # by CPU; None for any
        self._open_since: list[int] = []
        self._first_mark: dict[int, int] = {}  # by CPU
        self._lacks_start_markers = False

    def add(self, lines: Lines) -> None:
        done = 0
        for loss in lines.losses:
            self._pass(lines, done, loss.marks_before)
            done = loss.marks_before
            since = BEFORE_ALL if loss.overwritten else self._last_mark.get(loss.cpu, self._last_mark[None])
            self._open_since.append(since)
            if loss.overwritten:
                self._lacks_start_markers = loss.cpu is None
                # After earlier marks, a header's loss is in the middle of the file.
                in_middle = loss.cpu is None and self._first_mark
                self._builder.note_once(ReadNote.EVENTS_LOST if in_middle else ReadNote.EVENTS_OVERWRITTEN)
        self._pass(lines, done, len(lines.cpu))

    def _pass(self, lines: Lines, first: int, stop: int) -> None:
        if first < stop:
            time, cpu = lines.marks.time[first:stop], lines.cpu[first:stop]
            self._close(int(time[0]))
            last_row = np.full(cpu.max() + 1, -1)
            last_row[cpu] = np.arange(len(cpu))
            for each in np.flatnonzero(last_row >= 0).tolist():
                self._last_mark[each] = int(time[last_row[each]])
                if each not in self._first_mark:
                    self._first_mark[each] = int(time[np.argmax(cpu == each)])
            self._last_mark[None] = int(time[-1])

    def finish(self) -> None:
        self._close(MAX_TIME_NS)
        if self._lacks_start_markers and self._first_mark:
            self._builder.add_gap(BEFORE_ALL, max(self._first_mark.values()))

    def _close(self, time: int) -> None:
        if self._open_since:
            self._builder.add_gap(min(self._open_since), time)
            self._open_since.clear()
