from typing import Any

import click

import nntrace_cli
from nntrace_cli.cli import options
from nntrace_cli.cli.console import show


@click.command("trend")
@click.argument("table", type=options.PATH)
@click.option("--over", default="build", show_default=True, metavar="LABEL", help="The label that orders the history.")
@click.option("--by", multiple=True, metavar="LABEL", help="A history for each value.  [default: labels that vary]")
@click.option("--pool", multiple=True, metavar="LABEL", help="Traces that differ in this label are repeats.")
@click.option("--model", metavar="PATTERN", help="Only this model.")
@options.noise
@options.threshold
@options.output("Also write the plots, as one HTML page.", required=False)
@options.output_format
def command(table: str, output: str | None, output_format: str, **rest: Any) -> None:
    """The builds where a time stepped, in a table from 'nntrace batch'.

    \b
    Examples:
      nntrace trend results.parquet --over build --by device
      nntrace trend results.parquet --pool run -o trend.html
    """
    result = nntrace_cli.trend(table, **rest)
    if output is not None:
        result.write_html(output)
    show(result, output_format)
