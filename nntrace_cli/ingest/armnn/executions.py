"""From the entities of a stream to a slice for each inference and each workload execution."""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Codes, Ints, lookup, mask_of, max_by, min_by
from nntrace_cli.columns.sorting import group_codes, order_by
from nntrace_cli.ingest.armnn import kinds
from nntrace_cli.ingest.armnn.graph import Graph, Links, find
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.model.diagnostics import TraceNote
from nntrace_cli.model.timeline import Kind, Track
from nntrace_cli.support.text import numbered_namesakes

_INSERTED_COPY = re.compile(r"\[ .* \(\d+\) \]")


class _Structure(NamedTuple):
    """Positions among the networks, layers and workloads, with -1 for a missing link."""

    layer_names: list[str]
    layer_types: list[str]
    layer_of_workload: Ints
    workload_backends: list[str]


def add_executions(builder: TimelineBuilder, graph: Graph, damage: Ints, pid: str) -> int:
    """Add the inferences that are whole, and say how many. `damage` is where messages could not be read."""
    networks, workloads = graph.entities("network").head, graph.entities("workload").head
    inferences, executions = graph.entities("inference"), graph.entities("workload_execution").head
    count = len(inferences.head)
    network = _heads(graph.retentions(networks, inferences.head), count)
    inference = _heads(graph.retentions(inferences.head, executions), len(executions))
    workload = _heads(graph.retentions(workloads, executions), len(executions))
    began, ended = (graph.moments(inferences.head, each) for each in ("start_of_life", "end_of_life"))
    start, end = (graph.moments(executions, each).time for each in ("start_of_life", "end_of_life"))

    sound = (inference >= 0) & (workload >= 0) & (start <= end)
    sound &= (start >= lookup(began.time, inference)) & (end <= lookup(ended.time, inference))
    whole = (began.time >= 0) & (ended.time >= began.time) & ~mask_of(inference[~sound], count + 1)[:count]
    damage = np.sort(damage)
    whole &= np.searchsorted(damage, inferences.place) == np.searchsorted(damage, ended.place)
    is_cut = ~whole & (ended.time < 0) & (inferences.place > inferences.place[whole].max(initial=-1))
    builder.diagnostics.add(TraceNote.CUT_INFERENCE, np.count_nonzero(is_cut))
    builder.diagnostics.add(TraceNote.LOST_INFERENCE, np.count_nonzero(~whole & ~is_cut))
    # The last execution of a cut file may lack its links, and is then counted with its inference.
    orphans = np.count_nonzero(inference < 0) if whole.all() else 0
    builder.diagnostics.add(ReadNote.BAD_EVENT, orphans)

    kept = np.flatnonzero(whole)
    in_use, network[kept] = np.unique(network[kept], return_inverse=True)
    names = [kinds.network_name(index) for index in range(len(in_use))]
    threads, thread = np.unique(began.thread.view(np.uint64), return_inverse=True)
    track = builder.tracks.of(Track(pid, str(tid)) for tid in threads)[thread]
    kind = builder.kinds.of(kinds.with_args(Kind("inference", kinds.INFERENCE), network=name) for name in names)
    builder.add_slices(began.time[kept], ended.time[kept], track[kept], kind[network[kept]])

    rows = np.flatnonzero(lookup(whole, inference, 0))
    rows = rows[order_by(start[rows])]
    structure = _structure(graph, networks, workloads, np.bincount(workload[rows], minlength=len(workloads)))
    kind = _execution_kinds(builder.kinds, structure, workload[rows], network[inference[rows]], names)
    builder.add_slices(start[rows], end[rows], track[inference[rows]], kind)
    return len(kept)


def _heads(links: Links, tail_count: int) -> Ints:
    return lookup(links.head, find(np.arange(tail_count, dtype=links.tail.dtype), links.tail)).astype(np.int64)


def _structure(graph: Graph, networks: Ints, workloads: Ints, run_counts: Ints) -> _Structure:
    layers = graph.entities("layer")
    count = len(layers.head)
    owners = graph.retentions(layers.head, workloads)
    network = _heads(graph.retentions(networks, layers.head), count)
    connections = graph.retentions(layers.head, layers.head)
    feeds, is_fed = mask_of(connections.head, count), mask_of(connections.tail, count)

    # Input and output layers get a new workload in each inference; all others get theirs as the network loads.
    loaded_at = lookup(max_by(network, layers.place, len(networks)), network)
    is_late = min_by(owners.head, owners.place, count) > loaded_at
    is_binding = is_late & (max_by(owners.head, run_counts[owners.tail], count) <= 1)
    names = [name or "<Unnamed>" for name in graph.texts(layers.head, "name")]
    types = np.select([is_binding & feeds & ~is_fed, is_binding & is_fed & ~feeds], ["Input", "Output"], "").tolist()
    types = ["Copy" if _INSERTED_COPY.fullmatch(name) else known for name, known in zip(names, types, strict=True)]
    return _Structure(names, types, _heads(owners, len(workloads)), graph.texts(workloads, "backendId"))


def _execution_kinds(
    codes: Codes[Kind], structure: _Structure, workload: Ints, network: Ints, names: list[str]
) -> Ints:
    """A kind for each layer, since its workload may change. One whose layer is lost stands for itself."""
    layer = structure.layer_of_workload[workload]
    node, examples = group_codes(network, np.where(layer >= 0, layer, -1 - workload))
    layer_names, layer_types = [*structure.layer_names, "<Unnamed>"], [*structure.layer_types, ""]
    by_network = defaultdict(list)
    for row in examples.tolist():
        by_network[network[row]].append(row)
    kind = np.empty(len(examples), np.int32)
    for index, rows in by_network.items():
        for row, operator in zip(rows, numbered_namesakes([layer_names[layer[row]] for row in rows]), strict=True):
            plain, op_type = Kind(layer_names[layer[row]], kinds.LAYER), layer_types[layer[row]]
            backend = structure.workload_backends[workload[row]]
            whole = kinds.with_args(plain, network=names[index], operator=operator, op_type=op_type, backend=backend)
            kind[node[row]] = codes[whole]
    return kind[node]
