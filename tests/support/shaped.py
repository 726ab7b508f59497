"""ONNX Runtime's profiles, with the shapes of their tensors."""

from support.chrome import event, write_events
from support.ort import CPU, model_run


def tensor(text):
    """From "int64 1x8", or "1x8" for floats."""
    dtype, _, dims = text.rpartition(" ")
    return {dtype or "float": [int(dim) for dim in dims.split("x")]}


def shaped(path, inferences, *, set_up=True):
    """An inference is a list of (name, µs, inputs, outputs[, bytes of weights]). The runtime adds 10 µs."""
    events, now = [event(0, 5, "session_initialization", "Session")] if set_up else [], 10
    for nodes in inferences:
        start, now = now, now + 5
        for name, time, inputs, outputs, *weights in nodes:
            args = {"input_type_shape": list(map(tensor, inputs)), "output_type_shape": list(map(tensor, outputs))}
            args |= {"op_name": name.rpartition("/")[2], "provider": CPU, "parameter_size": str(sum(weights))}
            events.append(event(now, now + time, f"{name}_kernel_time", "Node", **args))
            now += time
        events.append(model_run(start, now + 5))
        now += 20
    return write_events(path, events)


def encoder(length, slower=1):
    """It takes 100 µs for each token, and 10 more."""
    return [
        ("/embed/Gather", 10 * length, ["1000x4", f"int64 1x{length}"], [f"1x{length}x4"], 16_000),
        ("/dense/MatMul", 60 * length * slower, [f"1x{length}x4"], [f"1x{length}x8"]),
        ("/out/Relu", 30 * length, [f"1x{length}x8"], [f"1x{length}x8"]),
    ]


def request(prompt, tokens, slower=1):
    """A prefill of 100 µs a token, then decode steps of 1 ms and 10 µs for each token in the cache."""

    def step(new, cached, time):
        cache = f"1x2x{cached}x4", f"1x2x{cached + new}x4"
        return [
            ("/cache/Identity", 10 * cached, cache[:1], cache[:1]),
            ("/embed/Gather", time - 10, ["1000x8", f"int64 1x{new}"], [f"1x2x{new}x4"], 32_000),
            ("/cache/Concat", 0, [cache[0], f"1x2x{new}x4"], cache[1:]),
        ]

    return [step(prompt, 0, 100 * prompt * slower), *(step(1, prompt + at, 1000) for at in range(tokens))]
