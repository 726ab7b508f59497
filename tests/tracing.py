"""Small traces that can be checked by eye, and what nntrace says about them.

Times are whole microseconds, going in and coming out. A slice is `(start, end, name)`, with an end of None if it never
ends. Cells are written `{"layer/phase": time}`.
"""

import io
import json
from collections import Counter
from pathlib import Path

from click.testing import CliRunner

import nntrace_cli
from nntrace_cli.cli.main import main

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "sample_traces"

# Threads, as (pid, tid).
APP, APP_2, WORKER, WORKER_2 = (10, 10), (10, 11), (10, 20), (10, 21)
DRIVER, DRIVER_2, DRIVER_3, DRIVER_4 = (70, 71), (70, 72), (70, 73), (70, 74)
OTHER, OTHER_2 = (30, 30), (40, 40)

COMPUTE = "[NN_LR_PE]ANeuralNetworksExecution_compute"
BURST = "[NN_LR_PE]ANeuralNetworksExecution_burstCompute"
START = "[NN_LR_PE]ANeuralNetworksExecution_startCompute"
START_FENCED = "[NN_LR_PE]ANeuralNetworksExecution_startComputeWithDependencies"
WAIT = "[NN_LR_PE]ANeuralNetworksEvent_wait"
FREE = "[NN_LR_PT]ANeuralNetworksEvent_free"
FINISH = "[NN_LR_PC]ANeuralNetworksCompilation_finish"


def client(method):
    return f"HIDL::{method}::client"


def server(method):
    return f"HIDL::{method}::server"


def marks_of(slices):
    """Begins and ends in order, as (time, name or None). List a thread's slices by start, parents first."""
    open_ends = []
    for start, end, name in slices:
        while open_ends and open_ends[-1] is not None and open_ends[-1] <= start:
            yield open_ends.pop(), None
        yield start, name
        open_ends.append(end)
    yield from ((end, None) for end in reversed(open_ends) if end is not None)


def systrace_of_marks(threads, lost=()):
    """atrace text from each thread's (time, name or None). The kernel loses events at each time in `lost`."""
    lines = [(time, "CPU:0 [LOST 5 EVENTS]") for time in lost]
    for (pid, tid), marks in threads.items():
        for time, name in marks:
            head = f"{f'task{tid}':>16}-{tid:<5} ({pid:5}) [000] ...1 {100 + time // 10**6}.{time % 10**6:06}"
            lines.append((time, f"{head}: tracing_mark_write: " + (f"B|{pid}|{name}" if name else f"E|{pid}")))
    return "\n".join(["# tracer: nop", *(line for _, line in sorted(lines, key=lambda each: each[0])), ""]).encode()


def systrace(threads, lost=()):
    """atrace text from `{(pid, tid): slices}`."""
    return systrace_of_marks({thread: marks_of(slices) for thread, slices in threads.items()}, lost)


def event(start, end, name, category="", thread=APP, **args):
    pid, tid = thread
    return {
        "ph": "X",
        "ts": start,
        "dur": end - start,
        "name": name,
        "cat": category,
        "pid": pid,
        "tid": tid,
        "args": args,
    }


def chrome_json(events):
    return json.dumps({"traceEvents": list(events)}).encode()


def run_cli(*arguments, stdin=None):
    return CliRunner().invoke(main, [str(each) for each in arguments], input=stdin, catch_exceptions=False)


def cli_json(*arguments, stdin=None):
    result = run_cli(*arguments, "--format", "json", stdin=stdin)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def cells_of(rows, unit=1, figure="self_ns"):
    return {f"{row['layer']}/{row['phase']}": row[figure] / unit for row in rows if row[figure]}


class Seen:
    """The JSON of `stats` and `inferences` for a path or a file's content, with times in `unit` nanoseconds.

    Making one checks the invariants that hold for every input.
    """

    def __init__(self, source, unit=1000, **options):
        self.trace = nntrace_cli.load(io.BytesIO(source) if isinstance(source, bytes) else source, **options)
        self.stats = json.loads(self.trace.stats().to_json())
        self.inferences = json.loads(self.trace.inferences().to_json())["inferences"] if self.stats["latency"] else []
        self.runs, self.unit = self.stats["runs"], unit
        for each in self.inferences:
            assert sum(cell["self_ns"] for cell in each["layer_phase"]) == each["dur_ns"]
        for each in self.inferences + self.runs:
            assert all(cell["self_ns"] >= 0 for cell in each["layer_phase"])
        for each in self.runs:
            assert sum(cell["self_ns"] for cell in each["layer_phase"]) >= each["wall_ns"]

        self.latencies = [each["dur_ns"] / unit for each in self.inferences]
        self.cells = [cells_of(each["layer_phase"], unit) for each in self.inferences]
        self.warm_ups = [each["warmup"] for each in self.inferences]
        self.models = [each["model"] for each in self.inferences]
        self.run_cells = [cells_of(each["layer_phase"], unit) for each in self.runs]
        self.walls = [each["wall_ns"] / unit for each in self.runs]
        self.total = dict(sum(map(Counter, self.run_cells), Counter()))
        self.notes = {each["code"]: each["count"] for each in self.stats["diagnostics"]}
        self.findings = self.stats["findings"]

    def table(self, key, *figures):
        """`{name: figures}` for one of the tables of `stats`."""
        return {
            row["name"]: tuple(row[each] / self.unit if each.endswith("_ns") else row[each] for each in figures)
            for row in self.stats[key]
        }


def see(threads, lost=(), **options):
    return Seen(systrace(threads, lost), **options)
