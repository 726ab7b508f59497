"""Plain ftrace text and atrace's output, compressed or not."""

import re
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from nntrace_cli.columns.arrays import Ints, ints
from nntrace_cli.ingest.atrace_marks import MarkReader
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.formats import HEAD_BYTES
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.ingest.refusals import check_line_ends
from nntrace_cli.ingest.stream import Stream
from nntrace_cli.ingest.systrace.lines import EventLines, Lines, Loss, decode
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
    marks = MarkReader(builder)
    gaps, scheduler_gaps = _GapFinder(builder.add_gap), _GapFinder(builder.scheduler.lose)
    head = text.peek(HEAD_BYTES)
    check_line_ends(head)
    decoder = partial(decode, padded=bool(_PADDED.search(head)))
    scheduled_names: dict[int, str] = {}
    timed_marks = counted_times = 0
    restarts = _RestartFinder(builder)
    for _, lines in decode_blocks(decoder, _whole_lines(text, builder)):
        builder.diagnostics.update(lines.notes)
        marks.add(lines.marks)
        _note_overwriting(lines, timed_marks, builder)
        gaps.add(lines.mark_lines, lines.losses)
        scheduler_gaps.add(
            lines.scheduler_lines, [each for each in lines.losses if each.cpu is not None or each.overwritten]
        )
        restarts.add(lines)
        builder.saw_time(lines.last_time or -MAX_TIME_NS)
        builder.kernel_threads.names.update(lines.thread_names)
        timed_marks, counted_times = timed_marks + len(lines.marks.time), counted_times + lines.counted_times
        builder.kernel_threads.pids.update(lines.pids)
        _add_kernel_events(lines, builder)
        scheduled_names.update(lines.scheduler.thread_names if lines.scheduler else {})
    if counted_times > timed_marks:
        raise TraceError("its timestamps are counts, not seconds. Record with the 'boot' or 'mono' trace clock.")
    for tid, name in scheduled_names.items():
        builder.kernel_threads.names.setdefault(str(tid), name)
    gaps.finish()
    scheduler_gaps.finish()
    builder.diagnostics.add(ReadNote.SECOND_TRACE, text is not stream and b"TRACE:" in stream.peek(_BANNER_BYTES))


def _note_overwriting(lines: Lines, earlier_marks: int, builder: TimelineBuilder) -> None:
    for loss in lines.losses:
        if loss.overwritten:
            # After earlier marks, a header's loss is in the middle of the file.
            in_middle = loss.cpu is None and (earlier_marks or np.any(lines.mark_lines.line < loss.line))
            builder.note_once(ReadNote.EVENTS_LOST if in_middle else ReadNote.EVENTS_OVERWRITTEN)


def _add_kernel_events(lines: Lines, builder: TimelineBuilder) -> None:
    if lines.gauges:
        times, gauges, subjects, values = zip(*lines.gauges, strict=True)
        series = ints(map(builder.scheduler.series, gauges, subjects, strict=True))
        builder.add_counters(ints(times), series, np.array(values))
    if events := lines.scheduler:
        builder.scheduler.add(events.switches, events.wake_ups, events.names)
        builder.diagnostics.add(ReadNote.BAD_SCHEDULER_EVENT, len(events.unreadable))
        for time in events.unreadable.tolist():
            builder.scheduler.lose(time, time)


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
        if not isinstance(lines, bytes) or lines.endswith(b"\n"):
            yield lines
        elif not lines.strip(b" \t\r\0\x1a") or lines.startswith(b"#"):
            continue
        elif text.cut or not _WHOLE_LINE.search(lines):
            ends_early = True
        else:
            builder.diagnostics.add(ReadNote.LAST_LINE_IN_DOUBT, not _END_MARK.search(lines))
            yield lines
    builder.diagnostics.add(ReadNote.FILE_CUT, ends_early or text.cut)


class _RestartFinder:
    """A header after which time starts again begins another trace, whose marks would pair with the first's."""

    def __init__(self, builder: TimelineBuilder) -> None:
        self._builder, self._last_mark, self._follows_header = builder, -MAX_TIME_NS, False

    def add(self, lines: Lines) -> None:
        time, headers = lines.marks.time, np.searchsorted(lines.mark_lines.line, lines.headers).tolist()
        for position in {*headers, *([0] if self._follows_header else [])} - {len(time)}:
            before = time[position - 1] if position else self._last_mark
            self._builder.diagnostics.add(ReadNote.SECOND_TRACE, time[position] < before)
        self._follows_header = len(time) in headers or (self._follows_header and not len(time))
        self._last_mark = int(time[-1]) if len(time) else self._last_mark


class _GapFinder:
    """A loss marker stands for a gap from the last event on its CPU to the next event."""

    def __init__(self, add_gap: Callable[[int, int], None]) -> None:
        self._add_gap = add_gap
        self._first_event: dict[int, int] = {}  # by CPU
        self._last_event: dict[int | None, int] = {None: BEFORE_ALL}  # None for any CPU
        self._open_since: list[int] = []
        self._lacks_start_markers = False

    def add(self, events: EventLines, losses: list[Loss]) -> None:
        done = 0
        events_before = np.searchsorted(events.line, [each.line for each in losses]).tolist()
        for loss, before in zip(losses, events_before, strict=True):
            self._pass(events.time[done:before], events.cpu[done:before])
            done = before
            if loss.overwritten:
                self._lacks_start_markers = loss.cpu is None
            since = BEFORE_ALL if loss.overwritten else self._last_event.get(loss.cpu, self._last_event[None])
            self._open_since.append(since)
        self._pass(events.time[done:], events.cpu[done:])

    def finish(self) -> None:
        self._close(MAX_TIME_NS)
        if self._lacks_start_markers and self._first_event:
            self._add_gap(BEFORE_ALL, max(self._first_event.values()))

    def _pass(self, time: Ints, cpu: Ints) -> None:
        if len(time):
            self._close(int(time[0]))
            last_row = np.full(cpu.max() + 1, -1)
            last_row[cpu] = np.arange(len(cpu))
            for each in np.flatnonzero(last_row >= 0).tolist():
                self._last_event[each] = int(time[last_row[each]])
                if each not in self._first_event:
                    self._first_event[each] = int(time[np.argmax(cpu == each)])
            self._last_event[None] = int(time[-1])

    def _close(self, time: int) -> None:
        if self._open_since:
            self._add_gap(min(self._open_since), time)
            self._open_since.clear()
