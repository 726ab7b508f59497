"""Where readers put what they find, a block at a time. It pairs, nests and sorts it into a `Timeline`."""

from collections.abc import Callable, Collection
from itertools import compress

import numpy as np
import numpy.typing as npt

from nntrace_cli.columns.arrays import (
    Bools,
    Codes,
    Column,
    Growing,
    Ints,
    firsts,
    gather,
    ints,
    lookup,
    mask_of,
    unique,
)
from nntrace_cli.ingest.assembly import MarkTable, Slices, assemble
from nntrace_cli.ingest.kernel_threads import KernelThreads
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.ingest.refusals import beyond_time_limit
from nntrace_cli.ingest.scheduling import SchedulerEvents
from nntrace_cli.model.diagnostics import Diagnostics
from nntrace_cli.model.timeline import BEFORE_ALL, CounterSamples, Gaps, Kind, Series, Timeline, Track
from nntrace_cli.recorder.categories import SHAPES_ARG
from nntrace_cli.support.limits import MAX_COUNTER_VALUE, MAX_TIME_NS

_COLUMN_TYPES: dict[str, npt.DTypeLike] = {
    **dict.fromkeys(("time", "start", "end", "sample_time"), np.int64),
    **dict.fromkeys(("mark_track", "mark_kind", "track", "kind", "series"), np.int32),
    "is_begin": np.bool_,
    "value": np.float64,
}


class TimelineBuilder:
    """Times are int64 nanoseconds. Kinds, tracks and series are codes: `builder.kinds[Kind("conv")]`."""

    def __init__(self, wanted_args: Collection[str] = ()) -> None:
        self.wanted_args = tuple(wanted_args)  # the arguments that belong in a `Kind`
        self.kinds = Codes[Kind]()
        self.tracks = Codes[Track]()
        self.series = Codes[Series]()
        self.shapes: list[bytes] = []  # one may come more than once
        self.kernel_threads = KernelThreads(self.tracks)
        self.scheduler = SchedulerEvents(self.series)
        self.thread_names: dict[Track, str] = {}
        self.process_names: dict[str, str] = {}
        self.unnested_tracks: set[int] = set()  # where a begin is ignored while another is open
        self.diagnostics = Diagnostics()
        self.counts_ticks = False
        self._columns = {name: Growing(dtype) for name, dtype in _COLUMN_TYPES.items()}
        # Few traces have these columns. For each block that does: its first row, and its values.
        self._correlations: list[tuple[int, Ints]] = []
        self._shapes: list[tuple[int, Ints]] = []
        self.recorded_until = -MAX_TIME_NS
        self._gaps: list[tuple[int, int, int]] = []  # track, start and end
        self._doubts: list[tuple[int, int]] = []
        self._lost_starts: list[tuple[int, int]] = []  # a count of marks, and from when they are whole

    def add_marks(self, time: Ints, track: Ints, kind: Ints, is_begin: Bools) -> None:
        """Begins and ends in file order. An end's kind is -1, unless it names the slice that it closes.

        A mark whose time is `NO_TIME` still takes its place in the stack, so that its neighbours pair as they should.
        """
        self._add(time=time, mark_track=track, mark_kind=kind, is_begin=is_begin)

    def add_slices(
        self,
        start: Ints,
        end: Ints,
        track: Ints,
        kind: Ints,
        correlation: Ints | None = None,
        shape: Ints | None = None,
    ) -> None:
        """Whole slices. One that ends before it starts is unfinished. Of two equal ones, the first is the parent."""
        for blocks, values in ((self._correlations, correlation), (self._shapes, shape)):
            if values is not None:
                blocks.append((len(self._columns["start"].view()), values))
        self._add(start=start, end=end, track=track, kind=kind)

    def add_counters(self, time: Ints, series: Ints, value: Column) -> None:
        usable = np.abs(value) <= MAX_COUNTER_VALUE
        self.diagnostics.add(ReadNote.BAD_COUNTER_VALUE, np.count_nonzero(~usable))
        self._add(sample_time=time[usable], series=series[usable], value=value[usable])

    def add_gap(self, start: int, end: int, track: int = -1) -> None:
        """Events were lost between two times, on one track or on all. Slices open at `end` stay unfinished."""
        self._gaps.append((track, min(start, end), end))

    def lose_start_of_marks(self, whole_from: int) -> None:
        """What came before a time was overwritten, on the tracks of the marks so far."""
        self._lost_starts.append((len(self._columns["time"].view()), whole_from))

    def doubt_ends(self, start: int, end: int) -> None:
        """Slices that end between two times stay unfinished too, as the end may be that of another."""
        self._doubts.append((start, max(start, end)))

    def note_once(self, note: ReadNote) -> None:
        """For a fault that another part of the reader may have counted already."""
        self.diagnostics.add(note, note not in self.diagnostics.counts)

    def saw_time(self, time: int) -> None:
        """Of an event that is not kept. It shows that the recording went on."""
        self.recorded_until = max(self.recorded_until, min(time, MAX_TIME_NS))

    def convert_times(self, convert: Callable[[Ints], Ints]) -> None:
        """Move the marks, counter samples and scheduler's events added so far to another clock."""
        for name in ("time", "sample_time"):
            self._columns[name].convert(convert)
        self.scheduler.convert_times(convert)

    def build(self, format_name: str) -> Timeline:
        marks = MarkTable(*map(self._take, ("time", "mark_track", "mark_kind", "is_begin")))
        track, start, end, kind = map(self._take, ("track", "start", "end", "kind"))
        optional = (_from_blocks(each, len(start)) for each in (self._correlations, self._shapes))
        whole = Slices(track, start, end, kind, end >= start, *optional)
        for times in (marks.time, start, end):
            if len(times) and times.max() > MAX_TIME_NS:
                raise beyond_time_limit()
        self.kernel_threads.resolve(marks, self.thread_names, self.process_names)
        for count, whole_from in self._lost_starts:
            is_everything = count == len(marks.time) and not len(start)
            for lost_track in [-1] if is_everything else unique(marks.track[:count]).tolist():
                self.add_gap(BEFORE_ALL, whole_from, lost_track)
        gaps = Gaps(*(ints(gap[field] for gap in self._gaps) for field in range(3)))
        slices, parent = assemble(
            marks, whole, gaps, list(self.kinds), list(self.tracks), self.unnested_tracks, self.diagnostics
        )
        self._apply_doubts(slices, gaps)

        slices = self._with_stated_shapes(slices)
        kinds, kind, _ = _in_use(list(self.kinds), slices.kind)
        tracks, track, new_track = _in_use(list(self.tracks), slices.track)
        on_a_track = (gaps.track < 0) | (lookup(new_track, gaps.track) >= 0)
        counters = self._counters()
        self.saw_time(int(max(times.max(initial=-MAX_TIME_NS) for times in (slices.end, counters.time))))
        return Timeline(
            format=format_name,
            kinds=kinds,
            tracks=tracks,
            kind=kind,
            track=track,
            start=slices.start,
            end=slices.end,
            finished=slices.finished,
            parent=parent,
            correlation=slices.correlation,
            shape=slices.shape,
            shapes=self.shapes,
            thread_names=self.thread_names,
            process_names=self.process_names,
            counters=counters,
            scheduler=self.scheduler.build(counters, tracks, self.recorded_until),
            recorded_until=self.recorded_until,
            gaps=Gaps(lookup(new_track, gaps.track)[on_a_track], gaps.start[on_a_track], gaps.end[on_a_track]),
            diagnostics=self.diagnostics,
            counts_ticks=self.counts_ticks,
        )

    def _apply_doubts(self, slices: Slices, gaps: Gaps) -> None:
        in_doubt = gaps.in_lost_start(slices.track, slices.end)
        if self._doubts:
            low, high = (np.sort(ints(bounds)) for bounds in zip(*self._doubts, strict=True))
            in_doubt |= np.searchsorted(low, slices.end) > np.searchsorted(high, slices.end, "right")
        self.diagnostics.add(ReadNote.UNFINISHED_SLICE, np.count_nonzero(slices.finished[in_doubt]))
        slices.finished[in_doubt] = False

    def _with_stated_shapes(self, slices: Slices) -> Slices:
        """Any format can state shapes as an argument. They move from the kinds to their column."""
        stated = [(kind, text) for kind in self.kinds if kind.args and (text := kind.arg(SHAPES_ARG))]
        if not stated:
            return slices
        shape_of, plain = np.full(len(self.kinds), -1, np.int32), np.arange(len(self.kinds), dtype=np.int32)
        for kind, text in stated:
            shape_of[self.kinds[kind]] = len(self.shapes)
            self.shapes.append(text.lstrip('"').encode(errors="replace"))
            plain[self.kinds[kind]] = self.kinds[
                kind._replace(args=tuple(each for each in kind.args if each[0] != SHAPES_ARG))
            ]
        shape = shape_of[slices.kind] if slices.shape is None else np.maximum(shape_of[slices.kind], slices.shape)
        return slices._replace(kind=plain[slices.kind], shape=shape)

    def _add(self, **columns: Column) -> None:
        for name, column in columns.items():
            self._columns[name].append(column)

    def _take(self, name: str) -> Column:
        return self._columns.pop(name).view()

    def _counters(self) -> CounterSamples:
        time, series, value = map(self._take, ("sample_time", "series", "value"))
        order = np.argsort(time, kind="stable")
        return CounterSamples(list(self.series), series[order], time[order], value[order])


def _from_blocks(blocks: list[tuple[int, Ints]], count: int) -> Ints | None:
    if not blocks:
        return None
    column = np.full(count, -1, blocks[0][1].dtype)
    for first, values in blocks:
        column[first : first + len(values)] = values
    return column


def _in_use[Value](values: list[Value], codes: Ints) -> tuple[list[Value], Ints, Ints]:
    """The values that `codes` refer to, the codes renumbered in the same order, and each old code's new one."""
    used = mask_of(codes[firsts(codes)], len(values))
    new_code = np.where(used, np.cumsum(used) - 1, -1).astype(np.int32)
    return list(compress(values, used.tolist())), codes if used.all() else gather(new_code, codes), new_code
