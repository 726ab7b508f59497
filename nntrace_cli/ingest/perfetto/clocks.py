"""Clock snapshots, and converting times to the trace's own clock."""

from collections import defaultdict, deque
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Codes, Ints, ints
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.ingest.refusals import beyond_time_limit
from nntrace_cli.model.diagnostics import Diagnostics
from nntrace_cli.support.limits import MAX_TIME_NS

PRIMARY = 0
MONOTONIC = 3
MONOTONIC_RAW = 5
BOOTTIME = 6
_PRIVATE_IDS = range(64, 128)


class _Clock(NamedTuple):
    machine: int
    sequence: int  # 0 unless the clock is private to one
    id: int


def checked(times: Ints, unit_ns: int = 1) -> Ints:
    """In nanoseconds. Timestamps are unsigned, so a negative one has overflowed."""
    if len(times) and (times.min() < 0 or int(times.max()) * abs(unit_ns) > MAX_TIME_NS):
        raise beyond_time_limit(f"{int(times.astype(np.uint64).max()) * unit_ns} ns")
    return times if unit_ns == 1 else times * unit_ns


class Clocks:
    """A snapshot may follow the times that need it, so `convert` is for when the whole file has been read."""

    def __init__(self, notes: Diagnostics) -> None:
        self._notes = notes
        self._codes = Codes[_Clock]()
        self._primary = BOOTTIME
        self._unit_ns: dict[int, int] = {}
        self._readings: defaultdict[int, dict[int, list[tuple[int, int]]]] = defaultdict(dict)
        self._routes: dict[int, list[tuple[Ints, Ints]] | None] = {}

    def code(self, clock_id: int, machine: int = 0, sequence: int = 0) -> int:
        return self._codes[_Clock(machine, sequence if clock_id in _PRIVATE_IDS else 0, clock_id)]

    def add_snapshot(self, snapshot: Any, machine: int, sequence: int) -> None:
        if snapshot.primary_trace_clock and not machine:
            self._primary = snapshot.primary_trace_clock
        readings = {}
        for clock in snapshot.clocks[:32]:
            code = self.code(clock.clock_id, machine, sequence)
            self._unit_ns[code] = clock.unit_multiplier_ns or 1
            if 0 <= (reading := clock.timestamp * self._unit_ns[code]) <= MAX_TIME_NS:
                readings[code] = reading
        for source, at_source in readings.items():
            for target, at_target in readings.items():
                self._readings[source].setdefault(target, []).append((at_source, at_target - at_source))

    def convert(self, time: Ints, clock: Ints) -> Ints:
        """Nanoseconds on the primary clock, from readings of the clocks with these codes."""
        if len(clock) and clock.min() == clock.max():
            return self._convert(time, int(clock[0]))
        converted = np.empty_like(time)
        for code in np.flatnonzero(np.bincount(clock)).tolist():
            rows = np.flatnonzero(clock == code)
            converted[rows] = self._convert(time[rows], code)
        return converted

    def _convert(self, time: Ints, code: int) -> Ints:
        time = checked(time, self._unit_ns.get(code, 1))
        if code not in self._routes:
            self._routes[code] = self._route(code)
        route = self._routes[code]
        if route is None:
            self._notes.add(ReadNote.UNCONVERTED_CLOCK, len(time))
        for readings, offsets in route or ():
            time = time + offsets[np.maximum(np.searchsorted(readings, time, "right") - 1, 0)]
        return time

    def _route(self, source: int) -> list[tuple[Ints, Ints]] | None:
        """The fewest conversions that lead to the primary clock: for each, the snapshots' readings and offsets."""
        clock = list(self._codes)[source]
        if clock.id == PRIMARY:
            return []
        primary = self.code(self._primary, clock.machine)
        paths, waiting = {source: [source]}, deque([source])
        while waiting and primary not in paths:
            here = waiting.popleft()
            for neighbour in self._readings[here].keys() - paths.keys():
                paths[neighbour] = [*paths[here], neighbour]
                waiting.append(neighbour)
        if primary not in paths:
            return None
        steps = [sorted(self._readings[a][b]) for a, b in pairwise(paths[primary])]
        return [(ints(reading for reading, _ in step), ints(offset for _, offset in step)) for step in steps]
