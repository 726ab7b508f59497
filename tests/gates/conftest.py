from pathlib import Path

import pytest

from support.budgets import budget_file
from support.cli import run_cli


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def check():
    """Runs the command. Keys of a budget may be separated by semicolons."""

    def run(traces, *budgets, baseline=None, top="", more=()):
        path = budget_file(Path(), *(each.replace("; ", "\n") for each in budgets), top=top)
        given = traces if isinstance(traces, list) else [traces]
        return run_cli("check", *given, "--budget", path, *(["--baseline", baseline] if baseline else []), *more)

    return run
