"""Times small models with and without their runtime's profiler, and keeps the traces.

It needs torch, onnx and onnxruntime. Usage: python benchmarks/profiling_cost.py FOLDER
"""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import onnxruntime
import torch
from torch import nn

ROUNDS, INFERENCES = 5, 15


def models() -> Iterator[tuple[str, Any, Any]]:
    for width in (16, 64, 128, 200, 256, 384):
        layers = [each for _ in range(20) for each in (nn.Linear(width, width), nn.Tanh())]
        yield f"mlp_{width}", nn.Sequential(*layers), torch.randn(width // 8, width)
    for width, tokens in ((32, 8), (64, 16), (128, 32), (192, 48), (256, 48), (256, 96)):
        layers = [nn.TransformerEncoderLayer(width, 4, 4 * width) for _ in range(2)]
        yield f"transformer_{width}x{tokens}", nn.Sequential(*layers), torch.randn(tokens, 1, width)
    for side in (4, 8, 12, 16, 24, 64):
        layers = [each for _ in range(6) for each in (nn.Conv2d(32, 32, 3, 1, 1), nn.BatchNorm2d(32), nn.ReLU())]
        yield f"cnn_{side}", nn.Sequential(*layers), torch.randn(1, 32, side, side)


def fastest_ns(infer: Callable[[], object]) -> int:
    """The least is what other load on the machine disturbs least."""
    times = []
    for _ in range(INFERENCES):
        start = time.perf_counter_ns()
        infer()
        times.append(time.perf_counter_ns() - start)
    return min(times)


def with_pytorch(model: Any, batch: Any, trace: Path, *, with_stack: bool) -> tuple[int, int]:
    def labelled() -> None:
        with torch.profiler.record_function("inference"):
            model(batch)

    with torch.inference_mode():
        plain = fastest_ns(lambda: model(batch))
        with torch.profiler.profile(with_stack=with_stack) as profiler:
            profiled = fastest_ns(labelled)
    profiler.export_chrome_trace(str(trace))
    return plain, profiled


def with_onnxruntime(model: Any, batch: Any, trace: Path) -> tuple[int, int]:
    exported, times = trace.with_suffix(".onnx"), []
    if not exported.exists():
        torch.onnx.export(model, (batch,), exported, input_names=["x"], dynamo=False)
    for is_profiled in (False, True):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.enable_profiling = 1, is_profiled
        options.profile_file_prefix = str(trace)
        session = onnxruntime.InferenceSession(exported, options)
        times.append(fastest_ns(partial(session.run, None, {"x": batch.numpy()})))
    Path(session.end_profiling()).replace(trace)
    return times[0], times[1]


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    profilers: dict[str, Callable[..., tuple[int, int]]] = {
        "onnxruntime": with_onnxruntime,
        "pytorch": partial(with_pytorch, with_stack=False),
        "with_stack": partial(with_pytorch, with_stack=True),
    }
    print("trace,plain_ns,profiled_ns")
    for name, model, batch in models():
        for profiler, record in profilers.items():
            trace = folder / f"{profiler}_{name}.json"
            plain, profiled = zip(*(record(model.eval(), batch, trace) for _ in range(ROUNDS)), strict=True)
            print(f"{trace.name},{min(plain)},{min(profiled)}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
