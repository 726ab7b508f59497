from typing import Any

import click

import nntrace_cli
from nntrace_cli.cli import options
from nntrace_cli.cli.console import progress_bar, show


@click.command("inferences")
@click.argument("trace", type=options.PATH)
@click.argument("index", type=int, required=False)
@options.top("of the slowest inferences, or of one inference's calls")
@options.output_format
@options.filters
def command(trace: str, index: int | None, top: int | None, output_format: str, **filters: Any) -> None:
    """Each inference by layer, or one inference's call tree.

    With an INDEX, it shows that inference beside the median one, and what made it slow.

    \b
    Examples:
      nntrace inferences trace.pftrace
      nntrace inferences trace.pftrace 17
    """
    with progress_bar() as progress:
        loaded = nntrace_cli.load(trace, progress=progress, **filters)
        result = loaded.inferences() if index is None else loaded.inference(index)
    show(result, output_format, top=top)
