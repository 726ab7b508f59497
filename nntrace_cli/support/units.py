"""Times, shares and counts as people type them."""

import re
from decimal import Decimal
from typing import Literal, NamedTuple

from nntrace_cli.support.errors import NntraceError

type Unit = Literal["ns", "percent", "number"]

_NS_PER_UNIT = {"ns": 1, "us": 10**3, "μs": 10**3, "ms": 10**6, "s": 10**9, "min": 60 * 10**9}
_NS_PER_UNIT |= {"nsec": 1, "usec": 10**3, "msec": 10**6, "sec": 10**9}
_HERTZ_PER_UNIT = {"GHz": 10**9, "MHz": 10**6, "kHz": 10**3, "Hz": 1}
_FASTEST_CLOCK = 9 * 10**9  # times 10^9, it fits in int64
_QUANTITY = re.compile(r"([-+]?(?:[0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:e[-+]?[0-9]{1,2})?)\s*(\D*)")


class Quantity(NamedTuple):
    value: float
    unit: Unit


def parse_quantity(typed: object, place: str) -> Quantity:
    """A time such as `12ms`, a percentage, or a plain number."""
    match = _QUANTITY.fullmatch(str(typed).strip().casefold()) if not isinstance(typed, bool) else None
    if not match:
        hint = (
            "Write a decimal point, and no separator of thousands." if "," in str(typed) else 'Write "12ms", "5%" or 3.'
        )
        raise NntraceError(f"{place}: cannot read {typed!r}. {hint}")
    number, unit = Decimal(match[1]), match[2]
    if unit in _NS_PER_UNIT:
        return Quantity(float(number * _NS_PER_UNIT[unit]), "ns")
    if unit not in ("", "%"):
        raise NntraceError(f"{place}: unknown unit in {typed!r}. Use ns, us, ms, s or %.")
    return Quantity(float(number), "percent" if unit else "number")


def parse_rate(typed: object, place: str) -> int:
    """In hertz, from `"200MHz"`, or from a number that is not text."""
    text = f"{typed}hz" if isinstance(typed, int | float) else str(typed)
    match = _QUANTITY.fullmatch(text.strip().casefold())
    units = {unit.casefold(): size for unit, size in _HERTZ_PER_UNIT.items()}
    hertz = round(Decimal(match[1]) * units.get(match[2], 0)) if match else 0
    if not 0 < hertz <= _FASTEST_CLOCK:
        raise NntraceError(f"{place}: {typed!r} must be a rate from 1Hz to 9GHz with its unit, such as 200MHz.")
    return hertz


def rate_text(typed: object, place: str) -> str:
    """The one spelling of a rate.

    >>> rate_text("0.2 ghz", ""), rate_text(32768, "")
    ('200MHz', '32768Hz')
    """
    hertz = parse_rate(typed, place)
    return next(f"{hertz // size}{unit}" for unit, size in _HERTZ_PER_UNIT.items() if not hertz % size)


def parse_fraction(typed: str | float, place: str) -> float:
    """`"3%"`, or from Python the fraction 0.03."""
    value, unit = parse_quantity(typed, place)
    if value < 0 or unit == "ns" or (unit == "number" and value > 0 and (isinstance(typed, str) or value >= 1)):
        raise NntraceError(f"{place}: {typed!r} must be a percentage, such as 3%.")
    return value / 100 if unit == "percent" else value
