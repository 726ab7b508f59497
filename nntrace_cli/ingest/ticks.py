"""Turning ticks into nanoseconds, for formats that do not say how long a tick is."""

from dataclasses import replace

from nntrace_cli.columns.arrays import Ints, ints
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.ingest.refusals import beyond_time_limit
from nntrace_cli.model.timeline import Timeline
from nntrace_cli.support.errors import TraceError
from nntrace_cli.support.limits import MAX_TIME_NS
from nntrace_cli.support.units import parse_rate


def at_tick_rate(timeline: Timeline, rate: str) -> Timeline:
    if not timeline.counts_ticks:
        raise TraceError(f"a tick rate does not apply, as this {timeline.format} trace has its own unit. Leave it out.")
    hertz = parse_rate(rate, "tick rate")
    if max(timeline.recorded_until, -int(timeline.start.min(initial=0))) * 10**9 // hertz > MAX_TIME_NS:
        raise beyond_time_limit(remedy="Check the tick rate.")

    def in_ns(ticks: Ints) -> Ints:
        exact: Ints = ticks // hertz * 10**9 + ticks % hertz * 10**9 // hertz
        return exact

    notes = timeline.diagnostics.copy()
    del notes.counts[ReadNote.NANOSECONDS_ASSUMED]
    return replace(
        timeline,
        start=in_ns(timeline.start),
        end=in_ns(timeline.end),
        recorded_until=int(in_ns(ints([max(timeline.recorded_until, 0)]))[0]),
        diagnostics=notes,
        counts_ticks=False,
    )
