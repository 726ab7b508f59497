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


@pytest.mark.skipif(not shutil.which("sh"), reason="the examples are for a POSIX shell")
def test_an_inconclusive_check_only_warns(tmp_path):
    yaml = pytest.importorskip("yaml")
    guide = (ROOT / "docs/ci.md").read_text(encoding="utf-8")
    github, gitlab = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", guide, re.DOTALL))
    nntrace_cli.save_baseline(ort(tmp_path / "base.json"), tmp_path / "baseline.json")
    ort(tmp_path / "runs/1.json", scale=1.15)
    budget_file(tmp_path, 'max_increase = "10%"').rename(tmp_path / "nntrace.toml")
    environment = {key: value for key, value in os.environ.items() if not key.startswith("GITHUB_")}
    environment["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]

    def exit_code(lines):
        (line,) = [line for line in lines if line.startswith("nntrace")]
        return subprocess.run(["sh", "-ec", line], cwd=tmp_path, env=environment, capture_output=True).returncode

    job = gitlab["performance"]
    assert exit_code(job["script"]) == job["allow_failure"]["exit_codes"]
    assert (tmp_path / job["artifacts"]["reports"]["junit"]).is_file()
    assert exit_code(step.get("run", "") for step in github["jobs"]["budget"]["steps"]) == 0
