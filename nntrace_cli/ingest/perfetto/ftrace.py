"""ftrace bundles: atrace marks, the kernel's own events, and what was lost."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from nntrace_cli.columns.arrays import Bools, Ints, ints, last_true, max_by, min_by, unique
from nntrace_cli.columns.sorting import group_codes
from nntrace_cli.ingest.atrace_marks import MarkBlock, MarkReader
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.ingest.perfetto.clocks import BOOTTIME, MONOTONIC_RAW, Clocks, checked
from nntrace_cli.ingest.perfetto.columns import Messages, machine_prefix
from nntrace_cli.ingest.perfetto.continuity import Bundle, Continuity
from nntrace_cli.ingest.perfetto.kernel_events import CompactEvents, TimedEvents, read_gauges, read_scheduler
from nntrace_cli.ingest.perfetto.losses import ServiceLosses
from nntrace_cli.model.timeline import BEFORE_ALL
from nntrace_cli.support.limits import MAX_TIME_NS

_FTRACE_MONOTONIC_RAW = 4
_STATS_AT_START = 1
_HARMLESS_STATUS = 12  # a page that the kernel padded with zeros after its last event
_READ_ERRORS = {2, 3}  # unlike the other statuses, these are in no bundle


@dataclass
class _KernelRecord:
    """What one machine's ftrace wrote and lost."""

    has_marks: bool = False
    sources: dict[int, Continuity] = field(default_factory=dict)  # by sequence
    untimed_marks: list[tuple[int, int]] = field(default_factory=list)  # as gaps
    flagged_losses: int = 0
    unparsed_pages: int = 0
    parse_statuses: set[int] = field(default_factory=set)
    # By statistic and CPU: at the start, and at the end.
    lost_at: dict[bool, Counter[tuple[str, int]]] = field(default_factory=lambda: {True: Counter(), False: Counter()})


class FtraceReader:
    def __init__(self, builder: TimelineBuilder, clocks: Clocks) -> None:
        self._builder = builder
        self._clocks = clocks
        self._marks = MarkReader(builder)
        self._ftrace_clock = self._to_boot_time = 0
        self._kernels = defaultdict[int, _KernelRecord](_KernelRecord)  # by machine
        self._saw_damage = False

    @property
    def machines_with_marks(self) -> set[int]:
        return {machine for machine, kernel in self._kernels.items() if kernel.has_marks}

    def add(self, packets: Messages, after_loss: Bools) -> None:
        # Any packet of a sequence that carries bundles can tell of their loss.
        wanted = packets.has("ftrace_events") | packets.has("ftrace_stats") | after_loss
        machine = packets.numbers("machine_id")
        for each in unique(machine[wanted]).tolist():
            rows = np.flatnonzero(machine == each)
            self._add_of_machine(each, packets.take(rows), after_loss[rows])

    def _add_of_machine(self, machine: int, packets: Messages, after_loss: Bools) -> None:
        kernel, bundles = self._kernels[machine], packets.child("ftrace_events")
        self._read_stats(kernel, packets)
        bundle, events = bundles.repeated("event")
        if not events.has("timestamp").all():
            bundle, events = self._without_untimed(kernel, bundle, events)
        time = checked(events.numbers("timestamp"))
        compact, count = CompactEvents(bundles), len(bundles)
        timings = (
            (bundle, time),
            (compact.switch_bundle, compact.switch_time),
            (compact.waking_bundle, compact.waking_time),
        )
        first = np.minimum.reduce([min_by(*each, count) for each in timings])
        last = np.maximum.reduce([max_by(*each, count, -1) for each in timings])
        self._follow_bundles(kernel, packets, after_loss, first, last, compact.is_damaged)

        rows = np.flatnonzero(events.child("print").has("buf"))
        marks, prefix = events.take(rows), machine_prefix(machine)
        thread, examples = group_codes(marks.numbers("pid"))
        tids = [f"{prefix}{each}" for each in marks.numbers("pid")[examples].tolist()]
        body, bodies = marks.child("print").texts("buf")
        kernel.has_marks |= self._marks.add(MarkBlock(time[rows], thread, body, tids, bodies)) > 0

        timed = TimedEvents(events, bundle, time)
        read_gauges(timed, machine, self._builder)
        if not machine:
            self._read_clock(bundles)
            read_scheduler(timed, compact, bundles.numbers("cpu"), self._builder)

    def lose_all(self) -> None:
        self._saw_damage = True
        for kernel in self._kernels.values():
            for source in kernel.sources.values():
                source.lose_packets()

    def finish(self, losses: ServiceLosses) -> None:
        """The builder must hold only ftrace's times as yet, since they are moved to the trace's clock here."""
        builder, ring_wrapped = self._builder, losses.ftrace_wrapped
        has_slices = bool(self.machines_with_marks) or losses.has_track_events
        for machine, kernel in self._kernels.items():
            sources = kernel.sources.values()
            gaps = [self._on_trace_clock(*gap) for source in sources for gap in source.gaps()]
            whole_from = max((source.whole_from(ring_wrapped=ring_wrapped) for source in sources), default=0)
            self._report(kernel, is_ours=kernel.has_marks or not has_slices, start_lost=whole_from > 0)
            if kernel.has_marks:
                for start, end in [*gaps, *(self._on_trace_clock(*gap) for gap in kernel.untimed_marks)]:
                    builder.add_gap(start, end)
                    builder.doubt_ends(start, end)  # other CPUs go on, and their ends meet the wrong begins
                if whole_from:
                    builder.lose_start_of_marks(*self._on_trace_clock(whole_from))
            if last_events := [time for source in sources for time in source.last_event.values()]:
                earliest, latest = self._on_trace_clock(min(last_events), max(last_events))
                builder.saw_time(latest)
                if losses.ftrace_stopped_early or ReadNote.FILE_CUT in builder.diagnostics.counts:
                    gaps.append([earliest, MAX_TIME_NS])
            if whole_from:
                gaps.append([BEFORE_ALL, *self._on_trace_clock(whole_from)])
            for gap in () if machine else gaps:
                builder.scheduler.lose(*gap)
        builder.convert_times(self._to_trace_clock)

    def _report(self, kernel: _KernelRecord, *, is_ours: bool, start_lost: bool) -> None:
        # An overrun or a bad page also shows in a bundle. If none survives, it was in the overwritten start.
        counted = (kernel.lost_at[False] - kernel.lost_at[True]).items()
        lost = kernel.flagged_losses + sum(n for (name, _), n in counted if not (start_lost and name == "overrun"))
        statuses = kernel.parse_statuses & _READ_ERRORS if start_lost else kernel.parse_statuses
        unparsed = kernel.unparsed_pages or len(statuses)
        if is_ours:
            self._builder.diagnostics.add(ReadNote.EVENTS_LOST, lost)
            self._builder.diagnostics.add(ReadNote.UNPARSED_PAGE, unparsed)
        else:
            self._builder.diagnostics.add(ReadNote.COUNTERS_LOST, lost + unparsed)
        if start_lost:
            self._builder.note_once(ReadNote.EVENTS_OVERWRITTEN if is_ours else ReadNote.COUNTERS_LOST)

    def _on_trace_clock(self, *times: int) -> list[int]:
        return list(map(int, self._to_trace_clock(ints(times))))

    def _to_trace_clock(self, time: Ints) -> Ints:
        by_snapshot = self._ftrace_clock == _FTRACE_MONOTONIC_RAW and not self._to_boot_time
        clock = self._clocks.code(MONOTONIC_RAW if by_snapshot else BOOTTIME)
        if self._to_boot_time:
            time = np.maximum(time + self._to_boot_time, 0)
        return self._clocks.convert(time, np.broadcast_to(clock, len(time)))

    def _without_untimed(self, kernel: _KernelRecord, bundle: Ints, events: Messages) -> tuple[Ints, Messages]:
        """A mark with no time leaves a gap just after the event before it."""
        timed, time = events.has("timestamp"), checked(events.numbers("timestamp"))
        dropped = np.flatnonzero(~timed & events.has("print"))
        self._builder.diagnostics.add(ReadNote.BAD_TIME, len(dropped))
        before = time[np.maximum(last_true(timed)[dropped], 0)]
        kernel.untimed_marks += [(since, since + 1) for since in before.tolist()]
        return bundle[timed], events.take(np.flatnonzero(timed))

    def _read_clock(self, bundles: Messages) -> None:
        self._ftrace_clock = self._ftrace_clock or int(bundles.numbers("ftrace_clock").max())
        both = np.flatnonzero(bundles.has("ftrace_timestamp") & bundles.has("boot_timestamp"))
        if self._ftrace_clock and not self._to_boot_time and len(both):
            boot, own = (checked(bundles.numbers(name)[both[:1]]) for name in ("boot_timestamp", "ftrace_timestamp"))
            self._to_boot_time = int(boot[0] - own[0])

    def _follow_bundles(
        self, kernel: _KernelRecord, packets: Messages, after_loss: Bools, first: Ints, last: Ints, is_damaged: Bools
    ) -> None:
        bundles, is_bundle = packets.child("ftrace_events"), packets.has("ftrace_events")
        kernel_lost = bundles.numbers("lost_events") != 0
        kernel.flagged_losses += int(kernel_lost.sum())
        owner, errors = bundles.repeated("error")
        harmful = errors.numbers("status") != _HARMLESS_STATUS
        kernel.unparsed_pages += int(harmful.sum() + is_damaged.sum())
        unparsed_from = min_by(owner[harmful], checked(errors.numbers("timestamp")[harmful]), len(bundles))
        unparsed_from[unparsed_from > MAX_TIME_NS] = -1
        unparsed_from[is_damaged] = 0
        stated = (bundles.numbers(name, -1) for name in ("previous_bundle_end_timestamp", "last_read_event_timestamp"))
        previous_end = np.maximum(*stated).clip(-1, MAX_TIME_NS)
        columns = (
            *(packets.numbers("trusted_packet_sequence_id"), after_loss, is_bundle),
            *(bundles.numbers("cpu"), kernel_lost, previous_end, first, last, unparsed_from),
        )
        rows = is_bundle | after_loss
        for sequence, dropped, has_bundle, *bundle in zip(*(each[rows].tolist() for each in columns), strict=True):
            is_new = sequence not in kernel.sources
            source = kernel.sources[sequence] = Continuity() if is_new else kernel.sources[sequence]
            if dropped or (is_new and self._saw_damage):
                source.lose_packets()
            if has_bundle:
                source.add(Bundle(*bundle))

    def _read_stats(self, kernel: _KernelRecord, packets: Messages) -> None:
        notes = self._builder.diagnostics
        for stats in packets.parsed("ftrace_stats", "FtraceStats", notes).values():
            notes.add(ReadNote.ATRACE_ERROR, bool(stats.atrace_errors))
            kernel.parse_statuses |= set(stats.ftrace_parse_errors) - {_HARMLESS_STATUS}
            for cpu in stats.cpu_stats:
                for name in ("overrun", "commit_overrun", "dropped_events"):
                    kernel.lost_at[stats.phase == _STATS_AT_START][name, cpu.cpu] = getattr(cpu, name)
