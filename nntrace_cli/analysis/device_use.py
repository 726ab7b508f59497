"""Whether the host or the device holds a model up, and why."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from nntrace_cli.analysis.finding import Finding
from nntrace_cli.columns.arrays import lookup, sum_by, take_rows
from nntrace_cli.model.profile import DeviceFigure, Profile

_IDLE = ("launching", "in Python", "waiting", "queued")
_MOST_NAMED = 3


def _totals(profile: Profile) -> tuple[Counter[DeviceFigure], int]:
    """Over the counted inferences, or the whole of a trace that has none; and how many inferences that is."""
    rows = take_rows(profile.device_use, lookup(profile.counted, profile.device_use.inference, True))
    amounts = sum_by(rows.part, rows.amount, len(profile.device_figures)).tolist()
    totals = Counter({profile.device_figures[each]: amounts[each] for each in np.unique(rows.part).tolist()})
    return totals, int(profile.counted.sum())


def bound_by(profile: Profile) -> str | None:
    totals = _totals(profile)[0]
    if not totals[DeviceFigure("kernels")]:
        return None
    return "device" if 2 * totals[DeviceFigure("has work")] > totals[DeviceFigure("latency")] else "host"


def device_findings(profile: Profile) -> Iterator[Finding]:
    """Times and counts are for each inference."""
    if not profile.device_figures or not (bound := bound_by(profile)):
        return
    totals, inferences = _totals(profile)
    mean = {each.kind: amount / max(inferences, 1) for each, amount in totals.items() if not each.name}
    idle = {cause: mean[f"idle {cause}"] for cause in _IDLE}
    backend = next((each.backend for each in profile.operators if each.layer == "driver"), "")
    about = {"backend": backend, "is_per_inference": bool(inferences)}
    shares = {
        "has_work_share": mean["has work"] / mean["latency"],
        "running_share": 1 - sum(idle.values()) / mean["latency"],
    }
    yield Finding("bottleneck", None, bound_by=bound, **shares, **about)
    yield Finding("device_idle", None, idle_ns=idle, **about)
    yield Finding(
        "launches",
        None,
        launches=mean["launches"],
        kernels=mean["kernels"],
        short_kernels=mean.get("short kernels"),
        **about,
    )
    if waits := {each.name: amount / max(inferences, 1) for each, amount in totals.most_common() if each.name}:
        yield Finding("device_waits", None, wait_ns=waits, **about)
    if mean["queued"] or mean["held back"]:
        yield Finding("backlog", queued_ns=mean["queued"], held_back_ns=mean["held back"])
    calls, by_type = profile.counted_calls, Counter[str]()
    for operator, ns in zip(
        profile.operators, sum_by(calls.operator, calls.device_time, len(profile.operators)).tolist(), strict=True
    ):
        by_type[operator.op_type] += ns
    if by_type := +by_type:
        yield Finding(
            "device_use", op_type_shares={name: ns / by_type.total() for name, ns in by_type.most_common(_MOST_NAMED)}
        )
