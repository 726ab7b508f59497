"""Where the time went in a neural network trace, what changed, and whether the build may ship.

Names are imported on first use, so that the command line and the recorder start without pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from nntrace_cli.support.version import __version__

if TYPE_CHECKING:
    from nntrace_cli.api.batches import batch, trend
    from nntrace_cli.api.gating import assert_budget, check, diff, save_baseline, suggest_budget
    from nntrace_cli.api.reporting import report
    from nntrace_cli.api.running import run
    from nntrace_cli.api.trace import Trace, load
    from nntrace_cli.recorder import Recorder
    from nntrace_cli.render.views.batch import Batch
    from nntrace_cli.render.views.check import Check
    from nntrace_cli.render.views.counters import Counters
    from nntrace_cli.render.views.diff import Diff
    from nntrace_cli.render.views.inferences import Inference, Inferences
    from nntrace_cli.render.views.run import Run
    from nntrace_cli.render.views.stats import Stats
    from nntrace_cli.render.views.trend import Trend
    from nntrace_cli.support.errors import NntraceError, TraceError

__all__ = [
    "Batch",
    "Check",
    "Counters",
    "Diff",
    "Inference",
    "Inferences",
    "NntraceError",
    "Recorder",
    "Run",
    "Stats",
    "Trace",
    "TraceError",
    "Trend",
    "__version__",
    "assert_budget",
    "batch",
    "check",
    "diff",
    "load",
    "report",
    "run",
    "save_baseline",
    "suggest_budget",
    "trend",
]
_NAMES_BY_MODULE = {
    "api.batches": ("batch", "trend"),
    "api.gating": ("assert_budget", "check", "diff", "save_baseline", "suggest_budget"),
    "api.reporting": ("report",),
    "api.running": ("run",),
    "api.trace": ("Trace", "load"),
    "recorder": ("Recorder",),
    "render.views.inferences": ("Inference", "Inferences"),
    "support.errors": ("NntraceError", "TraceError"),
    **{
        f"render.views.{name.lower()}": (name,)
        for name in ("Batch", "Check", "Counters", "Diff", "Run", "Stats", "Trend")
    },
}


def __getattr__(name: str) -> object:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
