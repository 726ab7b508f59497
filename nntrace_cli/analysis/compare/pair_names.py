"""Traces that were recorded in turn say so in their names, which survive copying where a hidden file would not."""

import re
from collections.abc import Sequence

from nntrace_cli.analysis.compare.noise import TracePairs
from nntrace_cli.columns.arrays import ints

_PAIR = re.compile(r".*(pair-[0-9a-f]{8}-[0-9]+)", re.DOTALL)


def pair_name(run_id: str, number: int) -> str:
    return f"pair-{run_id}-{number:03}"


def pair_of(source: str) -> str | None:
    match = _PAIR.match(source)
    return match[1] if match else None


def pairs_among(base: Sequence[str], new: Sequence[str]) -> TracePairs | None:
    """From the sources of each side. An interrupted run may leave one trace without its partner, but no more."""
    before, after = ({pair_of(source): at for at, source in enumerate(side)} for side in (base, new))
    common = sorted(filter(None, before.keys() & after.keys()))
    if len(base) + len(new) > 2 * len(common) + 1:
        return None
    return TracePairs(ints(before[each] for each in common), ints(after[each] for each in common))
