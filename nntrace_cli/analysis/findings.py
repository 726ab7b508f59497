"""What a reader should not miss, as codes and figures."""

from collections.abc import Iterator, Sequence

import numpy as np

from nntrace_cli.analysis.comparable import expected_latency
from nntrace_cli.analysis.device_use import device_findings
from nntrace_cli.analysis.finding import Finding
from nntrace_cli.analysis.interruptions import interruptions
from nntrace_cli.analysis.scheduling import energy, scheduler_findings
from nntrace_cli.analysis.statistics import statistic
from nntrace_cli.columns.arrays import Floats, sum_by
from nntrace_cli.model.profile import Profile
from nntrace_cli.model.vocabulary import WARM_UP_PHASES, Operator, stage_title
from nntrace_cli.runtimes.registry import FALL_BACKS

_SLOW_FIRST = 1.5  # times the median
_DRIFT = 1.15  # the last third against the first
_GROUP_GAP = 1.25  # between the slowest of one group and the fastest of the next
_SMALLEST_GROUP = 0.15  # of the inferences
_ENOUGH_FOR_A_PATTERN = 9

type _OperatorTimes = Sequence[tuple[Operator, float]]  # largest first


def findings(profile: Profile) -> list[Finding]:
    if not profile.models:
        return [
            Finding("no_whole_inference" if profile.inference_basis else "no_inferences"),
            *device_findings(profile),
        ]
    found: list[Finding] = []
    for own in profile.by_model:
        if not own.lists_no_inferences:
            found += _about(own.models[0].title, *_cpu_fallback(own), *_set_up(own))
    for own in profile.by_stage:
        if not own.lists_no_inferences:
            title = stage_title(own.models[0].title, own.workloads[0].stage)
            found += _about(title, *device_findings(own), *_slow_first(own), *_patterns(own))
            found += _about(title, *(list(scheduler_findings(own)) or interruptions(own)))
    return [*found, *_of_means(profile), *energy(profile), *_left_out(profile)]


def _about(title: str, *found: Finding) -> list[Finding]:
    return [Finding(each.code, title, **each.figures) for each in found]


def _of_means(profile: Profile) -> Iterator[Finding]:
    for averages in profile.averages:
        times = sorted(((each.operator, each.time_ns) for each in averages.operators), key=lambda each: -each[1])
        if fall_back := _beside_an_accelerator(times):
            yield from _about(profile.models[averages.model].title, fall_back)
    if profile.lists_no_inferences and len(profile.models) == 1 and profile.outside_inferences:
        yield Finding("stated_set_up", times={cell.phase: ns for cell, ns in profile.outside_inferences.items()})


def _beside_an_accelerator(times: _OperatorTimes) -> Finding | None:
    on_cpu = [(operator, ns) for operator, ns in times if operator.is_cpu_work]
    accelerators = list(dict.fromkeys(operator.backend for operator, _ in times if operator.is_accelerated))
    if not on_cpu or not accelerators:
        return None
    return _fall_back("operators_on_cpu", on_cpu, times, backends=accelerators)


def _fall_back(code: str, fallen: _OperatorTimes, times: _OperatorTimes, **more: object) -> Finding:
    share = sum(ns for _, ns in fallen) / max(sum(ns for _, ns in times), 1)
    return Finding(code, None, operators=[operator.title for operator, _ in fallen], **more, share=share)


def _left_out(profile: Profile) -> Iterator[Finding]:
    if profile.left_out_ns:
        yield Finding(
            "left_out",
            ns=profile.left_out_ns,
            share=profile.left_out_ns / (profile.left_out_ns + profile.calls.self_time.sum()),
        )


def _operator_times(profile: Profile) -> _OperatorTimes:
    time = sum_by(profile.counted_calls.operator, profile.counted_calls.self_time, len(profile.operators))
    return sorted(zip(profile.operators, time.tolist(), strict=True), key=lambda each: -each[1])


def _cpu_fallback(profile: Profile) -> Iterator[Finding]:
    if profile.host_drives_device:
        return
    times = _operator_times(profile)
    cpu, driver = profile.layer_time("cpu"), profile.layer_time("driver")
    if fall_back := _beside_an_accelerator(times):
        yield fall_back
    elif cpu.any() and driver.any() and not any(operator.layer == "cpu" for operator in profile.operators):
        share = cpu.sum() / profile.inferences.latency.sum()
        yield Finding("inferences_on_cpu", count=np.count_nonzero(cpu), inference_count=len(cpu), share=share)
    else:
        yield from _outside_delegate(profile, times)


def _outside_delegate(profile: Profile, times: _OperatorTimes) -> Iterator[Finding]:
    """A delegate that runs on the CPU can be fallen back from too."""
    for backend in filter(None, map(FALL_BACKS.get, profile.runtimes)):
        left = [(operator, ns) for operator, ns in times if operator.backend == backend]
        delegates = list(dict.fromkeys(operator.backend for operator, _ in times if operator.backend != backend))
        if left and delegates:
            yield _fall_back("outside_delegate", left, times, backend=backend, backends=delegates)


def _set_up(profile: Profile) -> Iterator[Finding]:
    for phase in WARM_UP_PHASES:
        time = profile.phase_time(phase)
        if time.all():
            share = time.sum() / profile.inferences.latency.sum()
            yield Finding("always_sets_up", phase=phase, p50_ns=statistic(time, "p50"), share=share)
        elif time[0] and not time[1:].any():
            yield Finding("first_sets_up", phase=phase, ns=time[0])


def _slow_first(profile: Profile) -> Iterator[Finding]:
    alike = profile.shapes == profile.shapes[0]
    latency, cell_time = profile.inferences.latency[alike], profile.inferences.cell_time[alike]
    if len(latency) >= 3 and latency[0] > _SLOW_FIRST * (usual := statistic(latency[1:], "p50")) > 0:
        cell = profile.cells[(cell_time[0] - np.median(cell_time[1:], axis=0)).argmax()]
        yield Finding("slow_first", first_ns=latency[0], ratio=latency[0] / usual, **cell._asdict())


def _patterns(profile: Profile) -> Iterator[Finding]:
    if not profile.counted.any():
        yield Finding("all_warm_up")
    latency = profile.inferences.latency.astype(float)
    if len({each.shape for each in profile.workloads}) > 1 and profile.counted.any():  # as if each had the median input
        latency *= statistic(latency[profile.counted], "p50") / expected_latency(profile)
    latency = latency[1:][(profile.counted & ~np.isnan(latency))[1:]].clip(1)  # the first has a finding of its own
    if len(latency) < _ENOUGH_FOR_A_PATTERN:
        return
    yield from _drift(latency)
    yield from _groups(latency)


def _drift(latency: Floats) -> Iterator[Finding]:
    third = len(latency) // 3
    early_low, early, early_high = np.percentile(latency[:third], (25, 50, 75))
    late_low, late, late_high = np.percentile(latency[-third:], (25, 50, 75))
    are_apart = late_low > early_high or early_low > late_high
    if are_apart and max(late / early, early / late) > _DRIFT:
        yield Finding("drift", early_ns=early, late_ns=late)


def _groups(latency: Floats) -> Iterator[Finding]:
    ordered = np.sort(latency)
    parts = np.split(ordered, np.flatnonzero(ordered[1:] > _GROUP_GAP * ordered[:-1]) + 1)
    groups = [part for part in parts if len(part) >= max(_SMALLEST_GROUP * len(latency), 3)]
    if len(groups) > 1:
        yield Finding("groups", groups=[{"count": len(each), "p50_ns": statistic(each, "p50")} for each in groups])
