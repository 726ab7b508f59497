"""PyTorch's profiles of a GPU, with known times. They are simulated."""

import json

from support.chrome import event

STREAM = (0, 7)
_UPTIME = 1_000_000


def launch(at, number, start, end, *, operator="aten::mm", kernel="gemm", api="cudaLaunchKernel", **rest):
    """An operator of 100 µs at `at`, whose launch takes from 50 to 70 µs into it, and its kernel."""
    category, stream = rest.get("category", "kernel"), rest.get("stream", STREAM)
    return [
        *([event(at, at + 100, operator, "cpu_op")] if operator else []),
        event(at + 50, at + 70, api, rest.get("api_category", "cuda_runtime"), correlation=number),
        event(start, end, kernel, category, stream, correlation=number),
    ]


def step(number, start, end):
    return event(start, end, f"ProfilerStep#{number}", "user_annotation")


def loop(host, kernel, period, count=10, **options):
    """Each step launches a kernel at its start, which runs 100 µs later or once the device is free. Nothing waits."""
    events, free = [], 0
    for number in range(count):
        start = number * period
        begins = max(free, start + 100)
        free = begins + kernel
        events += [step(number, start, start + host), *launch(start, number + 1, begins, free, **options)]
    return events


def save(path, events, **keys):
    """A kernel that ends at 0 stays there, as one without times does."""
    moved = [each | {"ts": each["ts"] + _UPTIME} if each.get("ts") or each.get("dur") else each for each in events]
    path.write_text(json.dumps({"schemaVersion": 1, **keys, "traceEvents": moved}))
    return path
