"""atrace marks (`B|pid|name`, `E`, counters, async), which systrace text and Perfetto's ftrace bundles both carry."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Codes, Floats, Ints, bools
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.model.timeline import Kind, Series, Track

_PID = r"(-?\d{1,20})"
_BEGIN = re.compile(rf"B\|(?:(?:0|{_PID})(?:\||\Z))?(.*)", re.DOTALL)
_COUNTER = re.compile(rf"C\|{_PID}\|(.*?)\|([-+]?\d[\d.]*(?:[eE][-+]?\d+)?) *(?:\|([^|]*).*)?", re.DOTALL)
_ASYNC = re.compile(rf"[SF]\|{_PID}\|(.*?)\|(-?\d+) *(?:\|.*)?", re.DOTALL)
_ON_TRACK = re.compile(rf"[GH]\|{_PID}\|([^|]*)\|(?:(.*)\|)?(-?\d+) *", re.DOTALL)


class MarkBlock(NamedTuple):
    """Marks in file order. Threads and bodies are codes into the lists."""

    time: Ints
    thread: Ints
    body: Ints
    tids: list[str]
    bodies: list[str]


class _Action(IntEnum):
    IGNORE = 0
    BAD_COUNTER = 1
    BAD_ASYNC = 2
    COUNT = 3
    END = 4
    BEGIN = 5


class _Meaning(NamedTuple):
    action: _Action
    code: int = -1  # the kind of a begin, or the series of a counter
    track: int = -1  # -1 for the writing thread
    value: float = 0.0


class MarkReader:
    def __init__(self, builder: TimelineBuilder) -> None:
        self._builder = builder
        self._pids = Codes[str]({"": 0})
        self._parse = lru_cache(1 << 14)(self._parse_body)

    def add(self, block: MarkBlock) -> int:
        """Returns how many begin or end a slice."""
        if not len(block.time):
            return 0
        actions, code, track, pid, value = self._meanings(block.bodies)
        action = actions.astype(np.int8).take(block.body)
        time, thread, body = block.time, block.thread, block.body
        if actions.min() < _Action.END:
            counts = action == _Action.COUNT
            self._builder.add_counters(time[counts], code[body[counts]], value[body[counts]])
            self._builder.diagnostics.add(ReadNote.BAD_COUNTER_VALUE, np.count_nonzero(action == _Action.BAD_COUNTER))
            self._builder.diagnostics.add(ReadNote.UNPARSED_LINE, np.count_nonzero(action == _Action.BAD_ASYNC))
            rows = np.flatnonzero(action >= _Action.END)
            time, thread, body, action = time[rows], thread[rows], body[rows], action[rows]
        mark_track = self._thread_tracks(block.tids, thread, pid.take(body))
        if track.max() >= 0:
            mark_track = np.where(track.take(body) >= 0, track.take(body), mark_track)
        self._builder.add_marks(time, mark_track, code.take(body), action == _Action.BEGIN)
        return len(time)

    def _meanings(self, bodies: list[str]) -> tuple[Ints, Ints, Ints, Ints, Floats]:
        """The action, code, track, pid and value of each. Begins may all differ, so they are read together."""
        bodies = [each.rstrip("\r\n\0") for each in bodies]
        matches = list(map(_BEGIN.fullmatch, bodies))
        begins, others = list(filter(None, matches)), np.flatnonzero(~(is_begin := bools(matches)))
        action, code, track, pid = (np.full(len(bodies), each, np.int32) for each in (_Action.BEGIN, -1, -1, 0))
        value = np.zeros(len(bodies))
        code[is_begin] = self._builder.kinds.of([Kind(each[2]) for each in begins])
        pid[is_begin] = self._pids.of([each[1] or "" for each in begins])
        if len(others):
            meanings = (self._parse(bodies[row]) for row in others.tolist())
            action[others], code[others], track[others], value[others] = zip(*meanings, strict=True)
        return action, code, track, pid, value

    def _thread_tracks(self, tids: list[str], thread: Ints, pid: Ints) -> Ints:
        """Each mark's track, given the pid that it states."""
        threads, pids = self._builder.kernel_threads, list(self._pids)
        usual_pid = np.zeros(len(tids), np.int32)
        np.maximum.at(usual_pid, thread, pid)
        tracks = [threads.track(tid, pids[code]) for tid, code in zip(tids, usual_pid.tolist(), strict=True)]
        track = np.array(tracks, np.int32).take(thread)
        unusual = np.flatnonzero((pid != usual_pid.take(thread)) & (pid != 0))
        track[unusual] = [threads.track(tids[thread[row]], pids[pid[row]]) for row in unusual.tolist()]
        return track

    def _parse_body(self, body: str) -> _Meaning:
        builder = self._builder
        if body.rstrip(" ") == "E" or body.startswith("E|"):
            return _Meaning(_Action.END)
        if body.startswith("C|"):
            if not (sample := _COUNTER.fullmatch(body)) or sample[3].count(".") > 1:
                return _Meaning(_Action.BAD_COUNTER)
            pid, name, value, category = sample.groups("")
            return _Meaning(_Action.COUNT, builder.series[Series(name, pid, category)], value=float(value))
        if async_mark := _ASYNC.fullmatch(body):
            pid, name, cookie = async_mark.groups()
            track = builder.tracks[Track(pid, "", f"async {name} {cookie}")]
            builder.unnested_tracks.add(track)
        elif track_mark := _ON_TRACK.fullmatch(body):
            pid, lane, name, cookie = track_mark.groups("")
            track = builder.tracks[Track(pid, "", f"{lane} {cookie}")]
        elif body.startswith(("S|", "F|", "G|", "H|")):
            return _Meaning(_Action.BAD_ASYNC)
        else:
            return _Meaning(_Action.IGNORE)  # instants, clock syncs and free text
        if body[0] in "SG":
            return _Meaning(_Action.BEGIN, builder.kinds[Kind(name)], track)
        return _Meaning(_Action.END, track=track)
