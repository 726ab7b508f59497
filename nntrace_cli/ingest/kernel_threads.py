"""Threads as the kernel names them: by tid alone, with the process learnt from wherever the trace states it."""

from collections import defaultdict

import numpy as np

from nntrace_cli.columns.arrays import Codes, Ints, gather, ints, max_by, min_by
from nntrace_cli.columns.sorting import running_totals, stable_order
from nntrace_cli.ingest.assembly import MarkTable
from nntrace_cli.model.timeline import Track

_UNRESOLVED = "kernel thread"  # a lane that no slice keeps: `resolve` moves every mark to its thread's track


class KernelThreads:
    def __init__(self, tracks: Codes[Track]) -> None:
        self._tracks = tracks
        self._by_tid: defaultdict[str, dict[str, int]] = defaultdict(dict)
        self.names: dict[str, str] = {}  # by tid
        self.pids: dict[str, str] = {}  # by tid, from process lists and the tgid column

    def track(self, tid: str, stated_pid: str = "") -> int:
        """A track code for a mark. A begin states its pid; other marks may not."""
        code = self._by_tid[tid][stated_pid] = self._tracks[Track(stated_pid, tid, _UNRESOLVED)]
        return code

    def resolve(self, marks: MarkTable, thread_names: dict[Track, str], process_names: dict[str, str]) -> None:
        """Move the marks of each tid to one track, or to several if the kernel gave the tid to another process."""
        moves, contested = {}, {}
        for tid, by_pid in self._by_tid.items():
            pids = [pid for pid in by_pid if pid] or [self.pids.get(tid, "")]
            thread = self._tracks[Track(pids[0], tid)]
            moves.update(dict.fromkeys(by_pid.values(), thread))
            if len(pids) > 1:
                contested[tid] = pids
        if moves:
            new_track = np.arange(len(self._tracks), dtype=np.int32)
            new_track[ints(moves)] = ints(moves.values())
            stated, marks.track = marks.track, gather(new_track, marks.track)
            if contested:
                self._split_reused(marks, stated, contested)
        for track in self._tracks:
            if track.tid in self.names and not track.lane:
                thread_names.setdefault(track, self.names[track.tid])
            if track.pid in self.names:  # a process goes by its main thread
                process_names.setdefault(track.pid, self.names[track.pid])

    def _split_reused(self, marks: MarkTable, stated: Ints, contested: dict[str, list[str]]) -> None:
        count = len(self._tracks)
        begins = np.where(marks.is_begin, stated, -1)
        first, last = min_by(begins, marks.time, count), max_by(begins, marks.time, count)
        by_track = stable_order(marks.track)
        bounds = np.searchsorted(marks.track[by_track], np.arange(count + 1))
        for tid, pids in contested.items():
            shared = self._tracks[Track(pids[0], tid)]
            rows = by_track[bounds[shared] : bounds[shared + 1]]
            pids.sort(key=lambda pid, codes=self._by_tid[tid]: first[codes[pid]])  # type: ignore[misc]
            codes = [self._by_tid[tid][pid] for pid in pids]
            rows = rows[stable_order(marks.time[rows])]
            life = np.searchsorted(first[codes][1:], marks.time[rows], "right")
            depth = running_totals(life, np.where(marks.is_begin[rows], 1, -1))
            if np.any(first[codes][1:] <= last[codes][:-1]) or np.any(depth[life > 0] < 0):
                # The pids take turns or end each other's slices, so this is one thread that writes on behalf of others.
                marks.track[rows] = self._tracks[Track(self.pids.get(tid, pids[0]), tid)]
            else:
                threads = self._tracks.of(Track(pid, tid) for pid in pids)
                marks.track[rows] = threads[life]
