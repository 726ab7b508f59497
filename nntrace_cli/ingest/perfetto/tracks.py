"""Track descriptors. They may follow their first use, so events refer to places, which are resolved at the end."""

from typing import Any, NamedTuple

from nntrace_cli.columns.arrays import Codes
from nntrace_cli.ingest import manifest
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.byte_columns import text
from nntrace_cli.model.timeline import Series, Track

_UNITS = {1: "ns", 2: "count", 3: "bytes"}
_BUILT_IN_COUNTERS = {1: ("thread_time", "ns"), 2: ("thread_instruction_count", "count")}
_DEEPEST_TRACK = 64  # guards against a loop of parents


class AsyncId(NamedTuple):
    lane: str
    origin: Place  # where the event was written, which gives its process
    is_local: bool
    nests: bool


type Place = int | Track | AsyncId  # an int is a track's uuid
GLOBAL_TRACK = Track("", "", "global")


class DescribedCounter(NamedTuple):
    series: Series
    multiplier: int = 1
    is_incremental: bool = False


class _Described(NamedTuple):
    name: str = ""
    parent: int = 0
    owner: Track | None = None  # a thread, or a process with no tid
    stands_apart: bool = False
    counter: Any = None


class Tracks:
    def __init__(self, builder: TimelineBuilder) -> None:
        self._builder = builder
        self._described: dict[int, _Described] = {}
        self._async_pids: dict[str, str] = {}
        self._lanes: dict[Track, int] = {}
        self.places = Codes[Place]()
        self.restorer = manifest.Restorer(builder)
        self.exported_lanes: dict[Place, manifest.Lane] = {}
        self.exported_series: dict[Place, Series] = {}

    def describe(self, descriptor: Any, prefix: str) -> Track | None:
        """Record a track. Returns its thread, if it is one."""
        uuid, name = descriptor.uuid, text(descriptor.name)
        if manifest.FIRST_PIECE_UUID <= uuid < manifest.END_OF_UUIDS and name.startswith(manifest.MARKER):
            self._read_manifest(name.removeprefix(manifest.MARKER))
        if self.restorer.active and manifest.FIRST_UUID <= uuid < manifest.END_OF_UUIDS:
            return None  # it is for the viewer; the manifest has the real track
        earlier = self._described.get(uuid, _Described())
        thread = self.describe_thread(descriptor.thread, prefix) if descriptor.HasField("thread") else None
        process = self.describe_process(descriptor.process, prefix) if descriptor.HasField("process") else None
        self._described[uuid] = _Described(
            name or text(descriptor.static_name or descriptor.atrace_name) or earlier.name,
            descriptor.parent_uuid or earlier.parent,
            thread or process or earlier.owner,
            bool(descriptor.disallow_merging_with_system_tracks),
            descriptor.counter if descriptor.HasField("counter") else earlier.counter,
        )
        return thread

    def _read_manifest(self, piece: str) -> None:
        self.restorer.feed(piece)
        self.exported_lanes = {manifest.FIRST_UUID + each.tid: each for each in self.restorer.lanes}
        counters = enumerate(self.restorer.counters, manifest.FIRST_COUNTER_UUID)
        self.exported_series = {uuid: each.series for uuid, each in counters}

    def describe_thread(self, thread: Any, prefix: str) -> Track:
        track = Track(f"{prefix}{thread.pid}", f"{prefix}{thread.tid}")
        self._builder.kernel_threads.pids.setdefault(track.tid, track.pid)
        if thread.thread_name:
            self._builder.thread_names[track] = text(thread.thread_name)
        return track

    def describe_process(self, process: Any, prefix: str) -> Track:
        if name := process.process_name or (process.cmdline and process.cmdline[0]):
            self._builder.process_names[f"{prefix}{process.pid}"] = text(name)
        return Track(f"{prefix}{process.pid}", "")

    def code(self, place: Place) -> int:
        """The builder's code for the place's track."""
        lane = self.exported_lanes.get(place)
        return lane.track if lane else self._builder.tracks[self.track(place)]

    def track(self, place: Place) -> Track:
        if isinstance(place, Track):
            return place
        if isinstance(place, AsyncId):
            pid = self.track(place.origin).pid
            track = Track(pid if place.is_local else self._async_pids.setdefault(place.lane, pid), "", place.lane)
            if not place.nests:
                self._builder.unnested_tracks.add(self._builder.tracks[track])
            return track
        described = self._described.get(place, _Described())
        if described.owner and described.owner.tid and not described.stands_apart:
            return described.owner
        track = self._owner(place)._replace(lane=described.name or "track")
        # Every uuid has its own stack, whatever its name.
        if self._lanes.setdefault(track, place) != place:
            return track._replace(lane=f"{track.lane} {place % 2**64}")
        return track

    def counter(self, place: Place, legacy_name: str) -> DescribedCounter:
        if legacy_name:
            return DescribedCounter(Series(legacy_name, self.track(place).pid))
        if exported := self.exported_series.get(place):
            return DescribedCounter(exported)
        described = self._described.get(place, _Described()) if isinstance(place, int) else _Described()
        owner = self._owner(place) if isinstance(place, int) else self.track(place)
        if (counter := described.counter) is None:
            return DescribedCounter(Series(described.name or "counter", owner.pid))
        name, unit = _BUILT_IN_COUNTERS.get(counter.type, ("counter", _UNITS.get(counter.unit, "")))
        category = ",".join(map(text, counter.categories))
        if counter.type in _BUILT_IN_COUNTERS:
            name = f"{name} {owner.tid}"
        series = Series(described.name or name, owner.pid, category, text(counter.unit_name) or unit)
        return DescribedCounter(series, counter.unit_multiplier or 1, bool(counter.is_incremental))

    def _owner(self, uuid: int) -> Track:
        for _ in range(_DEEPEST_TRACK):
            described = self._described.get(uuid, _Described())
            if described.owner or not described.parent:
                break
            uuid = described.parent
        return described.owner or Track("", "")
