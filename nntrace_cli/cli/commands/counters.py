from typing import Any

import click

import nntrace_cli
from nntrace_cli.cli import options
from nntrace_cli.cli.console import progress_bar, show


@click.command("counters")
@options.traces
@options.output_format
@options.filters
def command(traces: tuple[str, ...], output_format: str, **filters: Any) -> None:
    """Each counter's first, last, min, avg and max.

    \b
    Examples:
      nntrace counters capture.bin
      nntrace counters trace.pftrace --process com.example.app
    """
    with progress_bar() as progress:
        result = nntrace_cli.load(traces, progress=progress, **filters).counter_stats()
    show(result, output_format)
