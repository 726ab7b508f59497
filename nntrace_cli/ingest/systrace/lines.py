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
from nntrace_cli.ingest.byte_columns import cut_out, distinct, distinct_ranges, find_all, starts_with, text
from nntrace_cli.ingest.decimal_times import SECONDS, parse_times
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.model.diagnostics import Diagnostics

_TGID = r"(?:\( *(\d+|-+)\) *)?"
_HEAD = re.compile(rf"\s*+(.*)-(\d+)\s++{_TGID}\[(\d{{1,6}})\]\s*{_TGID}([A-Za-z.][\w.]{{0,7}})?(\s*)")
_LONGEST_HEAD = 200
# A task's name can look like anything, but it is over by this column, and the timestamp's colon never is.
_NAME_COLUMNS = 16
_FLAG_COUNT = 4  # on the kernels whose flags can touch the seconds

_EVENTS = (b"trac", b"0:", b"print:", b"cpu_frequency:", b"task_rename", b" ")
_MARK = re.compile(r"\s*(?:tracing_mark_write:|0:|print:\s*(?:tracing_mark_write:|0x[0-9a-f]+s?:)?)\s*(.*)", re.DOTALL)
_LINE_END = re.compile(r'(?:\\n\\|\\n";)\Z')  # left by the old HTML container
_FREQUENCY = re.compile(r"\s*cpu_frequency:\s+state=(\d{1,18}) cpu_id=(\d+)")
_RENAME = re.compile(r"\s*task_rename:\s+pid=(\d+) oldcomm=.{0,16} newcomm=(.{0,16}) oom")
_NEXT_TASK = re.compile(r"next_comm=(.{0,16}) next_pid=(\d+)")
_PREVIOUS_TASK = re.compile(r"prev_comm=(.{0,16}) prev_pid=(\d+)")
_FIRST_SWITCHES = 256  # enough to hold each CPU's first; after that, a task that leaves was seen to come
_LOSS = re.compile(
    rb"#+ CPU (\d{1,6}) buffer started|CPU: ?(\d{1,6}) \[(?:LOST (\d{1,18} )?EVENTS|(\d{1,18} )?EVENTS DROPPED)"
)
_ENTRIES = re.compile(rb"# entries-in-buffer/entries-written: (\d{1,18})/(\d{1,18})")
_PREAMBLE = re.compile(rb'#|version = \d|cpus=\d|CPU \d+ is empty|TRACE:|capturing trace|(\\n)?(\\|";)?$')


class Loss(NamedTuple):
    marks_before: int  # in this block
    cpu: int | None  # None if it could be any, or the header tells of it
    overwritten: bool = False  # everything earlier is in doubt


class Lines(NamedTuple):
    marks: MarkBlock
    cpu: Ints  # of each mark
    thread_names: dict[str, str]
    scheduled_names: dict[str, str]  # for threads that no line's head names
    pids: dict[str, str]
    frequencies: list[tuple[int, str, int]]  # time, CPU, kHz
    counted_times: int  # timestamps with no fraction
    last_time: int  # of any event; 0 if there is none
    losses: list[Loss]
    headers: list[int]  # the marks before each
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
        line_end = np.append(line_end, len(data))
    line_start = np.append(0, line_end[:-1] + 1)
    filled = np.flatnonzero(line_end > line_start)
    line_start, line_end = line_start[filled], line_end[filled]
    colon, is_event = _timestamp_colons(data, line_start, line_end)

    rows = np.flatnonzero(is_event & np.logical_or.reduce([starts_with(data, colon + 2, name) for name in _EVENTS]))
    head, heads, time, readable, counted_times = _heads_and_times(block, line_start[rows], colon[rows])
    is_event[rows[~readable]] = False
    rows, head, time = rows[readable], head[readable], time[readable]
    body, raw_bodies = distinct_ranges(block, colon[rows] + 2, line_end[rows])
    bodies = [_LINE_END.sub("", text(raw).rstrip("\r \t" if padded else "\r")) for raw in raw_bodies]

    last_row = np.zeros(len(heads), np.int32)
    last_row[head] = rows
    namings = [(row, each.tid, each.task) for row, each in zip(last_row.tolist(), heads, strict=True) if each.task]
    frequencies = []
    marks = [_MARK.match(each) for each in bodies]
    is_mark = bools(marks).take(body)
    for row in np.flatnonzero(~is_mark).tolist():
        if frequency := _FREQUENCY.match(bodies[body[row]]):
            frequencies.append((int(time[row]), frequency[2], int(frequency[1])))
        elif rename := _RENAME.match(bodies[body[row]]):
            namings.append((int(rows[row]), rename[1], rename[2]))
    if not is_mark.all():
        rows, head, time, body = rows[is_mark], head[is_mark], time[is_mark], body[is_mark]

    tids = Codes[str]()
    thread = tids.of(each.tid for each in heads).take(head)
    others = np.flatnonzero(~is_event)
    return Lines(
        MarkBlock(time, thread, body, list(tids), [mark[1] if mark else "" for mark in marks]),
        np.array([each.cpu for each in heads], np.int32).take(head),
        {tid: name for _, tid, name in sorted(namings, key=itemgetter(0))},
        _scheduled_names(block, data, line_end),
        {each.tid: each.pid for each in heads if each.pid.isdigit()},
        frequencies,
        counted_times,
        _last_time(block, line_start[is_event][-1:], colon[is_event][-1:]),
        *_other_lines(block, line_start[others], line_end[others], np.searchsorted(rows, others)),
    )


def _last_time(block: bytes, start: Ints, colon: Ints) -> int:
    if not len(start):
        return 0
    _, _, time, readable, _ = _heads_and_times(block, start, colon)
    return int(time[0]) if readable[0] else 0


def _timestamp_colons(data: Column, line_start: Ints, line_end: Ints) -> tuple[Ints, Bools]:
    """Where each line's timestamp ends, and whether it has one."""
    colons = find_all(data, b": ")
    colons = np.append(colons[data.take(colons - 1) - np.uint8(ord("0")) < 10], len(data))
    colon = colons.take(np.searchsorted(colons, line_start + _NAME_COLUMNS), mode="clip")
    return colon, (colon < line_end) & (data.take(line_start) != ord("#"))


def _heads_and_times(block: bytes, start: Ints, colon: Ints) -> tuple[Ints, list[_Head], Ints, Bools, int]:
    without_time = pc.ascii_rtrim(cut_out(block, start, colon).view(pa.string()), "0123456789.")
    head, raw_heads = distinct(without_time.view(pa.binary()))
    heads = [_parse_head(raw) for raw in raw_heads]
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


def _scheduled_names(block: bytes, data: Column, line_end: Ints) -> dict[str, str]:
    """Thread names from the scheduler's events."""
    arrows = find_all(data, b"=> n", rarest=1)
    lines, first = np.unique(np.searchsorted(line_end, arrows), return_index=True)
    tails = distinct_ranges(block, arrows[first] + 3, line_end[lines])[1]
    openings = (block[max(arrow - _LONGEST_HEAD // 2, 0) : arrow] for arrow in arrows[:_FIRST_SWITCHES].tolist())
    leaving = {task[2]: task[1] for each in openings if (task := _PREVIOUS_TASK.search(text(each)))}
    return leaving | dict(filter(None, map(_next_task, tails)))


@lru_cache(1 << 15)
def _next_task(tail: bytes) -> tuple[str, str] | None:
    task = _NEXT_TASK.match(text(tail))
    return (task[2], task[1]) if task else None


def _other_lines(block: bytes, start: Ints, end: Ints, marks_before: Ints) -> tuple[list[Loss], list[int], Diagnostics]:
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
        losses.append(Loss(int(marks_before[row]), *loss_of_line[code[row]]))
    is_header = bools(line.startswith(b"# tracer:") for line in lines)
    return losses, marks_before[is_header[code]].tolist(), notes
