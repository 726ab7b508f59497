import io
import json
import random
import runpy
from pathlib import Path

import pandas as pd
import pytest

from nntrace_cli import NntraceError, batch, diff, trend

from support import internals
from support.cli import run_cli
from support.ort import short_ort
from support.paths import DATA, ROOT, SAMPLES

USUAL = {"a": 400, "b": 300, "c": 200, "d": 150, "small": 40}


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    internals.batch_in_this_process(monkeypatch)


def steps_of(stretches, repeats=1, machine=0.05, nightly=0.0, seed=0, noise=None):
    """Each stretch is a number of builds, and the times that differ from the usual ones in them."""
    draw, builds = random.Random(seed).lognormvariate, []
    for count, changed in stretches:
        for _ in range(count):
            builds.append([])
            night = draw(0, nightly)
            for _ in range(repeats):
                speed = night * draw(0, machine)
                times = {name: time * 1000 * speed * draw(0, 0.01) for name, time in (USUAL | changed).items() if time}
                builds[-1].append(internals.made_up_figures(times, error=0.01))
    return internals.steps(builds, noise)


@pytest.mark.parametrize(
    ("stretches", "expected"),
    [
        ([(1, {})], []),
        ([(300, {})], []),
        ([(1, {}), (1, {"a": 1600})], [(1, "a slower")]),
        ([(10, {}), (1, {"a": 800})], [(10, "a slower")]),
        ([(10, {}), (2, {"a": 800})], [(10, "a slower")]),
        ([(10, {}), (10, {"small": 50})], [(10, "small slower")]),  # 1% of latency, under 5% of noise
        ([(10, {}), (10, {"extra": 100})], [(10, "extra added")]),
        ([(40, {}), (5, {"b": 450}), (40, {})], [(40, "b slower"), (45, "b faster")]),
        ([(12, {}), (1, {"b": 900}), (12, {})], [(12, "b slower"), (13, "b faster")]),
        ([(8, {}), (8, {"a": 600}), (8, {"a": 600, "c": 100})], [(8, "a slower"), (16, "c faster")]),
        ([(8, {}), (8, {"a": 600}), (8, {"a": 900})], [(8, "a slower"), (16, "a slower")]),
    ],
)
def test_planted_steps(stretches, expected):
    assert steps_of(stretches) == expected


def test_everything_slowing_together_is_a_step():
    assert [step[0] for step in steps_of([(10, {}), (10, {name: 1.4 * time for name, time in USUAL.items()})])] == [10]


def test_everything_doubling_at_the_newest_build_of_a_quiet_history():
    doubled = {name: 2 * time for name, time in USUAL.items()}
    assert [step[0] for step in steps_of([(20, {}), (1, doubled)], machine=0.02)] == [20]


def test_stated_noise_lets_a_small_step_show_at_once():
    stretches = [(4, {}), (1, {name: 1.15 * time for name, time in USUAL.items()})]
    assert steps_of(stretches, machine=0.005) == []
    assert [step[0] for step in steps_of(stretches, machine=0.005, noise=0.03)] == [4]


def test_repeats_sharpen_the_newest_build():
    assert steps_of([(6, {}), (1, {"a": 480})], repeats=6) == [(6, "a slower")]


def test_noise_that_a_builds_traces_share_is_not_a_step():
    assert sum(bool(steps_of([(15, {})], 5, machine=0.01, nightly=0.1, seed=seed)) for seed in range(60)) <= 3


@pytest.mark.parametrize("shape", [(5, 5, 1), (19, 1, 1), (4, 2, 3)])
def test_rates_on_recorded_traces(shared, shape):
    script = runpy.run_path(str(ROOT / "benchmarks" / "trend_rates.py"))
    base, slow = (script["figures"](shared / "traces/recorded/ort_calibration/set_a" / each) for each in ("b*", "s*"))
    false, found, _ = script["rates"](base, slow, "/block.2/dw/Clip_output_0_nchwc", shape, 40)
    assert false <= 0.05
    assert found >= 0.9


@pytest.fixture
def table():
    """Device `fast` doubles operator a at build 10; `<slow>` takes three times as long throughout."""
    for build in range(6, 14):
        for device, scale in (("fast", 1), ("<slow>", 3)):
            times = USUAL | ({"a": 800} if device == "fast" and build >= 10 else {})
            operators = {name: time * scale for name, time in times.items()}
            path = short_ort(Path(f"farm{scale}/build={build}/commit=c{build}/t.json"), operators)
            batch(path, "t.csv", labels={"device": device})
    return "t.csv"


def test_devices_are_kept_apart_and_builds_are_in_natural_order(table):
    result = trend(table)
    assert result.by == ["device"]
    assert result.points["build"].tolist() == [str(build) for build in range(6, 14)] * 2
    step = result.steps[["title", "build", "previous_build", "cause", "delta_ns", "note"]].to_numpy().tolist()
    assert step == [["model device=fast", "10", "9", "a", 400_000, "commit went from c9 to c10"]]
    same = diff("farm1/build=?", "farm1/build=1?")
    assert result.steps["ratio"][0] == same.latency["ratio"][0]
    assert any("device were pooled" in each for each in trend(table, by="commit").remarks)
    assert trend(table, pool="device").series["traces"].tolist() == [16]


def test_models_are_never_pooled_and_what_is_left_out_is_said(table):
    Path("bad.json").write_text("nonsense")
    batch([SAMPLES / "armnn_before.json", "bad.json"], table, labels={"build": 13, "device": "fast"})
    batch(short_ort(Path("unlabelled.json")), table)
    result = trend(table, by="device")
    assert result.series["traces"].tolist() == [8, 8, 1]
    assert "bad.json" in result.remarks[0]
    assert "unlabelled.json" in result.remarks[1]
    assert len(trend(table, model="network*").series) == 1


def test_the_command_in_each_format(table):
    def run(*arguments):
        result = run_cli("trend", table, "--over", "build", "--by", "device", *arguments)
        assert result.exit_code == 0, result.output
        return result.stdout

    assert run().startswith("model device=fast stepped at build 10: a got slower by 400 µs (+100%)")
    assert "▁▁▁▁████" in run("--format", "markdown", "-o", "plots.html")
    assert [each["build"] for each in json.loads(run("--format", "json"))["steps"]] == ["10"]
    rows = pd.read_csv(io.StringIO(run("--format", "csv")))
    assert (len(rows), rows.dropna()[["device", "build", "cause"]].to_numpy().tolist()) == (16, [["fast", 10, "a"]])
    page = Path("plots.html").read_text("utf-8")
    assert "&lt;slow&gt;" in page
    assert "<slow>" not in page
    assert "no step" in trend(table, threshold="500%").to_text().lower()
    assert trend(table, threshold="500%").to_csv().count("\n") == 17


def test_mistakes_are_explained():
    table = DATA / "batch_v1.csv"
    for call, message in (
        (lambda: trend(table, "night"), "no label 'night'. Its labels are build"),
        (lambda: trend(table, by="build"), "only one of"),
        (lambda: trend(table, model="other"), "no model matches"),
        (lambda: trend("absent.parquet"), "Check the path"),
        (lambda: trend(table).write_html("t.csv"), "web page"),
    ):
        with pytest.raises(NntraceError, match=message):
            call()
