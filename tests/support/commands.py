"""Putting a file through every command. The fuzzer uses this too."""

import json
import zlib
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import nntrace_cli
from nntrace_cli import NntraceError

from support import internals, timelines
from support.budgets import budget_file
from support.paths import SAMPLES
from support.seen import load

ALL_WARM_UP = 10**6  # more inferences than any of these files holds
_BUDGETS = ('max = "1s"', 'stat = "first"\nmax_increase = "10%"', 'layer = "runtime"\nmax = "100%"')
_TABLES, _TIMELINES, _VIEWS = ("parquet", "csv", "jsonl"), ("json", "pftrace"), ("to_text", "to_csv", "to_markdown")


@contextmanager
def _refusable(refusals, command):
    try:
        yield
    except NntraceError as error:
        assert len(str(error).splitlines()) == 1, str(error)
        refusals[command] = str(error)


def every_command(data, *, with_report=True, **options):
    """Every command must give a result or our own error, in one line. Returns the errors, by command.

    The file's checksum chooses among the output formats, so that a failure can be replayed from the file alone.
    """
    refusals, lot = {}, zlib.crc32(data)
    with _refusable(refusals, "load"):
        trace = load(data, **options)
    if refusals:
        return refusals
    timelines.sound(internals.timeline_of(trace))
    assert not (trace.slices.self_ns < 0).any()

    def choose(choices):
        return choices[lot % len(choices)]

    def show(result):
        json.loads(result.to_json())
        getattr(result, choose(_VIEWS))()

    with TemporaryDirectory() as name:
        folder = Path(name)
        budget, saved = budget_file(folder, *_BUDGETS), folder / "baseline.json"

        def base():
            return saved if saved.exists() else trace

        commands = {
            "stats": lambda: show(trace.stats()),
            "inferences": lambda: show(trace.inferences()),
            "inferences INDEX": lambda: show(trace.inference(0)),
            "counters": lambda: show(trace.counter_stats()),
            "export table": lambda: trace.export(folder / f"slices.{choose(_TABLES)}"),
            "export timeline": lambda: trace.export(folder / f"timeline.{choose(_TIMELINES)}"),
            "baseline": lambda: nntrace_cli.save_baseline(trace, saved, **options),
            "diff": lambda: show(nntrace_cli.diff(base(), trace, **options)),
            "check": lambda: show(nntrace_cli.check(trace, budget, baseline=base(), **options)),
            "budget": lambda: nntrace_cli.suggest_budget(trace, **options),
        }
        if with_report:  # it writes 5 MB of Plotly
            page = folder / "report.html"
            commands["report"] = lambda: nntrace_cli.report(trace, page, baseline=base(), budget=budget, **options)
        for command, run in commands.items():
            with _refusable(refusals, command):
                run()
    return refusals


def analyse(data):
    """`every_command` for one of many damaged files. Its checksum chooses the warm-up, and whether to report."""
    lot = zlib.adler32(data)
    every_command(data, with_report=lot % 4 == 0, warmup=(0, 1, ALL_WARM_UP)[lot % 3])


def use_settings(path):
    """As a budget file, and as rules."""
    trace = SAMPLES / "vendor_simulated.json"
    with _refusable({}, "check"):
        nntrace_cli.check(trace, path, inference_marker="*").to_json()
    with _refusable({}, "stats"):
        load(trace, rules=path).stats().to_json()
