"""The bodies of the kernel's own events. Few are distinct, so patterns see each once, and the rest is columns."""

import re
from collections.abc import Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Bools, Codes, Column, Ints, take_rows
from nntrace_cli.ingest.byte_columns import distinct_ranges, find_all, next_from, starts_with, text, words_at
from nntrace_cli.ingest.scheduling import (
    COOLING,
    FREQUENCY,
    MAX_FREQUENCY,
    MIN_FREQUENCY,
    TEMPERATURE,
    Gauge,
    stays_runnable,
)
from nntrace_cli.model.scheduler import Switches, WakeUps

GAUGE_EVENTS = (b"cpu_frequency", b"thermal_temperature:", b"cdev_update:")
_GAUGES = {
    FREQUENCY: re.compile(r"\s*cpu_frequency:\s+state=(?P<value>\d{1,18}) cpu_id=(?P<cpu>\d{1,9})"),
    MAX_FREQUENCY: re.compile(r"\s*cpu_frequency_limits:.* max(?:_freq)?=(?P<value>\d{1,18}) cpu_id=(?P<cpu>\d{1,9})"),
    MIN_FREQUENCY: re.compile(
        r"\s*cpu_frequency_limits:\s+min(?:_freq)?=(?P<value>\d{1,18}) \S+ cpu_id=(?P<cpu>\d{1,9})"
    ),
    TEMPERATURE: re.compile(r"\s*thermal_temperature:\s+thermal_zone=(?P<name>.*) id=.* temp=(?P<value>-?\d{1,18})"),
    COOLING: re.compile(r"\s*cdev_update:\s+type=(?P<name>.*) target=(?P<value>\d{1,18})"),
}
# In each, the kernel's own layout comes first, and then that of trace-cmd's plugin.
_TID = r"(\d{1,9})"
_LEAVING = (
    re.compile(rf"sched_switch:\s+prev_comm=(.*) prev_pid={_TID} \S+ prev_state=(\S+)\s*=?"),
    re.compile(rf"sched_switch:\s+(.*):{_TID} \[-?\d+\] (\S+) ="),
)
_COMING = (re.compile(rf"(?:=>)? next_comm=(.*) next_pid={_TID} "), re.compile(rf"=> (.*):{_TID} \[-?\d+\]"))
_WOKEN = (
    re.compile(rf".* pid={_TID} prio=.* target_cpu=(\d{{1,4}})"),
    re.compile(rf".*:{_TID} \[-?\d+\].* CPU:(\d{{1,4}})"),
)
_NO_TASK = -1
_LONGEST_BODY = 200


class SchedulerBlock(NamedTuple):
    switches: Switches
    wake_ups: WakeUps
    names: list[str]
    thread_names: dict[int, str]
    unreadable: Ints  # the times of the events whose body is damaged


def gauge_samples(body: str) -> list[tuple[Gauge, int | str, float]]:
    matches = ((gauge, pattern.match(body[:_LONGEST_BODY])) for gauge, pattern in _GAUGES.items())
    found = ((gauge, match.groupdict()) for gauge, match in matches if match)
    return [
        (gauge, int(each["cpu"]) if "cpu" in each else each["name"], int(each["value"]) / gauge.scale)
        for gauge, each in found
    ]


def scheduler_block(block: bytes, start: Ints, end: Ints, is_switch: Bools, time: Ints, cpu: Ints) -> SchedulerBlock:
    """From where the bodies of switches and wake-ups start and end."""
    position = np.arange(len(start), dtype=np.int32)
    rows = position[is_switch]
    middle = _middles(np.frombuffer(block, np.uint8), start[rows], end[rows])
    left, leavers = distinct_ranges(block, start[rows], middle)
    came, comers = distinct_ranges(block, middle, end[rows])
    leaving, coming, names = list(map(_leaving, leavers)), list(map(_coming, comers)), Codes[str]()
    previous, runnable = (_column(leaving, field, left) for field in (1, 2))
    name = names.of(each[0] for each in coming).take(came)
    switches = Switches(time[rows], rows, cpu[rows], previous, runnable != 0, _column(coming, 1, came), name)

    rows = position[~is_switch]
    target, length = _padded_targets(block, end[rows])
    body, bodies = distinct_ranges(block, start[rows], end[rows] - length)
    woken = list(map(_woken, bodies))
    wake_ups = WakeUps(time[rows], rows, (target + _column(woken, 1, body)).astype(np.int16), _column(woken, 0, body))

    is_whole, is_woken = (switches.previous != _NO_TASK) & (switches.tid != _NO_TASK), wake_ups.tid != _NO_TASK
    unreadable = np.append(switches.time[~is_whole], wake_ups.time[~is_woken])
    if len(unreadable):
        switches, wake_ups = take_rows(switches, is_whole), take_rows(wake_ups, is_woken)
    thread_names = dict(map(itemgetter(1, 0), leaving + coming))
    return SchedulerBlock(switches, wake_ups, list(names), thread_names, unreadable)


def _middles(data: Column, start: Ints, end: Ints) -> Ints:
    """Where the coming task's half of each switch starts. The halves repeat far more often than the pairs do."""
    middle = end
    for needle, rarest in ((b"=> ", 1), (b" next_comm=", 3)):  # trace-cmd's raw report has no arrow
        if np.any(middle == end):
            found = next_from(find_all(data, needle, rarest), start, len(data))
            middle = np.where(middle == end, np.minimum(found, end), middle)
    return middle


def _padded_targets(block: bytes, end: Ints) -> tuple[Ints, Ints]:
    """Where a wake-up ends as in `_cpu=005`: its last two digits, and 2; else zeros. Without them, bodies repeat."""
    tens, ones = (np.frombuffer(block, np.uint8).take(end - back) - np.uint8(ord("0")) for back in (2, 1))
    is_padded = starts_with(words_at(block, end - len("_cpu=005")), b"_cpu=0") & (tens < 10) & (ones < 10)
    return (10 * tens + ones) * is_padded, 2 * is_padded


def _column(parsed: Sequence[tuple[Any, ...]], field: int, code: Ints) -> Ints:
    return np.fromiter(map(itemgetter(field), parsed), np.int32, len(parsed)).take(code)


def _groups(patterns: tuple[re.Pattern[str], ...], raw: bytes) -> tuple[str, ...]:
    body = text(raw[:_LONGEST_BODY])
    return next((match.groups() for each in patterns if (match := each.match(body))), ())


@lru_cache(1 << 15)
def _leaving(raw: bytes) -> tuple[str, int, bool]:
    if not (fields := _groups(_LEAVING, raw)):
        return "", _NO_TASK, False
    name, tid, state = fields
    return name, int(tid), bool(stays_runnable(np.array(int(state[:9])))) if state.isdecimal() else state in ("R", "R+")


@lru_cache(1 << 15)
def _coming(raw: bytes) -> tuple[str, int]:
    fields = _groups(_COMING, raw)
    return (fields[0], int(fields[1])) if fields else ("", _NO_TASK)


@lru_cache(1 << 16)
def _woken(raw: bytes) -> tuple[int, int]:
    tid, cpu = _groups(_WOKEN, raw) or (_NO_TASK, 0)
    return int(tid), int(cpu)
