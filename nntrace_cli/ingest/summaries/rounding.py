"""Latencies that a tool prints in milliseconds, to two decimals."""

from collections.abc import Mapping

from nntrace_cli.ingest.summaries.decoding import MS
from nntrace_cli.ingest.summaries.notes import ProfilerNote
from nntrace_cli.model.diagnostics import Diagnostics

_COARSE_BELOW_MS = 0.5


def from_rounded_ms(figures: Mapping[str, float], diagnostics: Diagnostics) -> dict[str, float]:
    """In ns. One that was rounded to 0 is unknown."""
    diagnostics.add(ProfilerNote.ROUNDED_LATENCY, figures.get("avg", _COARSE_BELOW_MS) < _COARSE_BELOW_MS)
    return {key: round(ms * MS) for key, ms in figures.items() if ms}
