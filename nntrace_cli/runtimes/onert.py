"""neurun and onert. Each subgraph and backend has a lane, whose name is the `tid`."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Codes, Ints, bools, ints, max_by, pick
from nntrace_cli.columns.intervals import count_up_to, covered
from nntrace_cli.columns.sorting import group_codes, occurrence, order_by
from nntrace_cli.model.annotation import Naming, Timed
from nntrace_cli.model.diagnostics import Diagnostics
from nntrace_cli.model.timeline import Kind, Timeline, Track
from nntrace_cli.model.vocabulary import Layer, Operator, Phase
from nntrace_cli.runtimes.draft import Draft, Runtime, op_types_of
from nntrace_cli.runtimes.linking import link, slice_intervals

_LANE = re.compile(r"\$(\d+) sess, (?:#(\d+) model )?\$(\d+) subg(?:, (.*))?")
_OPERATOR = re.compile(r"[@$]\d+ (\w+).*")
HOUSEKEEPING = ("builtin", "controlflow")  # they run on the host whatever the model's backend is
_CPU_BACKENDS = ("cpu", "ruy", "xnnpack", "acl_neon", "srcn", "bcq", "train", *HOUSEKEEPING)
_CONTROL_FLOW = ("While", "If", "Call")
_BASIS = "onert's run of the main subgraph"


class _Place(NamedTuple):
    session: str
    model: str
    subgraph: str
    backend: str  # empty for a run span

    @property
    def scope(self) -> str:
        return "" if self.subgraph == "0" else f"subgraph {self.subgraph}"


def _place(kind: Kind, track: Track) -> _Place:
    if lane := _LANE.fullmatch(track.tid):
        # In a package of several models, an operator's lane may name the wrong one.
        return _Place(lane[1], kind.arg("model") or lane[2] or "0", lane[3], lane[4] or "")
    return _Place("0", "0", "0", "" if track.tid == "runtime" else "unknown" if track.tid == "0" else track.tid)


def _fits(timeline: Timeline) -> bool:
    if any(track.pid != "0" for track in timeline.tracks):
        return False
    lanes = {track.tid for track in timeline.tracks}
    has_counters = {"maxrss value", "minflt value"} <= {series.name for series in timeline.counters.series}
    has_numbered = any(_OPERATOR.match(kind.name) for kind in timeline.kinds)
    has_graph = "runtime" in lanes and any(kind.name == "Graph" for kind in timeline.kinds)
    return any(map(_LANE.fullmatch, lanes)) or has_counters or has_numbered or has_graph


def _annotate(draft: Draft) -> None:
    draft.marks_every_inference = True
    timeline = draft.timeline
    code, first = group_codes(timeline.kind, timeline.track)
    kinds = [timeline.kinds[kind] for kind in timeline.kind[first].tolist()]
    places = [
        _place(kind, timeline.tracks[track]) for kind, track in zip(kinds, timeline.track[first].tolist(), strict=True)
    ]
    types = [match[1] if (match := _OPERATOR.match(kind.name)) else kind.name for kind in kinds]

    is_operator = bools(place.backend for place in places)[code]
    operators, runs = np.flatnonzero(is_operator), np.flatnonzero(~is_operator)
    draft.classified[:] = True
    layers = (Layer.CPU if place.backend in (*_CPU_BACKENDS, "unknown") else Layer.DRIVER for place in places)
    draft.layer[:] = ints(layers)[code]
    draft.phase[:] = ints(Phase.IO if op_type == "Permute" else Phase.COMPUTATION for op_type in types)[code]
    draft.classify(runs, Layer.RUNTIME, Phase.EXECUTION)
    draft.operator[:] = ints(
        draft.operators[Operator(kind.name, op_type, at.backend, at.scope, at.backend in HOUSEKEEPING)]
        if at.backend
        else -1
        for kind, op_type, at in zip(kinds, types, places, strict=True)
    )[code]

    several = len({place.model for place in places}) > 1
    names = (f"session {place.session}" + (f" model {place.model}" if several else "") for place in places)
    models = Codes[str]()
    model = models.of(names)[code]
    if not len(runs):
        _infer_from_repeats(draft, operators, model, models)
        return
    subgraph = Codes[tuple[str, ...]]().of(place[:3] for place in places)[code]
    draft.link(operators, _runs_of(timeline, operators, runs, subgraph, code))

    is_main = bools(place.subgraph == "0" for place in places)[code[runs]] & (timeline.parent[runs] < 0)
    namings = [Naming(name, _BASIS, is_given=False) for name in models]
    draft.inferences = draft.spans(runs[is_main], namings, model[runs[is_main]])
    holders = np.flatnonzero(bools(op_type in _CONTROL_FLOW for op_type in types)[code])
    _link_inner_runs(draft, runs[~is_main], holders, model)


def _runs_of(timeline: Timeline, operators: Ints, runs: Ints, subgraph: Ints, node: Ints) -> Ints:
    """The run of its own subgraph that is open at each operator."""
    runs = runs[order_by(subgraph[runs], timeline.start[runs])]

    def holds(run: Ints) -> Ints:
        is_open = (timeline.end[run] >= timeline.end[operators]) | ~timeline.finished[run]
        return np.where(
            (subgraph[run] == subgraph[operators]) & (timeline.start[run] <= timeline.start[operators]) & is_open,
            run,
            -1,
        )

    # Neighbours share timestamps, but a node runs once in each run of its subgraph: the nth belongs to the nth.
    nth = holds(
        runs.take(np.searchsorted(subgraph[runs], subgraph[operators]) + occurrence(node[operators]), mode="clip")
    )
    latest = runs[count_up_to(subgraph[runs], timeline.start[runs], subgraph[operators], timeline.start[operators]) - 1]
    while len(ended := np.flatnonzero((holds(latest) < 0) & (timeline.parent[latest] >= 0))):  # 2020 nests its runs
        latest[ended] = timeline.parent[latest[ended]]
    is_nested = np.any(timeline.parent[runs] >= 0)
    return np.where((nth >= 0) & ~is_nested, nth, holds(latest))


def _link_inner_runs(draft: Draft, runs: Ints, holders: Ints, model: Ints) -> None:
    """A loop's time is that of the subgraphs that it runs, and is not counted again as its own."""
    timeline = draft.timeline
    calls = slice_intervals(timeline, holders, model[holders], timeline.end[holders] + 1)
    holder = link(slice_intervals(timeline, runs, model[runs]), calls, Diagnostics())
    draft.link(runs, np.where(holder >= 0, pick(holders, holder), timeline.parent[runs]))
    runs, holder = runs[holder >= 0], holder[holder >= 0]
    draft.waiting += (Timed(holders, covered(holder, timeline.start[runs], timeline.end[runs], len(holders))),)


def _infer_from_repeats(draft: Draft, operators: Ints, model: Ints, models: Iterable[str]) -> None:
    """neurun wrote no run span, so an inference starts where an operator comes round again."""
    timeline = draft.timeline
    operators = operators[order_by(timeline.start[operators], timeline.end[operators])]
    starts, seen = [0], set[int]()
    for position, operator in enumerate(draft.operator[operators].tolist()):
        if operator in seen:
            starts.append(position)
            seen.clear()
        seen.add(operator)
    sizes = np.diff(starts, append=len(operators))
    inference, rows = np.repeat(np.arange(len(starts)), sizes), operators[starts]
    finished = np.logical_and.reduceat(timeline.finished[operators], starts)
    if len(sizes) > 1:
        finished[-1] &= sizes[-1] >= sizes[:-1].min()
    elsewhere = timeline.track[operators] != timeline.track[rows[inference]]
    draft.link(operators[elsewhere], rows[inference[elsewhere]])
    spans = draft.spans(
        rows, [Naming(name, "one round of the operators", is_given=False) for name in models], model[rows]
    )
    draft.inferences = spans._replace(end=max_by(inference, timeline.end[operators], len(rows)), finished=finished)


RUNTIME = Runtime(
    "onert",
    lambda kind: not kind.category,
    _annotate,
    args=("model",),
    fits=_fits,
    backends=(*_CPU_BACKENDS, "acl_cl", "gpu_cl", "trix"),
    op_types=(*op_types_of("tflite"), "Permute"),
)
