"""Taking the machine out of a profile's times, where the kernel's events say what it did."""

from dataclasses import replace

import numpy as np

from nntrace_cli.analysis.figures import Figure
from nntrace_cli.analysis.scheduling import OTHER_CLOCK, cluster_ranks
from nntrace_cli.columns.arrays import Bools, Ints, bools, ints, join, sum_by, take_rows
from nntrace_cli.columns.sorting import group_codes
from nntrace_cli.model.profile import AmountTable, Profile

_MOSTLY_KNOWN = 0.75  # of the inferences


def is_measured(profile: Profile) -> bool:
    """Whether the trace tells how long its inferences waited for a core."""
    if not profile.scheduler_figures or not profile.counted.any():
        return False
    return bool(np.isfinite(profile.scheduled_amounts("runnable")[profile.counted]).mean() >= _MOSTLY_KNOWN)


def unmeasured(profile: Profile) -> Profile:
    is_kept = bools(each.kind != "runnable" for each in profile.scheduler_figures)
    return replace(profile, scheduling=take_rows(profile.scheduling, is_kept[profile.scheduling.part]))


def waits_for_a_core(profile: Profile, leaves: list[Figure], times: AmountTable) -> Ints | None:
    """The part of each row's time in which its thread was runnable. None if the trace does not tell."""
    if not is_measured(profile):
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
    """The inferences whose core was smaller, or whose clock well below, that of the best."""
    khz = profile.scheduled_amounts("kHz")
    if not np.isfinite(khz).any():
        return np.zeros(len(khz), np.bool_)
    rank = cluster_ranks(profile)
    return np.asarray((khz * OTHER_CLOCK**2 < np.nanpercentile(khz, 95)) | (rank < np.nanpercentile(rank, 95)))
