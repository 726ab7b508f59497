"""ONNX Runtime's profiles, with known times."""

import random

from support.chrome import counter, event, write_events
from support.threads import APP

CPU, GPU = "CPUExecutionProvider", "QNNExecutionProvider"
# With the runtime's 100 µs, an inference takes 2 ms; and 1 ms.
TIMES = {"/a/Conv": 600, "/b/Conv": 500, "/c/Gemm": 400, "/d/Relu": 250, "/e/Add": 150}
SHORT_TIMES = {"conv": 700, "pool": 200}


def node(start, end, name, op_type="Relu", provider=CPU, thread=APP, index=0):
    return event(
        start, end, f"{name}_kernel_time", "Node", thread, op_name=op_type, provider=provider, node_index=str(index)
    )


def model_run(start, end):
    return event(start, end, "model_run", "Session")


def ort(
    path,
    times=TIMES,
    *,
    count=20,
    overhead=100,
    compile_us=20_000,
    backends=None,
    memory=None,
    scale=1,
    jitter=0,
    seed=0,
):
    """Write `count` inferences. `times` is `{operator: µs}`, or a function of the inference's index that gives it.

    The runtime takes `overhead`, half before the operators and half after. "/a/Conv_1" has the type Conv.
    """
    chance, overhead, now = random.Random(seed), round(overhead * scale), compile_us + 10
    events = [event(0, compile_us, "session_initialization", "Session")] if compile_us else []
    for inference in range(count):
        start, now = now, now + overhead // 2
        for index, (name, time) in enumerate((times(inference) if callable(times) else times).items()):
            end = now + round(time * scale * chance.lognormvariate(0, jitter))
            op_type = name.rpartition("/")[2].split("_")[0]
            events.append(node(now, end, name, op_type, (backends or {}).get(name, CPU), index=index))
            now = end
        now += overhead - overhead // 2
        events.append(model_run(start, now))
        if memory is not None:
            events.append(counter(start, "memory", value=memory))
        now += 50
    return write_events(path, events)


def short_ort(path, times=SHORT_TIMES, *, count=5, **rest):
    """A few inferences, and no set-up."""
    return ort(path, times, count=count, compile_us=0, **rest)


def repeats(folder, times=TIMES, *, speeds=(1, 1.02, 0.98, 1.01, 0.99, 1), scale=1, **rest):
    """A profile for each process of one build."""
    for seed, speed in enumerate(speeds):
        ort(folder / f"{seed}.json", times, scale=scale * speed, jitter=0.02, seed=seed, **rest)
    return folder
