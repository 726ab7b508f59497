"""From marks to Chrome JSON."""

import json
import math
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from nntrace_cli.recorder.categories import FAILED, INFERENCE, PREFIX, WARM_UP
from nntrace_cli.recorder.counters import Counter
from nntrace_cli.recorder.spans import NO_SPAN, NameWithArguments, ThreadLog

_ABOVE_ANY_TID = 1 << 22


@dataclass(slots=True)
class _Slice:
    name: str
    category: str
    identity: int
    start: int
    end: int | None = None
    switch: _Slice | None = None  # the one in force


def write_trace(file: BinaryIO, logs: list[ThreadLog], counters: list[Counter]) -> None:
    pid = os.getpid()
    program = Path(sys.argv[0]).name if sys.argv else ""
    file.write(f'{{"traceEvents":[\n{_name_event("process_name", pid, pid, program or "python")}'.encode())
    for events in (*(_thread_events(log, pid) for log in logs), *(_counter_events(each, pid) for each in counters)):
        file.writelines(f",\n{event}".encode() for event in events)
    file.write(b'\n],"displayTimeUnit":"ns"}\n')


def _slices(log: ThreadLog) -> list[_Slice]:
    """In the order in which they began. One that is still open, or that another thread ended, has no end."""
    slices: list[_Slice] = []
    stack: list[_Slice] = []
    items = iter(log.marks.copy())  # its thread may still be writing
    for name, category, identity, time in zip(items, items, items, items, strict=True):
        if category is not None:
            slices.append(_Slice(name, category, identity, time))
            if identity != NO_SPAN:
                stack.append(slices[-1])
            elif stack:
                _end_switch(stack[-1], time)
                stack[-1].switch = slices[-1]
            continue
        for depth in reversed(range(len(stack))):
            if stack[depth].identity == identity:
                span, raised = stack.pop(depth), name
                span.end = time
                _end_switch(span, time)
                if raised:
                    span.category = span.category.replace(f":{INFERENCE}", f":{FAILED}")
                break
    return slices


def _end_switch(span: _Slice, time: int) -> None:
    if span.switch:
        span.switch.end = time


def _thread_events(log: ThreadLog, pid: int) -> Iterator[str]:
    slices = _slices(log)
    yield from _track_events(slices, pid, log.tid, log.name)
    warm_ups = [each for each in slices if each.category.endswith(WARM_UP)]
    for number, lane in enumerate(log.lanes, 1):
        own = _slices(lane)
        # Warm-up is a slice around an inference, so a lane gets a copy for each of its own.
        copies = [
            replace(warm_up, start=each.start, end=each.end)
            for warm_up in warm_ups
            for each in own
            if each.category.endswith(INFERENCE) and warm_up.start <= each.start < (warm_up.end or math.inf)
        ]
        yield from _track_events(copies + own, pid, log.tid + number * _ABOVE_ANY_TID, f"{log.name} ({number + 1})")


def _track_events(slices: list[_Slice], pid: int, tid: int, name: str) -> Iterator[str]:
    if slices:
        yield _name_event("thread_name", pid, tid, name)
    for each in slices:
        extent = '"ph":"B"' if each.end is None else f'"ph":"X","dur":{_microseconds(each.end - each.start)}'
        if isinstance(each.name, NameWithArguments):
            extent += f',"args":{json.dumps(each.name.arguments)}'
        yield (
            f'{{"name":{_quoted(str(each.name))},"cat":"{each.category}","pid":{pid},"tid":{tid},'
            f'"ts":{_microseconds(each.start)},{extent}}}'
        )


def _counter_events(counter: Counter, pid: int) -> Iterator[str]:
    head = f'"ph":"C","name":{_quoted(counter.name)},"cat":{_quoted(PREFIX + counter.category)},"pid":{pid}'
    for time, value in counter.samples.copy():
        number = repr(value) if math.isfinite(value) else "null"  # the reader counts what it drops
        yield f'{{{head},"ts":{_microseconds(time)},"args":{{{_quoted(counter.unit)}:{number}}}}}'


def _name_event(what: str, pid: int, tid: int, name: str) -> str:
    return f'{{"ph":"M","name":"{what}","pid":{pid},"tid":{tid},"args":{{"name":{_quoted(name)}}}}}'


@lru_cache(1 << 12)
def _quoted(text: str) -> str:
    return json.dumps(text)


def _microseconds(ns: int) -> str:
    return f"{ns // 1000}.{ns % 1000:03}"
