"""What a gate says after its result. Each call returns the exit code."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nntrace_cli.cli.console import print_error

if TYPE_CHECKING:
    from nntrace_cli.render.views.check import Check
    from nntrace_cli.render.views.diff import Diff


def finish_diff(result: Diff) -> int:
    for cause in result.unjudged:
        print_error(cause)
    return result.exit_code


def finish_check(result: Check, output_format: str) -> int:
    if os.environ.get("GITHUB_ACTIONS") == "true":
        with suppress(BrokenPipeError):
            click.echo(result.to_github_annotations(), nl=False, err=output_format != "table")
    for name, message in result.budgets.loc[result.budgets["status"] == "error", ["name", "message"]].to_numpy():
        print_error(f"{name}: {message}")
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(summary).open("a", encoding="utf-8") as file:
            file.write(f"{result.to_markdown()}\n")
    return result.exit_code
