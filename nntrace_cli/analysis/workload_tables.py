"""Latency by stage and by input shape, and how fast a language model generates."""

import numpy as np
import pandas as pd

from nntrace_cli.analysis.frames import frame, frame_of
from nntrace_cli.analysis.statistics import statistics_by
from nntrace_cli.columns.arrays import bools, sum_by
from nntrace_cli.columns.sorting import group_codes, occurrence
from nntrace_cli.model.profile import Profile
from nntrace_cli.model.shapes import elements_in, tensors_in

_GENERATION = ("model", "requests", "first_token_p50_ns", "per_token_p50_ns", "tokens_per_second")
_CONTEXTS = ("context_basis", "short_context", "short_context_ns", "long_context", "long_context_ns", "context_matters")
_FEWEST_FOR_A_SLOPE = 6
_HOLDS_SEVERAL = 1.8


def latency_by(profile: Profile, *fields: str) -> pd.DataFrame:
    """By model and these fields of the workload, for the inferences that tell the last of them."""
    inferences, columns = profile.inferences, {field: profile.of_workloads(field) for field in fields}
    code, texts = columns[fields[-1]]
    rows = np.flatnonzero(profile.counted & bools(texts)[code])
    group, first = group_codes(inferences.model[rows], *(code[rows] for code, _ in columns.values()))
    names = {"model": [profile.models[each].title for each in inferences.model[rows[first]].tolist()]}
    names |= {
        field: [texts[each] or None for each in code[rows[first]].tolist()] for field, (code, texts) in columns.items()
    }
    return frame({**names, **statistics_by(group, inferences.latency[rows], len(first))})


def varying_dimension(shapes: list[str]) -> tuple[str, list[int]] | None:
    """The tensor with `N` for the dimension that varies most, and that dimension in each shape."""
    dims = [[each.dims for each in tensors_in(shape)] for shape in shapes]
    if not dims[0] or any(list(map(len, each)) != list(map(len, dims[0])) for each in dims):
        return None
    places = [(tensor, axis) for tensor, own in enumerate(dims[0]) for axis in range(len(own))]
    if not places:
        return None
    tensor, axis = max(places, key=lambda place: len({each[place[0]][place[1]] for each in dims}))
    sizes = zip(*(each[tensor] for each in dims), strict=True)
    written = ("N" if at == axis else str(own[0]) if len(set(own)) == 1 else "?" for at, own in enumerate(sizes))
    return "x".join(written), [each[tensor][axis] for each in dims]


def shape_sizes(shapes: list[str]) -> tuple[str, list[int]]:
    """As `varying_dimension`; failing that, each input's elements."""
    return varying_dimension(shapes) or ("N elements", list(map(elements_in, shapes)))


def latency_by_range(own: Profile, most: int) -> pd.DataFrame:
    """For a profile of one stage with many shapes: against the dimension that varies, or else the input's elements."""
    shape, shapes = own.of_workloads("shape")
    tensor, by_shape = shape_sizes(shapes)
    size, latency = np.array(by_shape, float)[shape][own.counted], own.inferences.latency[own.counted]
    edges = np.quantile(size, np.arange(1, most) / most)
    group = np.searchsorted(np.unique(edges), size)
    bounds = pd.Series(size).groupby(group).agg(["min", "max"])
    table = frame(statistics_by(np.searchsorted(bounds.index, group), latency, len(bounds)))
    return table.assign(tensor=tensor, low=bounds["min"].to_numpy(), high=bounds["max"].to_numpy())


def generation(profile: Profile) -> pd.DataFrame:
    staged = (
        [own for own in profile.by_model if own.workloads[0].stage]
        if any(each.stage for each in profile.workloads)
        else []
    )
    return frame_of(list(map(_generation, staged)), (*_GENERATION, *_CONTEXTS))


def generation_steps(own: Profile) -> tuple[pd.DataFrame, str]:
    """One model's counted steps, and whether their `context` is the length of the cache or a position."""
    steps = pd.DataFrame(own.workloads).iloc[own.inferences.workload].assign(ns=own.inferences.latency)
    steps["calls"] = sum_by(own.calls.inference, own.calls.calls, len(steps))
    basis = "position" if (steps["context"] < 0).all() else "cache"
    if basis == "position":
        # In a server's batch, each request is at a token of its own.
        is_one_request = (steps["requests"] == steps["tokens"]).all() and (steps["stage"] == "prefill").any()
        steps["context"] = occurrence(np.cumsum(steps["stage"].to_numpy() == "prefill")) if is_one_request else -1
    return steps[own.counted], basis


def _generation(own: Profile) -> tuple[object, ...]:
    steps, basis = generation_steps(own)
    prefills, decodes = steps[steps["stage"] == "prefill"], steps[steps["stage"] == "decode"]
    # A step runs the prefill's graph once, so a decode with many more calls holds several tokens.
    if decodes["calls"].median() > _HOLDS_SEVERAL * prefills["calls"].median() > 0:
        decodes = decodes[:0]
    speed = 1e9 * decodes["tokens"].sum() / decodes["ns"].sum() if len(decodes) else np.nan
    requests = int(steps["requests"][steps["stage"] != "decode"].sum())
    figures = own.models[0].title, requests, prefills["ns"].median(), decodes["ns"].median(), speed
    if len(decodes) < _FEWEST_FOR_A_SLOPE or decodes["context"].nunique() < 2:
        return *figures, None, *[np.nan] * 4, None
    ordered, third = decodes.sort_values("context", kind="stable")[["context", "ns"]], len(decodes) // 3
    short, long = ordered[:third], ordered[-third:]
    matters = long["ns"].quantile(0.25) > short["ns"].quantile(0.75)
    return *figures, basis, *short.median(), *long.median(), bool(matters)
