"""Like with like: what each trace would have measured on the base's mix of input shapes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from nntrace_cli.analysis.figures import Figure
from nntrace_cli.analysis.finding import Finding
from nntrace_cli.analysis.statistics import OUTVOTES_A_STALL, median_of_known
from nntrace_cli.columns.arrays import Codes, Floats, Ints, ints
from nntrace_cli.model.shapes import elements_in
from nntrace_cli.support.text import listing

type Mix = Mapping[str, int]  # how many inferences have each shape

_NEIGHBOURS, _MOST_RANGES = 5, 20
_MOST_PAIRED = 1000
_NOTABLE_SHIFT = 0.05  # of the inferences


class Mixes:
    """Only shapes that both sides have are compared. Where a trace lacks one of those, its other shapes stand in."""

    def __init__(self, base: Sequence[Mix], new: Sequence[Mix]) -> None:
        before, after = (sum(map(Counter, side), Counter[str]()) for side in (base, new))
        self._sides, self._as_in_base = (before, after), _as_in_base(before, after)
        common = before.keys() & self._as_in_base.values()
        self._column = {
            shape: position
            for position, shape in enumerate(sorted(common, key=lambda shape: (elements_in(shape), shape)))
        }
        self._base_traces = len(base)
        self.counts = np.array([self.row(each, list(each.values())) for each in (*base, *new)])
        self.weights: Floats = self.counts[: len(base)].sum(axis=0) / max(self.counts[: len(base)].sum(), 1)
        self.is_uniform = len(before) == len(after) == len(common) == 1
        self.are_comparable = bool(self.counts.any(axis=1).all())

    def columns(self, shapes: Iterable[str]) -> Ints:
        """-1 for a shape that only one side has."""
        return ints(self._column.get(self._as_in_base.get(shape, shape), -1) for shape in shapes)

    def row(self, shapes: Iterable[str], values: Sequence[float] | Floats) -> Floats:
        row = np.zeros(len(self._column) + 1)
        row[self.columns(shapes)] = values
        return row[:-1]

    def at_base_mix(self, table: Floats, *, outvoting_stalls: bool) -> Floats:
        """From a figure for each trace, part and shape, to one for each trace and part."""
        has = np.broadcast_to(self.counts[:, None] > 0, table.shape)
        base, new = (
            median_of_known(side, axis=0) for side in np.split(np.where(has, table, np.nan), [self._base_traces])
        )
        usual = np.where(base.any(axis=1, keepdims=True), base, new)
        if outvoting_stalls:
            table = np.array([_steadied(own, usual, counts) for own, counts in zip(table, self.counts, strict=True)])
        own, expected = (table * has) @ self.weights, (usual * has) @ self.weights
        scale = np.where(expected > 0, (usual @ self.weights) / expected.clip(1e-9), 1 / (has @ self.weights))
        return np.asarray(own * scale)

    def remark(self) -> Finding | None:
        before, after = self._sides
        if not self.are_comparable:
            return Finding("no_common_shapes", base=list(before), new=list(after))
        new = self.counts[self._base_traces :].sum(axis=0)
        left_out = after.total() - int(new.sum()), before.total() - int(self.counts[: self._base_traces].sum())
        if any(left_out) or np.abs(new / new.sum() - self.weights).sum() / 2 > _NOTABLE_SHIFT:
            return Finding("other_mix", shapes=len(new), new_left_out=left_out[0], base_left_out=left_out[1])
        return None


def _steadied(times: Floats, usual: Floats, counts: Floats) -> Floats:
    """Shapes too rare for a median of their own share, with their neighbours in size, the median ratio to the usual."""
    rare, times = np.flatnonzero((counts > 0) & (counts < OUTVOTES_A_STALL)), times.copy()
    for near in np.array_split(rare, np.clip(len(rare) // _NEIGHBOURS, 1, _MOST_RANGES)):
        is_known = usual[:, near] > 0
        is_known &= is_known.sum(axis=1, keepdims=True) >= OUTVOTES_A_STALL
        if is_known.any():
            ratio = median_of_known(np.where(is_known, times[:, near] / usual[:, near].clip(1e-9), np.nan), axis=1)
            times[:, near] = np.where(is_known, usual[:, near] * ratio[:, None], times[:, near])
    return times


def _as_in_base(before: Mix, after: Mix) -> dict[str, str]:
    """A changed graph may show an input more or fewer, so a shape may also match one that holds its tensors."""
    if before.keys() & after.keys() or max(len(before), len(after)) > _MOST_PAIRED:
        return {shape: shape for shape in after}
    tensors = {shape: set(shape.split(", ")) for shape in (*before, *after)}
    pairs = [
        (own, old) for own in after for old in before if tensors[own] < tensors[old] or tensors[own] > tensors[old]
    ]
    return dict(pairs) if len(dict(pairs)) == len({old for _, old in pairs}) == len(pairs) else {}


def mix_of(figures: list[Figure]) -> dict[str, int]:
    return dict(figures[0].mix or [("", 1)])


def like_for_like(traces: list[list[Figure]], mixes: Mixes) -> list[list[Figure]]:
    """The figures of the base's traces and then of the new ones, each at the base's mix."""
    if mixes.is_uniform:
        return traces
    parts = Codes[object]()
    keys = [parts.of(_keys(figures)) for figures in traces]
    table = np.zeros((len(traces), len(parts), len(mixes.weights) + 1))
    at_own_mix = []
    for trace, figures in enumerate(traces):
        mix = mix_of(figures)
        times = np.array(
            [np.full(len(mix), each.typical_ns) if each.by_shape is None else each.by_shape for each in figures]
        )
        table[trace, keys[trace][:, None], mixes.columns(mix)] = times
        at_own_mix.append(np.average(times, axis=1, weights=list(mix.values())).clip(1e-9).tolist())
    times = mixes.at_base_mix(table[..., :-1], outvoting_stalls=True)
    return [
        [
            each
            if each.part == "setup"
            else each._replace(
                typical_ns=ns,
                uninterrupted_ns=each.uninterrupted_ns * ns / own,
                tail_ns=each.tail_ns * ns / max(each.typical_ns, 1),
                steady_mean_ns=each.steady_mean_ns * ns / max(each.typical_ns, 1),
            )
            for each, ns, own in zip(figures, times[trace, keys[trace]].tolist(), at_own_mix[trace], strict=True)
            if ns or each.part in ("latency", "setup")
        ]
        for trace, figures in enumerate(traces)
    ]


def _keys(figures: list[Figure]) -> Iterator[object]:
    seen: Counter[object] = Counter()
    for each in figures:
        seen[key := (each.part, "" if each.part == "latency" else each.name, each.scope)] += 1
        yield key, seen[key]


def no_common_shapes(base: list[str], new: list[str]) -> str:
    before, after = (listing([repr(each) for each in side], 2) for side in (base, new))
    return f"the sides have no input shape in common: {before} against {after}. Record the same inputs in every trace."
