"""Several files in one view, and one recording in several files."""

from pathlib import Path

import pytest

import nntrace_cli

from support.budgets import budget_file
from support.chrome import event, write_events
from support.cli import cli_json, run_cli
from support.ort import ort
from support.shaped import encoder, request, shaped


@pytest.fixture
def pipeline():
    ort(Path("pipeline/detect.json"), count=3, memory=7)
    shaped(Path("pipeline/speak.json"), request(50, 4))
    return "pipeline"


def counts(*arguments):
    return {row["model"]: row["count"] for row in cli_json("stats", *arguments)["latency"]}


def test_a_pipelines_models_stand_side_by_side(pipeline):
    assert (
        counts(pipeline) == counts("pipeline/*.json") == counts(*Path(pipeline).iterdir()) == {"detect": 3, "speak": 5}
    )
    assert (counts(pipeline, "--model", "speak"), counts(pipeline, "--stage", "decode")) == ({"model": 5}, {"model": 4})
    events = {row["name"]: row["count"] for row in cli_json("stats", pipeline)["events"]}
    assert (events["model_run"], events["/a/Conv_kernel_time"]) == (8, 3)
    assert [row["name"] for row in cli_json("counters", pipeline)["counters"]] == ["detect: memory value"]
    assert run_cli("report", pipeline, "-o", "report.html").exit_code == 0


def test_a_final_number_is_an_index_over_all_files(pipeline):
    result = cli_json("inferences", "pipeline/detect.json", "pipeline/speak.json", 3)
    assert (result["inferences"][0]["stage"], result["tree"][0]["dur_ns"]) == ("prefill", 5e6)
    slices = nntrace_cli.load(pipeline).slices
    runs = slices[slices["name"] == "model_run"]
    assert (runs["inference"].tolist(), runs["file"].nunique()) == (list(range(8)), 2)
    assert set(slices["name"][slices["parent"][slices["depth"] == 1]]) == {"model_run"}


def test_each_repeat_has_its_own_warm_up():
    assert counts(*(ort(Path(f"{name}.json"), count=5) for name in "ab"), "--warmup", 2) == {"model": 6}


def test_run_level_profiles_are_one_recording():
    for index, slower in enumerate([9, 1, 1, 9, 1, 1]):
        shaped(Path(f"runs/r_{index}.json"), [encoder(8, slower)], set_up=False)
    assert counts("runs", "--warmup", 2) == {"model": 4}
    result = nntrace_cli.check("runs", budget_file(Path(), 'stat = "p99"\nmax = "1ms"'), warmup=2)
    assert (result.status, result.trace_count, result.inference_count) == ("fail", 1, 4)


@pytest.mark.parametrize(("first_steps", "recordings"), [((12, 2), 1), ((2, 2), 2)])
def test_cycles_of_one_profiler_go_on_counting_and_repeats_do_not(first_steps, recordings):
    for name, first in zip("ab", first_steps, strict=True):
        steps = [event(100 * at, 100 * at + first, f"ProfilerStep#{first + at}", "user_annotation") for at in range(3)]
        write_events(Path(f"log/{name}.json"), steps)
    result = nntrace_cli.check("log", budget_file(Path(), 'stat = "first"\nmax = "1s"'))
    assert (result.trace_count, result.budgets["measured"][0]) == (recordings, 2000)
