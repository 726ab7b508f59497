"""Older TFLite releases begin `invoke` and never end it, so it would take the end of the section around it."""

import re
from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Bools, Codes, Ints, bools, firsts, lookup, max_by, min_by, sum_by
from nntrace_cli.ingest.pairing import Pairs
from nntrace_cli.model.timeline import Kind, Track

_INVOKE = re.compile(r"invoke@-1/\d+")
_SUBGRAPH = re.compile(r"Invoke@\d+/\d+")
_NODE = re.compile(r"(?!(?:Invoke|AllocateTensors|ModifyGraphWithDelegate|delegate_\w+)@).+@\d+/\d+")


class PairedMarks(NamedTuple):
    """Sorted by track and time, and paired as if every begin had an end."""

    track: Ints
    kind: Ints
    is_begin: Bools
    starts_stack: Bools
    pairs: Pairs


def missing_ends(marks: PairedMarks, kinds: list[Kind], tracks: list[Track]) -> Ints:
    """The marks, in order, that the end of an `invoke` should have followed."""
    is_invoke, pairs = bools(_INVOKE.fullmatch(kind.name) for kind in kinds), marks.pairs
    if not is_invoke.any() or np.all(pairs.end >= 0):
        return np.empty(0, np.int64)
    kind = marks.kind[pairs.begin]
    process = Codes[str]().of(track.pid for track in tracks)[marks.track[pairs.begin]]
    invokes = np.flatnonzero(is_invoke[kind])
    invokes = invokes[_never_ends(marks, invokes, process, len(tracks))[process[invokes]]]

    def children(name: re.Pattern[str]) -> tuple[Ints, Ints, int]:
        rows = np.flatnonzero(bools(name.fullmatch(each.name) for each in kinds)[kind])
        return pairs.parent[rows], rows, len(kind)

    # It ends with its subgraph; before that was marked, with its last node.
    subgraph, node = min_by(*children(_SUBGRAPH))[invokes], max_by(*children(_NODE), -1)[invokes]
    has_subgraph = subgraph < len(kind)
    last = np.where(has_subgraph, subgraph, node)
    after = np.where(last >= 0, pairs.end[last], pairs.begin[invokes])
    # Where the marks stop, more nodes may have been to come, unless another inference ends with this one too.
    goes_on = ~np.append(marks.starts_stack, True)[after + 1]
    last_kind = lookup(kind, last)
    is_whole = has_subgraph | goes_on | np.isin(last_kind, last_kind[goes_on & (last >= 0)])
    return np.sort(after[is_whole & (after >= 0)])


def _never_ends(marks: PairedMarks, invokes: Ints, process: Ints, count: int) -> Bools:
    """For each process: whether its stacks grow by a slice from one `invoke` to the next, and stay that deep."""
    begin = marks.pairs.begin[invokes]
    depth = np.cumsum(np.where(marks.is_begin, 1, -1))[begin]
    follows = np.flatnonzero(~firsts(np.cumsum(marks.starts_stack)[begin]))
    stepping = process[invokes[follows]]
    growth = sum_by(stepping, depth[follows] - depth[follows - 1], count)
    steps, left_open = (np.bincount(each, minlength=count) for each in (stepping, process[marks.pairs.end < 0]))
    grows: Bools = (2 * growth > steps) & (2 * left_open > steps)
    return grows
