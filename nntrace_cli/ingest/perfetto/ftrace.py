"""ftrace bundles: atrace marks, thread names, CPU frequencies and lost events."""

from collections import Counter

import numpy as np

from nntrace_cli.columns.arrays import Bools, Ints, ints, last_true, max_by, min_by, unique
from nntrace_cli.columns.sorting import group_codes
from nntrace_cli.ingest.atrace_marks import MarkBlock, MarkReader, cpu_frequency
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.ingest.perfetto.clocks import BOOTTIME, MONOTONIC_RAW, Clocks, checked
from nntrace_cli.ingest.perfetto.columns import Messages, machine_prefix
from nntrace_cli.support.limits import MAX_TIME_NS

_FTRACE_MONOTONIC_RAW = 4
_STATS_AT_START = 1
_NAMING_EVENTS = (
    ("sched_switch", "next_pid", "next_comm"),
    ("task_newtask", "pid", "comm"),
    ("task_rename", "pid", "newcomm"),
)


class FtraceReader:
    def __init__(self, builder: TimelineBuilder, clocks: Clocks) -> None:
        self._builder = builder
        self._clocks = clocks
        self._marks = MarkReader(builder)
        self._ftrace_clock = self._to_boot_time = 0
        self._before_lost_packets: set[int] = set()  # the starts of the gaps that are not the kernel's
        self._sequences: set[int] = set()
        self._last_event: dict[int, int] = {}  # by CPU
        self._first_event: dict[int, int] = {}
        self._last_bundle_start: dict[int, int] = {}
        self._unseen_lost_since: int | None = None  # a lost packet may have been the first of a CPU not yet seen
        self._lost_since: dict[int, int] = {}
        self._gaps: list[tuple[int, int]] = []
        self._lost_at: dict[bool, Counter[int]] = {True: Counter(), False: Counter()}  # at the start, and at the end

    def add(self, packets: Messages, after_loss: Bools) -> None:
        self._read_stats(packets)
        is_bundle, sequence = packets.has("ftrace_events"), packets.numbers("trusted_packet_sequence_id")
        self._sequences.update(unique(sequence[is_bundle]).tolist())
        if after_loss.any():  # any packet of a sequence that carries bundles can tell of their loss
            after_loss = after_loss & np.isin(sequence, list(self._sequences))
        if not (is_bundle.any() or after_loss.any()):
            return
        bundles = packets.child("ftrace_events")
        bundle, events = bundles.repeated("event")
        if not events.has("timestamp").all():
            bundle, events = self._without_untimed(bundle, events)
        time = checked(events.numbers("timestamp"))
        machine = packets.numbers("machine_id")
        self._read_clock(bundles)
        self._find_gaps(bundles, is_bundle | after_loss, after_loss, bundle, time)

        rows = np.flatnonzero(events.child("print").has("buf"))
        marks = events.take(rows)
        tid, mark_machine = marks.numbers("pid"), machine[bundle[rows]]
        thread, first = group_codes(tid, mark_machine)
        prefixes = map(machine_prefix, mark_machine[first].tolist())
        tids = [f"{prefix}{each}" for prefix, each in zip(prefixes, tid[first].tolist(), strict=True)]
        body, bodies = marks.child("print").texts("buf")
        self._marks.add(MarkBlock(time[rows], thread, body, tids, bodies))

        rows = np.flatnonzero(events.has("cpu_frequency"))
        changes = events.take(rows).child("cpu_frequency")
        series = self._builder.series.of(map(cpu_frequency, changes.numbers("cpu_id").tolist()))
        self._builder.add_counters(time[rows], series, changes.numbers("state"))
        if not machine.any():
            self._read_names(bundles, events)

    def lose_all(self) -> None:
        self._lost_since = self._last_event | self._lost_since
        if self._unseen_lost_since is None:
            self._unseen_lost_since = min(self._last_bundle_start.values(), default=0)
        self._before_lost_packets.update([self._unseen_lost_since, *self._lost_since.values()])

    def finish(self, *, start_overwritten: bool) -> None:
        """The builder must hold only ftrace's times as yet, since they are moved to the trace's clock here."""
        gaps = [*self._gaps, *((since, MAX_TIME_NS // 2) for since in self._lost_since.values())]
        if start_overwritten and self._first_event:
            gaps.append((0, max(self._first_event.values())))
        for gap in gaps:
            start, end = self._to_trace_clock(ints(gap)).tolist()
            self._builder.add_gap(start, end)
            if gap[0] in self._before_lost_packets:  # other CPUs go on, and their ends meet the wrong begins
                self._builder.doubt_ends(start, end)
        if self._last_event:
            self._builder.saw_time(int(self._to_trace_clock(ints([max(self._last_event.values())]))[0]))
        self._builder.convert_times(self._to_trace_clock)
        self._builder.diagnostics.add(ReadNote.EVENTS_LOST, (self._lost_at[False] - self._lost_at[True]).total())

    def _to_trace_clock(self, time: Ints) -> Ints:
        by_snapshot = self._ftrace_clock == _FTRACE_MONOTONIC_RAW and not self._to_boot_time
        clock = self._clocks.code(MONOTONIC_RAW if by_snapshot else BOOTTIME)
        if self._to_boot_time:
            time = np.maximum(time + self._to_boot_time, 0)
        return self._clocks.convert(time, np.broadcast_to(clock, len(time)))

    def _without_untimed(self, bundle: Ints, events: Messages) -> tuple[Ints, Messages]:
        """A mark with no time leaves a gap just after the event before it."""
        timed, time = events.has("timestamp"), checked(events.numbers("timestamp"))
        dropped = np.flatnonzero(~timed & events.has("print"))
        self._builder.diagnostics.add(ReadNote.BAD_TIME, len(dropped))
        self._gaps += [(since, since + 1) for since in time[np.maximum(last_true(timed)[dropped], 0)].tolist()]
        return bundle[timed], events.take(np.flatnonzero(timed))

    def _read_clock(self, bundles: Messages) -> None:
        self._ftrace_clock = self._ftrace_clock or int(bundles.numbers("ftrace_clock").max())
        both = np.flatnonzero(bundles.has("ftrace_timestamp") & bundles.has("boot_timestamp"))
        if self._ftrace_clock and not self._to_boot_time and len(both):
            boot, own = (checked(bundles.numbers(name)[both[:1]]) for name in ("boot_timestamp", "ftrace_timestamp"))
            self._to_boot_time = int(boot[0] - own[0])

    def _find_gaps(self, bundles: Messages, rows: Bools, after_loss: Bools, bundle: Ints, time: Ints) -> None:
        """A loss lies between a CPU's last event before it and its first after."""
        kernel_lost = bundles.numbers("lost_events") != 0
        self._builder.diagnostics.add(ReadNote.EVENTS_LOST, np.count_nonzero(kernel_lost))
        stated_end = np.maximum(*map(bundles.numbers, ("previous_bundle_end_timestamp", "last_read_event_timestamp")))
        first, last = min_by(bundle, time, len(bundles)), max_by(bundle, time, len(bundles), -1)
        columns = (bundles.numbers("cpu"), kernel_lost, after_loss, stated_end.clip(0, MAX_TIME_NS), first, last)
        for cpu, lost, dropped, before, start, end in zip(*(each[rows].tolist() for each in columns), strict=True):
            if dropped:
                self.lose_all()
            if lost:
                self._lost_since.setdefault(cpu, before or self._last_event.get(cpu, 0))
            if end >= 0:
                if cpu not in self._last_event and self._unseen_lost_since is not None:
                    self._lost_since.setdefault(cpu, self._unseen_lost_since)
                # A stated end that we have seen for ourselves proves that this CPU lost nothing.
                if (since := self._lost_since.pop(cpu, None)) is not None and (lost or before != since):
                    self._gaps.append((since, start))
                self._first_event.setdefault(cpu, before or start)
                self._last_bundle_start[cpu], self._last_event[cpu] = start, end

    def _read_names(self, bundles: Messages, events: Messages) -> None:
        switches = bundles.child("compact_sched")
        owner, tids = switches.repeated("switch_next_pid")
        index = switches.repeated("switch_next_comm_index")[1].numbers("switch_next_comm_index")
        table_owner, table = switches.repeated("intern_table")
        if len(table) and len(index) == len(tids):
            code, names = table.texts("intern_table")
            entry = np.searchsorted(table_owner, owner) + index
            self._name(tids.numbers("switch_next_pid"), code.take(entry, mode="clip"), names)
        for payload, tid_field, name_field in _NAMING_EVENTS:
            if payload in events:
                named = events.child(payload)
                named = named.take(np.flatnonzero(named.has(name_field)))
                self._name(named.numbers(tid_field), *named.texts(name_field))

    def _name(self, tid: Ints, name: Ints, names: list[str]) -> None:
        last = len(tid) - 1 - group_codes(tid[::-1])[1]
        pairs = zip(tid[last].tolist(), name[last].tolist(), strict=True)
        self._builder.kernel_threads.names.update((str(each), names[code]) for each, code in pairs if names[code])

    def _read_stats(self, packets: Messages) -> None:
        notes = self._builder.diagnostics
        for stats in packets.parsed("ftrace_stats", "FtraceStats", notes).values():
            notes.add(ReadNote.ATRACE_ERROR, bool(stats.atrace_errors))
            lost = self._lost_at[stats.phase == _STATS_AT_START]
            for cpu in stats.cpu_stats:
                lost[cpu.cpu] = cpu.overrun + cpu.commit_overrun + cpu.dropped_events
