"""Systrace, atrace and ftrace text."""

from nntrace_cli.ingest.formats import Format
from nntrace_cli.ingest.systrace.reader import read, recognises

FORMAT = Format("systrace", recognises, read)
