"""What nntrace says about a trace, through its public API and in a form that can be checked by eye.

Times are microseconds, and cells are written `{"layer/phase": time}`.
"""

import io
import json
from collections import Counter

import nntrace_cli

from support.atrace import systrace


def load(source, **options):
    """A path, or a file's content."""
    return nntrace_cli.load(io.BytesIO(source) if isinstance(source, bytes) else source, **options)


def cells_of(rows, unit=1, figure="self_ns"):
    return {f"{row['layer']}/{row['phase']}": row[figure] / unit for row in rows if row[figure]}


class Seen:
    """The JSON of `stats` and `inferences` for a path or a file's content, with times in `unit` nanoseconds.

    Making one checks the invariants that hold for every input.
    """

    def __init__(self, source, unit=1000, **options):
        self.trace = load(source, **options)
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
