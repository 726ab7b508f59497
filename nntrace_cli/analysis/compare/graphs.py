"""Calls have no noise, so a change in them is certain from one trace a side."""

from collections import Counter, defaultdict
from itertools import compress, takewhile

import numpy as np

from nntrace_cli.analysis.compare.changes import EXPLAINS, Change, GraphChange


def graph(changes: list[Change], is_steady: list[bool]) -> GraphChange | None:
    """`is_steady` tells, for each change, whether each side calls it the same number of times in all its inferences."""
    operators = [each for each in changes if each.figure.part == "operator"]
    sides = [[each for each in operators if each.verdict != absent] for absent in ("added", "removed")]
    # Two kinds of file may name nothing alike.
    if not all(sides) or len({any(each.figure.op_type for each in side) for side in sides}) > 1:
        return None
    changed = [
        each
        for each in compress(changes, is_steady)
        if each.figure.part == "operator" and each.new_calls != each.base_calls
    ]
    changed.sort(key=lambda each: -abs(each.uninterrupted.delta_ns))
    calls, time = Counter[str](), defaultdict[str, float](float)
    for each in changed:
        calls[kind := each.figure.op_type] += round(each.new_calls - each.base_calls)
        time[kind] += each.uninterrupted.delta_ns
    by_type = {kind: calls[kind] for kind in sorted(calls, key=lambda kind: -abs(time[kind])) if calls[kind]}
    if not by_type:  # they were only renamed
        return None
    kept = [each for each in operators if each.verdict not in ("added", "removed")]
    base_calls, new_calls = np.sum([(each.base_calls, each.new_calls) for each in operators], axis=0).tolist()
    return GraphChange(round(base_calls), round(new_calls), changed, by_type, _place(changed, kept))


def _place(changed: list[Change], kept: list[Change]) -> str:
    """Nodes that an optimiser made have no path, and do not count."""
    paths = [_path(each).split("/") for each in changed]
    paths = [each for each in paths if each[1:]]
    if len({each.verdict for each in changed}) > 1 or len(paths) < EXPLAINS * len(changed):
        return ""
    common = [steps[0] for steps in takewhile(lambda steps: len(set(steps)) == 1, zip(*paths, strict=False))]
    place = "/".join(common)
    holds_others = any(_path(each).startswith(f"{place}/") for each in kept)
    return "" if holds_others else place


def _path(change: Change) -> str:
    return change.figure.module or change.figure.name
