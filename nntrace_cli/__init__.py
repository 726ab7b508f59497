"""Where the time went in a neural network trace, what changed, and whether the build may ship.

Names are imported on first use, so that the command line and the recorder start without pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nntrace_cli.api.gating import Check, Diff, assert_budget, check, diff, save_baseline, suggest_budget
    from nntrace_cli.api.reporting import report
    from nntrace_cli.api.results import Counters, Inference, Inferences, Stats
    from nntrace_cli.api.trace import Trace, load
    from nntrace_cli.api.trends import Trend, trend
    from nntrace_cli.batches.running import Batch, batch
    from nntrace_cli.recorder import Recorder
    from nntrace_cli.support.errors import NntraceError, TraceError

__version__ = "0.1.0"
__all__ = [
    "Batch",
    "Check",
    "Counters",
    "Diff",
    "Inference",
    "Inferences",
    "NntraceError",
    "Recorder",
    "Stats",
    "Trace",
    "TraceError",
    "Trend",
    "assert_budget",
    "batch",
    "check",
    "diff",
    "load",
    "report",
    "save_baseline",
    "suggest_budget",
    "trend",
]
_NAMES_BY_MODULE = {
    "batches.running": ("Batch", "batch"),
    "api.gating": ("Check", "Diff", "assert_budget", "check", "diff", "save_baseline", "suggest_budget"),
    "api.reporting": ("report",),
    "api.results": ("Counters", "Inference", "Inferences", "Stats"),
    "api.trace": ("Trace", "load"),
    "api.trends": ("Trend", "trend"),
    "support.errors": ("NntraceError", "TraceError"),
    "recorder": ("Recorder",),
}


def __getattr__(name: str) -> object:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
