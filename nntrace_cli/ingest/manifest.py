"""What an exported timeline says about itself, where Chrome JSON and Perfetto's format have no words for it.

It comes before every event, in pieces of text of which only the last ends in a newline.
"""

from collections.abc import Iterator

import msgspec

from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.model.diagnostics import all_notes
from nntrace_cli.model.timeline import Kind, Series, Track
from nntrace_cli.support.errors import TraceError
from nntrace_cli.support.limits import MAX_TIME_NS

MARKER = "nntrace_manifest"
VERSION = 1
MIRROR = -1  # the track of a lane that only repeats slices, for the viewer

# In Perfetto's format, a lane's uuid is `FIRST_UUID` plus its tid. CounterSamples, and then all else, follow.
FIRST_UUID = 0x6E6E74 << 36
FIRST_COUNTER_UUID = FIRST_UUID + (1 << 32)
FIRST_PROCESS_UUID = FIRST_UUID + (2 << 32)
FIRST_PIECE_UUID = FIRST_UUID + (3 << 32)
END_OF_UUIDS = FIRST_UUID + (4 << 32)
DURATION = "dur_ns"
CORRELATION = "correlation"
OWN_ARG_PREFIXES = ("armnn_", "et_")  # of the arguments that a reader adds, and so only an export has

_PIECE = 1 << 16


class Lane(msgspec.Struct, array_like=True, gc=False):
    """A row of the viewer, on which slices nest. A track whose slices overlap has several."""

    pid: int
    tid: int  # no other lane has it
    track: int
    by_time: bool  # its slices are read whole and nested by their times, as no stack gives their hierarchy


class CounterTrack(msgspec.Struct, array_like=True, gc=False):
    pid: int
    label: str  # no other counter of the process has it
    series: Series


class Manifest(msgspec.Struct):
    version: int
    origin_ns: int  # what the file's time 0 stands for
    tracks: list[Track]
    lanes: list[Lane]
    kinds: list[Kind]  # the first ones; their order breaks ties in tables
    thread_names: list[tuple[Track, str]]
    process_names: dict[str, str]
    counters: list[CounterTrack]
    gaps: list[tuple[int, int, int]]  # start, end and track
    diagnostics: dict[str, int]
    recorded_until: int = -MAX_TIME_NS

    def pieces(self) -> Iterator[str]:
        text = msgspec.json.encode(self).decode() + "\n"
        return (text[start : start + _PIECE] for start in range(0, len(text), _PIECE))


class Restorer:
    """Takes the pieces of a manifest, and tells a reader what the file's lanes and counters stand for."""

    def __init__(self, builder: TimelineBuilder) -> None:
        self._builder = builder
        self._pieces: list[str] = []
        self.active = False
        self.origin_ns = 0
        self.lanes: list[Lane] = []  # with tracks as the builder's codes
        self.counters: list[CounterTrack] = []

    def feed(self, piece: str) -> None:
        if self.active:
            raise TraceError("it joins several exported timelines. Keep one in each file.")
        self._pieces.append(piece)
        if piece.endswith("\n"):
            try:
                self._restore(msgspec.json.decode("".join(self._pieces), type=Manifest))
            except msgspec.MsgspecError, LookupError, ValueError:
                raise TraceError(f"its {MARKER} is damaged, or from another nntrace. Export it again.") from None

    def _restore(self, manifest: Manifest) -> None:
        builder = self._builder
        times = (manifest.origin_ns, *(time for gap in manifest.gaps for time in gap[:2]))
        if manifest.version != VERSION or max(map(abs, times)) > MAX_TIME_NS:
            raise ValueError
        code = {-1: -1} | dict(enumerate(builder.tracks.of(manifest.tracks).tolist()))
        self.lanes = [Lane(each.pid, each.tid, code[each.track], each.by_time) for each in manifest.lanes]
        self.active, self.origin_ns, self.counters = True, manifest.origin_ns, manifest.counters
        builder.kinds.of(self._as_read(kind) for kind in manifest.kinds)
        builder.series.of(each.series for each in manifest.counters)
        builder.saw_time(manifest.recorded_until)
        builder.thread_names.update(manifest.thread_names)
        builder.process_names.update(manifest.process_names)
        for start, end, track in manifest.gaps:
            builder.add_gap(start, end, code[track])
        for name, count in manifest.diagnostics.items():
            builder.diagnostics.add(all_notes()[name], count)

    def _as_read(self, kind: Kind) -> Kind:
        if not kind.args:
            return kind
        args = dict(kind.args)
        return kind._replace(args=tuple((key, args[key]) for key in self._builder.wanted_args if args.get(key)))
