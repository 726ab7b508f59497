"""Stages from shapes: a decode step takes one token, and a cache that is one longer than the last step's."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import chain

import numpy as np

from nntrace_cli.columns.arrays import Ints, bools
from nntrace_cli.model.shapes import tensors_in
from nntrace_cli.model.vocabulary import Workload

_LEAST_GROWTH = 2  # steps that each add a token, before a model is taken for a language model
_ONE_TOKEN = re.compile(r"\b\d+x1(x\d+)?\b")  # for each request of a batch, perhaps as an embedding

type _Dims = tuple[tuple[int, ...], ...]


def with_stages_from_growth(workloads: list[Workload], model: list[int], in_turn: Ints) -> list[Workload]:
    """`model` is that of each workload, and `in_turn` the workloads of the inferences, by model and start."""
    takes_a_token = bools(_ONE_TOKEN.search(each.shape) for each in workloads)
    if not takes_a_token.any():
        return workloads
    dims = [tuple(each.dims for each in tensors_in(workload.shape)) for workload in workloads]
    steps = np.flatnonzero(takes_a_token[in_turn[1:]] & (in_turn[1:] != in_turn[:-1]))
    pairs = Counter(zip(in_turn[steps].tolist(), in_turn[steps + 1].tolist(), strict=True))
    patterns: defaultdict[int, Counter[_Dims]] = defaultdict(Counter)
    for (before, after), count in pairs.items():
        if model[before] == model[after] and (pattern := _growth(dims[before], dims[after])):
            patterns[model[after]][pattern] += count
    decoders = {own: _Decoder(counts) for own, counts in patterns.items() if counts.total() >= _LEAST_GROWTH}
    return [
        decoders[own].staged(workload, shape) if own in decoders else workload
        for workload, own, shape in zip(workloads, model, dims, strict=True)
    ]


class _Decoder:
    """The shapes of one model's decode steps. There may be one for each batch size."""

    def __init__(self, patterns: Collection[_Dims]) -> None:
        self._patterns, self._places = patterns, set(map(_growing, patterns))
        self._caches = {dims for dims in chain(*patterns) if len(dims) > 3 and dims[-1] > 0 and -1 in dims}

    def staged(self, workload: Workload, shape: _Dims) -> Workload:
        context = max(_context(shape, each, self._patterns) for each in self._places)
        other_stage = "mixed" if _has_a_cache(shape, self._caches) else "prefill"
        stage = workload.stage or ("decode" if context > 0 else other_stage)
        batch = min((each[0] for each in shape if len(each) in (2, 3)), default=1)
        return workload._replace(
            stage=stage, context=context, requests=batch if stage == "prefill" else 0, tokens=batch
        )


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
