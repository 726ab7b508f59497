"""What the kernel's scheduler did: each thread's state, who held each core, and how fast the cores could run."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Bools, Ints, firsts, mask_of, take_rows
from nntrace_cli.columns.sorting import order_by, stable_order

IDLE = 0  # the tid of every core's idle task
UNKNOWN = -1


class ThreadState(IntEnum):
    RUNNING = 0
    RUNNABLE = 1
    SLEEPING = 2


class Switches(NamedTuple):
    """A core goes from one task to another. `position` orders switches and wake-ups that have the same time."""

    time: Ints
    position: Ints
    cpu: Ints
    previous: Ints  # the tid that leaves; UNKNOWN if only the core's last switch says
    stays_runnable: Bools
    tid: Ints
    name: Ints


class WakeUps(NamedTuple):
    time: Ints
    position: Ints
    cpu: Ints  # the one that it is woken to
    tid: Ints


class ThreadStates(NamedTuple):
    """Disjoint, and sorted by tid and start. Time in which a thread's state is unknown has no row."""

    tid: Ints
    start: Ints
    end: Ints
    state: Ints
    cpu: Ints  # when runnable, the core that it then got, else the one it was woken to or left; -1 when asleep


class CoreHolders(NamedTuple):
    """Disjoint, and sorted by cpu and start. Time in which a core's task is unknown has no row."""

    cpu: Ints
    start: Ints
    end: Ints
    tid: Ints
    name: Ints  # a position in `task_names`


class Frequencies(NamedTuple):
    """Sorted by cpu and time."""

    cpu: Ints
    time: Ints
    khz: Ints


class Throttling(NamedTuple):
    """In time order. Level 0 is no throttling."""

    time: Ints
    name: Ints  # a position in `cooling_devices`
    level: Ints


class LostStretches(NamedTuple):
    """Disjoint and sorted. Some core's events were lost in each, or not yet recorded."""

    start: Ints
    end: Ints


class _Changes(NamedTuple):
    tid: Ints
    time: Ints
    position: Ints
    state: Ints
    cpu: Ints
    is_wake_up: Bools
    is_in_doubt: Bools


@dataclass(frozen=True)
class Scheduler:
    """Of the host alone. Its tables are computed when first asked for."""

    switches: Switches
    wake_ups: WakeUps
    task_names: list[str]
    frequency: Frequencies
    frequency_limit: Frequencies  # the maximum; the kernel states it only for the first core of a cluster
    throttling: Throttling
    cooling_devices: list[str]
    lost: LostStretches
    recorded_until: int
    tids_with_slices: Ints

    @property
    def has_wake_ups(self) -> bool:
        """Without them, a woken thread seems to sleep until it runs."""
        return len(self.wake_ups.time) > 0

    @cached_property
    def states(self) -> ThreadStates:
        return self.states_of(self.tids_with_slices)

    @cached_property
    def on_core(self) -> CoreHolders:
        switches, is_contradicted = self._by_core
        end = self._ends(switches.cpu, switches.time)
        holders = CoreHolders(switches.cpu, switches.time, end, switches.tid, switches.name)
        return take_rows(holders, (end > switches.time) & ~is_contradicted)

    def states_of(self, tids: Ints) -> ThreadStates:
        changes = self._changes(tids[tids != IDLE])
        # A wake-up changes nothing unless the thread is asleep, or nothing is known of it.
        first = firsts(changes.tid, self._period(changes.time))
        was_asleep = np.roll(changes.state == ThreadState.SLEEPING, 1)
        changes = take_rows(changes, ~changes.is_wake_up | first | was_asleep)

        goes_on = ~np.roll(firsts(changes.tid, self._period(changes.time)), -1)
        is_running = changes.state == ThreadState.RUNNING
        runs_next = goes_on & np.roll(is_running, -1)
        # A thread that leaves a core was running, whatever its last change said.
        is_contradicted = changes.is_in_doubt | (goes_on & ~is_running & np.roll(~is_running & ~changes.is_wake_up, -1))
        cpu = np.where(runs_next & ~is_running, np.roll(changes.cpu, -1), changes.cpu)
        cpu[changes.state == ThreadState.SLEEPING] = -1
        end = self._ends(changes.tid, changes.time)
        states = ThreadStates(changes.tid, changes.time, end, changes.state, cpu)
        return take_rows(states, (end > changes.time) & ~is_contradicted)

    @cached_property
    def _by_core(self) -> tuple[Switches, Bools]:
        """Sorted, each with the task that leaves; and whether the core's next switch has another one leave."""
        switches = take_rows(self.switches, order_by(self.switches.cpu, self.switches.time))
        expected = np.roll(switches.tid, 1)
        expected[firsts(switches.cpu, self._period(switches.time))] = UNKNOWN
        previous = np.where(switches.previous == UNKNOWN, expected, switches.previous)
        return switches._replace(previous=previous), np.roll((previous != expected) & (expected != UNKNOWN), -1)

    def _changes(self, tids: Ints) -> _Changes:
        """Sorted by thread and time."""
        (switches, is_contradicted), wake_ups = self._by_core, self.wake_ups
        comes = np.isin(switches.tid, tids)
        leaving, coming = take_rows(switches, np.isin(switches.previous, tids)), take_rows(switches, comes)
        woken = take_rows(wake_ups, np.isin(wake_ups.tid, tids) & (len(switches.time) > 0))
        left_as = np.where(leaving.stays_runnable, ThreadState.RUNNABLE, ThreadState.SLEEPING).astype(np.int8)
        running, runnable = np.int8(ThreadState.RUNNING), np.int8(ThreadState.RUNNABLE)
        parts = (
            np.broadcast_arrays(leaving.previous, leaving.time, leaving.position, left_as, leaving.cpu, False, False),
            np.broadcast_arrays(
                coming.tid, coming.time, coming.position, running, coming.cpu, False, is_contradicted[comes]
            ),
            np.broadcast_arrays(woken.tid, woken.time, woken.position, runnable, woken.cpu, True, False),
        )
        changes = _Changes(*map(np.concatenate, zip(*parts, strict=True)))
        order = stable_order(changes.position)
        return _without_late_departures(take_rows(changes, order[order_by(changes.tid[order], changes.time[order])]))

    def _period(self, time: Ints) -> Ints:
        """Numbers the losses and the stretches between them. What was known in one is not known in the next."""
        return np.searchsorted(np.column_stack(self.lost).ravel(), time, "right")

    def _ends(self, group: Ints, time: Ints) -> Ints:
        """Each row lasts until the next of its group, the next loss, or the end of the recording."""
        end = np.roll(time, -1)
        end[np.roll(firsts(group), -1)] = self.recorded_until
        if len(self.lost.start):
            np.minimum(end, np.append(self.lost.start, [self.recorded_until])[self._period(time) // 2], out=end)
        return end


def _without_late_departures(changes: _Changes) -> _Changes:
    """A thread that moves can be on its new core before the old one records that it left. It runs on."""
    rows = np.flatnonzero(~changes.is_wake_up)
    tid, cpu, comes = changes.tid[rows], changes.cpu[rows], changes.state[rows] == ThreadState.RUNNING
    is_late = (
        comes[:-2] & comes[1:-1] & ~comes[2:] & (tid[:-2] == tid[2:]) & (cpu[:-2] == cpu[2:]) & (cpu[1:-1] != cpu[2:])
    )
    return take_rows(changes, ~mask_of(rows[2:][is_late], len(changes.tid))) if is_late.any() else changes
