"""Repeats that are read on worker processes."""

import gc

import pytest

import nntrace_cli
from nntrace_cli import NntraceError
from nntrace_cli.inputs import read_ahead
from nntrace_cli.model.timeline import Timeline
from nntrace_cli.support.workers import Workers

from support.budgets import budget_file
from support.ort import repeats
from support.paths import SAMPLES


@pytest.fixture
def sent(monkeypatch):
    """The paths that went to a worker."""
    paths, call = [], Workers.call
    monkeypatch.setenv("NNTRACE_JOBS", "2")
    monkeypatch.setattr(Workers, "call", lambda self, work, path: paths.append(path) or call(self, work, path))
    return paths


def test_workers_give_the_answers_of_one_process(tmp_path, monkeypatch, sent):
    base, new = repeats(tmp_path / "base"), repeats(tmp_path / "new", scale=1.5)
    nntrace_cli.save_baseline(base, saved := tmp_path / "saved.json")
    budget, shown = budget_file(tmp_path, 'name = "*Conv*"\nmax_increase = "5%"', top="warmup = 2\n"), set()

    def answers():
        return (
            nntrace_cli.diff(base, new, progress=lambda name, *_: shown.add(name)).to_json(),
            nntrace_cli.check(new, budget, baseline=saved).to_json(),
            nntrace_cli.diff(SAMPLES / "openvino", SAMPLES / "openvino").to_json(),
        )

    alone = answers()
    assert not sent  # small files are not worth a worker
    monkeypatch.setattr(read_ahead, "_LEAST_WORK", 0)
    shown.clear()
    assert answers() == alone
    assert {*base.iterdir(), *new.iterdir(), saved} <= set(sent) and len(shown) == 12


def test_a_worker_names_the_first_bad_file(tmp_path, monkeypatch, sent):
    base, new = repeats(tmp_path / "base"), repeats(tmp_path / "new")
    for name in ("2.json", "3.json"):
        (new / name).write_text("no trace")
    monkeypatch.setattr(read_ahead, "_LEAST_WORK", 0)
    with pytest.raises(NntraceError, match=r"2\.json"):
        nntrace_cli.diff(base, new)
    assert new / "2.json" in sent


def test_a_timeline_is_freed_before_the_next_is_read(tmp_path):
    def alive():
        return sum(type(each) is Timeline for each in gc.get_objects())

    base, new, counts = repeats(tmp_path / "base", speeds=(1, 1)), repeats(tmp_path / "new", speeds=(1, 1)), []
    gc.collect()
    gc.disable()  # the command seldom collects
    try:
        before = alive()
        nntrace_cli.diff(base, new, progress=lambda *_: counts.append(alive()))
    finally:
        gc.enable()
    assert counts == [before] * 4
