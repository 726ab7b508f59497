"""What the report holds, read without a browser."""

import pytest

import nntrace_cli
from nntrace_cli import report

from support import internals
from support.chrome import counter, event, mark, write_events
from support.cli import run_process
from support.ort import CPU, GPU, model_run, node, short_ort
from support.page import Page
from support.paths import SAMPLES

USUAL = {"conv": 700, "relu": 290}  # with an overhead of 10 µs, 1 ms an inference
BUDGET = 'version = 1\nwarmup = 1\n[[budget]]\nstat = "max"\nmax = "2ms"\n[[budget]]\nstat = "p50"\nmax = "4ms"\n'


@pytest.fixture
def trace(tmp_path):
    """Inference 0 takes 5 ms, inference 7 takes 3 ms, and ten others 1 ms."""
    slow = {0: USUAL | {"conv": 4700}, 7: USUAL | {"conv": 2700}}
    return short_ort(tmp_path / "trace.json", lambda index: slow.get(index, USUAL), count=12, overhead=10)


@pytest.fixture
def budget(tmp_path):
    (tmp_path / "budget.toml").write_text(BUDGET)
    return tmp_path / "budget.toml"


@pytest.mark.parametrize("name", ["armnn_after.json", "armnn_report.txt", "armnn_stream.bin", "nnapi_simulated.txt"])
def test_every_row_of_stats_is_on_the_page(page_of, name):
    page = page_of(SAMPLES / name)
    rows = list(internals.text_rows(nntrace_cli.load(SAMPLES / name).stats()))
    assert rows
    for row in rows:
        assert row in [shown[: len(row)] for shown in page.rows]


def test_warm_up_and_outliers_are_marked(page_of, trace):
    page = page_of(trace, warmup=1)
    points = page.series("Latency over time")
    assert (points["warm-up"]["x"], points["warm-up"]["y"]) == ([0], [5])
    assert (points["outlier"]["x"], points["outlier"]["y"]) == ([7], [3])
    assert len({points[kind]["marker"]["symbol"] for kind in ("steady", "warm-up", "outlier")}) == 3
    counts = {kind: sum(bars["y"]) for kind, bars in page.series("Distribution").items()}
    assert counts == {"steady": 10, "warm-up": 1, "outlier": 1}
    assert "1.00 ms at the median and 3.00 ms at worst, over 11 inferences" in page.text


def test_the_split_and_the_timeline_hold_the_traces_times(page_of, trace):
    page = page_of(trace, warmup=1)
    split = page.series("Each inference by layer")
    assert (split["cpu"]["y"][7], split["runtime"]["y"][7]) == pytest.approx((2.99, 0.01))
    operators = page.series("Slowest: inference 7, 3.00 ms")["cpu"]
    assert operators["meta"]["labels"] == ["conv", "relu"]
    assert operators["base"] + operators["x"] == pytest.approx([0.005, 2.705, 2.7, 0.29])


def test_each_backend_has_a_lane(page_of, tmp_path):
    nodes = [node(5, 45, "a", "Conv", GPU), node(50, 90, "b", "Conv", CPU)]
    page = page_of(write_events(tmp_path / "two.json", [model_run(0, 100), *nodes]))
    lanes = page.chart("The only one")["layout"]["yaxis"]["ticktext"]
    assert [lane.split(" · ")[0] for lane in lanes] == ["1/1", "QNNExecutionProvider", "CPUExecutionProvider"]


def test_the_waterfall_adds_up_to_the_change(page_of, tmp_path):
    before = {f"op{each}": 100 for each in range(12)}
    after = dict.fromkeys(before, 101) | {"op3": 600, "op5": 40}
    base = short_ort(tmp_path / "base.json", before, count=20, overhead=10)
    page = page_of(short_ort(tmp_path / "new.json", after, count=20, overhead=10), baseline=base)
    figure = page.chart("From 1.21 ms to 1.66 ms")
    steps = dict(zip(figure["layout"]["yaxis"]["ticktext"], figure["data"][0]["x"], strict=True))
    assert [steps[name] for name in ("op3", "op5", "4 other operators", "latency")] == [500, -60, 4, 450]
    assert sum(steps.values()) == pytest.approx(2 * 450)
    assert "slower" in figure["layout"]["annotations"][0]["text"]


def test_a_budget_files_warm_up_applies_to_the_whole_page(page_of, trace, budget):
    page = page_of(trace, budget=budget)
    assert "over 11 inferences" in page.text
    assert [row[2:] for row in page.rows if row[:1] == ["fail"]] == [["3.00 ms", "≤ 2.00 ms", "-1.00 ms"]]
    assert page.chart("Headroom")["data"][0]["x"] == [-1, 3]
    assert "over 12 inferences" in page_of(trace, budget=budget, warmup=0).text


def test_a_budget_files_marker_applies_to_the_whole_page(page_of, tmp_path, budget):
    budget.write_text(f'inference_marker = "step"\n{BUDGET}')
    steps = write_events(tmp_path / "steps.json", [event(1000 * each, 1000 * each + 500, "step") for each in range(4)])
    assert "500 µs at worst, over 3 inferences" in page_of(steps, budget=budget, baseline=steps).text


@pytest.mark.parametrize("options", [{}, {"warmup": 1}, {"warmup": 5}])
def test_a_loaded_trace_takes_the_budget_files_settings(page_of, trace, budget, options):
    assert "over 11 inferences" in page_of(nntrace_cli.load(trace, **options), budget=budget).text


def test_a_trace_without_inferences_is_reported_by_name(page_of, tmp_path, trace, budget):
    plain = write_events(tmp_path / "plain.json", [event(0, 100, "outer"), event(10, 85, "inner")])
    page = page_of(plain, baseline=trace, budget=budget)
    assert "The name with most self time is inner, at 75%" in page.text
    assert "nothing to compare" in page.text
    assert "could not be judged" in page.text
    assert list(page.charts) == ["The whole trace"]


def test_a_trace_of_counters_alone(page_of, tmp_path):
    samples = [counter(ts, "heat", value=ts % 7) for ts in range(5000)]
    samples[1234]["args"]["value"] = 99
    page = page_of(write_events(tmp_path / "counters.json", samples))
    assert max(page.chart("heat")["data"][0]["y"]) == 99
    assert "of 5,000 samples" in page.text


@pytest.mark.parametrize(
    "events",
    [
        [event(5, 5, "step")],
        [event(5, 5, "step"), event(9, 9, "step")],
        [event(5, 7, "step"), event(9, 11, "step")],
        [mark("B", 1, "step")],
    ],
)
@pytest.mark.parametrize("options", [{}, {"inference_marker": "step"}])
def test_degenerate_traces(page_of, tmp_path, events, options):
    assert "Findings" in page_of(write_events(tmp_path / "odd.json", events), **options).text


def test_a_large_trace_is_summarised_and_keeps_its_peak(page_of, tmp_path):
    events = []
    for index in range(20_000):
        start = index * 1000
        events.append(event(start, start + (900 if index == 12_345 else 100), "step"))
        events.append(event(start, start + 50, f"{'long ' * 50}{index}"))
    events += [mark("X", 12_345_100 + each / 10, f"detail {each}", dur=0.05) for each in range(3000)]
    page = page_of(write_events(tmp_path / "large.json", events), inference_marker="step")
    assert (tmp_path / "report.html").stat().st_size < 12_000_000
    assert page.series("Latency over time")["outlier"]["x"] == [12_345]
    assert sum(sum(bars["y"]) for bars in page.series("Distribution").values()) == 20_000
    for said in ("of 20,000 inferences", "average of up to 200 inferences", "of 3,002 slices", "Top 10,000 of"):
        assert said in page.text


@pytest.mark.parametrize("victim", ["trace", "baseline", "budget"])
def test_the_output_never_replaces_an_input(tmp_path, trace, budget, victim):
    inputs = {"trace": trace, "baseline": short_ort(tmp_path / "base.json", USUAL, overhead=10), "budget": budget}
    before = inputs[victim].read_bytes()
    with pytest.raises(nntrace_cli.NntraceError, match="also an input"):
        report(output=inputs[victim], **inputs)
    assert inputs[victim].read_bytes() == before


def test_the_command_reads_a_pipe_once_and_exits_0_over_budget(tmp_path, trace, budget):
    output = tmp_path / "report.html"
    done = run_process(
        "report", "-", "--budget", budget, "--baseline", trace, "--noise", "3%", "-o", output, input=trace.read_bytes()
    )
    assert (done.returncode, done.stdout) == (0, b""), done.stderr
    text = Page(output).text
    assert "FAIL" in text
    assert str(tmp_path) not in text


def test_the_command_explains_a_missing_trace(tmp_path):
    done = run_process("report", tmp_path / "absent.json", "-o", tmp_path / "report.html", text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert not list(tmp_path.iterdir())
