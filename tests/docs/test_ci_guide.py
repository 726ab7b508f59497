"""The pipelines in docs/ci.md."""

import os
import re
import shutil
import subprocess
import sysconfig

import pytest

import nntrace_cli

from support.budgets import budget_file
from support.ort import ort
from support.paths import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("sh"), reason="the examples are for a POSIX shell")


@pytest.fixture
def pipelines():
    guide = (ROOT / "docs/ci.md").read_text(encoding="utf-8")
    return list(map(pytest.importorskip("yaml").safe_load, re.findall(r"```yaml\n(.*?)```", guide, re.DOTALL)))


def exit_code(folder, lines):
    """Of a build that is 6% slower than its base, which the drift between unpaired traces could explain."""
    for place, scale in ((folder, 1.06), (folder / "base", 1)):
        ort(place / "t.json", scale=scale)
        (place / "benchmark.py").write_text("import shutil, sys; shutil.copy('t.json', sys.argv[2])")
    environment = {key: value for key, value in os.environ.items() if not key.startswith("GITHUB_")}
    environment["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    script = "\n".join(line for line in lines if line.startswith("nntrace"))
    return subprocess.run(["sh", "-ec", script], cwd=folder, env=environment, capture_output=True).returncode


def test_pairs_fail_a_small_regression(tmp_path, pipelines):
    assert exit_code(tmp_path, (step.get("run", "") for step in pipelines[0]["jobs"]["budget"]["steps"])) == 1


def test_an_inconclusive_check_only_warns(tmp_path, pipelines):
    nntrace_cli.save_baseline(ort(tmp_path / "base.json"), tmp_path / "baseline.json")
    budget_file(tmp_path, 'max_increase = "3%"').rename(tmp_path / "nntrace.toml")
    job = pipelines[1]["performance"]
    assert exit_code(tmp_path, job["script"]) == job["allow_failure"]["exit_codes"]
    assert (tmp_path / job["artifacts"]["reports"]["junit"]).is_file()
