"""Each inference, and one inference's call tree beside the median's."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from nntrace_cli.analysis import tables
from nntrace_cli.analysis.findings import NO_INFERENCES
from nntrace_cli.analysis.frames import categorical, diagnostics_frame, frame, frame_of, nullable
from nntrace_cli.analysis.slices import slice_cells
from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.columns.arrays import Bools, Codes, Floats, Ints
from nntrace_cli.columns.groups import Groups
from nntrace_cli.columns.intervals import covered
from nntrace_cli.columns.sorting import order_by
from nntrace_cli.model.vocabulary import LAYER_NAMES, PHASE_NAMES, Phase
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.patterns import stable_name
from nntrace_cli.support.units import format_ns

_OUTLIER_RANGES = 3  # interquartile ranges above the upper quartile
_OUTLIER_RATIO = 1.2  # and this many times the median


@dataclass(frozen=True, repr=False)
class InferenceList:
    inferences: pd.DataFrame  # index, model, start_ns, dur_ns, warmup, outlier, and <layer>_ns for each layer
    layer_phase: pd.DataFrame  # index, layer, phase, self_ns
    diagnostics: pd.DataFrame


@dataclass(frozen=True, repr=False)
class InferenceTree:
    index: int
    median_index: int
    finding: str
    inferences: pd.DataFrame  # this one's row
    layer_phase: pd.DataFrame  # index, layer, phase, self_ns, median_ns, delta_ns
    tree: pd.DataFrame  # the fields of `Call`, parents first
    diagnostics: pd.DataFrame


class Call(NamedTuple):
    name: str
    depth: int
    track: str
    layer: str | None
    phase: str | None
    offset_ns: int  # from the inference's start
    dur_ns: int
    self_ns: int  # outside its children, on any thread
    median_ns: int | None  # the same call's duration in the median inference
    self_delta_ns: int


def outliers(found: Attribution) -> Bools:
    inferences = found.inferences
    steady = ~inferences.warm_up
    latencies = Groups(inferences.model[steady], inferences.dur[steady], len(found.models))
    low, median, high = map(latencies.percentile, (25, 50, 75))
    fence: Floats = np.maximum(high + _OUTLIER_RANGES * (high - low), _OUTLIER_RATIO * median)
    return steady & (inferences.dur > fence.take(inferences.model))


def median_inference(found: Attribution, model: int, other_than: int = -1) -> int:
    """The index of a model's inference of median latency, leaving warm-up out if anything else is there."""
    of_model = found.inferences.model == model
    if other_than >= 0 and np.count_nonzero(of_model) > 1:
        of_model[other_than] = False
    steady = of_model & ~found.inferences.warm_up
    rows = np.flatnonzero(steady if steady.any() else of_model)
    return int(rows[np.argsort(found.inferences.dur[rows], kind="stable")[(len(rows) - 1) // 2]])


def list_inferences(found: Attribution) -> InferenceList:
    inferences, layer = found.inferences, found.cells // len(Phase)
    columns = {
        "index": np.arange(len(inferences.row)),
        "model": categorical(found.models, inferences.model),
        "start_ns": inferences.start,
        "dur_ns": inferences.dur,
        "warmup": inferences.warm_up,
        "outlier": outliers(found),
    }
    for each in np.unique(layer[inferences.cells.any(axis=0)]).tolist():
        time = inferences.cells @ (layer == each)
        columns[f"{LAYER_NAMES[each]}_ns"] = nullable(time, time == 0)
    cells = frame(tables.long_cells(found.cells, inferences.cells, "index"))
    return InferenceList(pd.DataFrame(columns), cells, diagnostics_frame(found.timeline.diagnostics.listed()))


def explain_inference(found: Attribution, index: int, source: str) -> InferenceTree:
    inferences = found.inferences
    if not 0 <= index < len(inferences.row):
        there = f"It has inferences 0 to {len(inferences.row) - 1}." if len(inferences.row) else NO_INFERENCES
        raise NntraceError(f"{source}: there is no inference {index}. {there}")
    median = median_inference(found, inferences.model[index])
    if median == index:  # beside itself, it would show nothing
        median = median_inference(found, inferences.model[index], index)
    paths, cells = Codes[tuple[int, str, int]](), slice_cells(found)
    usual = _calls(found, median, paths, cells)
    calls = [
        call._replace(median_ns=usual[path].dur_ns, self_delta_ns=call.self_ns - usual[path].self_ns)
        if path in usual
        else call
        for path, call in _calls(found, index, paths, cells).items()
    ]
    own, typical = inferences.cells[index], inferences.cells[median]
    shown = np.flatnonzero(own | typical)
    layer_phase = frame({"index": np.full(len(shown), index), **tables.cell_names(found.cells[shown])})
    layer_phase = layer_phase.assign(self_ns=own[shown], median_ns=typical[shown], delta_ns=(own - typical)[shown])
    listed = list_inferences(found)
    return InferenceTree(
        index,
        median,
        _what_made_it_slow(index, median, inferences.dur, layer_phase, calls),
        listed.inferences.iloc[[index]],
        layer_phase,
        frame_of(calls, Call._fields).astype({"median_ns": "Int64"}),
        listed.diagnostics,
    )


def _calls(
    found: Attribution, index: int, paths: Codes[tuple[int, str, int]], cells: tuple[Ints, Ints]
) -> dict[int, Call]:
    """An inference's calls, parents first, by a path that is the same in another inference."""
    timeline = found.timeline
    rows = np.flatnonzero(found.inference == index)
    above = found.labels.parent[rows]
    parent = np.where(found.inference[above] == index, np.searchsorted(rows, above), -1)
    parent[above < 0] = -1
    start, end = timeline.start[rows], timeline.end[rows]
    inside = (start.clip(start[parent], end[parent]), end.clip(start[parent], end[parent]))
    self_time = end - start - covered(parent, *inside, len(rows))
    children = defaultdict(list)
    for child in order_by(start)[::-1].tolist():
        children[int(parent[child])].append(child)

    calls, seen = {}, Counter[tuple[int, str]]()
    waiting = [(child, -1, 0) for child in children[-1]]
    while waiting:
        at, outer, depth = waiting.pop()
        row, name = rows[at], timeline.kinds[timeline.kind[rows[at]]].name
        sibling = (outer, stable_name(name))
        seen[sibling] += 1
        path = paths[*sibling, seen[sibling]]
        layer, phase = (
            names[code[row]] if code[row] >= 0 else None
            for names, code in zip((LAYER_NAMES, PHASE_NAMES), cells, strict=True)
        )
        times = (int(start[at] - found.inferences.start[index]), int(end[at] - start[at]), int(self_time[at]))
        track = timeline.track_label(timeline.tracks[timeline.track[row]])
        calls[path] = Call(name, depth, track, layer, phase, *times, None, times[2])
        waiting += [(child, path, depth + 1) for child in children[at]]
    return calls


def _what_made_it_slow(index: int, median: int, dur: Ints, cells: pd.DataFrame, calls: list[Call]) -> str:
    took = f"Inference {index} took {format_ns(dur[index])}"
    extra = int(dur[index] - dur[median])
    if not extra:
        return f"{took}, {'and is the only one' if index == median else 'as does the median'}."
    sign = 1 if extra > 0 else -1
    layer, phase, delta = cells[["layer", "phase", "delta_ns"]].iloc[int((cells["delta_ns"] * sign).argmax())]
    sentence = (
        f"{took}, {format_ns(abs(extra))} {'more' if extra > 0 else 'less'} than the median (inference {median})."
    )
    sentence += f" The largest difference is {format_ns(delta, signed=True)} in {layer} {phase}"
    in_cell = [call for call in calls if (call.layer, call.phase) == (layer, phase) and call.self_delta_ns * sign > 0]
    if worst := max(in_cell, key=lambda call: call.self_delta_ns * sign, default=None):
        sentence += f", led by {worst.name} ({format_ns(worst.self_delta_ns, signed=True)})"
    return f"{sentence}."
