"""The figures of one event of the JSON: when it ran, and its kernel timers."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nntrace_cli.columns.arrays import Ints, ints, join
from nntrace_cli.ingest.armnn.json_syntax import JsonNode
from nntrace_cli.ingest.armnn.times import UNIT_NS, is_consistent, nanoseconds
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.model.diagnostics import Diagnostics

_WALL_CLOCK = ("Wall clock time", "Wall clock time (Start)", "Wall clock time (Stop)")
_KERNEL = re.compile(r"(?:Neon|OpenCl)KernelTimer/(\d{1,9}): ")


class Kernel(NamedTuple):
    name: str
    duration: Ints  # 0 where it did not run


class Measurements(NamedTuple):
    duration: Ints  # -1 where the figures are damaged
    start: Ints | None  # the old layout has none
    kernels: list[Kernel]


def child_events(event: JsonNode) -> list[JsonNode]:
    """In the order in which they ran, even if a tool has sorted the keys."""
    children = [child for child in event.children if not _is_measurement(child)]
    return sorted(children, key=lambda child: child.number or 0)


def first_time(section: JsonNode) -> bytes | None:
    """The first start, or in the old layout duration, as text. Every print of one profiler has the same."""
    node = section if section.number is None else _child(section, _WALL_CLOCK[1])
    return node.raw[:256].partition(b",")[0].strip() if node and node.raw and node.unit else None


def measurements(event: JsonNode, diagnostics: Diagnostics) -> Measurements:
    timers = [(int(match[1]), child) for child in event.children if (match := _KERNEL.match(child.name))]
    timers = [timer for timer in sorted(timers, key=lambda timer: timer[0]) if _is_measurement(timer[1])]
    kernels = [Kernel(child.name, _values(child)) for _, child in timers]
    for child in event.children:
        if _is_measurement(child) and child.name not in _WALL_CLOCK and not _KERNEL.match(child.name):
            diagnostics.add(ReadNote.UNPLACED_MEASUREMENT, (child.raw or b"").count(b",") + 1)
    if event.number is None:
        return Measurements(_values(event), None, kernels)

    duration, start, stop = (_values(_child(event, name)) for name in _WALL_CLOCK)
    if not len(stop) and not event.closed:
        stop = start + duration if len(start) == len(duration) else stop
    elif _is_shifted(arrays := [*(kernel.duration for kernel in kernels), duration, start, stop]):
        diagnostics.add(ReadNote.JSON_REPAIRED)
        duration, start, stop, kernels = _unshifted(arrays, kernels)
    count = max(len(duration), len(start)) if event.closed else len(stop)
    duration, start, stop = (np.append(each, np.full(count, -1))[:count] for each in (duration, start, stop))
    return Measurements(np.where(is_consistent(duration, start, stop), duration, -1), start, kernels)


def _is_measurement(node: JsonNode) -> bool:
    if node.number is None:
        return bool(_KERNEL.match(node.name))
    return node.raw is not None or node.name in _WALL_CLOCK or not (node.children or node.closed)


def _child(event: JsonNode, name: str) -> JsonNode | None:
    return next((child for child in event.children if child.name == name), None)


def _values(node: JsonNode | None) -> Ints:
    if node is None or not node.raw or node.raw.isspace() or not (node.unit or node.closed):
        return ints()
    texts = pc.split_pattern(pa.array([node.raw.rstrip(b", \t\r\n")], pa.binary()), ",").flatten()
    return nanoseconds(texts, node.unit) if node.unit in UNIT_NS else np.full(len(texts), -1)


def _is_shifted(arrays: list[Ints]) -> bool:
    """Arm NN files values by position. With fewer kernels than at first they move up, and leave short arrays."""
    lengths = list(map(len, arrays))
    return len(arrays) > 3 and lengths == sorted(lengths, reverse=True) and lengths[2] > lengths[-1] > 0


def _unshifted(arrays: list[Ints], kernels: list[Kernel]) -> tuple[Ints, Ints, Ints, list[Kernel]]:
    """The last three values of each inference are its wall clock. Which kernels the others are is not known."""
    lengths = ints(map(len, arrays))
    inference = np.arange(lengths[2])
    kernel_count = np.searchsorted(-lengths, -inference) - 3
    values, offsets = join(arrays), np.cumsum(lengths) - lengths
    duration, start, stop = (values[offsets[kernel_count + place] + inference] for place in range(3))
    named = [Kernel(name, times[: lengths[-1]]) for name, times in kernels]
    unnamed = []
    for place, (name, times) in enumerate(kernels):
        known = inference[: len(times)]
        is_kernel = (known >= lengths[-1]) & (place < kernel_count[known])
        unnamed.append(Kernel(name.partition("/")[0], np.where(is_kernel, times[known], 0)))
    return duration, start, stop, named + unnamed
