"""Arm NN's three outputs: the profiler's JSON, its text report, and the external profiling stream."""

from nntrace_cli.ingest.armnn.json_profile import JSON_FORMAT
from nntrace_cli.ingest.armnn.packets import STREAM_FORMAT
from nntrace_cli.ingest.armnn.report import REPORT_FORMAT

__all__ = ["JSON_FORMAT", "REPORT_FORMAT", "STREAM_FORMAT"]
