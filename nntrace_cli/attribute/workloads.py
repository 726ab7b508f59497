"""Each inference's input shape and stage."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from itertools import chain, islice
from operator import attrgetter
from typing import TypeAlias

import numpy as np

from nntrace_cli.attribute.callers import RemoteWork
from nntrace_cli.attribute.membership import Stretches
from nntrace_cli.columns.arrays import Codes, Ints, bools, ints, lookup, mask_of
from nntrace_cli.columns.sorting import group_codes, occurrence, order_by, split_by
from nntrace_cli.model.annotation import Annotation, InputFinder, OperatorCall
from nntrace_cli.model.shapes import Tensor, input_shape, shape_text, tensors_in, tensors_of
from nntrace_cli.model.vocabulary import Workload

_MOST_EXAMPLES = 8  # of a model's inferences, which are searched for its inputs
_MOST_PROBES = 16
_MOST_ALIKE = 2
_LEAST_GROWTH = 2  # steps that each add a token, before a model is taken for a language model

_ONE_TOKEN = re.compile(r"\b\d+x1(x\d+)?\b")  # for each request of a batch, perhaps as an embedding

_Dims: TypeAlias = tuple[tuple[int, ...], ...]


def find_workloads(
    annotation: Annotation, inferences: Stretches, model: Ints, remote: RemoteWork
) -> tuple[Ints, list[Workload]]:
    """What a label states comes first, then the inference's own argument, then the inputs of its operators."""
    stated, timeline = Codes[Workload](), annotation.timeline
    workload = stated.of(map(attrgetter("workload"), inferences.naming))
    if timeline.shape is None or not len(workload):
        return workload, list(stated)
    shape, shapes = _probed_shapes(annotation, timeline.shape, inferences, model, remote)
    own = np.where(annotation.operator[inferences.row] < 0, timeline.shape[inferences.row], -1)
    code, first = group_codes(model, workload, shape, own)
    by_code, workloads = list(stated), []
    for said, probed, argument in zip(*(column[first].tolist() for column in (workload, shape, own)), strict=True):
        text = shape_text(timeline.shapes[argument]) if argument >= 0 else ""
        workloads.append(by_code[said]._replace(shape=by_code[said].shape or text or shapes[probed]))
    order = order_by(model, inferences.start)
    workloads = _with_stages_from_growth(workloads, model[first].tolist(), code[order])
    distinct = Codes[Workload]()
    return distinct.of(workloads)[code], list(distinct)


def _probed_shapes(
    annotation: Annotation, slice_shape: Ints, inferences: Stretches, model: Ints, remote: RemoteWork
) -> tuple[Ints, list[str]]:
    """A few inferences show which operators take the inputs. Of the rest, only those operators are read."""
    timeline, inference = annotation.timeline, inferences.of_slices(remote)
    rows = np.flatnonzero((annotation.operator >= 0) & (slice_shape >= 0) & (inference >= 0))
    if not annotation.input_finder or not len(rows):
        return np.zeros(len(model), np.int8), [""]
    inference, operator = inference[rows], annotation.operator[rows]
    tensors = cache(lambda code: [tensors_of(timeline.shapes[code], outputs=each) for each in (False, True)])
    node, first = group_codes(model[inference], operator)

    # A decode step may first show its cache in the third inference, and a branch its inputs whenever it first runs.
    examples = np.union1d(inference[first], np.flatnonzero(occurrence(model) < 3))
    is_example = mask_of(examples[occurrence(model[examples]) < _MOST_EXAMPLES], len(model))
    calls = np.flatnonzero(is_example[inference])
    calls = calls[order_by(timeline.end[rows[calls]])]
    calls = calls[group_codes(inference[calls], operator[calls])[1]]
    slots: defaultdict[int, set[int]] = defaultdict(set)
    for own in filter(len, split_by(inference[calls], calls, len(model))):
        listed = [OperatorCall(timeline.kinds[timeline.kind[row]], *tensors(slice_shape[row])) for row in rows[own]]
        for position, slot in islice(_inputs_in(listed, annotation.input_finder), _MOST_PROBES):
            slots[node[own[position]]].add(slot)

    probes = ints(slots)
    column = np.full(len(first), -1)
    column[probes] = occurrence(model[inference[first[probes]]])
    calls = np.flatnonzero(column[node] >= 0)[::-1]  # an operator's first call is assigned last
    call = np.full((len(model), column.max() + 2), -1)
    call[inference[calls], column[node[calls]]] = calls
    shape, distinct = group_codes(model, *(lookup(slice_shape[rows], each) for each in call.T))

    @cache
    def probed(node: int, code: int) -> list[Tensor]:
        inputs = tensors_of(timeline.shapes[code]) if code >= 0 else []
        return [inputs[slot] for slot in sorted(slots[node]) if slot < len(inputs)]

    nodes, codes = (lookup(each, call[distinct]).tolist() for each in (node, slice_shape[rows]))
    return shape, [input_shape(chain(*map(probed, *each))) for each in zip(nodes, codes, strict=True)]


def _inputs_in(calls: list[OperatorCall], find: InputFinder) -> Iterator[tuple[int, int]]:
    """Each layer has a cache of the same shape. But two inputs may also agree by chance."""
    seen: Counter[Tensor] = Counter()
    for position, slot in find(calls):
        seen[tensor := calls[position].inputs[slot]] += 1
        if seen[tensor] <= _MOST_ALIKE:
            yield position, slot


def _with_stages_from_growth(workloads: list[Workload], model: list[int], in_turn: Ints) -> list[Workload]:
    """A decode step takes one token, and a cache that is one longer than the last step's. A prefill has none yet."""
    if not (takes_a_token := bools(_ONE_TOKEN.search(each.shape) for each in workloads)).any():
        return workloads
    dims = [tuple(each.dims for each in tensors_in(workload.shape)) for workload in workloads]
    steps = np.flatnonzero(takes_a_token[in_turn[1:]] & (in_turn[1:] != in_turn[:-1]))
    patterns: defaultdict[int, Counter[_Dims]] = defaultdict(Counter)
    for (before, after), count in Counter(
        zip(in_turn[steps].tolist(), in_turn[steps + 1].tolist(), strict=True)
    ).items():
        if model[before] == model[after] and (pattern := _growth(dims[before], dims[after])):
            patterns[model[after]][pattern] += count

    # Patterns are looked up by where they grow, as there may be one for each batch size.
    axes = {
        own: {_growing(each) for each in counts} for own, counts in patterns.items() if counts.total() >= _LEAST_GROWTH
    }
    caches = {
        own: {dims for dims in chain(*patterns[own]) if len(dims) > 3 and dims[-1] > 0 and -1 in dims} for own in axes
    }
    staged = list(workloads)
    for position, (workload, own, shape) in enumerate(zip(workloads, model, dims, strict=True)):
        if own in axes:
            context = max(_context(shape, each, patterns[own]) for each in axes[own])
            stage = workload.stage or (
                "decode" if context > 0 else "mixed" if _has_a_cache(shape, caches[own]) else "prefill"
            )
            batch = min((each[0] for each in shape if len(each) in (2, 3)), default=1)
            staged[position] = workload._replace(
                stage=stage, context=context, requests=batch * (stage == "prefill"), tokens=batch
            )
    return staged


def _growth(before: _Dims, after: _Dims) -> _Dims | None:
    """The later shape, with -1 for the dimensions that grew by one. None if anything else changed, or a batch grew."""
    if list(map(len, before)) != list(map(len, after)):
        return None
    changes = [[new - old for old, new in zip(*pair, strict=True)] for pair in zip(before, after, strict=True)]
    if set(chain(*changes)) != {0, 1} or any(each[:1] == [1] for each in changes):
        return None
    return tuple(
        tuple(-1 if grew else dim for dim, grew in zip(*pair, strict=True)) for pair in zip(after, changes, strict=True)
    )


def _has_a_cache(shape: _Dims, caches: Collection[tuple[int, ...]]) -> bool:
    """Several tokens go on from earlier ones: a later chunk of a prompt, or guesses to verify."""
    return any(
        dim > 0 and (*dims[:axis], -1, *dims[axis + 1 :]) in caches for dims in shape for axis, dim in enumerate(dims)
    )


def _growing(pattern: _Dims) -> frozenset[tuple[int, int]]:
    return frozenset((tensor, axis) for tensor, dims in enumerate(pattern) for axis, dim in enumerate(dims) if dim < 0)


def _context(shape: _Dims, growing: frozenset[tuple[int, int]], patterns: Collection[_Dims]) -> int:
    """-1 unless the shape is one of the patterns."""
    masked = tuple(
        tuple(-1 if (tensor, axis) in growing else dim for axis, dim in enumerate(dims))
        for tensor, dims in enumerate(shape)
    )
    return min((shape[tensor][axis] for tensor, axis in _growing(masked)), default=-1) if masked in patterns else -1
