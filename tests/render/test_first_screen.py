"""What `stats` shows unasked, and what waits for an option."""

import pytest

from support.chrome import event, write_events
from support.cli import cli_json, run_cli
from support.ort import GPU, ort, short_ort
from support.paths import SAMPLES


def stats(*arguments):
    return run_cli("stats", *arguments, COLUMNS="200").stdout


def test_a_small_grid_is_a_sentence_and_a_lone_backend_a_clause(tmp_path):
    text = stats(short_ort(tmp_path / "t.json"))  # 5 inferences: 900 µs of operators and 100 µs of the runtime
    assert "cpu computation 4.50 ms (90%) and runtime execution 500 µs (10%)." in text
    assert "all on CPUExecutionProvider" in text
    assert "layer × phase" not in text
    assert "\nbackend" not in text


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--verbose", "Self time by layer × phase"),
        ("--verbose", "\nbackend"),
        ("--per-run", "Self time by layer × phase"),
        ("--total-times", "Total time by layer × phase"),
        ("--by=backend", "1 backend by self time"),
    ],
)
def test_a_table_that_is_asked_for_is_shown(tmp_path, option, words):
    assert words in stats(short_ort(tmp_path / "t.json"), option)


def test_a_second_backend_brings_both_tables_back(tmp_path):
    text = stats(ort(tmp_path / "t.json", backends={"/a/Conv": GPU}))
    assert "layer × phase" in text
    assert "\nbackend" in text
    assert "all on" not in text


def test_one_inference_has_no_percentiles(tmp_path):
    path = short_ort(tmp_path / "t.json", count=1)
    assert "Latency of model_run: 1.00 ms, in one inference of model." in stats(path)
    assert "p99" not in stats(path)
    assert "p99" in stats(path, "-v")
    assert "1 warm-up inference left out" in stats(path, "--warmup", 1)


def test_routine_info_waits_for_verbose_but_stays_in_json():
    trace = SAMPLES / "pytorch.json.gz"
    assert "summary_slices" not in run_cli("stats", trace).output
    assert "summary_slices" in run_cli("stats", trace, "-v").stderr
    assert "summary_slices" in [each["code"] for each in cli_json("stats", trace)["diagnostics"]]


def test_info_about_work_that_is_left_out_stays(tmp_path):
    step, stray = event(0, 100, "ProfilerStep#1", "user_annotation"), event(200, 300, "aten::mm", "cpu_op")
    path = write_events(tmp_path / "t.json", [step, event(10, 90, "aten::mm", "cpu_op"), stray])
    assert "info: outside_inferences" in run_cli("stats", path).stderr


@pytest.mark.parametrize("output_format", ["table", "json", "csv", "markdown"])
def test_verbose_goes_with_every_format(tmp_path, output_format):
    assert "conv" in stats(short_ort(tmp_path / "t.json"), "-v", "--format", output_format)
