"""The table in the middle: what every reader gives, and all that runtimes and analyses see of a file."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Bools, Codes, Floats, Ints, bools, gather, max_by
from nntrace_cli.columns.sorting import split_by
from nntrace_cli.model.diagnostics import Diagnostics, TraceNote
from nntrace_cli.model.scheduler import Scheduler
from nntrace_cli.model.shapes import shape_text
from nntrace_cli.support.limits import MAX_TIME_NS

NPU_FLOW = "async_npu"  # the category of the flows that join Ascend's kernels to their operators. Each end is a slice.
CUMULATIVE_ENERGY = "µWs"  # the unit of a power rail, whose every sample is the energy used so far
BEFORE_ALL = -MAX_TIME_NS  # where a gap starts if the start of the recording was overwritten


class Kind(NamedTuple):
    """What slices have in common. A trace has few kinds, so names are classified once for each kind."""

    name: str
    category: str = ""
    args: tuple[tuple[str, str], ...] = ()  # only the arguments that some runtime reads

    def arg(self, key: str) -> str:
        return next((value for name, value in self.args if name == key), "")


class Track(NamedTuple):
    """What slices nest on. A thread has no lane; an async id or a named track has one. Unknown ids are empty."""

    pid: str
    tid: str
    lane: str = ""


class Series(NamedTuple):
    """One counter."""

    name: str
    pid: str = ""
    category: str = ""
    unit: str = ""
    description: str = ""
    increments: bool = False  # each value is the change since the last, so the sum is the figure to read


@dataclass(frozen=True)
class CounterSamples:
    """Counter samples in time order. A series may be declared and have no samples."""

    series: list[Series]
    of_series: Ints
    time: Ints
    value: Floats

    def by_series(self) -> list[tuple[Series, Floats]]:
        return list(zip(self.series, split_by(self.of_series, self.value, len(self.series)), strict=True))


@dataclass(frozen=True)
class Gaps:
    """Stretches of time in which events were lost, on one track or (track -1) on all."""

    track: Ints
    start: Ints
    end: Ints

    @property
    def at_start(self) -> Gaps:
        """Those that only make the recording start later."""
        rows = self.start == BEFORE_ALL
        return Gaps(self.track[rows], self.start[rows], self.end[rows])

    def in_lost_start(self, track: Ints, time: Ints) -> Bools:
        """Whether each time lies before its track's recording is whole."""
        lost = self.at_start
        if not len(lost.end):
            return np.zeros(len(time), np.bool_)
        whole_from = max_by(lost.track, lost.end, max(track.max(initial=0), lost.track.max()) + 1, BEFORE_ALL)
        is_early: Bools = time < np.maximum(whole_from[track], lost.end[lost.track < 0].max(initial=BEFORE_ALL))
        return is_early


@dataclass(frozen=True)
class Timeline:
    """Slices as columns, sorted by track and then by start, with parents before their children.

    A child is on its parent's track and inside it, and no slice ends before it starts. The `end` of a slice that is
    not `finished` is the last moment at which it is known to be open.
    """

    format: str
    kinds: list[Kind]
    tracks: list[Track]
    kind: Ints
    track: Ints
    start: Ints
    end: Ints
    finished: Bools
    parent: Ints
    correlation: Ints | None  # joins a launch to its device work; -1 where a slice has none
    shape: Ints | None  # a position in `shapes`, or -1
    shapes: list[bytes]  # a call's tensors as the file has them; `shape_text` makes them readable
    thread_names: dict[Track, str]
    process_names: dict[str, str]
    counters: CounterSamples
    gaps: Gaps
    scheduler: Scheduler | None
    recorded_until: int  # the time of the last event of any kind
    diagnostics: Diagnostics
    counts_ticks: bool = False  # the file gives no unit, so its times are nanoseconds only if no tick rate is given

    def __len__(self) -> int:
        return len(self.kind)

    @property
    def has_overlaps(self) -> bool:
        """Whether any siblings share time."""
        return TraceNote.OVERLAPPING_SLICES in self.diagnostics.counts

    def where(self, test: Callable[[Kind], object]) -> Bools:
        """A mask of the slices whose kind passes `test`."""
        return self.of_kinds(bools(map(test, self.kinds)))

    def of_kinds(self, chosen: Bools) -> Bools:
        return gather(chosen, self.kind) if chosen.any() else np.zeros(len(self), np.bool_)

    def of_tracks(self, chosen: Bools) -> Bools:
        """A mask of the slices on the chosen tracks."""
        bounds = np.searchsorted(self.track, np.arange(len(self.tracks) + 1, dtype=self.track.dtype))
        return np.repeat(chosen, np.diff(bounds))

    @cached_property
    def process_of_track(self) -> Ints:
        """A dense process number for each track."""
        return Codes[str]().of(track.pid for track in self.tracks)

    def process(self, rows: Ints) -> Ints:
        return self.process_of_track[self.track[rows]]

    def shapes_of(self, row: int) -> str | None:
        return None if self.shape is None or self.shape[row] < 0 else shape_text(self.shapes[self.shape[row]]) or None

    def process_label(self, pid: str) -> str:
        return self.process_names.get(pid) or (f"pid {pid}" if pid else "unknown process")

    def track_label(self, track: Track) -> str:
        """A name for people, which differs between tracks."""
        ids = "/".join(part for part in track if part)
        name = self.thread_names.get(track)
        return f"{name} ({ids})" if name and name != ids else ids or "main"
