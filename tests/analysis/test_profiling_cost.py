"""The finding that the profiler is much of the time."""

import pytest

import nntrace_cli

from support.chrome import event, write_events
from support.ort import ort
from support.paths import SAMPLES


def found(source, **options):
    stats = nntrace_cli.load(source, **options).stats()
    pairs = zip(stats.finding_details, stats.findings, strict=True)
    return [(each.figures, text) for each, text in pairs if each.code == "costly_profiling"]


def nodes(time):
    return {f"/n{at}/Add": time for at in range(50)}


def test_tiny_operators_are_noted_with_what_the_trace_holds(tmp_path):
    [(figures, text)] = found(ort(tmp_path / "t.json", nodes(8), overhead=100))
    assert figures == {"events": 50, "every_ns": 10_000, "options": []}
    assert "50 events, one every 10.0 µs" in text
    assert found(ort(tmp_path / "t.json", nodes(100))) == []


def test_only_counted_inferences_decide(tmp_path):
    path = ort(tmp_path / "t.json", lambda index: nodes(8 if index < 15 else 100))
    assert len(found(path)) == 1
    assert found(path, warmup=15) == found(path, warmup=20) == []


def test_of_several_files_only_the_model_with_tiny_operators_is_named(tmp_path):
    [(_, text)] = found([ort(tmp_path / "large.json"), ort(tmp_path / "tiny.json", nodes(8))])
    assert text.startswith("tiny: Profiling itself")


@pytest.mark.parametrize(("python_calls", "options"), [(0, []), (80, [["with_stack"]])])
def test_python_calls_name_the_option_that_records_them(tmp_path, python_calls, options):
    events = [event(0, 100, "ProfilerStep#1", "user_annotation"), event(90, 99, "aten::mm", "cpu_op")]
    events += [event(at + 1, at + 2, "model.py(3): f", "python_function") for at in range(python_calls)]
    assert [figures["options"] for figures, _ in found(write_events(tmp_path / "t.json", events))] == options


@pytest.mark.parametrize("name", ["distilgpt2.json.gz", "pytorch.json.gz", "onnxruntime_before.json.gz"])
def test_recordings_with_long_operators_say_nothing(name):
    assert found(SAMPLES / name) == []
