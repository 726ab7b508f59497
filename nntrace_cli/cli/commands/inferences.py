import re
from typing import Any

import click

import nntrace_cli
from nntrace_cli.cli import options
from nntrace_cli.cli.console import progress_bar, show


@click.command("inferences")
@click.argument("traces", type=options.PATH, nargs=-1, required=True, metavar="TRACE... [INDEX]")
@options.top("of the slowest inferences, or of one inference's calls")
@options.output_format
@options.filters
def command(traces: tuple[str, ...], top: int | None, output_format: str, **filters: Any) -> None:
    """Each inference by layer, or one inference's call tree.

    With an INDEX, it shows that inference beside the median one, and what made it slow.

    \b
    Examples:
      nntrace inferences trace.pftrace
      nntrace inferences trace.pftrace 17
    """
    index = int(traces[-1]) if traces[1:] and re.fullmatch(r"[+-]?\d{1,18}", traces[-1]) else None
    with progress_bar() as progress:
        loaded = nntrace_cli.load(traces if index is None else traces[:-1], progress=progress, **filters)
        result = loaded.inferences() if index is None else loaded.inference(index)
    show(result, output_format, top=top)
