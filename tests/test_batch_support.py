"""Traces with known times, and a file system whose files misbehave. Workers import this module."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fsspec
from fsspec.implementations.local import LocalFileSystem


def write_trace(path, operators=(("conv", 700), ("pool", 200)), inferences=5, gap=100):
    """An ONNX Runtime profile. Each inference lasts its operators' microseconds plus `gap`."""
    events, now = [], 0
    common = {"ph": "X", "pid": 1, "tid": 1}
    for _ in range(inferences):
        start, now = now, now + gap // 2
        for index, (name, dur) in enumerate(operators):
            args = {"op_name": "Conv", "provider": "CPUExecutionProvider", "node_index": str(index)}
            events.append(common | {"cat": "Node", "name": f"{name}_kernel_time", "ts": now, "dur": dur, "args": args})
            now += dur
        now += gap - gap // 2
        events.append(common | {"cat": "Session", "name": "model_run", "ts": start, "dur": now - start, "args": {}})
        now += 10
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(events))
    return path


class Moody(LocalFileSystem):
    """Opening poison* ends the process. Opening slow* leaves its pid in `.pid`, and waits while `.hold` exists."""

    protocol = "moody"

    @classmethod
    def _strip_protocol(cls, path):
        return LocalFileSystem._strip_protocol(str(path).removeprefix("moody://"))

    def _open(self, path, *args, **kwargs):
        file = Path(path)
        if file.name.startswith("poison"):
            os._exit(9)
        if file.name.startswith("slow") and file.with_name(".hold").exists():
            file.with_name(".next").write_text(str(os.getpid()))
            file.with_name(".next").replace(file.with_name(".pid"))
            until(lambda: not file.with_name(".hold").exists())
        return super()._open(path, *args, **kwargs)


fsspec.register_implementation("moody", Moody, clobber=True)


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


class InProcess:
    """Stands in for the pool where workers are not the subject, since each takes a second to start."""

    def __init__(self, workers, environment):
        executor = ThreadPoolExecutor(1)
        self.submit, self.close = executor.submit, executor.shutdown
        self.workers, self.has_died, self.recover = lambda: 1, lambda future: False, lambda: None
