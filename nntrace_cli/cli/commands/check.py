from contextlib import nullcontext, suppress
from typing import Any

import click

import nntrace_cli
from nntrace_cli.cli import options
from nntrace_cli.cli.console import progress_bar, show
from nntrace_cli.cli.gates import finish_check


@click.command("check")
@options.traces
@click.option("--budget", type=options.PATH, metavar="FILE", help="[default: nntrace.toml, else pyproject.toml]")
@options.baseline
@options.noise
@click.option("--junit", type=options.PATH, metavar="FILE", help="Also write the result as JUnit XML.")
@options.output_format
@options.filters
def command(traces: tuple[str, ...], junit: str | None, output_format: str, **rest: Any) -> None:
    """Hold traces to a budget: may this build ship?

    It exits 0 if every budget holds, 1 if one is exceeded, 2 if one cannot be judged, and 3 if one is over a relative
    limit but within noise.

    \b
    Examples:
      nntrace check trace.json --budget nntrace.toml
      nntrace check runs/ --baseline baseline.json --junit nntrace.xml
    """
    from nntrace_cli.render.ci import no_stale_junit  # slow to import, and --help does not need it

    with no_stale_junit(junit) if junit else nullcontext(), progress_bar() as progress:
        result = nntrace_cli.check(traces, progress=progress, **rest)
    if junit:
        result.write_junit(junit)
    with suppress(BrokenPipeError):  # the exit code is the verdict, whether or not anyone reads on
        show(result, output_format)
    raise SystemExit(finish_check(result, output_format))
