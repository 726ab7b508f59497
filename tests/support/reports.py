"""Simulated traces for the report's tests, with long names, deep stacks and more rows than a table shows."""

from support import kineto
from support.chrome import event
from support.ort import short_ort

KERNEL = f"void gemm<{', '.join(f'Tile<{each}>' for each in range(60))}>(float*)"


def deep_stacks(path, calls=2):
    """A step of 10 ms. Under 14 Python frames, `calls` more each launch KERNEL, which is shorter than any frame."""
    events = [kineto.step(0, 0, 10_000)]
    events += [event(1 + depth, 9999 - depth, f"model.py({depth}): forward", "python_function") for depth in range(14)]
    period = 9600 / calls
    for number in range(calls):
        at = 200 + number * period
        events.append(event(at - 2, at + 104, "model.py(99): layer", "python_function"))
        events += kineto.launch(at, number + 1, at + 80, at + 90 + number % 2, kernel=KERNEL)
    return kineto.save(path, events)


def many_operators(path):
    """In each of three inferences 520 operators take 100 µs. "rare" has the least time in all, but the largest max."""

    def times(index):
        return {f"/encoder/layer.{each}/attention/output/dense/MatMul": 100 for each in range(520)} | {
            "rare": 250 if index == 1 else 1
        }

    return short_ort(path, times, count=3, overhead=10)
