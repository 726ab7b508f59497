"""Input shapes. A few inferences show which operators take the inputs, and of the rest, only those are read."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from nntrace_cli.attribute.callers import RemoteWork
from nntrace_cli.attribute.membership import Stretches
from nntrace_cli.columns.arrays import Bools, Ints, ints, mask_of, take_rows
from nntrace_cli.columns.sorting import group_codes, occurrence, order_by, split_by
from nntrace_cli.model.annotation import Annotation, InputFinder, OperatorCall
from nntrace_cli.model.shapes import Tensor, input_shape, tensors_of
from nntrace_cli.model.timeline import Timeline

_FIRST_EXAMPLES = 3  # a decode step may not show its cache before the third inference
_MOST_EXAMPLES = 8
_MOST_PROBES = 16
_MOST_ALIKE = 2


class _ShapedCalls(NamedTuple):
    """The calls of operators that have shapes."""

    row: Ints
    inference: Ints
    node: Ints  # a code for each operator of each model
    shape: Ints


def input_shapes(
    annotation: Annotation, slice_shape: Ints, inferences: Stretches, model: Ints, remote: RemoteWork
) -> tuple[Ints, list[str]]:
    """A code for each inference, and the text of each code."""
    timeline, inference = annotation.timeline, inferences.of_slices(remote)
    rows = np.flatnonzero((annotation.operator >= 0) & (slice_shape >= 0) & (inference >= 0))
    if not annotation.input_finder or not len(rows):
        return np.zeros(len(model), np.int8), [""]
    node, first_call = group_codes(model[inference[rows]], annotation.operator[rows])
    calls = _ShapedCalls(rows, inference[rows], node, slice_shape[rows])
    is_example = _examples(model, calls.inference[first_call])
    slots = _input_slots(timeline, take_rows(calls, is_example[calls.inference]), annotation.input_finder)

    @cache
    def inputs_at(node: int, shape: int) -> list[Tensor]:
        inputs = tensors_of(timeline.shapes[shape]) if shape >= 0 else []
        return [inputs[slot] for slot in sorted(slots[node]) if slot < len(inputs)]

    probes = ints(slots)
    nodes, shapes = _by_inference(calls, probes, occurrence(model[calls.inference[first_call[probes]]]), len(model))
    code, distinct = group_codes(model, *shapes.T)
    probed = zip(nodes[distinct].tolist(), shapes[distinct].tolist(), strict=True)
    return code, [input_shape(chain(*map(inputs_at, *each, strict=True))) for each in probed]


def _examples(model: Ints, with_a_new_node: Ints) -> Bools:
    """Each model's first inferences, and those in which a branch first runs."""
    examples = np.union1d(with_a_new_node, np.flatnonzero(occurrence(model) < _FIRST_EXAMPLES))
    return mask_of(examples[occurrence(model[examples]) < _MOST_EXAMPLES], len(model))


def _input_slots(timeline: Timeline, calls: _ShapedCalls, find: InputFinder) -> defaultdict[int, set[int]]:
    """For each node that takes a model's inputs, which of its own inputs those are."""

    @cache
    def call_of(kind: int, shape: int) -> OperatorCall:
        raw = timeline.shapes[shape]
        return OperatorCall(timeline.kinds[kind], tensors_of(raw), tensors_of(raw, outputs=True))

    calls = take_rows(calls, order_by(timeline.end[calls.row]))
    calls = take_rows(calls, group_codes(calls.inference, calls.node)[1])
    example, distinct = group_codes(calls.inference)
    slots: defaultdict[int, set[int]] = defaultdict(set)
    for own in split_by(example, np.arange(len(example)), len(distinct)):
        listed = list(map(call_of, timeline.kind[calls.row[own]].tolist(), calls.shape[own].tolist(), strict=True))
        for position, slot in islice(_inputs_in(listed, find), _MOST_PROBES):
            slots[int(calls.node[own[position]])].add(slot)
    return slots


def _inputs_in(calls: list[OperatorCall], find: InputFinder) -> Iterator[tuple[int, int]]:
    """Each layer has a cache of the same shape. But two inputs may also agree by chance."""
    seen: Counter[Tensor] = Counter()
    for position, slot in find(calls):
        seen[tensor := calls[position].inputs[slot]] += 1
        if seen[tensor] <= _MOST_ALIKE:
            yield position, slot


def _by_inference(calls: _ShapedCalls, probes: Ints, columns: Ints, inference_count: int) -> tuple[Ints, Ints]:
    """The node and shape of each probe's first call: a row for each inference, and -1 where the probe did not run."""
    column_of = np.full(calls.node.max() + 1, -1)
    column_of[probes] = columns
    own = take_rows(calls, np.flatnonzero(column_of[calls.node] >= 0)[::-1])  # the first call is assigned last
    nodes, shapes = np.full((2, inference_count, columns.max(initial=0) + 1), -1)
    places = own.inference, column_of[own.node]
    nodes[places], shapes[places] = own.node, own.shape
    return nodes, shapes
