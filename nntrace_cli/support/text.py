"""Times, shares, counts and lists as people read them."""

import math
from collections import Counter
from collections.abc import Iterable

from nntrace_cli.support.units import Unit

TIME_UNITS = (("s", 10**9), ("ms", 10**6), ("µs", 10**3))


def format_ns(ns: float, *, signed: bool = False) -> str:
    """Three significant digits, in the unit that suits the value."""
    sign = "-" if ns < 0 else "+" if signed and ns > 0 else ""
    for unit, size in TIME_UNITS:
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
    return f"+{format_number(value)}" if signed and value > 0 else format_number(value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(names: list[str], most: int = 3) -> str:
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join([", ".join(names[:-1]), names[-1]]) if len(names) > 1 else "".join(names)


def numbered_namesakes(names: Iterable[str]) -> list[str]:
    """The second `relu` becomes `relu (2)`."""
    names = list(names)
    taken, seen, distinct = set(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name} ({seen[name]})" in taken:
            seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return distinct
