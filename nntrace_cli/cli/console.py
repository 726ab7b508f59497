"""Standard output for results, and standard error for everything else."""

import codecs
import errno
import io
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from nntrace_cli.support.escaping import log_line, printable

if TYPE_CHECKING:
    import pandas as pd

    from nntrace_cli.inputs.options import Progress
    from nntrace_cli.render.result import Result

_SHOW_PROGRESS_AFTER_S = 1
_ASCII = str.maketrans("µ×–…⇢≤≥▁▂▃▄▅▆▇█▏▎▍▌▋▊▉", "ux-~><>_.-:=+*#  ---##")


def _plainer(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return error.object[error.start : error.end].translate(_ASCII).encode("ascii", "replace").decode(), error.end


def prepare_streams() -> None:
    """A closed stream becomes an empty one, and a console that lacks our symbols gets the nearest ASCII."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode, encoding="utf-8"))  # noqa: SIM115
    codecs.register_error("nntrace", _plainer)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="nntrace")


def _takes_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def print_error(message: str) -> None:
    print_remark(f"nntrace: {message}")


def print_saved(output: str) -> None:
    if output != "-":
        print_remark(f"Saved {output}.")


def print_remark(message: str) -> None:
    with suppress(OSError):  # the exit code must still tell
        click.echo(log_line(printable(message)), file=sys.stderr)


def print_result(output: str | bytes) -> None:
    try:
        click.echo(output, file=sys.stdout, nl=False, color=True)
    except OSError as error:
        raise BrokenPipeError if error.errno == errno.EINVAL else error from None  # as Windows says it


def show(result: Result, output_format: str, **view: Any) -> None:
    width = max(shutil.get_terminal_size().columns, 40)
    colour = _takes_colour(sys.stdout)
    if output_format == "table":
        print_result(result.to_text(width, colour=colour, **view))
    else:  # UTF-8 whatever the console's encoding, since programs read it
        print_result(getattr(result, f"to_{output_format}")(**view).encode(errors="replace"))
    show_diagnostics(result.shown_diagnostics(**view))


def show_diagnostics(diagnostics: pd.DataFrame) -> None:
    from nntrace_cli.render import markup, terminal

    if lines := markup.diagnostic_lines(diagnostics):
        width = shutil.get_terminal_size().columns if sys.stderr.isatty() else sys.maxsize
        text = terminal.render(lines, max(width, 40), colour=_takes_colour(sys.stderr))
        with suppress(OSError):
            click.echo(f"\n{text}" if sys.stderr.isatty() else text, file=sys.stderr, nl=False)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal, once the work has taken a second."""
    started = time.monotonic()
    shown: list[Any] = []
    with ExitStack() as stack:

        def update(name: str, done: int, total: int | None) -> None:
            if not shown and sys.stderr.isatty() and time.monotonic() - started > _SHOW_PROGRESS_AFTER_S:
                from rich import console, progress

                columns = (
                    progress.TextColumn("{task.description}", markup=False),
                    progress.BarColumn(),
                    progress.TaskProgressColumn(),
                    progress.TimeRemainingColumn(),
                )
                bar = progress.Progress(
                    *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
                )
                shown.extend([stack.enter_context(bar), bar.add_task("", total=total)])
            if shown:
                shown[0].update(shown[1], description=printable(name)[-40:], completed=done, total=total)

        yield update
