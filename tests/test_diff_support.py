"""Simulated traces with known times, for the tests of diff, check and baseline."""

import json
import random
from pathlib import Path

from click.testing import CliRunner

from nntrace_cli.cli.main import main

SAMPLES = Path(__file__).parents[1] / "sample_traces"
DATA = Path(__file__).parent / "data"
CPU, GPU = "CPUExecutionProvider", "CUDAExecutionProvider"
# Microseconds. With the runtime's 100, an inference takes 2,000.
TIMES = {"/a/Conv": 600, "/b/Conv": 500, "/c/Gemm": 400, "/d/Relu": 250, "/e/Add": 150}


def span(name, start, dur, tid=1, cat="Session", **args):
    return {"ph": "X", "cat": cat, "name": name, "pid": 1, "tid": tid, "ts": start, "dur": dur, "args": args}


def write(path, events):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(events), encoding="utf-8")
    return path


def ort(path, times=TIMES, *, count=20, scale=1, backends=None, compile_us=20_000, jitter=0, seed=0, memory=None):
    """An ONNX Runtime profile. `times` may be a function of the inference's index."""
    chance, events, now = random.Random(seed), [span("session_initialization", 0, compile_us)], compile_us + 10
    for index in range(count):
        start, now = now, now + round(100 * scale)
        for node, (name, time) in enumerate((times(index) if callable(times) else times).items()):
            dur = round(time * scale * chance.lognormvariate(0, jitter))
            args = {"op_name": name.rpartition("/")[2].split("_")[0], "provider": (backends or {}).get(name, CPU)}
            events.append(span(f"{name}_kernel_time", now, dur, cat="Node", node_index=str(node), **args))
            now += dur
        events.append(span("model_run", start, now - start))
        if memory is not None:
            events.append({"ph": "C", "name": "memory", "pid": 1, "tid": 1, "ts": start, "args": {"value": memory}})
        now += 50
    return write(path, events)


def repeats(folder, times=TIMES, *, speeds=(1, 1.02, 0.98, 1.01, 0.99, 1), scale=1, **rest):
    for seed, speed in enumerate(speeds):
        ort(folder / f"{seed}.json", times, scale=scale * speed, jitter=0.02, seed=seed, **rest)
    return folder


def nnapi(path, models=("net",), *, ipc=200, driver=2000, count=20, jitter=0, seed=0):
    """NNAPI marks: 50 µs in the application, 150 in the runtime, then IPC around the driver."""
    chance, events, now = random.Random(seed), [], 1000
    for model in models:
        begin, now = now, now + 10
        for _ in range(count):
            own = [round(each * chance.lognormvariate(0, jitter)) for each in (50, 150, ipc, driver)]
            names = ["[NN_LA_PE]run", "[NN_LR_PE]ANeuralNetworksExecution_compute"]
            names += [f"HIDL::IPreparedModel::executeSynchronously::{side}" for side in ("client", "server")]
            for depth, name in enumerate(names):
                event = span(name, now + 5 * depth, sum(own[depth:]), cat="nnapi")
                events.append(event | {"pid": 2, "tid": 2} if depth == 3 else event)
            now += sum(own) + 10
        events.append(span(f"[NN_LA_PO]{model}", begin, now - begin, cat="nnapi"))
        now += 100
    return write(path, events)


def budget_file(folder, *budgets, top=""):
    path = folder / "budget.toml"
    path.write_text(top + "".join(f"\n[[budget]]\n{each}\n" for each in budgets), encoding="utf-8")
    return path


def run(*arguments, **environment):
    quiet = {"GITHUB_ACTIONS": None, "GITHUB_STEP_SUMMARY": None, "COLUMNS": "80"}
    return CliRunner().invoke(main, list(map(str, arguments)), env=quiet | environment, catch_exceptions=False)


def verdicts(table, key="name"):
    return dict(zip(table[key], table["verdict"], strict=True))
