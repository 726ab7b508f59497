"""Calls of operators: each one's node, duration and self time."""

from typing import NamedTuple

import numpy as np

from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.columns.arrays import Bools, Ints, lookup, sum_by
from nntrace_cli.columns.sorting import group_codes
from nntrace_cli.columns.trees import nearest_above
from nntrace_cli.model.vocabulary import HOUSEKEEPING_BACKENDS, LAYER_NAMES, PHASE_NAMES, Layer


class Node(NamedTuple):
    """An operator of one model, with its cell."""

    name: str
    scope: str
    op_type: str
    backend: str
    layer: str
    phase: str

    @property
    def title(self) -> str:
        return operator_title(self.name, self.scope)

    @property
    def is_cpu_work(self) -> bool:
        """Copies and control flow always run on the host, so they are no fall-back to the CPU."""
        return self.layer == "cpu" and self.phase != "io" and self.backend not in HOUSEKEEPING_BACKENDS

    @property
    def is_accelerated(self) -> bool:
        return self.layer in ("driver", "runtime") and self.phase != "io"


def operator_title(name: str, scope: str) -> str:
    return f"{name} ({scope})" if scope else name


class Calls(NamedTuple):
    nodes: list[Node]
    model: Ints  # of each node; -1 in a trace without inferences
    node: Ints
    row: Ints
    inference: Ints
    dur: Ints
    self_time: Ints

    def take(self, chosen: Bools) -> "Calls":
        """Some of the calls, with every node."""
        return Calls(self.nodes, self.model, *(column[chosen] for column in self[2:]))


def operator_calls(found: Attribution) -> Calls:
    """The finished calls in inferences; in a trace without inferences, all of them."""
    labels = found.labels
    rows = np.flatnonzero(labels.operator >= 0) if labels.operators else np.empty(0, np.int64)
    dur, self_time = found.dur[rows], _own_time(found, rows)
    if labels.continues_call.any():
        begins = np.flatnonzero(~labels.continues_call[rows])
        rows, dur, self_time = rows[begins], np.add.reduceat(dur, begins), np.add.reduceat(self_time, begins)
    kept = found.selected[rows] & found.timeline.finished[rows]
    if len(labels.inferences.row):
        kept &= found.inference[rows] >= 0
    rows, dur, self_time = rows[kept], dur[kept], self_time[kept]

    inference = found.inference[rows]
    model = lookup(found.inferences.model, inference)
    node, first = group_codes(model, labels.operator[rows])
    operators, examples = list(labels.operators), rows[first]
    nodes = [
        Node(each.name, each.scope, each.op_type, each.backend, LAYER_NAMES[layer], PHASE_NAMES[phase])
        for each, layer, phase in zip(
            map(operators.__getitem__, labels.operator[examples].tolist()),
            labels.layer[examples].tolist(),
            labels.phase[examples].tolist(),
            strict=True,
        )
    ]
    return Calls(nodes, model[first], node, rows, inference, dur, self_time)


def _own_time(found: Attribution, rows: Ints) -> Ints:
    """Its duration less the classified slices inside it, and less any time that it only waited."""
    if not len(rows):
        return rows
    labels, timeline = found.labels, found.timeline
    details = np.flatnonzero(~labels.classified)  # such as a workload's kernels
    owner = nearest_above(timeline.parent, labels.classified, details)
    own = found.self_time + sum_by(owner, found.self_time[details], len(timeline))
    for waiters, waited in labels.waiting:
        own[waiters] -= waited
    # An operator in the runtime layer, such as a delegate's node, stands for all the work beneath it.
    return np.where(labels.layer[rows] == Layer.RUNTIME, found.dur[rows], own[rows].clip(0, found.dur[rows]))
