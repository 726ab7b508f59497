"""Times, shares and counts as people read and type them."""

import math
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
    found = _QUANTITY.fullmatch(str(typed).strip().casefold()) if not isinstance(typed, bool) else None
    if not found:
        hint = (
            "Write a decimal point, and no separator of thousands." if "," in str(typed) else 'Write "12ms", "5%" or 3.'
        )
        raise NntraceError(f"{place}: cannot read {typed!r}. {hint}")
    number, unit = Decimal(found[1]), found[2]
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


def format_ns(ns: float, *, signed: bool = False) -> str:
    """Three significant digits, in the unit that suits the value."""
    sign = "-" if ns < 0 else "+" if signed and ns > 0 else ""
    for unit, size in (("s", 10**9), ("ms", 10**6), ("µs", 10**3)):
        if (value := abs(ns) / size) >= 0.9995:
            return f"{sign}{value:.{2 if value < 9.995 else 1 if value < 99.95 else 0}f} {unit}"
    return f"{sign}{abs(ns):.0f} ns"


def format_share(share: float, *, signed: bool = False) -> str:
    """A fraction as a percentage. It is 0% or 100% only if it really is."""
    if 0 < abs(share) < 0.0005:
        return "<0.1%" if not signed else f"{share:+.1%}"
    if 0.9995 <= share < 1 and not signed:
        return ">99.9%"
    digits = 1 if 0 < abs(share) < 0.0995 or 0.995 <= share < 1 else 0
    return f"{share:{'+' if signed and share else ''},.{digits}%}"


def format_number(value: float) -> str:
    if math.isfinite(value) and (value == int(value) or abs(value) >= 1000) and abs(value) < 1e18:
        return f"{value:,.0f}"
    return f"{value:.4g}"


def format_quantity(value: float, unit: Unit, *, signed: bool = False) -> str:
    if unit == "ns":
        return format_ns(value, signed=signed)
    if unit == "percent":
        return f"{value:{'+' if signed else ''},.{0 if value == int(value) else 1 if abs(value) >= 1 else 2}f}%"
    return "+" * (signed and value > 0) + format_number(value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(names: list[str], most: int = 3) -> str:
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join([", ".join(names[:-1]), names[-1]]) if len(names) > 1 else "".join(names)
