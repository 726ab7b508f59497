"""What PyTorch and ONNX Runtime say about memory, as counters."""

from itertools import chain, product

import numpy as np

from nntrace_cli.columns.arrays import Codes, Ints, bools, ints
from nntrace_cli.columns.sorting import group_codes
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.chrome_json.decoding import MEMORY_EVENT, EventBlock
from nntrace_cli.model.timeline import Series
from nntrace_cli.support.limits import MAX_TIME_NS

_CATEGORY, _UNIT = "memory", "bytes"
_TORCH_DEVICES = {0: "cpu", 1: "cuda", 6: "rocm", 12: "xpu", 13: "mps", 19: "mtia"}  # c10::DeviceType


class MemoryReader:
    def __init__(self, builder: TimelineBuilder) -> None:
        self._builder = builder
        self._latest: dict[int, int] = {}

    def _series(self, name: str, pid: str) -> int:
        return self._builder.series[Series(name, pid, _CATEGORY, _UNIT)]

    def add_allocations(self, block: EventBlock, extra: Ints) -> None:
        is_memory = bools(each.name == MEMORY_EVENT and each.phase in "iI" for each in block.forms)
        samples = []
        for row in np.flatnonzero(is_memory[block.form] & block.timed).tolist():
            args, (pid, _) = block.extras[extra[row]][1], block.threads[block.thread[row]]
            if isinstance(args, dict) and isinstance(kind := args.get("Device Type"), int):
                device = _TORCH_DEVICES.get(kind, f"device type {kind}") + (f":{args.get('Device Id')}" if kind else "")
                # Only a device's allocator reserves more than it hands out.
                for what in ("Allocated", "Reserved") if kind else ("Allocated",):
                    if isinstance(total := args.get(f"Total {what}"), int) and abs(total) < MAX_TIME_NS:
                        samples.append((row, self._series(f"memory {what.lower()} ({device})", pid), total))
        rows, series, values = ints(chain.from_iterable(samples)).reshape(-1, 3).T
        self._builder.add_counters(block.start[rows], series, values)

    def add_arenas(self, block: EventBlock) -> None:
        """A sample at the end of each node that changes the figure. Each provider has an arena."""
        if not block.varying.memory:
            return
        providers = Codes[str]()
        provider = providers.of(dict(each.args).get("provider", "") for each in block.forms)[block.form]
        arena, first = group_codes(provider, Codes[str]().of(pid for pid, _ in block.threads)[block.thread])
        for (name, values), (code, row) in product(block.varying.memory.items(), enumerate(first.tolist())):
            if len(rows := np.flatnonzero((arena == code) & (values >= 0) & block.timed)):
                backend = list(providers)[provider[row]].removesuffix("ExecutionProvider").lower()
                series = self._series(f"{name} ({backend})", block.threads[block.thread[row]][0])
                rows = rows[np.diff(values[rows], prepend=self._latest.get(series, -1)) != 0]
                self._latest[series] = values[rows[-1]] if len(rows) else self._latest[series]
                self._builder.add_counters(block.end[rows], np.full(len(rows), series), values[rows])
