"""TrackEvent slices, with the legacy events that Chrome still writes."""

from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Bools, Codes, Growing, Ints, bools, ints, join, max_by, min_by, narrow
from nntrace_cli.columns.sorting import group_codes
from nntrace_cli.ingest.assembly import NO_TIME
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.manifest import CORRELATION, DURATION, MIRROR
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.ingest.perfetto.clocks import MONOTONIC, Clocks, checked
from nntrace_cli.ingest.perfetto.columns import Messages
from nntrace_cli.ingest.perfetto.event_kinds import EventTexts
from nntrace_cli.ingest.perfetto.sequences import Context, Generation, State, advance_running
from nntrace_cli.ingest.perfetto.track_counters import EventHeads, TrackCounters
from nntrace_cli.ingest.perfetto.tracks import AsyncId, Place, Tracks
from nntrace_cli.model.timeline import BEFORE_ALL, Kind, Track
from nntrace_cli.support.limits import MAX_TIME_NS

# Every event is given the phase that it would have in Chrome JSON. These are for types 1 to 4.
_PHASE_OF_TYPE = np.frombuffer(b"?BEi#?", np.uint8)
_BEGINS = b"BbS"
_ENDS = b"EeF"
_ASYNC = b"beSF"
_TIMED = _BEGINS + _ENDS + b"XC#"


def _is_any(phase: Ints, phases: bytes) -> Bools:
    is_listed: Bools = np.logical_or.reduce([phase == each for each in phases])
    return is_listed


def _compact(codes: Ints) -> Ints:
    """Most blocks have one clock and no loss, and then these take no memory."""
    return np.broadcast_to(codes[0], len(codes)) if len(codes) and codes.min() == codes.max() else narrow(codes)


# Events wait until every clock and track is known: time, place, kind and phase. One piece for each
# column goes back to the system when it is freed, which the pieces of many blocks do not.
_EVENT_TYPES = (np.int64, np.int32, np.int32, np.uint8)


class _Held(NamedTuple):
    """What else a block's slice events have, beside their rows of `_EVENT_TYPES`."""

    clock: Ints
    stretch: Ints
    untimed: Ints  # the rows of the begins and ends that state no time
    duration: Ints  # of each X event; negative if it is unfinished
    correlation: Ints | None  # of each X event


class TrackEventReader:
    def __init__(self, builder: TimelineBuilder, clocks: Clocks, tracks: Tracks) -> None:
        self._builder, self._clocks, self._tracks = builder, clocks, tracks
        self._counters = TrackCounters(builder, clocks, tracks)
        self._held: list[_Held] = []
        self._columns = list(map(Growing, _EVENT_TYPES))

    def add(self, packets: Messages, context: Context) -> None:
        rows = np.flatnonzero(packets.has("track_event") & context.usable)
        if not len(rows):
            return
        events, states, state = packets.child("track_event").take(rows), context.states, context.state[rows]
        legacy = events.child("legacy_event")
        phase = _PHASE_OF_TYPE.take(events.numbers("type"), mode="clip")
        if "phase" in legacy:
            phase = np.where(legacy.has("phase"), legacy.numbers("phase").astype(np.uint8), phase)
        time, clock = self._with_legacy_times(events, states, state, context.time[rows], context.clock[rows])
        timed = packets.has("timestamp")[rows] | events.has("timestamp_delta_us") | events.has("timestamp_absolute_us")
        if not timed.all():
            self._builder.diagnostics.add(ReadNote.BAD_TIME, np.count_nonzero(~timed & _is_any(phase, _TIMED)))
            phase[~timed & ~_is_any(phase, _BEGINS + _ENDS)] = ord("?")

        generations = Codes[Generation]()
        generation = generations.of(each.generation for each in states).take(state)
        texts = EventTexts(events, list(generations), generation, self._builder)
        kind, kinds = texts.kinds()
        place = self._places(events, states, state)
        self._counters.add(events, EventHeads(states, state, phase, time, clock, place, kind, kinds), texts)
        self._move_async(legacy, phase, place, kind, kinds)

        if self._tracks.restorer.active:
            phase = self._exported_phases(phase, place, texts)

        is_end = _is_any(phase, _ENDS)
        unnamed = is_end & ~bools(each.name for each in kinds).take(kind)
        kind = self._builder.kinds.of(kinds).take(kind)
        kind[unnamed] = -1
        is_whole = phase == ord("X")
        duration_us = legacy.numbers("duration_us", -1)[is_whole]
        duration = np.where(duration_us < 0, -1, checked(np.maximum(duration_us, 0), 1000))
        correlation = None
        if self._tracks.restorer.active:
            duration = np.maximum(duration, texts.integer(DURATION)[is_whole])
            correlation = texts.integer(CORRELATION)[is_whole]
        kept = is_end | is_whole | _is_any(phase, _BEGINS)
        stretch = np.array([each.stretch for each in states], np.int32).take(state)
        added: list[Ints] = [time, place, kind, phase]
        for column, values in zip(self._columns, added, strict=True):
            column.append(values if kept.all() else values[kept])
        untimed = np.flatnonzero(~timed[kept])
        self._held.append(_Held(_compact(clock[kept]), _compact(stretch[kept]), untimed, duration, correlation))

    def finish(self, next_stretch: list[int], after_lost_start: set[int]) -> None:
        builder = self._builder
        track_of_place = ints(map(self._tracks.code, self._tracks.places)).astype(np.int32)
        losses = _Losses(next_stretch, after_lost_start)
        columns, self._columns, done = [each.view() for each in self._columns], [], 0
        for held in self._held:
            time, place, kind, phase = (each[done : done + len(held.clock)] for each in columns)
            done += len(held.clock)
            time, track = self._clocks.convert(time, held.clock), track_of_place.take(place)
            if origin := self._tracks.restorer.origin_ns:
                time = time + origin
            losses.see(held.stretch, time, track)
            time[held.untimed] = NO_TIME
            is_whole = phase == ord("X")
            start = time[is_whole]
            builder.add_slices(start, start + held.duration, track[is_whole], kind[is_whole], held.correlation)
            marks = ~is_whole if len(held.duration) else slice(None)
            builder.add_marks(time[marks], track[marks], kind[marks], _is_any(phase[marks], _BEGINS))
        losses.add_gaps(builder)
        self._counters.finish()

    def _exported_phases(self, phase: Ints, place: Ints, texts: EventTexts) -> Ints:
        """In a timeline that nntrace exported, a begin with a duration is a whole slice, and mirrors are no slices."""
        lanes = list(map(self._tracks.exported_lanes.get, self._tracks.places))
        by_time = bools(lane and lane.by_time for lane in lanes).take(place)
        is_mirror = bools(lane and lane.track == MIRROR for lane in lanes).take(place)
        phase[is_mirror | (by_time & (phase == ord("E")))] = ord("?")
        phase[by_time & (texts.integer(DURATION) >= 0)] = ord("X")
        return phase

    def _with_legacy_times(
        self, events: Messages, states: list[State], state: Ints, time: Ints, clock: Ints
    ) -> tuple[Ints, Ints]:
        """Old producers give their own times, in microseconds."""
        for field in ("timestamp_delta_us", "timestamp_absolute_us"):
            rows = np.flatnonzero(events.has(field))
            if len(rows):
                micros = events.numbers(field)[rows]
                if field == "timestamp_delta_us":
                    micros = advance_running([each.legacy_time for each in states], state[rows], micros)
                time[rows], clock[rows] = checked(micros, 1000), self._clocks.code(MONOTONIC)
        return time, clock

    def _places(self, events: Messages, states: list[State], state: Ints) -> Ints:
        """The event's own track, else its sequence's default, else its thread."""
        uuid, legacy = events.numbers("track_uuid"), events.child("legacy_event")
        stated = events.has("track_uuid")
        if not stated.all():
            default = ints(each.defaults.track_uuid if each.defaults else 0 for each in states)
            uuid = np.where(stated, uuid, default[state])
        pid, tid = legacy.numbers("pid_override"), legacy.numbers("tid_override")
        columns = (uuid, state * (uuid == 0), pid, tid)
        code, first = group_codes(*columns)

        def place(uuid: int, state: int, pid: int, tid: int) -> Place:
            thread = states[state].thread
            if uuid or not (pid or tid):
                return uuid or thread
            return Track(str(pid or thread.pid), str(tid or ("" if pid else thread.tid)))

        places = map(place, *(column[first].tolist() for column in columns), strict=True)
        return self._tracks.places.of(places).take(code)

    def _move_async(self, legacy: Messages, phase: Ints, place: Ints, kind: Ints, kinds: list[Kind]) -> None:
        """Legacy async events nest on their id, wherever they were written."""
        id_fields = ("unscoped_id", "global_id", "local_id")
        rows = np.flatnonzero(_is_any(phase, _ASYNC) & np.logical_or.reduce([legacy.has(each) for each in id_fields]))
        if not len(rows):
            return
        events, places = legacy.take(rows), list(self._tracks.places)
        scope, scopes = events.texts("id_scope")
        identity = sum(map(events.numbers, id_fields), np.zeros(len(rows), np.int64)).view(np.uint64)
        columns = (rows, _is_any(phase[rows], b"be"), kind[rows], scope, identity, events.has("local_id"))
        for row, nests, own_kind, own_scope, own_id, is_local in zip(*(each.tolist() for each in columns), strict=True):
            group = kinds[own_kind].category if nests else kinds[own_kind].name
            lane = " ".join(filter(None, ("async", group, scopes[own_scope], hex(own_id))))
            place[row] = self._tracks.places[AsyncId(lane, places[place[row]], is_local, nests)]


class _Losses:
    """A loss is a gap, on the tracks that its sequence writes, between the events on either side."""

    def __init__(self, next_stretch: list[int], after_lost_start: set[int]) -> None:
        self._next, self._after_lost_start = next_stretch, after_lost_start
        self._any = max(next_stretch, default=-1) >= 0 or bool(after_lost_start)
        self._seen: list[tuple[Ints, Ints, Ints, Ints]] = []

    def see(self, stretch: Ints, time: Ints, track: Ints) -> None:
        if self._any:
            code, first = group_codes(stretch, track)
            earliest, latest = min_by(code, time, len(first)), max_by(code, time, len(first))
            self._seen.append((stretch[first], track[first], earliest, latest))

    def add_gaps(self, builder: TimelineBuilder) -> None:
        if not self._seen:
            return
        stretch, track, first, last = map(join, zip(*self._seen, strict=True))
        resumes = min_by(stretch, first, len(self._next), MAX_TIME_NS).tolist()
        stops = max_by(stretch, last, len(self._next)).tolist()
        for each in reversed(range(len(resumes))):  # a stretch with no events resumes when the next one does
            if resumes[each] == MAX_TIME_NS and self._next[each] >= 0:
                resumes[each] = resumes[self._next[each]]
        for each, on_track in sorted(set(zip(stretch.tolist(), track.tolist(), strict=True))):
            if each in self._after_lost_start:
                builder.add_gap(BEFORE_ALL, resumes[each], on_track)
            if self._next[each] >= 0:
                builder.add_gap(stops[each], resumes[self._next[each]], on_track)
