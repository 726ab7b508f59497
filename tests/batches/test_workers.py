"""Real processes: workers that die, parents that are killed, and a Dask cluster on loopback."""

import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pandas as pd
import psutil
import pytest

from nntrace_cli import NntraceError, batch

from support import internals
from support.cli import start_process
from support.moody import until
from support.ort import short_ort
from support.paths import ROOT, TESTS

ENVIRONMENT = os.environ | {"PYTHONPATH": os.pathsep.join([str(TESTS), str(ROOT)])}


@pytest.fixture
def farm(tmp_path):
    for position, name in enumerate(["a", "b", "c", "slow", "x", "y"]):
        short_ort(tmp_path / "farm" / f"{name}.json", {"conv": 100 + position})
    return tmp_path / "farm"


def expected_rows(farm, monkeypatch):
    internals.batch_in_this_process(monkeypatch)
    return batch(f"moody://{farm}", farm.with_name("expected.parquet")).rows


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_only_the_trace_that_kills_its_worker_is_blamed(farm, monkeypatch):
    short_ort(farm / "poison.json")
    result = batch(f"moody://{farm}", farm.with_name("t.parquet"), jobs=2)
    assert result.errors["trace"].tolist() == [f"moody://{farm.as_posix()}/poison.json"]
    assert "worker died" in result.errors["error"][0]
    assert (result.rows["part"] == "latency").sum() == 6
    assert result.rows[result.rows["error"].notna()]["fingerprint"].isna().all()  # so it is tried again


@pytest.mark.skipif(os.name != "posix", reason="it sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_stopped_run_leaves_no_worker_and_carries_on(farm, name, monkeypatch):
    table, script = farm.with_name("t.parquet"), farm.with_name("unguarded.py")
    script.write_text("import support.moody\nfrom nntrace_cli.cli.main import run\nrun()\n")
    (farm / ".hold").touch()
    command = [sys.executable, script, "batch", f"moody://{farm}", "-o", table, "--jobs", "1"]
    with start_process(command, env=ENVIRONMENT) as parent:
        until((farm / ".pid").exists)
        children = psutil.Process(parent.pid).children(recursive=True)
        (os.killpg if name == "SIGINT" else os.kill)(parent.pid, getattr(signal, name))  # Ctrl-C goes to the group
        until(lambda: not any(map(is_alive, children)))
        assert name == "SIGKILL" or (parent.wait(), parent.stderr.read()) == (130, b"")
    assert not table.exists()
    (farm / ".hold").unlink()
    expected = expected_rows(farm, monkeypatch)
    result = batch(f"moody://{farm}", table)
    assert result.unchanged >= 1  # the fourth trace is handed out only once another is in the journal
    pd.testing.assert_frame_equal(result.rows, expected)
    assert not list(table.parent.glob(".*"))


def test_dask_gives_the_same_table_even_if_a_worker_is_killed(farm, monkeypatch):
    distributed = pytest.importorskip("distributed")
    expected = expected_rows(farm, monkeypatch)
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "scheduler_port": 0}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, **options) as cluster, ThreadPoolExecutor(1) as thread:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--nthreads", "1"]
        command += ["--host", "127.0.0.1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        workers = [subprocess.Popen(command, env=ENVIRONMENT) for _ in range(2)]

        def run(name):
            return batch(f"moody://{farm}", farm.with_name(name), scheduler=cluster.scheduler_address).rows

        try:
            until(lambda: len(cluster.scheduler.workers) == 2)
            pd.testing.assert_frame_equal(run("calm.parquet"), expected)
            (farm / ".hold").touch()
            rows = thread.submit(run, "troubled.parquet")
            until((farm / ".pid").exists)
            psutil.Process(int((farm / ".pid").read_text())).kill()
            (farm / ".hold").unlink()
            pd.testing.assert_frame_equal(rows.result(), expected)
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_scheduler_that_does_not_answer(farm, monkeypatch):
    pytest.importorskip("distributed")
    internals.wait_for_schedulers(monkeypatch, 0.2)
    with socket.socket() as reserved, pytest.raises(NntraceError, match="no Dask scheduler answers"):
        reserved.bind(("127.0.0.1", 0))
        batch(farm, farm.with_name("t.csv"), scheduler=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")


def test_without_dask_the_extra_is_named(farm, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(NntraceError, match=r"nntrace\[dask\]"):
        batch(farm, farm.with_name("t.csv"), scheduler="never-dialled")
