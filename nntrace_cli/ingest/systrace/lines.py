"""One block of ftrace text to columns.

Lines are cut at their timestamp into a head, a time and a body. Heads and bodies repeat, so regular expressions only
see the distinct ones.
"""

import re
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nntrace_cli.columns.arrays import Bools, Codes, Column, Ints, bools, ints
from nntrace_cli.ingest.atrace_marks import MarkBlock
from nntrace_cli.ingest.byte_columns import (
    cut_out,
    distinct,
    distinct_ranges,
    find_all,
    next_from,
    starts_with,
    text,
    words_at,
)
from nntrace_cli.ingest.decimal_times import SECONDS, parse_times
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.ingest.scheduling import Gauge
from nntrace_cli.ingest.systrace.kernel_events import (
    GAUGE_EVENTS,
    SchedulerBlock,
    gauge_samples,
    scheduler_block,
)
from nntrace_cli.model.diagnostics import Diagnostics

_TGID = r"(?:\( *(\d+|-+)\) *)?"
_HEAD = re.compile(rf"\s*+(.*)-(\d+)\s++{_TGID}\[(\d{{1,6}})\]\s*{_TGID}([A-Za-z.][\w.]{{0,7}})?(\s*)")
_LONGEST_HEAD = 200
# A task's name can look like anything, but it is over by this column, and the timestamp's colon never is.
_NAME_COLUMNS = 16
_FLAG_COUNT = 4  # on the kernels whose flags can touch the seconds

_EVENTS = (b"trac", b"0:", b"print:", b"task_rename", b" ", *GAUGE_EVENTS)
_MARK = re.compile(r"\s*(?:tracing_mark_write:|0:|print:\s*(?:tracing_mark_write:|0x[0-9a-f]+s?:)?)\s*(.*)", re.DOTALL)
_RENAME = re.compile(r"\s*task_rename:\s+pid=(\d+) oldcomm=.{0,16} newcomm=(.{0,16}) oom")
_LOSS = re.compile(
    rb"#+ CPU (\d{1,6}) buffer started|CPU: ?(\d{1,6}) \[(?:LOST (\d{1,18} )?EVENTS|(\d{1,18} )?EVENTS DROPPED)"
)
_ENTRIES = re.compile(rb"# entries-in-buffer/entries-written: (\d{1,18})/(\d{1,18})")
_PREAMBLE = re.compile(rb'#|version = \d|cpus=\d|CPU \d+ is empty|TRACE:|capturing trace|(\\n)?(\\|";)?$')


class Loss(NamedTuple):
    line: int  # in this block
    cpu: int | None  # None if it could be any, or the header tells of it
    overwritten: bool = False  # everything earlier is in doubt


class EventLines(NamedTuple):
    """Where and when some events of a block are."""

    line: Ints
    time: Ints
    cpu: Ints


class Lines(NamedTuple):
    marks: MarkBlock
    mark_lines: EventLines
    scheduler: SchedulerBlock | None
    scheduler_lines: EventLines
    thread_names: dict[str, str]
    pids: dict[str, str]
    gauges: list[tuple[int, Gauge, int | str, float]]  # time, kind, subject and value
    counted_times: int  # timestamps with no fraction
    last_time: int  # of any event; 0 if there is none
    losses: list[Loss]
    headers: Ints  # their lines
    notes: Diagnostics


class _Head(NamedTuple):
    task: str
    tid: str
    pid: str
    cpu: int
    flags: int  # how many it holds
    touches_time: bool


def decode(block: bytes, *, padded: bool) -> Lines:
    data = np.frombuffer(block, np.uint8)
    line_end = find_all(data, b"\n")
    if not block.endswith(b"\n"):
        line_end = np.append(line_end, [len(data)])
    line_start = np.append([0], line_end[:-1] + 1)
    filled = np.flatnonzero(line_end > line_start)
    line_start, line_end = line_start[filled], line_end[filled]
    colon, is_event = _timestamp_colons(data, line_start, line_end)

    event = words_at(block, colon + 2)
    rows = np.flatnonzero(is_event & starts_with(event, *_EVENTS))
    head, heads, time, readable, counted_times = _heads_and_times(block, line_start[rows], colon[rows])
    is_event[rows[~readable]] = False
    rows, head, time = rows[readable], head[readable], time[readable]
    body, raw_bodies = distinct_ranges(block, colon[rows] + 2, line_end[rows])
    bodies = [_without_line_end(text(raw).rstrip("\r \t" if padded else "\r")) for raw in raw_bodies]

    last_row = np.zeros(len(heads), np.int32)
    last_row[head] = rows
    namings = [(row, each.tid, each.task) for row, each in zip(last_row.tolist(), heads, strict=True) if each.task]
    gauges = []
    marks = [_MARK.match(each) for each in bodies]
    samples = [[] if mark else gauge_samples(each) for mark, each in zip(marks, bodies, strict=True)]
    is_mark = bools(marks).take(body)
    for row in np.flatnonzero(~is_mark).tolist():
        if found := samples[body[row]]:
            gauges += [(int(time[row]), gauge, subject, value) for gauge, subject, value in found]
        elif rename := _RENAME.match(bodies[body[row]]):
            namings.append((int(rows[row]), rename[1], rename[2]))
    if not is_mark.all():
        rows, head, time, body = rows[is_mark], head[is_mark], time[is_mark], body[is_mark]

    tids = Codes[str]()
    thread = tids.of(each.tid for each in heads).take(head)
    scheduler, scheduler_lines = _scheduler(block, line_start, line_end, colon, is_event, event)
    others = np.flatnonzero(~is_event)
    return Lines(
        MarkBlock(time, thread, body, list(tids), [mark[1] if mark else "" for mark in marks]),
        EventLines(rows.astype(np.int32), time, _cpus(heads, head)),
        scheduler,
        scheduler_lines,
        {tid: name for _, tid, name in sorted(namings, key=itemgetter(0))},
        {each.tid: each.pid for each in heads if each.pid.isdigit()},
        gauges,
        counted_times,
        _last_time(block, line_start[is_event][-1:], colon[is_event][-1:]),
        *_other_lines(block, line_start[others], line_end[others], others),
    )


def _without_line_end(body: str) -> str:
    """The old HTML container leaves its own."""
    return body.rpartition("\\n")[0] if body.endswith(("\\n\\", '\\n";')) else body


def _cpus(heads: list[_Head], head: Ints) -> Ints:
    return np.array([each.cpu for each in heads], np.int32).take(head)


def _scheduler(
    block: bytes, line_start: Ints, line_end: Ints, colon: Ints, is_event: Bools, event: Ints
) -> tuple[SchedulerBlock | None, EventLines]:
    """It takes the lines whose head is damaged out of `is_event`."""
    rows = np.flatnonzero(is_event & starts_with(event, b"sched_"))
    which = words_at(block, colon[rows] + len(": sched_"))
    is_switch = starts_with(which, b"switch:")
    wanted = is_switch | starts_with(which, b"waking:", b"wakeup:", b"wakeup_new:")
    rows, is_switch = rows[wanted], is_switch[wanted]
    if not len(rows):
        return None, EventLines(rows, rows, rows)
    # Without the task, which these events name anyway, few heads are distinct.
    start = np.maximum(_cpu_brackets(block, colon[rows]), line_start[rows])
    head, heads, time, readable, _ = _heads_and_times(block, start, colon[rows], task=b"-0 ")
    is_event[rows[~readable]] = False
    rows, time, cpu = rows[readable], time[readable], _cpus(heads, head[readable])
    return scheduler_block(block, colon[rows] + 2, line_end[rows], is_switch[readable], time, cpu), EventLines(
        rows.astype(np.int32), time, cpu
    )


def _cpu_brackets(block: bytes, colon: Ints) -> Ints:
    """The last `[` before each colon. Most often it is as far from it as on the first line."""
    data = np.frombuffer(block, np.uint8)
    guess: Ints = colon - (colon[0] - block.rfind(b"[", 0, colon[0]))
    if np.all(data.take(guess) == ord("[")):
        return guess
    brackets = np.append([-1], find_all(data, b"["))
    return brackets.take(np.searchsorted(brackets, colon) - 1)


def _last_time(block: bytes, start: Ints, colon: Ints) -> int:
    if not len(start):
        return 0
    _, _, time, readable, _ = _heads_and_times(block, start, colon)
    return int(time[0]) if readable[0] else 0


def _timestamp_colons(data: Column, line_start: Ints, line_end: Ints) -> tuple[Ints, Bools]:
    """Where each line's timestamp ends, and whether it has one."""
    colons = find_all(data, b": ")
    follows_digit = data.take(colons - 1) - np.uint8(ord("0")) < 10
    colon = next_from(colons[np.flatnonzero(follows_digit)], line_start + _NAME_COLUMNS, len(data))
    return colon, (colon < line_end) & (data.take(line_start) != ord("#"))


def _heads_and_times(
    block: bytes, start: Ints, colon: Ints, task: bytes = b""
) -> tuple[Ints, list[_Head], Ints, Bools, int]:
    without_time = pc.ascii_rtrim(cut_out(block, start, colon).view(pa.string()), "0123456789.")
    head, raw_heads = distinct(without_time.view(pa.binary()))
    heads = [_parse_head(task + raw) for raw in raw_heads]
    time_start = start + ints(map(len, raw_heads)).take(head)
    # Flags that touch the seconds have lost their dots and digits to the time; give them back.
    touches = bools(each.touches_time for each in heads).take(head)
    touches |= np.frombuffer(block, np.uint8).take(time_start) == ord(".")
    if touches.any():
        time_start += touches * ints(max(_FLAG_COUNT - each.flags, 0) for each in heads).take(head)
    numbers = cut_out(block, np.minimum(time_start, colon), colon)
    times = parse_times(numbers, SECONDS)
    readable = times.usable & bools(each.tid for each in heads).take(head)
    # Seconds always have a fraction. Without one, the clock is a counter or the line is damaged.
    whole = np.flatnonzero(readable & (times.rest == 0))
    counted = whole[~np.asarray(pc.match_substring(numbers.take(whole), "."))]
    readable[counted] = False
    return head, heads, times.rounded(), readable, len(counted)


@lru_cache(1 << 17)
def _parse_head(raw: bytes) -> _Head:
    fields = _HEAD.fullmatch(text(raw)) if len(raw) <= _LONGEST_HEAD else None
    if not fields:
        return _Head("", "", "", 0, 0, False)
    task, tid, pid, cpu, late_pid, flags, space = fields.groups("")
    task = "" if task in ("<...>", f"<{tid}>") else task  # the kernel had forgotten the name
    return _Head(task, tid, pid or late_pid, int(cpu), len(flags), bool(flags) and not space)


def _other_lines(block: bytes, start: Ints, end: Ints, numbers: Ints) -> tuple[list[Loss], Ints, Diagnostics]:
    """What the lines that are not events say about lost data."""
    losses, notes = [], Diagnostics()
    code, lines = distinct_ranges(block, start, end)
    loss_of_line: dict[int, tuple[int | None, bool]] = {}
    for index, (line, count) in enumerate(zip(lines, np.bincount(code).tolist(), strict=True)):
        line = line.strip()
        if loss := _LOSS.match(line):
            loss_of_line[index] = (int(loss[1] or loss[2]), loss[1] is not None)
            notes.add(ReadNote.EVENTS_LOST, 0 if loss[1] else int(loss[3] or loss[4] or 1) * count)
        elif entries := _ENTRIES.match(line):
            if (overwritten := int(entries[2]) - int(entries[1])) > 0:
                loss_of_line[index] = (None, True)
                notes.add(ReadNote.EVENTS_OVERWRITTEN, overwritten)
        elif _PREAMBLE.match(line):
            continue
        elif b"tracing_mark_write: " in line:
            loss_of_line[index] = (None, False)
            notes.add(ReadNote.BAD_EVENT, count)
        else:
            notes.add(ReadNote.UNPARSED_LINE, count)
    for row in np.flatnonzero(np.isin(code, list(loss_of_line))).tolist():
        losses.append(Loss(int(numbers[row]), *loss_of_line[code[row]]))
    is_header = bools(line.startswith(b"# tracer:") for line in lines)
    return losses, numbers[is_header[code]], notes
