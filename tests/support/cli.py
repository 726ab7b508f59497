"""Running the command, in this process or in one of its own."""

import json
import os
import signal
import subprocess
import sys

from click.testing import CliRunner

from nntrace_cli.cli.main import main

NNTRACE = [sys.executable, "-m", "nntrace_cli"]


def run_cli(*arguments, stdin=None, **environment):
    """As in a pipe on a developer's machine, even when the tests run in CI."""
    environment = {"GITHUB_ACTIONS": None, "GITHUB_STEP_SUMMARY": None, "COLUMNS": "80"} | environment
    return CliRunner().invoke(main, list(map(str, arguments)), input=stdin, env=environment, catch_exceptions=False)


def cli_json(*arguments, stdin=None):
    result = run_cli(*arguments, "--format", "json", stdin=stdin)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def run_process(*arguments, environment=(), **options):
    """For what only a real process shows. `options` are those of `subprocess.run`."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([*NNTRACE, *map(str, arguments)], env=os.environ | dict(environment), check=False, **options)


def start_process(command, **options):
    """In a group of its own, where Ctrl-C works as at a terminal. A background job would inherit "ignore"."""
    return subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **options,
    )
