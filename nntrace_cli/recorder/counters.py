"""Named values that change over time."""

import threading
from time import perf_counter_ns


class Counter:
    """It starts at 0, and every change is a sample. Get one from `Recorder.counter`."""

    def __init__(self, name: str, category: str, unit: str, *, enabled: bool) -> None:
        self.name, self.category, self.unit = name, category, unit
        self.samples: list[tuple[int, float]] = []  # time and value
        self._enabled = enabled
        self._value = 0.0
        self._lock = threading.RLock()  # a signal handler may count too

    def set(self, value: float) -> None:
        if self._enabled:
            with self._lock:
                self._value = float(value)
                self.samples.append((perf_counter_ns(), self._value))

    def add(self, amount: float) -> None:
        if self._enabled:
            with self._lock:
                self.set(self._value + float(amount))

    def subtract(self, amount: float) -> None:
        self.add(-float(amount))

    def increment(self) -> None:
        self.add(1)

    def decrement(self) -> None:
        self.add(-1)
