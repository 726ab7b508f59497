"""Options that mean the same on every command."""

from collections.abc import Callable
from typing import Any

import click

PATH = click.Path(allow_dash=True, readable=False)  # for completion; the API explains a path that it cannot read

traces = click.argument("traces", type=PATH, nargs=-1, required=True, metavar="TRACE...")
output_format = click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "json", "csv", "markdown"], case_sensitive=False),
    default="table",
    help="How to print the result.",
)
noise = click.option("--noise", metavar="PERCENT", help="How much this machine can move a time, such as 3%.")
threshold = click.option("--threshold", metavar="PERCENT", help="The smallest change that matters.  [default: 5%]")
fail_on_regression = click.option(
    "--fail-on-regression", is_flag=True, help="Exit 1 if anything is slower, 2 if it cannot tell."
)
depth = click.option(
    "--depth", type=click.IntRange(1), metavar="N", help="Roll up by the first N parts of names or of modules' paths."
)
baseline = click.option(
    "--baseline", type=PATH, metavar="BASE", help="A baseline file, a trace, or a folder or glob of traces."
)


def top[Command: Callable[..., Any]](what: str) -> Callable[[Command], Command]:
    return click.option("--top", type=click.IntRange(0), metavar="N", help=f"Show N {what}; 0 shows all.")


def output[Command: Callable[..., Any]](what: str, *, required: bool = True) -> Callable[[Command], Command]:
    return click.option("-o", "--output", type=PATH, metavar="FILE", required=required, help=what)


def _or_none(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...] | None:
    return values or None


def filters[Command: Callable[..., Any]](command: Command) -> Command:
    """They reach the command as the keyword arguments of the API."""
    for option in (
        click.option("--tick-rate", metavar="RATE", help="The clock of a trace that counts ticks, such as 200MHz."),
        click.option("--rules", type=PATH, metavar="FILE", help="A TOML file that labels slices by name."),
        click.option(
            "--inference-marker",
            metavar="PATTERN",
            multiple=True,
            callback=_or_none,
            help="Slices of this name are the inferences; repeatable.",
        ),
        click.option("--shape", metavar="PATTERN", help="Only inferences of this input shape, such as 1x128."),
        click.option("--stage", metavar="STAGE", help="Only this stage: prefill, decode or mixed."),
        click.option("--process", metavar="PATTERN", help="Only this process, by pid or name."),
        click.option("--model", metavar="PATTERN", help="Only this model."),
        click.option(
            "--warmup", type=click.IntRange(0), metavar="N", help="Each model's first N inferences are warm-up."
        ),
    ):
        command = option(command)
    return command
