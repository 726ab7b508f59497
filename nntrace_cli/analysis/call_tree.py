"""One inference's calls across threads, beside the median inference's."""

from collections import Counter, defaultdict
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nntrace_cli.analysis.comparable import are_near
from nntrace_cli.analysis.finding import Finding, offset
from nntrace_cli.analysis.frames import diagnostics_frame, frame, frame_of
from nntrace_cli.analysis.inferences import InferenceList, median_inference
from nntrace_cli.analysis.recordings import Recordings
from nntrace_cli.analysis.scheduling import cause_of
from nntrace_cli.analysis.tables import cell_names
from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.columns.arrays import Codes, take_rows
from nntrace_cli.columns.intervals import covered
from nntrace_cli.columns.sorting import order_by
from nntrace_cli.model.profile import Profile
from nntrace_cli.model.vocabulary import LAYER_NAMES, PHASE_NAMES
from nntrace_cli.runtimes.registry import stable_name
from nntrace_cli.support.errors import NO_INFERENCES, NntraceError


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
    shapes: str | None


class CallTree:
    def __init__(self, recordings: Recordings, index: int) -> None:
        profile = recordings.profile
        inferences, count = profile.inferences, len(profile.inferences.start)
        if not 0 <= index < count:
            there = f"It has inferences 0 to {count - 1}." if count else NO_INFERENCES
            raise NntraceError(f"{profile.source}: there is no inference {index}. {there}")
        median = median_inference(profile, index)
        if median == index:  # beside itself, it would show nothing
            median = median_inference(profile, index, but_itself=True)
        self._profile, self.index, self.median_index = profile, index, median
        self.diagnostics = diagnostics_frame(profile.diagnostics)
        self.tree = _beside(recordings, index, median)  # the fields of `Call`, parents first

        own, usual = inferences.cell_time[index], inferences.cell_time[median]
        shown = np.flatnonzero(own | usual)
        self.layer_phase = frame({"index": np.full(len(shown), index), **cell_names(profile.cells, shown)}).assign(
            self_ns=own[shown], median_ns=usual[shown], delta_ns=(own - usual)[shown]
        )
        self.cause = self._cause(
            int(inferences.latency[index]), int(inferences.latency[median]), _more_waiting(profile, index, median)
        )
        about = {key: self.cause.figures[key] for key in ("index", "median_index", "latency_ns")}
        if scheduled := cause_of(profile, index, median):
            self.cause = Finding(scheduled.code, **scheduled.figures, **about)
        shapes = profile.shapes[[index, median]].tolist()
        if shapes[0] != shapes[1] and not are_near(profile, index, median):  # its input explains any difference
            self.cause = Finding("unlike_any", shapes=shapes, nearest_ns=int(inferences.latency[median]), **about)

    @cached_property
    def inferences(self) -> pd.DataFrame:
        return InferenceList(self._profile).inferences.iloc[[self.index]]

    def _cause(self, latency: int, usual: int, waiting: Counter[tuple[str, str, str]]) -> Finding:
        """The cell that differs most in the way that the latency does, and the call that leads it."""
        about: dict[str, Any] = {"index": self.index, "median_index": self.median_index, "latency_ns": latency}
        if latency == usual:
            return Finding("like_the_median", **about)
        sign, tree, cells = 1 if latency > usual else -1, self.tree, self.layer_phase
        if sign > 0 and waiting:  # the kernel says that it is mostly work, so a call that only waited must not lead
            tree, cells = _less_waiting(tree, cells, waiting)
        leader = cells.iloc[int((cells["delta_ns"] * sign).argmax())]
        cell = {key: leader[key] for key in ("layer", "phase", "delta_ns")}
        change = (tree["self_delta_ns"] * sign)[(tree["layer"] == cell["layer"]) & (tree["phase"] == cell["phase"])]
        if (change > 0).any():
            about["call"], about["call_ns"] = tree.loc[change.idxmax(), ["name", "self_delta_ns"]]
        about["offset_ns"] = offset(latency - usual, cell["delta_ns"])
        return Finding("unlike_the_median", extra_ns=latency - usual, **cell, **about)

    def weightiest(self, top: int | None) -> pd.DataFrame:
        """About `top` of the calls: the longest and most changed, and the calls around them."""
        tree = self.tree
        if not top or len(tree) <= top:
            return tree
        kept = np.zeros(len(tree), np.bool_)
        kept[np.argsort(-(tree["self_ns"] + 4 * tree["self_delta_ns"].abs()).to_numpy())[: max(top // 2, 1)]] = True
        depths, needed_depth = tree["depth"].tolist(), -1
        for row in reversed(range(len(tree))):
            if kept[row] or depths[row] <= needed_depth:
                kept[row], needed_depth = True, depths[row] - 1
        return tree[kept]


def _more_waiting(profile: Profile, index: int, median: int) -> Counter[tuple[str, str, str]]:
    """For a core, by each call's name, layer and phase."""
    rows, waiting = profile.scheduled("runnable in"), Counter[tuple[str, str, str]]()
    for part, inference, ns in zip(*take_rows(rows, np.isin(rows.inference, (index, median))), strict=True):
        figure = profile.scheduler_figures[part]
        waiting[figure.name, figure.layer, figure.phase] += int(ns) if inference == index else -int(ns)
    return +waiting


def _less_waiting(
    tree: pd.DataFrame, cells: pd.DataFrame, waiting: Counter[tuple[str, str, str]]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    tree, cells = tree.copy(), cells.copy()
    for (name, layer, phase), ns in waiting.items():
        cells.loc[(cells["layer"] == layer) & (cells["phase"] == phase), "delta_ns"] -= ns
        if len(namesakes := tree.loc[tree["name"] == name, "self_delta_ns"]):
            tree.loc[namesakes.idxmax(), "self_delta_ns"] = namesakes.max() - ns
    return tree, cells


def _beside(recordings: Recordings, index: int, median: int) -> pd.DataFrame:
    paths = Codes[tuple[int, str, int]]()
    usual = _calls(*recordings.locate(median), paths)
    calls = [
        call._replace(median_ns=usual[path].dur_ns, self_delta_ns=call.self_ns - usual[path].self_ns)
        if path in usual
        else call
        for path, call in _calls(*recordings.locate(index), paths).items()
    ]
    return frame_of(calls, Call._fields).astype({"median_ns": "Int64"})


def _calls(attributed: Attribution, index: int, paths: Codes[tuple[int, str, int]]) -> dict[int, Call]:
    """An inference's calls, parents first, by a path that is the same in another inference."""
    timeline = attributed.timeline
    rows = np.flatnonzero(attributed.inference == index)
    above = attributed.annotation.parent[rows]
    parent = np.where(attributed.inference[above] == index, np.searchsorted(rows, above), -1)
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
            for names, code in zip((LAYER_NAMES, PHASE_NAMES), attributed.slice_cells, strict=True)
        )
        times = (int(start[at] - attributed.inferences.start[index]), int(end[at] - start[at]), int(self_time[at]))
        track = timeline.track_label(timeline.tracks[timeline.track[row]])
        calls[path] = Call(name, depth, track, layer, phase, *times, None, times[2], timeline.shapes_of(row))
        waiting += [(child, path, depth + 1) for child in children[at]]
    return calls
