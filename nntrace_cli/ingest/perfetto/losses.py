"""Whose data the tracing service lost. Only a loss that can have taken slices is an error."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nntrace_cli.columns.arrays import Bools, min_by
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.ingest.perfetto.columns import Messages
from nntrace_cli.ingest.perfetto.sequences import Context
from nntrace_cli.model.diagnostics import Diagnostics

# What a sequence or a data source writes.
_TRACK_EVENTS, _FTRACE, _POWER = "track events", "ftrace", "power"
_FIELDS = {
    _TRACK_EVENTS: ("track_event", "track_descriptor", "thread_descriptor", "process_descriptor", "chrome_events"),
    _FTRACE: ("ftrace_events",),
    _POWER: ("battery", "power_rails"),
}
_SOURCES = {_TRACK_EVENTS: rb"trac[ke]_event", _FTRACE: rb"^linux\.ftrace", _POWER: rb"^android\.power"}
_FINAL_FLUSH_FAILED = 2
_DAY_MS = 86_400_000  # a file that is written no more often than this is written once, at the end


@dataclass(eq=False)
class _Writer:
    """One sequence."""

    machine: int
    first_stretch: int
    has_its_start: bool
    writes: set[str]
    has_events: bool = False  # track events that could be read
    drops: int = 0
    skipped_at_start: int = 0  # for lack of incremental state, before any such event
    skipped_later: int = 0


class ServiceLosses:
    """What a sequence carries is known only at the end of the file, so its losses wait until then."""

    def __init__(self, notes: Diagnostics) -> None:
        self._notes = notes
        self._writers: dict[int, _Writer] = {}
        self._stats: Any = None
        self._config: Any = None
        self._unflushed: list[bytes] = []

    def add(self, packets: Messages, context: Context) -> None:
        sequence, first = context.sequence, context.first_row

        def count(rows: Bools) -> list[int]:
            return list(map(int, np.bincount(sequence[rows], minlength=len(first))))

        def writing(field: str) -> Iterable[int]:
            return np.flatnonzero(np.bincount(sequence[packets.has(field)])).tolist() if field in packets else ()

        writers = []
        for row, is_first in zip(first.tolist(), packets.numbers("first_packet_on_sequence")[first], strict=True):
            state = context.states[context.state[row]]
            writers.append(
                self._writers.setdefault(state.sequence, _Writer(state.machine, state.stretch, bool(is_first), set()))
            )
        for content, fields in _FIELDS.items():
            for code in {code for field in fields for code in writing(field)}:
                writers[code].writes.add(content)
        events = np.flatnonzero(packets.has("track_event") & context.usable)
        first_event = min_by(sequence[events], events, len(first), len(packets))
        is_early = np.arange(len(packets)) < first_event.take(sequence)
        counts = map(count, (context.after_loss, ~context.usable & is_early, ~context.usable & ~is_early))
        for writer, row, drops, early, late in zip(writers, first_event.tolist(), *counts, strict=True):
            writer.drops += drops
            writer.skipped_at_start += 0 if writer.has_events else early
            writer.skipped_later += late + (early if writer.has_events else 0)
            writer.has_events |= row < len(packets)

        for stats in packets.parsed("trace_stats", "TraceStats", self._notes).values():
            self._stats = stats
        for config in packets.parsed("trace_config", "TraceConfig", self._notes).values():
            self._config = config
        for event in packets.parsed("service_event", "TracingServiceEvent", self._notes).values():
            self._unflushed += [each.data_source_name for each in event.last_flush_slow_data_sources.data_source]

    @property
    def has_track_events(self) -> bool:
        return any(writer.has_events for writer in self._writers.values())

    @property
    def ftrace_wrapped(self) -> bool:
        return self._total("chunks_overwritten", self._buffers_of(self._writing(_FTRACE), _FTRACE)) > 0

    @property
    def ftrace_stopped_early(self) -> bool:
        buffers = self._buffers_of(self._writing(_FTRACE), _FTRACE)
        return self._total("chunks_discarded", buffers) > 0 or self._may_be_unflushed([_FTRACE])

    def stretches_after_lost_start(self) -> set[int]:
        """The first stretch of each sequence of track events whose start a ring buffer may have overwritten."""
        wrapped = {index for index in self._all_buffers() if self._total("chunks_overwritten", {index})}
        writers, buffer_of = self._writing(_TRACK_EVENTS), self._buffer_of_sequence()
        candidates = self._buffers_of(writers, _TRACK_EVENTS)
        return {
            writer.first_stretch
            for sequence, writer in writers.items()
            if writer.skipped_at_start
            or (not writer.has_its_start and wrapped & ({buffer_of[sequence]} if sequence in buffer_of else candidates))
        }

    def report(self, machines_with_marks: Collection[int]) -> None:
        marking = {key: each for key, each in self._writing(_FTRACE).items() if each.machine in machines_with_marks}
        # Track events may be lost without a trace of their sequence, so their source always counts.
        sources = {_TRACK_EVENTS: self._writing(_TRACK_EVENTS)} | ({_FTRACE: marking} if marking else {})
        ours = {key for writers in sources.values() for key in writers}
        buffers = {buffer for content, writers in sources.items() for buffer in self._buffers_of(writers, content)}
        if not ours:  # nothing shows that the loss is not why there are no slices
            ours, buffers = set(self._writers), self._all_buffers()
        for sequence, writer in self._writers.items():
            self._report_sequence(writer, is_ours=sequence in ours)
        self._report_buffers(buffers, others=self._writers.keys() - ours)
        if self._may_be_unflushed(sources):
            self._notes.add(ReadNote.END_NOT_FLUSHED)
        elif self._stats:
            failed = max(self._stats.flushes_failed, self._stats.final_flush_outcome == _FINAL_FLUSH_FAILED)
            self._notes.add(ReadNote.FLUSH_FAILED, failed)
            self._notes.add(ReadNote.COUNTERS_LOST, self._may_be_unflushed([_FTRACE, _POWER]))

    def _report_sequence(self, writer: _Writer, *, is_ours: bool) -> None:
        if not (is_ours or writer.writes):
            self._notes.add(ReadNote.UNRELATED_LOSS, writer.drops + writer.skipped_at_start)
            return
        self._notes.add(ReadNote.PACKETS_LOST if is_ours else ReadNote.COUNTERS_LOST, writer.drops)
        if _TRACK_EVENTS in writer.writes:  # nothing else that is read needs incremental state
            self._notes.add(ReadNote.NO_INCREMENTAL_STATE, writer.skipped_later)
            at_start = ReadNote.EVENTS_OVERWRITTEN if writer.has_events else ReadNote.NO_INCREMENTAL_STATE
            self._notes.add(at_start, writer.skipped_at_start)

    def _report_buffers(self, ours: set[int], others: Collection[int]) -> None:
        with_counters = {
            each for content in (_FTRACE, _POWER) for each in self._buffers_of(self._writing(content), content)
        }
        config, buffer_of = self._config, self._buffer_of_sequence()
        is_streamed = config and config.write_into_file and config.file_write_period_ms < _DAY_MS
        for index, buffer in enumerate(self._stats.buffer_stats if self._stats else ()):
            # A writer's loss is also flagged on its sequence, and a patch fails when its chunk is overwritten.
            of_others = sum(self._writers[each].drops for each in others if buffer_of.get(each) == index)
            lost = max(buffer.trace_writer_packet_loss - of_others, 0) + buffer.chunks_discarded + buffer.abi_violations
            overwritten = buffer.chunks_overwritten
            lost += 0 if overwritten else buffer.patches_failed
            if index in ours:
                self._notes.add(ReadNote.PACKETS_LOST, lost)
                # Between two writes to the file, a ring overwrites the middle of the trace.
                self._notes.add(ReadNote.PACKETS_LOST if is_streamed else ReadNote.EVENTS_OVERWRITTEN, overwritten)
            else:
                note = ReadNote.COUNTERS_LOST if index in with_counters else ReadNote.UNRELATED_LOSS
                self._notes.add(note, lost + overwritten)

    def _writing(self, content: str) -> dict[int, _Writer]:
        return {sequence: writer for sequence, writer in self._writers.items() if content in writer.writes}

    def _may_be_unflushed(self, contents: Iterable[str]) -> bool:
        if not self._stats or self._stats.final_flush_outcome != _FINAL_FLUSH_FAILED:
            return False
        return not self._unflushed or any(
            re.search(_SOURCES[each], name) for each in contents for name in self._unflushed
        )

    def _all_buffers(self) -> set[int]:
        return set(range(len(self._stats.buffer_stats) if self._stats else 0))

    def _buffer_of_sequence(self) -> dict[int, int]:
        if len(self._all_buffers()) <= 1:
            return dict.fromkeys(self._writers, 0)
        return {each.sequence_id: each.buffer for each in self._stats.writer_stats if each.HasField("buffer")}

    def _buffers_of(self, sequences: Collection[int], content: str) -> set[int]:
        """By the statistics and the configuration; all buffers, where those do not say."""
        buffer_of = self._buffer_of_sequence()
        sources = [each.config for each in self._config.data_sources] if self._config else []
        sources = [each for each in sources if re.search(_SOURCES[content], each.name)]
        by_name = any(each.target_buffer_name for each in sources)
        configured = set() if by_name else {each.target_buffer for each in sources}
        if not configured and any(each not in buffer_of for each in sequences):
            return self._all_buffers()
        return configured | {buffer_of[each] for each in sequences if each in buffer_of}

    def _total(self, statistic: str, buffers: set[int]) -> int:
        return sum(getattr(self._stats.buffer_stats[index], statistic) for index in buffers & self._all_buffers())
