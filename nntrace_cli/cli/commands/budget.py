from typing import Any

import click

import nntrace_cli
from nntrace_cli.cli import options
from nntrace_cli.cli.console import print_remark, print_result, progress_bar


@click.command("budget")
@options.traces
@options.output("The budget file to write.  [default: standard output]", required=False)
@options.filters
def command(traces: tuple[str, ...], output: str | None, **filters: Any) -> None:
    """Write a first budget file that these traces pass.

    \b
    Example:
      nntrace budget runs/ --warmup 3 -o nntrace.toml
    """
    output = None if output == "-" else output
    with progress_bar() as progress:
        text = nntrace_cli.suggest_budget(traces, output, progress=progress, **filters)
    if output:
        print_remark(f"Saved {output}. Edit its limits, then run 'nntrace check'.")
    else:
        print_result(text.encode())
