"""The host and its device, in sentences."""

from collections.abc import Callable
from itertools import compress

from nntrace_cli.support.text import counted, format_ns, format_share, listing

_IDLE_CAUSES = {
    "launching": "while the host launches work",
    "in Python": "while the host is in Python",
    "waiting": "while the host waits on a synchronise or copy",
    "queued": "with work already launched",
}


def _device(backend: str) -> str:
    return "NPU" if backend in ("npu", "mtia") else "GPU"


def _bottleneck(
    bound_by: str, has_work_share: float, running_share: float, backend: str, is_per_inference: bool
) -> str:
    culprit, subject = (_device(backend), "it") if bound_by == "device" else ("host", f"the {_device(backend)}")
    return (
        f"The {culprit} is the bottleneck: {subject} has work running or waiting for {format_share(has_work_share)} of "
        f"{'inference time' if is_per_inference else 'the trace'}, and runs for {format_share(running_share)}."
    )


def _each(is_per_inference: bool) -> str:
    return "an inference" if is_per_inference else "the trace"


def _idle(idle_ns: dict[str, float], backend: str, is_per_inference: bool) -> str:
    causes = [
        f"{format_ns(ns)} {_IDLE_CAUSES[cause]}"
        for cause, ns in sorted(idle_ns.items(), key=lambda each: -each[1])
        if ns
    ]
    if not causes:
        return f"The {_device(backend)} is never idle."
    idle = format_ns(sum(idle_ns.values()))
    return f"The {_device(backend)} is idle for {idle} of {_each(is_per_inference)}: {listing(causes, 4)}."


def _launches(launches: float, kernels: float, short_kernels: float | None, is_per_inference: bool, **_: str) -> str:
    made = f"{_each(is_per_inference).capitalize()} makes {launches:,.0f} launch{'' if round(launches) == 1 else 'es'}"
    short = "" if short_kernels is None else f", and {short_kernels:,.0f} of those take less time than their launch"
    return f"{made} for {counted(round(kernels), 'kernel')}{short}."


def _waits(wait_ns: dict[str, float], backend: str, is_per_inference: bool) -> str:
    waits = listing([f"{name} ({format_ns(ns)})" for name, ns in wait_ns.items()])
    return f"In {_each(is_per_inference)}, the host waits for the {_device(backend)} in {waits}."


def _backlog(queued_ns: float, held_back_ns: float) -> str:
    queued = (
        f"After its label ends, an inference's work waits {format_ns(queued_ns)} behind earlier work. That backlog is "
        "no part of its latency."
    )
    held_back = (
        f"On an idle device, an inference would end about {format_ns(held_back_ns)} sooner than its latency says."
    )
    return " ".join(compress([queued, held_back], [queued_ns, held_back_ns]))


def _device_use(op_type_shares: dict[str, float]) -> str:
    types = listing([f"{name} ({format_share(share)})" for name, share in op_type_shares.items()])
    return f"Device time goes first to the kernels of {types}."


DEVICE_SENTENCES: dict[str, Callable[..., str]] = {
    "bottleneck": _bottleneck,
    "device_idle": _idle,
    "launches": _launches,
    "device_waits": _waits,
    "backlog": _backlog,
    "device_use": _device_use,
}
