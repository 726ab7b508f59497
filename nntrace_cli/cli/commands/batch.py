from typing import Any

import click

import nntrace_cli
from nntrace_cli.cli import options
from nntrace_cli.cli.console import print_error, print_remark, progress_bar, show


def _labels(context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise click.BadParameter(f"{pair!r} has no value. Write KEY=VALUE, such as build=1042.")
    return dict(pair.split("=", 1) for pair in pairs)


@click.command("batch")
@click.argument("paths", nargs=-1, required=True, type=options.PATH, metavar="PATH...")
@options.output("The table to create or update: .parquet or .csv.")
@click.option("--label", "labels", multiple=True, callback=_labels, metavar="KEY=VALUE", help="Label these traces.")
@click.option("-j", "--jobs", type=click.IntRange(1), metavar="N", help="Worker processes.  [default: every core]")
@click.option("--scheduler", metavar="ADDRESS", help="Read the traces on this Dask cluster.")
@options.output_format
@options.filters
def command(paths: tuple[str, ...], output: str, output_format: str, **rest: Any) -> None:
    """Many traces in one table.

    Each PATH is a file, a folder, a quoted glob or a URL. Folders named KEY=VALUE label the traces in them. Run again,
    it reads only new and changed traces. It exits 2 if any trace could not be read.

    \b
    Examples:
      nntrace batch farm/ -o results.parquet
      nntrace batch 'tonight/*.pftrace' --label build=1042 -o results.csv
    """
    with progress_bar() as progress:
        result = nntrace_cli.batch(paths, output, progress=progress, **rest)
    for trace, loss in result.data_loss.itertuples(index=False):
        print_remark(f"warning: {trace}: data was lost, which can bias its figures: {loss}.")
    for trace, error in result.errors.itertuples(index=False):
        print_error(f"{trace}: {error}")
    show(result, output_format)
    raise SystemExit(2 if len(result.errors) else 0)
