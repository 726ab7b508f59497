from typing import Any

import click

import nntrace_cli
from nntrace_cli.cli import options
from nntrace_cli.cli.console import progress_bar, show_diagnostics


@click.command("export")
@click.argument("trace", type=options.PATH)
@options.output("A table (.parquet, .csv, .jsonl) or a timeline (.json, .pftrace).")
@options.filters
def command(trace: str, output: str, **filters: Any) -> None:
    """The slices as a table, or a timeline for Perfetto's UI.

    \b
    Examples:
      nntrace export trace.html -o slices.parquet
      nntrace export armnn.log -o timeline.pftrace
    """
    from nntrace_cli.api.trace import checked_export  # slow to import, and --help does not need it

    checked_export(output, [trace])  # before a long read
    with progress_bar() as progress:
        loaded = nntrace_cli.load(trace, progress=progress, **filters)
        loaded.export(output)
    show_diagnostics(loaded.diagnostics)
