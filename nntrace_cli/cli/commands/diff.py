from contextlib import nullcontext, suppress
from typing import Any

import click

import nntrace_cli
from nntrace_cli.cli import options
from nntrace_cli.cli.console import progress_bar, show
from nntrace_cli.cli.gates import finish_diff


@click.command("diff")
@click.argument("base", type=options.PATH)
@click.argument("new", type=options.PATH)
@click.option(
    "--by", type=click.Choice(["op-type", "prefix", "module"], case_sensitive=False), help="Roll the operators up."
)
@options.depth
@options.noise
@options.threshold
@options.fail_on_regression
@options.top("rows of each table")
@options.output_format
@options.filters
def command(base: str, new: str, fail_on_regression: bool, top: int | None, output_format: str, **rest: Any) -> None:
    """What changed, and whether it is more than noise.

    Each side is a trace, a baseline, or a folder or quoted glob of repeats.

    \b
    Examples:
      nntrace diff before.json after.json
      nntrace diff 'main/*.json' 'branch/*.json' --fail-on-regression
    """
    with progress_bar() as progress:
        result = nntrace_cli.diff(base, new, progress=progress, **rest)
    # For a gate, the exit code is the verdict, whether or not anyone reads on.
    with suppress(BrokenPipeError) if fail_on_regression else nullcontext():
        show(result, output_format, top=top)
    if fail_on_regression:
        raise SystemExit(finish_diff(result))
