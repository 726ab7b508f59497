"""Differences of time in words."""

from nntrace_cli.support.text import format_ns


def more_or_less(ns: float) -> str:
    return f"{format_ns(abs(ns))} {'more' if ns > 0 else 'less'}"


def offset_sentence(offset_ns: float) -> str:
    """It follows a cause that is larger than the whole difference."""
    return f" The rest took {more_or_less(offset_ns)}." if offset_ns else ""
