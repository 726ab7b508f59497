"""The viewer's processes and rows. Viewers take only small positive ids, so any other is given a stand-in."""

from collections.abc import Iterable
from itertools import count

from nntrace_cli.ingest.manifest import MIRROR, Lane
from nntrace_cli.model.timeline import Timeline

_FIRST_STAND_IN = 1 << 30


def _plain(identifier: str) -> int:
    """The id as a number, or 0 if a viewer cannot take it."""
    is_number = identifier.isascii() and identifier.isdecimal() and len(identifier) <= 10 and identifier[0] != "0"
    return int(identifier) if is_number and int(identifier) < _FIRST_STAND_IN else 0


class Lanes:
    def __init__(self, timeline: Timeline, pids: Iterable[str]) -> None:
        self._timeline = timeline
        self._stand_ins = count(_FIRST_STAND_IN)
        self._tids: set[int] = set()
        self._backends_pid = next(self._stand_ins)
        self.pids = {pid: _plain(pid) or next(self._stand_ins) for pid in dict.fromkeys(pids)}
        self.process_names = {
            number: timeline.process_names.get(pid, "") if _plain(pid) else timeline.process_label(pid)
            for pid, number in self.pids.items()
        }
        self.listed: list[Lane] = []
        self.names: list[str] = []

    def add_track(self, code: int, rows: int, *, by_time: bool) -> int:
        """Returns the position of its first lane."""
        track = self._timeline.tracks[code]
        own_tid = 0 if track.lane or _plain(track.tid) in self._tids else _plain(track.tid)
        self._tids.add(own_tid)
        label = self._timeline.thread_names.get(track, "")
        stand_in_label = label or track.lane or self._timeline.track_label(track)
        for row in range(rows):
            tid = own_tid if own_tid and not row else next(self._stand_ins)
            self.listed.append(Lane(self.pids[track.pid], tid, code, by_time))
            self.names.append(f"{stand_in_label} (overlapping)" if row else label if own_tid else stand_in_label)
        return len(self.listed) - rows

    def add_backend(self, name: str, rows: int) -> int:
        self.process_names[self._backends_pid] = "Backends"
        self.listed += [Lane(self._backends_pid, next(self._stand_ins), MIRROR, False) for _ in range(rows)]
        self.names += [name] * rows
        return len(self.listed) - rows


def is_thread(lane: Lane) -> bool:
    return lane.tid < _FIRST_STAND_IN
