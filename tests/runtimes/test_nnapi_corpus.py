"""Worked cases, a device capture, and simulations whose true times are known."""

import json
import runpy

import pytest

from support.cli import cli_json
from support.paths import ROOT
from support.seen import Seen, cells_of

SIMULATOR = runpy.run_path(str(ROOT / "benchmarks" / "simulate.py"))
ENCODINGS = ("txt", "json", "ftrace.pftrace", "trackevent.pftrace")


def misplaced(cells, truth):
    """The share of a run's time that is in the wrong cell."""
    return sum(abs(cells.get(cell, 0) - truth.get(cell, 0)) for cell in {*cells, *truth}) / 2 / sum(truth.values())


def simulate(mode, callers, seed):
    clients = [SIMULATOR["Client"](index, seed) for index in range(callers)]
    for each in clients:
        each.run(mode, 30)
    return clients, sorted((mark for each in clients for mark in each.marks), key=lambda mark: mark[0])


def test_worked_cases(shared):
    for name, expected in json.loads((shared / "cases/nnapi/expected.json").read_text()).items():
        seen = Seen(shared / "cases/nnapi" / name, unit=1)
        assert (seen.total, seen.latencies) == (expected["self_ns"], expected["inference_ns"]), name


def test_the_device_capture(shared):
    path = shared / "traces/public/nnapi/omr1.html"
    expected = json.loads(path.with_suffix(".expected.json").read_text())
    runs = cli_json("stats", path)["runs"]
    assert [
        {"name": run["name"], "wall_ns": run["wall_ns"], "self_ns": cells_of(run["layer_phase"])} for run in runs
    ] == expected["runs"]
    assert [each["dur_ns"] for each in cli_json("inferences", path)["inferences"]] == expected["inference_ns"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_mixed_modes(shared, encoding):
    truth = json.loads((shared / "traces/synthetic/nnapi_mixed.truth.json").read_text())
    seen, (run,) = Seen(shared / f"traces/synthetic/nnapi_mixed.{encoding}", unit=1), truth["runs"]
    assert (seen.total, seen.walls, seen.latencies) == (run["self_ns"], [run["wall_ns"]], run["inference_ns"])
    assert seen.stats["slice_count"] == truth["slices"]


def test_three_callers(shared):
    truth = json.loads((shared / "traces/synthetic/nnapi_three_callers.truth.json").read_text())["runs"]
    seen = Seen(shared / "traces/synthetic/nnapi_three_callers.txt", unit=1)
    assert seen.walls == [run["wall_ns"] for run in truth]
    assert max(misplaced(cells, run["self_ns"]) for cells, run in zip(seen.run_cells, truth, strict=True)) < 0.01


@pytest.mark.parametrize("mode", ["sync", "async", "cpu", "mixed"])
@pytest.mark.parametrize("callers", [2, 3, 5, 8])
def test_concurrent_callers(tmp_path, mode, callers):
    clients, marks = simulate(mode, callers, seed=callers)
    SIMULATOR["write_json"](tmp_path / "trace", marks)
    seen = Seen(tmp_path / "trace", unit=1)
    for each, run, cells in zip(clients, seen.runs, seen.run_cells, strict=True):
        assert [one["dur_ns"] for one in seen.inferences if one["model"] == run["name"]] == each.inferences
        assert sum(cells.values()) == run["wall_ns"] == each.now - each.start
        assert misplaced(cells, each.buckets) < 0.01


@pytest.mark.parametrize("callers", [1, 4])
def test_encodings_agree(tmp_path, callers):
    _, marks = simulate("mixed", callers, seed=7)
    answers = []
    for _, write in SIMULATOR["WRITERS"].values():
        write(tmp_path / "trace", marks)
        seen = Seen(tmp_path / "trace", unit=1)
        answers.append((seen.runs, seen.inferences, seen.table("events", "count", "self_ns", "total_ns")))
    assert all(each == answers[0] for each in answers)
