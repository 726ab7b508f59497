"""Where readers put the host kernel's scheduler, frequency and thermal events."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Bools, Codes, Growing, Ints, ints, unique
from nntrace_cli.columns.intervals import merge
from nntrace_cli.columns.sorting import stable_order
from nntrace_cli.model.scheduler import Frequencies, LostStretches, Scheduler, Switches, Throttling, WakeUps
from nntrace_cli.model.timeline import CounterSamples, Series, Track

_SWITCH_TYPES = (np.int64, np.int32, np.int16, np.int32, np.bool_, np.int32, np.int32)
_WAKE_UP_TYPES = (np.int64, np.int32, np.int16, np.int32)
_LONGEST_TID = 9


class Gauge(NamedTuple):
    """A kind of counter that the kernel keeps for each core, thermal zone or cooling device."""

    name: str
    unit: str
    scale: int = 1  # the kernel's units in one of these


FREQUENCY = Gauge("cpu{} frequency", "kHz")
MAX_FREQUENCY = Gauge("cpu{} max frequency", "kHz")
MIN_FREQUENCY = Gauge("cpu{} min frequency", "kHz")
TEMPERATURE = Gauge("{} temperature", "°C", 1000)
COOLING = Gauge("{} cooling state", "")


def stays_runnable(state: Ints) -> Bools:
    """From the kernel's bits. Which high one means preempted depends on its version; a parked task has 0x200."""
    runnable: Bools = (state & 0xFF == 0) & (state != 0x200)
    return runnable


def of_machine(name: str, machine: int) -> str:
    return f"machine {machine} {name}" if machine else name


class SchedulerEvents:
    def __init__(self, series: Codes[Series]) -> None:
        self._series = series
        self._gauges: dict[int, tuple[Gauge, int | str]] = {}  # by series
        self._names = Codes[str]()
        self._switches, self._wake_ups = list(map(Growing, _SWITCH_TYPES)), list(map(Growing, _WAKE_UP_TYPES))
        self._count = 0
        self._lost: list[tuple[int, int]] = []

    def series(self, gauge: Gauge, subject: int | str, machine: int = 0) -> int:
        """The counter of a core's number or a device's name. A guest's is a counter and nothing more."""
        code = self._series[Series(of_machine(gauge.name.format(subject), machine), unit=gauge.unit)]
        if not machine:
            self._gauges[code] = gauge, subject
        return code

    def add(self, switches: Switches, wake_ups: WakeUps, names: list[str]) -> None:
        """Positions count from 0 in each call."""
        switches = switches._replace(
            position=switches.position + self._count, name=self._names.of(names)[switches.name]
        )
        wake_ups = wake_ups._replace(position=wake_ups.position + self._count)
        for column, values in zip(self._switches + self._wake_ups, (*switches, *wake_ups), strict=True):
            column.append(values)
        self._count = max(int(each.position.max(initial=self._count - 1)) for each in (switches, wake_ups)) + 1

    def lose(self, start: int, end: int) -> None:
        self._lost.append((min(start, end), end))

    def convert_times(self, convert: Callable[[Ints], Ints]) -> None:
        for table in (self._switches, self._wake_ups):
            table[0].convert(convert)

    def build(self, counters: CounterSamples, tracks: list[Track], recorded_until: int) -> Scheduler | None:
        if not (self._count or self._gauges):
            return None
        devices = Codes[str]()
        time, device, level = self._samples(counters, COOLING, lambda name: devices[str(name)])
        start, end = (ints(each[side] for each in self._lost) for side in range(2))
        tids = (each.tid for each in tracks if each.tid.isdecimal() and len(each.tid) <= _LONGEST_TID)
        return Scheduler(
            switches=Switches(*(each.view() for each in self._switches)),
            wake_ups=WakeUps(*(each.view() for each in self._wake_ups)),
            task_names=list(self._names),
            frequency=self._by_core(counters, FREQUENCY),
            frequency_limit=self._by_core(counters, MAX_FREQUENCY),
            throttling=Throttling(time, device, level),
            cooling_devices=list(devices),
            lost=LostStretches(*merge(np.zeros_like(start), start, end)[1:]),
            recorded_until=recorded_until,
            tids_with_slices=unique(ints(map(int, tids))),
        )

    def _samples(
        self, counters: CounterSamples, gauge: Gauge, number: Callable[[int | str], int]
    ) -> tuple[Ints, Ints, Ints]:
        """Times, the numbers of their subjects, and values."""
        subjects = np.full(len(counters.series), -1)
        for code, (own, subject) in self._gauges.items():
            if own == gauge:
                subjects[code] = number(subject)
        rows = np.flatnonzero((subjects >= 0)[counters.of_series])
        return (
            counters.time[rows],
            subjects[counters.of_series[rows]],
            counters.value[rows].clip(0, 2**62).astype(np.int64),
        )

    def _by_core(self, counters: CounterSamples, gauge: Gauge) -> Frequencies:
        time, cpu, khz = self._samples(counters, gauge, int)
        order = stable_order(cpu)
        return Frequencies(cpu[order], time[order], khz[order])
