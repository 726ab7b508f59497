"""What each phase of event means."""

from enum import IntEnum
from functools import lru_cache

import numpy as np

from nntrace_cli.columns.arrays import Codes, Ints, bools, ints
from nntrace_cli.ingest.assembly import NO_TIME
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.chrome_json.decoding import ASYNC_PHASES, FLOW_PHASES, EventBlock, EventForm
from nntrace_cli.ingest.chrome_json.memory import MemoryReader
from nntrace_cli.ingest.chrome_json.repair import LOST_MARK
from nntrace_cli.ingest.manifest import MARKER, MIRROR, OWN_ARG_PREFIXES, Restorer
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.model.timeline import NPU_FLOW, Kind, Series, Track
from nntrace_cli.recorder.categories import PREFIX
from nntrace_cli.support.limits import MAX_TIME_NS


class _Role(IntEnum):
    NONE = 0
    WHOLE = 1
    COUNTER = 2
    BEGIN = 3
    END = 4


_ROLES = {"X": _Role.WHOLE, "C": _Role.COUNTER} | dict.fromkeys("BbS", _Role.BEGIN) | dict.fromkeys("EeF", _Role.END)
_KNOWN_PHASES = {*_ROLES, *"iIRnTpstfMPNODvVc()="}


class EventReader:
    def __init__(self, builder: TimelineBuilder, *, is_exported: bool) -> None:
        self._builder = builder
        self.diagnostics = builder.diagnostics
        self.wanted_args = tuple(dict.fromkeys(("name", *builder.wanted_args)))
        if not is_exported:  # each key that the decoder looks for slows every event
            self.wanted_args = tuple(key for key in self.wanted_args if not key.startswith(OWN_ARG_PREFIXES))
        self.with_phase = self.without_phase = False
        self._memory = MemoryReader(builder)
        self._flow_ids = Codes[str]()
        self._async_pids: dict[str, str] = {}
        self._meaning = lru_cache(1 << 14)(self._meaning_of)
        self._series = lru_cache(1 << 14)(self._series_of)
        # For a timeline that nntrace exported:
        self._restorer = Restorer(builder)
        self._exported_tracks: dict[tuple[str, str], int] = {}
        self._exported_series: dict[tuple[str, str], Series] = {}

    def add(self, block: EventBlock) -> None:
        if not block.forms:
            return
        self._read_names(block)
        if origin := self._restorer.origin_ns:
            block = block._replace(start=block.start + origin, end=block.end + origin)
        self._note_odd_phases(block)
        roles, kinds = (np.array(each, np.int32) for each in zip(*map(self._meaning, block.forms), strict=True))
        role, kind = roles.astype(np.int8).take(block.form), kinds.take(block.form)
        track = np.array(list(map(self._track, block.threads)), np.int32).take(block.thread)
        if self._exported_tracks:
            role[(track == MIRROR) & (role != _Role.COUNTER)] = _Role.NONE
        time = block.start
        if (is_other := (role == _Role.NONE) & block.timed).any():
            is_other &= bools(each.phase != "M" for each in block.forms).take(block.form)
            self._builder.saw_time(int(time[is_other].max(initial=-MAX_TIME_NS)))
        if not block.timed.all():
            self.diagnostics.add(ReadNote.BAD_TIME, np.count_nonzero(~block.timed & (role != _Role.NONE)))
            role[~block.timed & (role < _Role.BEGIN)] = _Role.NONE
            time = np.where(block.timed, time, NO_TIME)
        if block.extra is not None:
            self._memory.add_allocations(block, block.extra)
            self._add_npu_flows(block, block.extra, track)
            self._add_counters(block, block.extra, np.flatnonzero(role == _Role.COUNTER))
            for row in np.flatnonzero(bools(each.phase in ASYNC_PHASES for each in block.forms)[block.form]).tolist():
                form, (pid, _) = block.forms[block.form[row]], block.threads[block.thread[row]]
                track[row] = self._async_track(form, pid, *block.extras[block.extra[row]])

        rows = np.flatnonzero(role == _Role.WHOLE)
        varying = block.varying.take(rows)
        shape = (
            None
            if varying.shape is None
            else np.where(varying.shape < 0, -1, varying.shape + len(self._builder.shapes))
        )
        self._builder.shapes += varying.shapes
        self._builder.add_slices(time[rows], block.end[rows], track[rows], kind[rows], varying.correlation, shape)
        self._memory.add_arenas(block)
        marks = slice(None) if role.min() >= _Role.BEGIN else role >= _Role.BEGIN
        self._builder.add_marks(time[marks], track[marks], kind[marks], role[marks] == _Role.BEGIN)

    def _note_odd_phases(self, block: EventBlock) -> None:
        is_odd = bools(each.phase not in _KNOWN_PHASES for each in block.forms)
        if is_odd.any():
            is_lost = bools(each.phase == LOST_MARK for each in block.forms)[block.form] & block.timed
            is_unknown = is_odd[block.form] & block.timed & ~is_lost
            self.diagnostics.add(ReadNote.UNKNOWN_PACKET, np.count_nonzero(is_unknown))
            for time in block.start[is_lost].tolist():
                self._builder.add_gap(time, time + 1)

    def _meaning_of(self, form: EventForm) -> tuple[_Role, int]:
        """Its role and kind."""
        self.with_phase |= bool(form.phase)
        self.without_phase |= not form.phase
        role = _ROLES.get(form.phase, _Role.NONE)
        if role in (_Role.NONE, _Role.COUNTER) or (role == _Role.END and not form.name):
            return role, -1
        args = tuple(arg for arg in form.args if arg[0] in self._builder.wanted_args)
        return role, self._builder.kinds[Kind(form.name, form.category, args)]

    def _track(self, thread: tuple[str, str]) -> int:
        track = self._exported_tracks.get(thread)
        return self._builder.tracks[Track(*thread)] if track is None else track

    def _read_names(self, block: EventBlock) -> None:
        is_metadata = bools(each.phase == "M" for each in block.forms)
        for row in np.flatnonzero(is_metadata[block.form]).tolist() if is_metadata.any() else ():
            form, (pid, tid) = block.forms[block.form[row]], block.threads[block.thread[row]]
            name = dict(form.args).get("name")
            if name and form.name == MARKER:
                self._read_manifest(name)
            elif self._restorer.active:
                continue  # these names are for the viewer; the manifest has the real ones
            elif name and form.name == "thread_name":
                self._builder.thread_names[Track(pid, tid)] = name
            elif name and form.name == "process_name":
                self._builder.process_names[pid] = name

    def _read_manifest(self, piece: str) -> None:
        restorer = self._restorer
        restorer.feed(piece)
        self._exported_tracks = {(str(each.pid), str(each.tid)): each.track for each in restorer.lanes}
        self._exported_series = {(str(each.pid), each.label): each.series for each in restorer.counters}

    def _async_track(self, form: EventForm, pid: str, scope: str, identity: str, is_local: bool) -> int:
        nests = form.phase in "be"
        lane = " ".join(filter(None, ("async", form.category, scope, "" if nests else form.name, identity)))
        # A global id may end in another process. The slice stays with the process that first used it.
        track = self._builder.tracks[Track(pid if is_local else self._async_pids.setdefault(lane, pid), "", lane)]
        if not nests:
            self._builder.unnested_tracks.add(track)
        return track

    def _add_npu_flows(self, block: EventBlock, extra: Ints, track: Ints) -> None:
        is_flow = bools(each.category == NPU_FLOW and each.phase in FLOW_PHASES for each in block.forms)
        if len(rows := np.flatnonzero(is_flow[block.form] & block.timed)):
            ids = (block.extras[each][1] for each in extra[rows].tolist())
            correlation = ints(self._flow_ids[each] for each in ids)
            kind = np.full(len(rows), self._builder.kinds[Kind("torch_to_npu", NPU_FLOW)])
            self._builder.add_slices(block.start[rows], block.start[rows], track[rows], kind, correlation)

    def _add_counters(self, block: EventBlock, extra: Ints, rows: Ints) -> None:
        sample_rows, series, values = [], [], []
        for row, code, extra_code in zip(rows.tolist(), block.form[rows].tolist(), extra[rows].tolist(), strict=True):
            form, (identity, args) = block.forms[code], block.extras[extra_code]
            for key, value in args.items() if isinstance(args, dict) else ():
                sample_rows.append(row)
                series.append(self._series(form, block.threads[block.thread[row]][0], identity, key))
                values.append(_number(value))
        self._builder.add_counters(block.start[ints(sample_rows)], ints(series), np.array(values, np.float64))

    def _series_of(self, form: EventForm, pid: str, identity: str | None, key: str) -> int:
        if exported := self._exported_series.get((pid, form.name)):
            return self._builder.series[exported]
        if form.category.startswith(PREFIX):  # the recorder's key is the unit
            return self._builder.series[Series(form.name, pid, form.category.removeprefix(PREFIX), key)]
        prefix = form.name if identity is None else f"{form.name} id: {identity}"
        return self._builder.series[Series(f"{prefix} {key}".strip(), pid, form.category)]


def _number(value: object) -> float:
    try:
        return float(value)  # type: ignore[arg-type]
    except TypeError, ValueError, OverflowError:
        return float("nan")
