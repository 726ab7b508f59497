"""Times as the profiler prints them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nntrace_cli.columns.arrays import Bools, Ints
from nntrace_cli.ingest.decimal_times import parse_times

UNIT_NS = {"ns": 1, "us": 10**3, "ms": 10**6}


def trimmed(texts: pa.Array) -> pa.Array:
    """Binary values without the white space around them. They need not be UTF-8."""
    return pc.ascii_trim_whitespace(texts.view(pa.string())).view(pa.binary())


def nanoseconds(texts: pa.Array, unit: str) -> Ints:
    """Negative for what is no time."""
    times = parse_times(trimmed(texts), UNIT_NS[unit])
    return np.where(times.usable, times.rounded(), -1)


def slack(time: Ints) -> Ints:
    """How far a start or stop may be off: they were doubles, which lose digits as the clock grows."""
    return 1000 + (time >> 50)


def is_consistent(duration: Ints, start: Ints, stop: Ints) -> Bools:
    """Whether an event's three figures are times, and agree."""
    agree: Bools = np.abs(stop - start - duration) <= slack(stop)
    return agree & (duration >= 0) & (start >= 0) & (stop >= 0)
