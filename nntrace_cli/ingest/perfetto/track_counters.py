"""TrackEvent counters: events of their own, values that ride on other events, and legacy ones."""

from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Codes, Column, Ints, bools, ints
from nntrace_cli.columns.sorting import group_codes, occurrence, running_totals
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.perfetto.clocks import Clocks
from nntrace_cli.ingest.perfetto.columns import Messages
from nntrace_cli.ingest.perfetto.event_kinds import EventTexts
from nntrace_cli.ingest.perfetto.sequences import State
from nntrace_cli.ingest.perfetto.tracks import Tracks
from nntrace_cli.model.timeline import Kind
from nntrace_cli.support.limits import MAX_COUNTER_VALUE


class EventHeads(NamedTuple):
    """What is known of each event of a block."""

    states: list[State]
    state: Ints
    phase: Ints
    time: Ints
    clock: Ints
    place: Ints
    kind: Ints
    kinds: list[Kind]


class TrackCounters:
    def __init__(self, builder: TimelineBuilder, clocks: Clocks, tracks: Tracks) -> None:
        self._builder, self._clocks, self._tracks = builder, clocks, tracks
        self._sources = Codes[tuple[int, str]]()  # a place, and the name that a legacy event gives
        self._held: list[tuple[Column, ...]] = []

    def add(self, events: Messages, heads: EventHeads, texts: EventTexts) -> None:
        def hold(rows: Ints, place: Ints, value: Column, names: list[str] | None = None) -> None:
            if len(rows):
                source = self._sources.of(zip(place.tolist(), names or [""] * len(rows), strict=True))
                generation = ints(each.generation.number for each in heads.states)[heads.state[rows]]
                self._held.append((heads.time[rows], heads.clock[rows], source, generation, value.astype(np.float64)))

        rows = np.flatnonzero(heads.phase == ord("#"))
        own = events.take(rows)
        doubles, integers = map(own.numbers, ("double_counter_value", "counter_value"))
        hold(rows, heads.place[rows], np.where(own.has("double_counter_value"), doubles, integers))

        for extra in ("extra_counter", "extra_double_counter"):
            if (values_field := f"{extra}_values") in events:
                rows, values = events.repeated(values_field)
                uuid = _extra_uuids(events, heads, rows, f"{extra}_track_uuids")
                known = np.flatnonzero(uuid)
                hold(rows[known], self._tracks.places.of(uuid[known].tolist()), values.numbers(values_field)[known])

        legacy = np.flatnonzero(heads.phase[texts.annotated] == ord("C"))
        rows, keys = texts.annotated[legacy], list(texts.texts)
        pairs = zip(heads.kind[rows].tolist(), texts.annotation_name[legacy].tolist(), strict=True)
        names = [f"{heads.kinds[kind].name} {keys[key]}" for kind, key in pairs]
        hold(rows, heads.place[rows], texts.annotation_numbers()[legacy], names)

    def finish(self) -> None:
        if not self._held:
            return
        time, clock, source, generation, value = map(np.concatenate, zip(*self._held, strict=True))
        places = list(self._tracks.places)
        counters = [self._tracks.counter(places[place], name) for place, name in self._sources]
        time = self._clocks.convert(time, clock) + self._tracks.restorer.origin_ns
        value[np.abs(value) > MAX_COUNTER_VALUE] = np.nan
        value *= np.array([each.multiplier for each in counters], np.float64)[source]
        rows = np.flatnonzero(bools(each.is_incremental for each in counters)[source] & np.isfinite(value))
        rows = rows[np.argsort(time[rows], kind="stable")]
        value[rows] = running_totals(group_codes(source[rows], generation[rows])[0], value[rows])
        self._builder.add_counters(time, self._builder.series.of(each.series for each in counters)[source], value)


def _extra_uuids(events: Messages, heads: EventHeads, rows: Ints, field: str) -> Ints:
    """The track of each extra value: from its event's own list, else from the defaults; 0 if neither has one."""
    position, state = occurrence(rows), heads.state[rows]
    code, first = group_codes(state, position)
    defaults = [getattr(heads.states[each].defaults, field, ()) for each in state[first].tolist()]
    wanted = zip(defaults, position[first].tolist(), strict=True)
    uuid = ints(uuids[at] if at < len(uuids) else 0 for uuids, at in wanted)[code]
    owner, listed = events.repeated(field)
    low, high = np.searchsorted(owner, rows), np.searchsorted(owner, rows, "right")
    uuid[low < high] = 0
    own = low + position < high
    element = (low + position)[own]
    uuid[own] = listed.numbers(field)[element]
    return uuid
