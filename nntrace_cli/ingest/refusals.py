"""Refusals that several readers share."""

import re

from nntrace_cli.support.errors import TraceError

# Files that are taken for traces: a pattern for how each starts, and what to tell the user.
# It is framed as a Perfetto trace is, but each message starts with the name of a plane.
XPLANE = re.compile(
    rb"\n[\x80-\xff]{0,9}[\0-\x7f](\x08[\x80-\xff]{0,9}[\0-\x7f])?\x12.(/host:|/device:|Task Environment)", re.DOTALL
)
_LOOKALIKES = {
    rb"# (Session:|Graph) ": "this is onert's summary table. Use the .chrome.json file beside it.",
    rb'{.*"Execution_Data"': "this is onert's summary, which has no timeline. Use trace.chrome.json from the same run.",
    rb'{.{,181}"nntrace_baseline"': "this is a baseline, not a trace. Give it to 'diff', or to 'check --baseline'.",
    rb"PAR1": "this is a Parquet table, not a trace. For a table from 'batch', use 'nntrace trend'.",
    rb"(?!{).*\[\[(budget|rule)]]": "this is a settings file, not a trace. Give it with --budget or --rules.",
    rb"version https://git-lfs": "this is a Git LFS pointer. Run 'git lfs pull' to get the trace.",
}


def explain_lookalike(head: bytes) -> str | None:
    """For a file that no reader could read."""
    return next((why for start, why in _LOOKALIKES.items() if re.match(start, head.strip(), re.DOTALL)), None)


def check_line_ends(head: bytes) -> None:
    if b"\n" not in head.rstrip() and b"\r" in head.rstrip():
        raise TraceError("its lines end with a carriage return alone. Save it with LF or CRLF line ends.")


def beyond_time_limit(culprit: str = "", remedy: str = "Check the producer's clock and unit.") -> TraceError:
    subject = f"the time {culprit} is" if culprit else "it holds times"
    return TraceError(f"{subject} beyond the limit of 2^62 ns. {remedy}")
