"""Taking the machine out of a profile's times, where the kernel's events say what it did."""

import numpy as np

from nntrace_cli.analysis.figures import Figure
from nntrace_cli.analysis.scheduling import OTHER_CLOCK
from nntrace_cli.columns.arrays import Bools, Ints, ints, join, sum_by
from nntrace_cli.columns.sorting import group_codes
from nntrace_cli.model.profile import AmountTable, Profile

_MOSTLY_KNOWN = 0.75  # of the inferences


def waits_for_a_core(profile: Profile, leaves: list[Figure], times: AmountTable) -> Ints | None:
    """The part of each row's time in which its thread was runnable. None if the trace does not tell."""
    if not profile.scheduler_figures:
        return None
    if np.isfinite(profile.scheduled_amounts("runnable")[profile.counted]).mean() < _MOSTLY_KNOWN:
        return None
    position = {(each.title if each.part == "operator" else "", *each.cell): at for at, each in enumerate(leaves)}
    leaf_of = ints(
        position.get((each.operator, each.layer, each.phase), position.get(("", each.layer, each.phase), -1))
        for each in profile.scheduler_figures
    )
    waits = profile.scheduled("runnable in")
    visit, first = group_codes(join([times.part, leaf_of[waits.part]]), join([times.inference, waits.inference]))
    waited = sum_by(visit[len(times.part) :], waits.amount, len(first))[visit[: len(times.part)]]
    return np.minimum(waited, times.amount)


def on_a_slower_processor(profile: Profile) -> Bools:
    """The inferences whose clock was well below that of the fastest."""
    khz = profile.scheduled_amounts("kHz")
    return khz * OTHER_CLOCK**2 < (np.nanpercentile(khz, 95) if np.isfinite(khz).any() else 0)
