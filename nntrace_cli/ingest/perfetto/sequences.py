"""Each sequence's incremental state: interned names, defaults and running clocks.

The few packets that change a state go through a loop. Every other packet looks up the state in force.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Bools, Ints, bools, ints, last_true, unique
from nntrace_cli.columns.sorting import group_codes, running_totals, stable_order
from nntrace_cli.ingest.byte_columns import text
from nntrace_cli.ingest.perfetto.clocks import PRIMARY, Clocks
from nntrace_cli.ingest.perfetto.columns import Messages, machine_prefix
from nntrace_cli.ingest.perfetto.tracks import GLOBAL_TRACK, Tracks
from nntrace_cli.model.diagnostics import Diagnostics
from nntrace_cli.model.timeline import Track

_CLEARS = 1
_NEEDS_STATE = 2
_INTERNED_TABLES = ("event_categories", "event_names", "debug_annotation_names", "debug_annotation_string_values")
_PAYLOADS = {
    "trace_packet_defaults": "TracePacketDefaults",
    "interned_data": "InternedData",
    "clock_snapshot": "ClockSnapshot",
    "track_descriptor": "TrackDescriptor",
    "thread_descriptor": "ThreadDescriptor",
    "process_descriptor": "ProcessDescriptor",
}


@dataclass(eq=False)
class Generation:
    """What lasts from one clearing of a sequence's state to the next."""

    number: int
    interned: dict[tuple[str, int], str] = field(default_factory=dict)  # by table and iid


@dataclass(eq=False)
class Running:
    """The reading of a clock whose timestamps are deltas."""

    value: int


class State(NamedTuple):
    sequence: int
    machine: int
    generation: Generation
    stretch: int  # a code in `Sequences.stretches`
    valid: bool = False
    has_lost: bool = False
    clock: int = PRIMARY
    defaults: Any = None  # TrackEventDefaults
    running: dict[int, Running] = {}  # noqa: RUF012 - by clock id; never changed in place
    thread: Track = GLOBAL_TRACK
    legacy_time: Running | None = None


class Context(NamedTuple):
    """For each packet of a block."""

    states: list[State]
    state: Ints
    sequence: Ints  # a position in `first_row`
    first_row: Ints  # for each sequence of the block
    usable: Bools
    after_loss: Bools
    time: Ints  # in the units of its clock
    clock: Ints  # a code of `Clocks`


def advance_running(clocks: list[Running | None], clock: Ints, deltas: Ints) -> Ints:
    """Readings from timestamps, which are deltas where `clocks[clock]` is a running clock."""
    distinct = {each: index for index, each in enumerate(dict.fromkeys(filter(None, clocks)))}
    if not distinct:
        return deltas
    which = ints(distinct.get(each, -1) if each else -1 for each in clocks).take(clock)
    rows, readings = np.flatnonzero(which >= 0), deltas.copy()
    values = ints(each.value for each in distinct)
    readings[rows] = running_totals(which[rows], deltas[rows]) + values[which[rows]]
    values[which[rows]] = readings[rows]
    for each, value in zip(distinct, values.tolist(), strict=True):
        each.value = value
    return readings


class Sequences:
    def __init__(self, clocks: Clocks, tracks: Tracks, notes: Diagnostics) -> None:
        self._clocks, self._tracks, self._notes = clocks, tracks, notes
        self._current: dict[int, State] = {}
        self._generations = map(Generation, count())
        # A stretch is a sequence's packets between two losses. Each entry is the stretch that follows, or -1.
        self.stretches: list[int] = []

    def lose_all(self, *, clocks_too: bool) -> None:
        for sequence, state in self._current.items():
            if clocks_too and state.running:  # one lost delta would shift every later time
                state = state._replace(valid=False, has_lost=True)
            self._current[sequence] = state._replace(stretch=self._stretch_after(state))

    def advance(self, packets: Messages) -> Context:
        sequence_id, flags = packets.numbers("trusted_packet_sequence_id"), packets.numbers("sequence_flags")
        sequence, first = group_codes(sequence_id)
        lost = packets.numbers("previous_packet_dropped") != 0
        for row in first.tolist():
            if (new := int(sequence_id[row])) not in self._current:
                self.stretches.append(-1)
                machine = int(packets.numbers("machine_id")[row])
                self._current[new] = State(new, machine, next(self._generations), len(self.stretches) - 1)
                lost[row] = False  # the flag is set on a first packet as a matter of course
        clears = (flags & _CLEARS != 0) | (packets.numbers("incremental_state_cleared") != 0)
        payloads: defaultdict[int, dict[str, Any]] = defaultdict(dict)
        for name, message_type in _PAYLOADS.items():
            for row, message in packets.parsed(name, message_type, self._notes).items():
                payloads[row][name] = message

        states, state = [], np.full(len(packets), -1, np.int32)
        changes = unique(np.concatenate([first, np.flatnonzero(lost | clears), ints(payloads)]))
        columns = (changes, sequence_id[changes], lost[changes], clears[changes])
        for row, own_id, has_lost, does_clear in zip(*(each.tolist() for each in columns), strict=True):
            states.append(self._apply(own_id, has_lost, does_clear, payloads.get(row, {})))
        state[changes] = np.arange(len(changes))
        by_sequence = stable_order(sequence)
        in_order = state.take(by_sequence)
        state[by_sequence] = in_order.take(last_true(in_order >= 0))

        skipped = (flags & _NEEDS_STATE != 0) & ~bools(each.valid for each in states).take(state)
        return Context(states, state, sequence, first, ~skipped, lost, *self._times(packets, states, state, skipped))

    def _times(self, packets: Messages, states: list[State], state: Ints, skipped: Bools) -> tuple[Ints, Ints]:
        clock_id, timestamp = packets.numbers("timestamp_clock_id", -1), packets.numbers("timestamp")
        choice, first = group_codes(state, clock_id) if "timestamp_clock_id" in packets else (state, None)
        chosen = states if first is None else [states[each] for each in state[first].tolist()]
        stated = [-1] * len(states) if first is None else clock_id[first].tolist()
        ids = [each.clock if own < 0 else own for each, own in zip(chosen, stated, strict=True)]
        running = [each.running.get(own) for each, own in zip(chosen, ids, strict=True)]
        if any(running):
            deltas = np.where(skipped | packets.has("clock_snapshot"), 0, timestamp)
            timestamp = advance_running(running, choice, deltas)
        codes = ints(self._clocks.code(own, each.machine, each.sequence) for each, own in zip(chosen, ids, strict=True))
        return timestamp, codes.take(choice)

    def _apply(self, sequence: int, lost: bool, clears: bool, payloads: dict[str, Any]) -> State:
        state = self._current[sequence]
        if lost:
            state = state._replace(valid=False, has_lost=True, stretch=self._stretch_after(state))
        if clears:
            state = state._replace(valid=True, generation=next(self._generations), clock=PRIMARY, defaults=None)
        if (defaults := payloads.get("trace_packet_defaults")) is not None:
            state = state._replace(clock=defaults.timestamp_clock_id, defaults=defaults.track_event_defaults)
        if (interned := payloads.get("interned_data")) is not None and (state.valid or not state.has_lost):
            state = self._with_interned(state, interned)
        if (snapshot := payloads.get("clock_snapshot")) is not None:
            self._clocks.add_snapshot(snapshot, state.machine, sequence)
            running = {each.clock_id: Running(each.timestamp) for each in snapshot.clocks if each.is_incremental}
            state = state._replace(running=state.running | running)

        prefix, thread = machine_prefix(state.machine), payloads.get("thread_descriptor")
        if (process := payloads.get("process_descriptor")) is not None:
            self._tracks.describe_process(process, prefix)
        track = None if thread is None else self._tracks.describe_thread(thread, prefix)
        if (descriptor := payloads.get("track_descriptor")) is not None:
            track, thread = self._tracks.describe(descriptor, prefix), descriptor.thread
        if track and thread is not None:
            state = state._replace(thread=track, legacy_time=Running(thread.reference_timestamp_us))
        self._current[sequence] = state
        return state

    def _with_interned(self, state: State, interned: Any) -> State:
        known = state.generation.interned
        added = {
            (table, entry.iid): text(entry.name) for table in _INTERNED_TABLES for entry in getattr(interned, table)
        }
        if any(known.get(key, value) != value for key, value in added.items()):
            # Earlier packets of this block must keep the old meaning.
            return state._replace(generation=replace(state.generation, interned=known | added))
        known.update(added)
        return state

    def _stretch_after(self, state: State) -> int:
        self.stretches[state.stretch] = len(self.stretches)
        self.stretches.append(-1)
        return len(self.stretches) - 1
