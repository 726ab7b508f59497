from typing import Any

import click

import nntrace_cli
from nntrace_cli.cli import options
from nntrace_cli.cli.console import print_saved, progress_bar, show_diagnostics


@click.command("baseline")
@options.traces
@options.output("The baseline to write, as JSON.")
@options.filters
def command(traces: tuple[str, ...], output: str, **filters: Any) -> None:
    """Save a small file that stands for these traces.

    It gives the same verdicts in diff and check, and is made to be committed.

    \b
    Example:
      nntrace baseline runs/ -o baseline.json
    """
    with progress_bar() as progress:
        diagnostics = nntrace_cli.save_baseline(traces, output, progress=progress, **filters)
    print_saved(output)
    show_diagnostics(diagnostics)
