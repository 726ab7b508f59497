"""Putting the runtime's own events on one clock, and refusing times that cannot be."""

import numpy as np

from nntrace_cli.columns.arrays import Bools, Ints, firsts
from nntrace_cli.ingest.etdump.events import DumpEvents
from nntrace_cli.ingest.etdump.flatbuffer import require
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.model.diagnostics import Diagnostics
from nntrace_cli.support.errors import TraceError
from nntrace_cli.support.limits import MAX_TIME_NS

_COUNTER_PERIOD = 1 << 32


def on_one_clock(events: DumpEvents, is_step: Bools, is_call: Bools, holder: Ints, notes: Diagnostics) -> DumpEvents:
    """Steps are the calls, and the loads and inferences. `holder` is the row of each event's inference, or -1."""
    start, end, at = events.start, events.end, events.at
    if len(at) and np.all(start == end):
        raise TraceError("all its durations are zero. Give the runtime a clock: implement et_pal_current_ticks.")
    require((np.minimum(start, end) >= 0) & (np.maximum(start, end) <= MAX_TIME_NS), at, "a time is impossible")
    if np.all(np.maximum(start, end) < _COUNTER_PERIOD):
        start, end = _unwrapped(events, is_step, notes)
    require(end >= start, at, "an event ends before it starts")
    for chosen in (is_call, holder == np.arange(len(at))):
        require(start[chosen][1:] >= end[chosen][:-1], at[chosen][1:], "an event starts before the last one ends")
    held = is_call & (holder >= 0)
    require(~held | ((start >= start[holder]) & (end <= end[holder])), at, "an instruction is outside its inference")
    # On a coarse clock, what takes no time at the very end of an inference would be nested after it.
    is_at_end = (holder >= 0) & (start == end[holder]) & (start > start[holder])
    return events._replace(start=start - is_at_end, end=end - is_at_end)


def _unwrapped(events: DumpEvents, is_step: Bools, notes: Diagnostics) -> tuple[Ints, Ints]:
    """A 32-bit cycle counter wraps at any time, and a program may also reset it between blocks."""
    wraps = np.diff(events.end, prepend=0) < 0
    end = events.end + _COUNTER_PERIOD * np.cumsum(wraps)
    start = end - (events.end - events.start) % _COUNTER_PERIOD
    begins = np.flatnonzero(firsts(events.block[is_step]))
    low, high = np.minimum.reduceat(start[is_step], begins), np.maximum.reduceat(end[is_step], begins)
    overlap = (high[:-1] - low[1:]).clip(0)
    later_blocks = events.block[is_step][begins[1:]]
    restarts = np.searchsorted(later_blocks, events.block, "right")
    shift = np.append([0], overlap.cumsum())[restarts]
    notes.add(ReadNote.CLOCK_RESTARTED, np.count_nonzero(wraps) + np.count_nonzero(overlap) or np.any(start < 0))
    return start + shift, end + shift
