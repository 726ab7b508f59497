"""Device time from a PyTorch trace's own events, in the plainest way. Times are microseconds."""

from collections import Counter, defaultdict
from decimal import Decimal

_WORK = ("kernel", "gpu_memcpy", "gpu_memset", "memcpy", "memset")
_LAUNCHES = ("cuda_runtime", "cuda_driver", "runtime")


def _of(events, *categories):
    return [each for each in events if each["ph"] == "X" and each.get("cat", "").lower() in categories]


def _end(event):
    return event["ts"] + event["dur"]


def covered(events, start=Decimal("-inf"), end=Decimal("inf")):
    total, reached = 0, start
    for each in sorted(events, key=lambda each: each["ts"]):
        total += max(min(_end(each), end) - max(each["ts"], reached), 0)
        reached = max(reached, _end(each))
    return total


def launched(events):
    """Each kernel or copy that has a launch, with it."""
    launches = {each["args"]["correlation"]: each for each in _of(events, *_LAUNCHES)}
    return [(each, launches[key]) for each in _of(events, *_WORK) if (key := each["args"]["correlation"]) in launches]


def kernel_time_by_operator(events):
    """For the innermost operator around the launch. A graph's launch, or one in no operator, stands for itself."""
    operators, times = defaultdict(list), Counter()
    for each in _of(events, "cpu_op", "operator"):
        operators[str(each["tid"])] += [] if each["name"].startswith("ProfilerStep") else [each]
    for kernel, launch in launched(events):
        around = [each for each in operators[str(launch["tid"])] if each["ts"] <= launch["ts"] < _end(each)]
        is_its_own = not around or "GraphLaunch" in launch["name"]
        times[(launch if is_its_own else min(around, key=lambda each: each["dur"]))["name"]] += kernel["dur"]
    return times


def idle_time(events, step):
    """Of the device during a step's label, and from then or the step's first kernel, if that is later, to its last."""
    own = [kernel for kernel, launch in launched(events) if step["ts"] <= launch["ts"] < _end(step)]
    tail = max(_end(step), min(each["ts"] for each in own)), max(_end(step), *map(_end, own))
    return sum(
        end - start - covered(_of(events, *_WORK), start, end) for start, end in ((step["ts"], _end(step)), tail)
    )
