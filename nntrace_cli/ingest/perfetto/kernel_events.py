"""The kernel's own events in ftrace bundles: the scheduler's, plain or compact, and frequencies and temperatures."""

from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Bools, Ints, ints, unique
from nntrace_cli.columns.sorting import group_codes
from nntrace_cli.ingest import scheduling
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.perfetto.clocks import checked
from nntrace_cli.ingest.perfetto.columns import Messages
from nntrace_cli.model.scheduler import UNKNOWN, Switches, WakeUps

_GAUGES = (  # the event, its subject and its value
    (scheduling.FREQUENCY, "cpu_frequency", "cpu_id", "state"),
    (scheduling.MAX_FREQUENCY, "cpu_frequency_limits", "cpu_id", "max_freq"),
    (scheduling.MIN_FREQUENCY, "cpu_frequency_limits", "cpu_id", "min_freq"),
    (scheduling.TEMPERATURE, "thermal_temperature", "thermal_zone", "temp"),
    (scheduling.COOLING, "cdev_update", "type", "target"),
)
_WAKING_EVENTS = ("sched_waking", "sched_wakeup", "sched_wakeup_new", "task_newtask")
_SWITCH_COLUMNS = ("switch_timestamp", "switch_prev_state", "switch_next_pid", "switch_next_comm_index")
_WAKING_COLUMNS = ("waking_timestamp", "waking_target_cpu", "waking_pid")


class TimedEvents(NamedTuple):
    events: Messages
    bundle: Ints
    time: Ints

    def of(self, payload: str) -> TimedEvents:
        rows = np.flatnonzero(self.events.has(payload)) if payload in self.events else ints()
        fields = self.events.child(payload).take(rows)
        return TimedEvents(fields, self.bundle[rows], self.time[rows])


class CompactEvents:
    """The scheduler's events that bundles hold as parallel lists."""

    def __init__(self, bundles: Messages) -> None:
        compact = bundles.child("compact_sched")
        self.is_damaged = np.zeros(len(bundles), np.bool_)  # by bundle
        self.switch_bundle, self.switch_time, self.state, self.next_tid, index = self._lists(compact, _SWITCH_COLUMNS)
        self.waking_bundle, self.waking_time, self.target, self.woken = self._lists(compact, _WAKING_COLUMNS)
        owner, table = compact.repeated("intern_table")
        code, names = table.texts("intern_table")
        bounds = np.searchsorted(owner, np.arange(len(bundles) + 1))
        entry = bounds.take(self.switch_bundle) + index
        entry[(index < 0) | (entry >= bounds.take(self.switch_bundle + 1))] = -1
        self.name, self.names = np.append(code, [len(names)]).take(entry), [*names, ""]

    def _lists(self, compact: Messages, fields: tuple[str, ...]) -> list[Ints]:
        """Each event's bundle, and its columns. A bundle whose lists differ in length gives none."""
        lengths = [compact.lengths(each) for each in fields]
        is_whole: Bools = np.logical_and.reduce([each == lengths[0] for each in lengths])
        self.is_damaged |= ~is_whole
        whole, length = compact.take(np.flatnonzero(is_whole)), lengths[0] * is_whole
        steps, *columns = (whole.elements(each).numbers(each) for each in fields)
        total = np.append([0], np.cumsum(steps))  # a bundle's first time is absolute, and the others are steps
        time = total[1:] - np.repeat(total[np.cumsum(length) - length], length)
        return [np.repeat(np.arange(len(compact)), length), checked(time), *columns]


def read_gauges(timed: TimedEvents, machine: int, builder: TimelineBuilder) -> None:
    for gauge, payload, subject_field, value_field in _GAUGES:
        events, _, time = timed.of(payload)
        subjects: list[int] | list[str]
        if subject_field == "cpu_id":
            subject, examples = group_codes(events.numbers(subject_field))
            subjects = events.numbers(subject_field)[examples].tolist()
        else:
            subject, subjects = events.texts(subject_field)
        codes = {each: builder.scheduler.series(gauge, subjects[each], machine) for each in unique(subject).tolist()}
        series = ints(codes.get(each, -1) for each in range(len(subjects)))
        builder.add_counters(time, series[subject], events.numbers(value_field) / gauge.scale)


def read_scheduler(timed: TimedEvents, compact: CompactEvents, cpu: Ints, builder: TimelineBuilder) -> None:
    """`cpu` is each bundle's. Of events at one time, switches come first."""
    switches, names = _switches(timed, compact, cpu)
    parts = [(compact.waking_time, compact.target, compact.woken)]
    for events, bundle, time in map(timed.of, _WAKING_EVENTS):
        parts.append(
            (time, np.where(events.has("target_cpu"), events.numbers("target_cpu"), cpu[bundle]), events.numbers("pid"))
        )
    time, target, tid = map(np.concatenate, zip(*parts, strict=True))
    builder.scheduler.add(switches, WakeUps(time, len(switches.time) + np.arange(len(time)), target, tid), names)
    _name_threads(switches.tid, switches.name, names, builder)
    for payload, field in (("task_newtask", "comm"), ("task_rename", "newcomm")):
        events = timed.of(payload).events
        _name_threads(events.numbers("pid"), *events.texts(field), builder)


def _switches(timed: TimedEvents, compact: CompactEvents, cpu: Ints) -> tuple[Switches, list[str]]:
    events, bundle, time = timed.of("sched_switch")
    name, names = events.texts("next_comm")
    switches = Switches(
        time=np.append(compact.switch_time, time),
        position=np.arange(len(compact.state) + len(time)),
        cpu=cpu.take(np.append(compact.switch_bundle, bundle)),
        previous=np.append(np.full(len(compact.state), UNKNOWN), events.numbers("prev_pid", UNKNOWN)),
        stays_runnable=scheduling.stays_runnable(np.append(compact.state, events.numbers("prev_state"))),
        tid=np.append(compact.next_tid, events.numbers("next_pid")),
        name=np.append(compact.name, name + len(compact.names)),
    )
    return switches, compact.names + names


def _name_threads(tid: Ints, name: Ints, names: list[str], builder: TimelineBuilder) -> None:
    last = len(tid) - 1 - group_codes(tid[::-1])[1]
    pairs = zip(tid[last].tolist(), name[last].tolist(), strict=True)
    builder.kernel_threads.names.update((str(each), names[code]) for each, code in pairs if names[code])
