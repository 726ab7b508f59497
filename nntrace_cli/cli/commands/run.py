import signal
import sys
from contextlib import suppress
from typing import Any

import click

import nntrace_cli
from nntrace_cli.cli import options
from nntrace_cli.cli.console import print_remark, progress_bar, show
from nntrace_cli.cli.gates import finish_check, finish_diff

_WORST_FIRST = (2, 1, 3, 0)


@click.command("run")
@click.argument("command")
@click.option("--against", metavar="COMMAND", help="The base's command. The two builds then take turns.")
@click.option("-o", "--output", type=options.PATH, metavar="FOLDER", required=True, help="A new folder for the traces.")
@click.option(
    "--repeat", type=click.IntRange(1), metavar="N", help="Repeats, or the most pairs.  [default: 6, or 24 pairs]"
)
@click.option("--timeout", metavar="SECONDS", help="Stop if one process takes longer.")
@click.option("--budget", type=options.PATH, metavar="FILE", help="Hold the new build to this, as check does.")
@options.threshold
@options.fail_on_regression
@options.output_format
@options.filters
def command(fail_on_regression: bool, output_format: str, **rest: Any) -> None:
    """Record repeats of a command, or compare two builds in turns.

    Each repeat is a new process, and {trace} in the command becomes the path to write its trace to. With --against, it
    stops as soon as the verdict is clear, and prints the diff.

    \b
    Examples:
      nntrace run 'python bench.py {trace}' -o runs
      nntrace run 'new/bench {trace}' --against 'old/bench {trace}' -o runs
    """
    if fail_on_regression and rest["against"] is None:
        raise click.UsageError("--fail-on-regression needs --against.")
    for name in ("SIGHUP", "SIGQUIT"):  # the command has its own session, and would not hear them
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    with progress_bar() as bar:

        def progress(name: str, done: int, total: int | None) -> None:
            if sys.stderr.isatty():
                bar(name, done, total)
            else:  # a CI job's log
                print_remark(f"{name} {done + 1} of {'at most ' if rest['against'] else ''}{total}.")

        result = nntrace_cli.run(progress=progress, **rest)
    with suppress(BrokenPipeError):
        show(result, output_format)
    codes = [finish_diff(result.diff) if result.diff and fail_on_regression else 0]
    codes += [finish_check(result.check, output_format)] if result.check else []
    raise SystemExit(min(codes, key=_WORST_FIRST.index))
