"""Why inferences were slow, by the kernel's own account: no core, asleep, a slower core or clock, or more work."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from nntrace_cli.analysis.comparable import expected_latency
from nntrace_cli.analysis.finding import Finding, offset
from nntrace_cli.analysis.frames import nullable
from nntrace_cli.analysis.statistics import OUTVOTES_A_STALL
from nntrace_cli.columns.arrays import Bools, Column, Floats, Ints, ints, mask_of, sum_by, take_rows
from nntrace_cli.model.profile import Profile

CAUSES = ("preempted", "asleep", "slower_core", "slower_clock", "more_work")
OTHER_CLOCK = 1.05  # a ratio of frequencies that is worth a word
CORE_RATIO = 2.5  # the most that a phone's large core does in a cycle, over its small one
_SLOW = 1.2  # times the median


def largest(profile: Profile, kind: str) -> Column:
    """For each inference, the name that has most of this kind of amount; None if that is nameless, or there is none."""
    rows, names = profile.scheduled(kind), np.full(len(profile.counted), None, object)
    rows = take_rows(rows, np.argsort(rows.amount, kind="stable"))
    names[rows.inference] = np.array([each.name or None for each in profile.scheduler_figures], object)[rows.part]
    return names


def by_name(profile: Profile, kind: str, chosen: Bools) -> Counter[str]:
    """Summed over the chosen inferences."""
    rows, totals = profile.scheduled(kind), Counter[str]()
    amounts = sum_by(rows.part, rows.amount * chosen[rows.inference], len(profile.scheduler_figures))
    for figure, amount in zip(profile.scheduler_figures, amounts.tolist(), strict=True):
        totals[figure.name] += amount
    return +totals


def scheduler_columns(profile: Profile) -> dict[str, Any]:
    times = {f"{kind}_ns": profile.scheduled_amounts(kind) for kind in ("running", "runnable", "sleeping")}
    columns = {name: nullable(np.nan_to_num(ns).astype(np.int64), np.isnan(ns)) for name, ns in times.items()}
    named = {"preempted_by": largest(profile, "held by"), "cpu": largest(profile, "on core")}
    named["cpu"] = pd.array(named["cpu"].astype(float), "Int64")  # type: ignore[assignment]
    return columns | named | {"cpu_mhz": profile.scheduled_amounts("kHz") / 1000}


def waits(profile: Profile) -> tuple[Floats, Floats]:
    """Each inference's wait for a core and its sleep, with a callee's wait counted as the first."""
    of_callees = np.nan_to_num(profile.scheduled_amounts("callee runnable"))
    return profile.scheduled_amounts("runnable") + of_callees, profile.scheduled_amounts("sleeping") - of_callees


def cluster_ranks(profile: Profile) -> Floats:
    """The first core of the kind that each inference ran on most. A phone numbers its cores from small to large."""
    return np.array(
        [np.nan if each is None else int(each.partition(",")[0]) for each in largest(profile, "on cluster")]
    )


def excess_by_cause(profile: Profile, slow: Ints, usual: Ints) -> Floats:
    """A row for each of `CAUSES`: what it adds to each `slow` inference over its `usual` one. NaN where unknown."""
    running, khz, rank = profile.scheduled_amounts("running"), profile.scheduled_amounts("kHz"), cluster_ranks(profile)
    more_running = running[slow] - running[usual]
    on_a_smaller_core = (rank[slow] < rank[usual]) & ~np.isnan(khz[slow] + khz[usual])
    # The usual work, counted in cycles, would take this much longer. What memory holds up would not.
    slowdown = np.nan_to_num(khz[usual] / khz[slow], nan=1) * np.where(on_a_smaller_core, CORE_RATIO, 1)
    explained = np.clip(running[usual] * (slowdown - 1), np.minimum(more_running, 0), np.maximum(more_running, 0))
    processor = explained * on_a_smaller_core, explained * ~on_a_smaller_core
    return np.array([*(each[slow] - each[usual] for each in waits(profile)), *processor, more_running - explained])


def cause_of(profile: Profile, index: int, median: int) -> Finding | None:
    """If the inference is slower than the median one, and not mostly from more work."""
    excess = excess_by_cause(profile, ints([index]), ints([median]))[:, 0]
    extra = int(profile.inferences.latency[index] - profile.inferences.latency[median])
    if extra <= 0 or not np.nansum(excess[:-1]) > extra / 2:
        return None
    cause = int(np.nanargmax(excess[:-1]))
    own, usual = (mask_of(ints([each]), len(profile.counted)) for each in (index, median))
    ns, details = int(excess[cause]), _details(CAUSES[cause], profile, own, usual)
    return Finding(CAUSES[cause], ns=ns, extra_ns=extra, offset_ns=offset(extra, ns), **details)


def _details(cause: str, profile: Profile, own: Bools, usual: Bools) -> dict[str, Any]:
    def grown(kind: str) -> str | None:
        more = by_name(profile, kind, own) - by_name(profile, kind, usual)
        return max(more, key=more.__getitem__, default="") or None

    if cause == "preempted":
        return {"task": grown("held by"), "call": grown("runnable in")}
    if cause == "asleep":
        return {"call": grown("asleep in")}
    khz, limit, cpu = (
        profile.scheduled_amounts("kHz"),
        profile.scheduled_amounts("kHz limit"),
        largest(profile, "on core"),
    )
    is_capped = bool(khz[own][0] / OTHER_CLOCK <= limit[own][0] < khz[usual][0])
    return {
        "mhz": [khz[each][0] / 1000 for each in (own, usual)],
        "cpus": [int(cpu[each][0]) for each in (own, usual)],
        "limit_mhz": limit[own][0] / 1000 if is_capped else None,
        "cooling_device": next(iter(_cooling_the_cores(profile, own)), None),
    }


def _cooling_the_cores(profile: Profile, chosen: Bools) -> list[str]:
    return [name for name, _ in by_name(profile, "throttled by", chosen).most_common() if "cpu" in name.lower()]


def scheduler_findings(profile: Profile) -> Iterator[Finding]:
    """For one model and stage."""
    if profile.scheduler_figures and profile.counted.any():
        yield from _tail_causes(profile)
        yield from _falling_clock(profile)


def _tail_causes(profile: Profile) -> Iterator[Finding]:
    latency, is_known = profile.inferences.latency, ~np.isnan(profile.scheduled_amounts("runnable"))
    is_slow = profile.counted & (latency > _SLOW * expected_latency(profile)) & (profile.inferences.position > 0)
    slow, known = np.flatnonzero(is_slow & is_known), np.flatnonzero(profile.counted & is_known)
    if not len(slow):
        return
    shape = profile.of_workloads("shape")[0]
    by_latency = pd.Series(known[np.argsort(latency[known], kind="stable")])
    middle = by_latency.groupby(shape[by_latency]).agg(lambda rows: rows.iloc[(len(rows) - 1) // 2])
    totals = excess_by_cause(profile, slow, middle[shape[slow]].to_numpy()).sum(axis=1).clip(0)
    if totals.any():
        shares = {cause: ns / totals.sum() for cause, ns in zip(CAUSES, totals.tolist(), strict=True)}
        tasks = by_name(profile, "held by", is_slow & is_known)
        names = [name for name, ns in tasks.most_common() if name and ns > tasks.total() / 10]
        yield Finding(
            "tail_causes", count=len(slow), shares=shares, tasks=names, unknown=int((is_slow & ~is_known).sum())
        )


def _falling_clock(profile: Profile) -> Iterator[Finding]:
    khz = profile.scheduled_amounts("kHz")
    rows = np.flatnonzero(profile.counted & ~np.isnan(khz))
    if len(rows) < 2 * OUTVOTES_A_STALL:
        return
    early, _, late = np.array_split(rows, 3)
    mhz, ns = (
        [float(np.median(column[each])) for each in (early, late)]
        for column in (khz / 1000, profile.inferences.latency)
    )
    if mhz[1] * OTHER_CLOCK < mhz[0] and ns[1] > ns[0] * OTHER_CLOCK:
        cooling = _cooling_the_cores(profile, mask_of(late, len(khz)))
        yield Finding("falling_clock", mhz=mhz, latency_ns=ns, cooling_devices=cooling)


def energy(profile: Profile) -> Iterator[Finding]:
    rows = profile.scheduled("nJ")
    options = profile.options
    if len(rows.part) and not (options.model or options.stage or options.shape or options.process):  # others used some
        names = np.array([each.name for each in profile.scheduler_figures], object)[rows.part]
        rails = pd.Series(rows.amount / 1000).groupby(names).mean().sort_values(ascending=False)
        yield Finding("energy", microjoules=float(rails.sum()), rails=rails.to_dict())
