"""What a reader should not miss, in sentences."""

from collections.abc import Iterator

import numpy as np

from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.attribute.calls import Calls
from nntrace_cli.columns.arrays import Codes, Ints, ints, sum_by
from nntrace_cli.model.vocabulary import CELLS, PHASE_NAMES, SET_UP_PHASES, Layer, Phase
from nntrace_cli.support.units import counted, format_ns, format_share, listing

_MOST_MODELS = 8
_SLOW_FIRST = 1.5  # times the median
_DRIFT = 1.15  # the last third against the first
_GROUP_GAP = 1.25  # between the slowest of one group and the fastest of the next
_SMALLEST_GROUP = 0.15  # of the inferences

NO_INFERENCES = (
    "No inferences are marked. Name the slice that is one with --inference-marker PATTERN, "
    "or describe the runtime with --rules FILE."
)


def findings(found: Attribution, calls: Calls) -> list[str]:
    if not found.models:
        return ["The trace holds no whole inference." if len(found.labels.inferences.row) else NO_INFERENCES]
    sentences = []
    for model, name in enumerate(found.models[:_MOST_MODELS]):
        rows = np.flatnonzero(found.inferences.model == model)
        placement = _device_use if found.labels.cpu_drives_device else _cpu_fallback
        about = [*placement(found, calls, model, rows), *_set_up(found, rows), *_shape(found, rows)]
        sentences += [f"{name}: {sentence}" if len(found.models) > 1 else sentence for sentence in about]
    return sentences


def _device_use(found: Attribution, calls: Calls, model: int, rows: Ints) -> Iterator[str]:
    types = Codes[str]()
    op_type = ints(
        types[node.op_type] if node.layer == "driver" and of_model == model else -1
        for node, of_model in zip(calls.nodes, calls.model.tolist(), strict=True)
    )
    time = sum_by(op_type[calls.node], calls.self_time, len(types))
    if time.any():
        busy = found.inferences.cells[rows][:, found.cells // len(Phase) == Layer.DRIVER].sum()
        names = list(types)
        costliest = [f"{names[each]} ({format_share(time[each] / time.sum())})" for each in np.argsort(-time)[:3]]
        yield (
            f"The device is busy for {format_share(busy / max(found.inferences.dur[rows].sum(), 1))} of inference "
            f"time, and the rest is the CPU's alone. Most device time goes to {listing(costliest)}."
        )


def _cpu_fallback(found: Attribution, calls: Calls, model: int, rows: Ints) -> Iterator[str]:
    time = sum_by(calls.node, calls.self_time, len(calls.nodes))
    nodes = [(calls.nodes[each], time[each]) for each in np.argsort(-time).tolist() if calls.model[each] == model]
    on_cpu = [(node, ns) for node, ns in nodes if node.is_cpu_work]
    accelerators = list(dict.fromkeys(node.backend for node, _ in nodes if node.is_accelerated))
    if on_cpu and accelerators:
        share = sum(ns for _, ns in on_cpu) / max(sum(ns for _, ns in nodes), 1)
        yield (
            f"{counted(len(on_cpu), 'operator')} ran on the CPU beside {listing(accelerators)}, for "
            f"{format_share(share)} of operator time: {listing([node.title for node, _ in on_cpu])}."
        )
        return
    # NNAPI has no operators, but its CPU layer is the fall-back, and its marks name the kernels.
    cells = found.inferences.cells[rows].sum(axis=0)
    layer = found.cells // len(Phase)
    cpu, driver = cells[layer == Layer.CPU].sum(), cells[layer == Layer.DRIVER].sum()
    if cpu and driver and not any(node.layer == "cpu" for node, _ in nodes):
        count = np.count_nonzero(found.inferences.cells[rows][:, layer == Layer.CPU].any(axis=1))
        yield (
            f"{count:,} of {counted(len(rows), 'inference')} ran wholly or partly on the CPU beside the driver, for "
            f"{format_share(cpu / cells.sum())} of inference time."
        )


def _set_up(found: Attribution, rows: Ints) -> Iterator[str]:
    inferences = found.inferences
    for phase in SET_UP_PHASES:
        time = inferences.cells[rows] @ (found.cells % len(Phase) == phase)
        if time.all():
            share = format_share(time.sum() / inferences.dur[rows].sum())
            median = format_ns(np.median(time))
            yield f"Every inference pays for {PHASE_NAMES[phase]}: {median} at the median, {share} of its time."
        elif time[0] and not time[1:].any():
            yield f"Only the first inference pays for {PHASE_NAMES[phase]}: {format_ns(time[0])}."
    first = inferences.dur[rows[0]]
    if len(rows) >= 3 and first > _SLOW_FIRST * (usual := np.median(inferences.dur[rows[1:]])) > 0:
        extra = inferences.cells[rows[0]] - np.median(inferences.cells[rows[1:]], axis=0)
        yield (
            f"The first inference is slow: {format_ns(first)}, {first / usual:.1f}× the "
            f"median of the rest, with the most added in {' '.join(CELLS[found.cells[extra.argmax()]])}."
        )


def _shape(found: Attribution, rows: Ints) -> Iterator[str]:
    if found.inferences.warm_up[rows].all():
        yield "Every inference is warm-up, so there is no latency to report. Record more, or lower --warmup."
    latency = found.inferences.dur[rows[1:]][~found.inferences.warm_up[rows[1:]]].clip(1)
    if len(latency) < 9:
        return
    third = len(latency) // 3
    early, late = (np.percentile(part, (25, 50, 75)) for part in (latency[:third], latency[-third:]))
    if max(late[1] / early[1], early[1] / late[1]) > _DRIFT and (late[0] > early[2] or early[0] > late[2]):
        yield (
            f"Latency drifts {'up' if late[1] > early[1] else 'down'}, from {format_ns(early[1])} in the first third "
            f"to {format_ns(late[1])} in the last."
        )
    ordered = np.sort(latency)
    parts = np.split(ordered, np.flatnonzero(ordered[1:] > _GROUP_GAP * ordered[:-1]) + 1)
    groups = [part for part in parts if len(part) >= max(_SMALLEST_GROUP * len(latency), 3)]
    if len(groups) > 1:
        near = listing([f"{len(group):,} near {format_ns(np.median(group))}" for group in groups], 6)
        yield f"Latencies fall into {len(groups)} separate groups: {near}. Inputs, backends or load may differ."
