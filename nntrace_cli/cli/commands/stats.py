from typing import Any

import click

import nntrace_cli
from nntrace_cli.cli import options
from nntrace_cli.cli.console import progress_bar, show


@click.command("stats", context_settings={"token_normalize_func": lambda token: token.replace("_", "-")})
@options.traces
@click.option(
    "--by",
    type=click.Choice(["name", "operator", "op-type", "backend", "thread", "prefix", "module"], case_sensitive=False),
    help="What the last table lists.  [default: operator, else name]",
)
@options.depth
@click.option(
    "--sort",
    type=click.Choice(["self", "total", "count", "min", "avg", "max", "p50", "p90", "p99", "name"]),
    default="self",
    help="The order of the last table.",
)
@options.top("rows of the last table")
@click.option("--per-run", is_flag=True, help="Split runs of the same name.")
@click.option("--per-execution", is_flag=True, help="Each cell's min, avg, max and total over inferences.")
@click.option("--total-times", is_flag=True, help="Each layer with the layers that it called.")
@click.option("-v", "--verbose", is_flag=True, help="Every table in full, and info that needs no action.")
@options.output_format
@options.filters
def command(
    traces: tuple[str, ...], by: str | None, depth: int | None, sort: str, output_format: str, **rest: Any
) -> None:
    """Latency, layer × phase, backends and top operators.

    \b
    Examples:
      nntrace stats trace.html
      nntrace stats profile.json --by op-type --warmup 3
      nntrace stats pipeline/ --stage decode
      adb exec-out atrace -t 5 nnapi hal | nntrace stats -
    """
    if depth and by not in (None, "prefix", "module"):
        raise click.UsageError("--depth goes with --by prefix or --by module.")
    view = {key: rest.pop(key) for key in ("top", "per_run", "per_execution", "total_times", "verbose")}
    with progress_bar() as progress:
        result = nntrace_cli.load(traces, progress=progress, **rest).stats(
            by=by or ("prefix" if depth else None), sort=sort, depth=depth
        )
    show(result, output_format, **view)
