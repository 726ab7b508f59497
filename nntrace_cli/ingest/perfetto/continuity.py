"""Where the bundles of one ftrace data source leave time unrecorded."""

from typing import NamedTuple

from nntrace_cli.support.limits import MAX_TIME_NS

_NEVER_RESUMED = MAX_TIME_NS // 2  # leaves room for a clock's offset


class Bundle(NamedTuple):
    """Events of one CPU. A time that it lacks is -1."""

    cpu: int
    kernel_lost: bool  # before its first event
    previous_end: int  # the CPU's last event before it; 0 if there was none
    first: int
    last: int
    unparsed_from: int  # the start of its first page that did not parse; 0 if that is not stated


class Continuity:
    """A loss lies between a CPU's last event before it and its first after."""

    def __init__(self) -> None:
        self.last_event: dict[int, int] = {}  # by CPU, as are all of these
        self._openings: dict[int, Bundle] = {}
        self._last_start: dict[int, int] = {}
        self._lost_since: dict[int, int] = {}
        self._maybe_lost_since: dict[int, int] = {}  # a lost packet was of some CPU
        self._unseen_lost_since: int | None = None  # it may have been the first of a CPU not yet seen
        self._gaps: list[tuple[int, int]] = []

    def lose_packets(self) -> None:
        self._maybe_lost_since = self.last_event | self._maybe_lost_since
        if self._unseen_lost_since is None:
            self._unseen_lost_since = min(self._last_start.values(), default=0)

    def add(self, bundle: Bundle) -> None:
        cpu, last_seen = bundle.cpu, self.last_event.get(bundle.cpu, 0)
        if bundle.kernel_lost:
            self._lost_since.setdefault(cpu, last_seen if bundle.previous_end < 0 else bundle.previous_end)
        if bundle.last >= 0:
            if cpu not in self.last_event and self._unseen_lost_since is not None:
                self._maybe_lost_since[cpu] = self._unseen_lost_since
            elif cpu not in self.last_event:
                self._openings[cpu] = bundle
            if bundle.previous_end == last_seen:  # it follows what we have seen for ourselves
                self._maybe_lost_since.pop(cpu, None)
            if since := [each.pop(cpu) for each in (self._lost_since, self._maybe_lost_since) if cpu in each]:
                self._gaps.append((min(since), bundle.first))
            self._last_start[cpu], self.last_event[cpu] = bundle.first, bundle.last
        if bundle.unparsed_from >= 0:  # nothing shows where the next page starts, but the next bundle is past it
            self._lost_since.setdefault(cpu, bundle.unparsed_from or last_seen)

    def gaps(self) -> list[tuple[int, int]]:
        still_lost = [*self._lost_since.values(), *self._maybe_lost_since.values()]
        return [*self._gaps, *((since, _NEVER_RESUMED) for since in still_lost)]

    def whole_from(self, *, ring_wrapped: bool) -> int:
        """When the last CPU's surviving events begin; 0 if none was overwritten. Old recorders do not state it."""
        starts = (
            each.previous_end if each.previous_end >= 0 else each.first * ring_wrapped
            for each in self._openings.values()
        )
        return max(starts, default=0)
