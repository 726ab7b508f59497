"""Times, shares and counts as people type them."""

import re
from decimal import Decimal
from typing import Literal, NamedTuple, TypeAlias

from nntrace_cli.support.errors import NntraceError

Unit: TypeAlias = Literal["ns", "percent", "number"]

_NS_PER_UNIT = {"ns": 1, "us": 10**3, "μs": 10**3, "ms": 10**6, "s": 10**9, "min": 60 * 10**9}
_NS_PER_UNIT |= {"nsec": 1, "usec": 10**3, "msec": 10**6, "sec": 10**9}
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


def parse_fraction(typed: str | float, place: str) -> float:
    """`"3%"`, or from Python the fraction 0.03."""
    value, unit = parse_quantity(typed, place)
    if value < 0 or unit == "ns" or (unit == "number" and value > 0 and (isinstance(typed, str) or value >= 1)):
        raise NntraceError(f"{place}: {typed!r} must be a percentage, such as 3%.")
    return value / 100 if unit == "percent" else value
