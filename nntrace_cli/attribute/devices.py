"""Work that a device does after the host has launched it: when an inference is over, and who holds it up."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from nntrace_cli.columns.arrays import Bools, Codes, Ints, firsts, ints, max_by, min_by, stack_rows, sum_by, take_rows
from nntrace_cli.columns.intervals import covered, merge, overlap
from nntrace_cli.columns.sorting import group_codes, order_by, running_totals, split_by
from nntrace_cli.model.annotation import Annotation
from nntrace_cli.model.profile import AmountTable, DeviceFigure
from nntrace_cli.model.vocabulary import Layer, Phase, cell_of
from nntrace_cli.support.limits import MAX_TIME_NS

_COMPUTING, _COPYING = cell_of(Layer.DRIVER, Phase.COMPUTATION), cell_of(Layer.DRIVER, Phase.IO)
_LONGEST_LAUNCH_NS = 200_000  # a launch reaches an idle device in some tens of microseconds
BETWEEN_KERNELS = cell_of(Layer.RUNTIME, Phase.EXECUTION)


class DeviceTime:
    """For each inference; or, in a trace that has none, for the whole as one."""

    def __init__(self, annotation: Annotation, window: Ints, start: Ints, host_end: Ints) -> None:
        """`window` is the position of each slice's inference, or -1."""
        self._annotation, self._window, self._start, self._host_end = annotation, window, start, host_end
        self._timeline = timeline = annotation.timeline
        self._work = annotation.device_work[timeline.finished[annotation.device_work]]
        self._own = self._work[window[self._work] >= 0]
        self._device, self._device_of_work = self._devices()

        last = np.maximum(max_by(window[self._own], timeline.end[self._own], len(start)), host_end)
        self.queued = self._queued()
        self.tail = last - host_end - self.queued  # how much longer than its label it takes

    def _devices(self) -> tuple[Ints, Ints]:
        """Of each inference, and of each piece of work. Devices that share an inference count as one."""
        device, examples = group_codes(self._timeline.process(self._work))
        window, joined = self._window[self._work], np.arange(len(examples))
        own_device, own_window = device[window >= 0], window[window >= 0]
        for _ in range(len(examples) - 1):
            lowest = min_by(own_window, joined[own_device], len(self._start))
            joined = np.minimum(joined, min_by(own_device, lowest[own_window], len(examples)))
        return max_by(own_window, joined[own_device], len(self._start), 0), joined[device]

    def _after_the_label(self, rows: Ints) -> tuple[Ints, Ints, Ints]:
        window = self._window[rows]
        start, end = (
            np.maximum(each[rows], self._host_end[window]) for each in (self._timeline.start, self._timeline.end)
        )
        return window, start, end

    def _queued(self) -> Ints:
        """After the label: until its first work starts, and while its streams run the work of others."""
        timeline, count = self._timeline, len(self._start)
        window, start, end = merge(*self._after_the_label(self._own))
        is_first = firsts(window)
        queued = sum_by(window[is_first], (start - self._host_end[window])[is_first], count)
        gaps = np.flatnonzero(~is_first)
        streams: defaultdict[int, set[int]] = defaultdict(set)
        for row in self._own[group_codes(self._window[self._own], timeline.track[self._own])[1]].tolist():
            streams[int(self._window[row])].add(int(timeline.track[row]))
        sets = Codes[frozenset[int]]()
        set_of_gap = sets.of(frozenset(streams[each]) for each in range(count))[window[gaps]]
        for tracks, own in zip(sets, split_by(set_of_gap, gaps, len(sets)), strict=True):
            if len(own):
                work = self._work[np.isin(timeline.track[self._work], list(tracks))]
                taken = overlap(0 * own, end[own - 1], start[own], 0 * work, timeline.start[work], timeline.end[work])
                queued += sum_by(window[own], taken, count)
        return queued

    def tail_table(self, columns: Ints) -> Ints:
        """What each inference's cells gain after its label."""
        cells = self._tail_cells()
        return np.stack([cells.get(each, 0 * self.tail) for each in columns.tolist()], axis=1)

    def _tail_cells(self) -> dict[int, Ints]:
        computes = self._own[self._annotation.phase[self._own] != Phase.IO]
        working, computing = (covered(*self._after_the_label(rows), len(self.tail)) for rows in (self._own, computes))
        return {_COMPUTING: computing, _COPYING: working - computing, BETWEEN_KERNELS: self.tail - working}

    def figures(self) -> tuple[list[DeviceFigure], AmountTable]:
        timeline, own, count = self._timeline, self._own, len(self._start)
        host, everyone = self._host_end - self._start, np.arange(count)
        running, has_work = (
            self._while_device_has(since, everyone, self._start, self._host_end)
            for since in (timeline.start[self._work], self._ready)
        )
        device = covered(self._window[own], timeline.start[own], timeline.end[own], count)
        columns = {
            "host": host,
            "device": device,
            "queued": self.queued,
            "held back": self._held_back(device),
            "latency": host + self.tail,
            "has work": has_work + self.tail,
            "idle queued": has_work - running + self._tail_cells()[BETWEEN_KERNELS],
            **self._idle(),
            **self._launches(),
        }
        figures = Codes[DeviceFigure]()
        tables = [
            AmountTable(np.full(count, figures[DeviceFigure(kind)]), everyone, each) for kind, each in columns.items()
        ]
        waits = take_rows(self._annotation.device_waits, self._window[self._annotation.device_waits.row] >= 0)
        part = figures.of(DeviceFigure("wait", name) for name in waits.name)
        tables.append(AmountTable(part, self._window[waits.row], timeline.end[waits.row] - timeline.start[waits.row]))
        return list(figures), stack_rows(*tables)

    def _held_back(self, device: Ints) -> Ints:
        """How much sooner each would end on an idle device, where its kernels could run during its label."""
        timeline, own, count = self._timeline, self._own, len(self._start)
        window, ready = self._window[own], self._ready[self._window[self._work] >= 0]
        last = max_by(window, timeline.end[own], count, 0)
        first_ready, first = (np.minimum(min_by(window, each, count), last) for each in (ready, timeline.start[own]))
        before_first = np.where(first - first_ready > _LONGEST_LAUNCH_NS, first - first_ready, 0)
        among_own = self._while_device_has(timeline.start[self._work], np.arange(count), first, last) - device

        # At the soonest, each stream runs all that is left on it from the moment that any piece is ready.
        backwards = order_by(timeline.start[own])[::-1]
        stream = group_codes(window, timeline.track[own])[0][backwards]
        left = running_totals(stream, (timeline.end[own] - timeline.start[own])[backwards])
        soonest = np.maximum(max_by(window[backwards], ready[backwards] + left, count, 0), first_ready + device)
        at_most = self.tail - (soonest - self._host_end).clip(0)
        held_back: Ints = np.minimum(before_first + among_own - self.queued, at_most).clip(0)
        return held_back

    @cached_property
    def _ready(self) -> Ints:
        """When each piece of work reached the device. A launch of no length only shows which operator asked for it."""
        timeline, launch = self._timeline, self._annotation.parent[self._work]
        is_known = np.isin(self._work, self._annotation.callees) & (timeline.end[launch] > timeline.start[launch])
        return np.minimum(np.where(is_known, timeline.end[launch], MAX_TIME_NS), timeline.start[self._work])

    def _while_device_has(self, since: Ints, window: Ints, start: Ints, end: Ints) -> Ints:
        """How much of each stretch its device has work, anyone's, counting each piece `since` some time."""
        return overlap(self._device[window], start, end, self._device_of_work, since, self._timeline.end[self._work])

    def _idle(self) -> dict[str, Ints]:
        """With no work running or waiting, by what the host was doing."""
        timeline, annotation, count = self._timeline, self._annotation, len(self._start)

        def idle_in(window: Ints, start: Ints, end: Ints) -> Ints:
            window, start, end = merge(
                window, *(each.clip(self._start[window], self._host_end[window]) for each in (start, end))
            )
            return sum_by(window, end - start - self._while_device_has(self._ready, window, start, end), count)

        def idle_during(rows: Ints) -> Ints:
            rows = rows[self._window[rows] >= 0]
            return idle_in(self._window[rows], timeline.start[rows], timeline.end[rows])

        is_below_python = annotation.classified & np.isin(annotation.layer, (Layer.CPU, Layer.RUNTIME))
        waiting = idle_during(annotation.device_waits.row)
        below_python = idle_during(np.union1d(np.flatnonzero(is_below_python), annotation.device_waits.row))
        return {
            "idle launching": below_python - waiting,
            "idle in Python": idle_in(np.arange(count), self._start, self._host_end) - below_python,
            "idle waiting": waiting,
        }

    def _launches(self) -> dict[str, Ints]:
        duration, own, count = self._timeline.end - self._timeline.start, self._own, len(self._start)
        launch = self._annotation.parent[own]
        code, first = group_codes(launch)
        is_short = duration[own] * np.bincount(code)[code] < duration[launch]  # a graph's kernels share their launch
        counts = {"launches": own[first], "kernels": own} | (
            {"short kernels": own[is_short]} if duration[launch].any() else {}
        )
        return {kind: np.bincount(self._window[rows], minlength=count) for kind, rows in counts.items()}


def device_time_of_whole(annotation: Annotation, selected: Bools) -> DeviceTime:
    timeline, rows = annotation.timeline, np.flatnonzero(selected & annotation.classified)
    window = np.where(selected, 0, -1)
    window[annotation.unlinked] = -1
    bounds = (
        ints([each]) for each in (timeline.start[rows].min(initial=MAX_TIME_NS), timeline.end[rows].max(initial=0))
    )
    return DeviceTime(annotation, window, *bounds)
