"""Simulated profiles of long recordings, made as columns since their traces would take gigabytes."""

import numpy as np

from nntrace_cli.model.options import ReadOptions
from nntrace_cli.model.profile import CallTable, InferenceTable, Model, Profile, SliceName, SpanTable
from nntrace_cli.model.vocabulary import Cell, Operator, Workload

CELLS = [Cell("runtime", "execution"), Cell("cpu", "computation")]


def long_run(seed, change=None, *, count=20_000, operators=30):
    """Operators with 10% of jitter, a stall in 2% of the inferences, two shapes, and `op0` in one of 200.

    `change(times, calls, shape, chance)` may alter those arrays. Times are in µs, with a row for each inference.
    """
    chance = np.random.default_rng(seed)
    usual = np.random.default_rng(0).lognormal(4, 0.7, operators)
    shape = (chance.random(count) < 0.2).astype(np.int32)
    times = usual * chance.lognormal(0, 0.1, (count, operators)) * (1 + shape[:, None])
    stalled = np.flatnonzero(chance.random(count) < 0.02)
    hit = chance.choice(operators, len(stalled), p=usual / usual.sum())
    times[stalled, hit] += chance.exponential(usual.sum() / 2, len(stalled))
    calls = np.ones((count, operators), np.int8)
    calls[:, 0] = chance.random(count) < 0.005
    if change:
        change(times, calls, shape, chance)
    times = 1000 * np.rint(times).astype(np.int64) * calls
    gaps = 1000 * chance.integers(1, 4, times.shape)
    ends = np.cumsum(times + gaps, axis=1)
    inference, operator = np.nonzero(calls)
    time, called, end = (each[inference, operator] for each in (times, calls, ends))
    nothing, cell_time = np.zeros(count, np.int64), np.column_stack([gaps.sum(axis=1), times.sum(axis=1)])
    names = [f"op{each}" for each in range(operators)]
    return Profile(
        *(f"{seed}.json", "chrome-json", ["onnxruntime"], "model_run", ReadOptions(), [], []),
        [Model("model", "model", "")],
        [Workload(shape="[1]"), Workload(shape="[2]")],
        InferenceTable(nothing, np.arange(count), shape, nothing, ends[:, -1], nothing > 0, cell_time),
        CELLS,
        [
            Operator(name, ("Conv", "Relu")[at % 2], "CPU", layer="cpu", phase="computation")
            for at, name in enumerate(names)
        ],
        CallTable(operator, inference, called, time, time, 0 * called),
        {},
        names=[SliceName(name, *CELLS[1]) for name in names],
        spans=SpanTable(operator, inference, called, end - time, end),
    )
