from typing import Any

import click

import nntrace_cli
from nntrace_cli.cli import options
from nntrace_cli.cli.console import print_saved, progress_bar, show_diagnostics


@click.command("report")
@options.traces
@options.output("The HTML file to write.")
@options.baseline
@click.option("--budget", type=options.PATH, metavar="FILE", help="Show the headroom of this file's budgets.")
@options.noise
@options.threshold
@options.filters
def command(traces: tuple[str, ...], output: str, **rest: Any) -> None:
    """One HTML page that opens offline.

    It exits 0 whatever the budget says: 'nntrace check' is the gate.

    \b
    Examples:
      nntrace report trace.html -o report.html
      nntrace report new.json --baseline baseline.json --budget nntrace.toml -o report.html
    """
    with progress_bar() as progress:
        diagnostics = nntrace_cli.report(traces, output, progress=progress, **rest)
    print_saved(output)
    show_diagnostics(diagnostics)
