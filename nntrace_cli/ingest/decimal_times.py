"""Exact nanoseconds from decimal text. A double alone is 250 ns off on epoch microseconds."""

from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nntrace_cli.columns.arrays import Bools, Floats, Ints
from nntrace_cli.ingest.refusals import beyond_time_limit
from nntrace_cli.support.limits import MAX_TIME_NS

MICROSECONDS = 10**3
SECONDS = 10**9

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,4})?$"
_DOUBLE_IS_EXACT_BELOW_NS = 2**51


class Times(NamedTuple):
    """Whole nanoseconds and the rest, kept apart so that a start and a duration are added before rounding."""

    whole: Ints
    rest: Floats
    usable: Bools

    def rounded(self) -> Ints:
        """Halves go to the even neighbour, once the noise of binary fractions is rounded away."""
        return self.whole + np.rint(self.rest.round(12)).astype(np.int64)

    def plus(self, other: Times) -> Times:
        return Times(self.whole + other.whole, self.rest + other.rest, self.usable & other.usable)


def parse_times(numbers: pa.Array, unit_ns: int) -> Times:
    """Read a binary array of decimal numbers. Anything else in it is marked as not usable."""
    numbers = numbers.view(pa.string())
    try:
        value = numbers.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        numbers = pc.ascii_trim(numbers, '" ')
        numbers = pc.if_else(pc.match_substring_regex(numbers.view(pa.binary()), _NUMBER), numbers, None)
        value = numbers.cast(pa.float64()).to_numpy(zero_copy_only=False)
    usable = np.isfinite(value)
    value = np.where(usable, value, 0)
    size = np.abs(value)
    if len(size) and size.max() >= MAX_TIME_NS / unit_ns:
        raise beyond_time_limit(numbers[int(size.argmax())].as_py()[:40])

    # A double is enough for a small number that it shows to be whole nanoseconds. The rest are read digit by digit.
    units = np.trunc(value)
    whole, rest = units.astype(np.int64) * unit_ns, np.rint((value - units) * unit_ns)
    in_doubt = np.flatnonzero((size >= _DOUBLE_IS_EXACT_BELOW_NS / unit_ns) | ((whole + rest) / unit_ns != value))
    if len(in_doubt):
        exact_units, fraction = _split_at_point(numbers.take(in_doubt))
        whole[in_doubt], rest[in_doubt] = exact_units * unit_ns, np.copysign(fraction, value[in_doubt]) * unit_ns
    return Times(whole, rest, usable)


def _split_at_point(numbers: pa.Array) -> tuple[Ints, Floats]:
    parts = pc.split_pattern(numbers, ".", max_splits=1)
    has_fraction = pc.list_value_length(parts).to_numpy() == 2
    first = parts.offsets.to_numpy()[:-1]
    fraction = np.zeros(len(numbers))
    try:
        whole = parts.values.take(first).cast(pa.int64()).to_numpy()
        digits = parts.values.take(first[has_fraction] + 1)
        fraction[has_fraction] = digits.cast(pa.int64()).to_numpy() / 10.0 ** pc.binary_length(digits).to_numpy()
    except pa.ArrowInvalid:  # exponents, or more digits than an integer holds
        exact = [Decimal(number) for number in numbers.to_pylist()]
        return np.array([int(each) for each in exact]), np.array([float(each - int(each)) for each in exact])
    return whole, fraction
