"""Marking a Python harness's own work. It needs only the standard library, so importing it disturbs no benchmark."""

from nntrace_cli.recorder.counters import Counter
from nntrace_cli.recorder.recording import Recorder
from nntrace_cli.recorder.spans import Span

__all__ = ["Counter", "Recorder", "Span"]
