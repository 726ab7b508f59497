import json

import pytest
from junitparser import Error, Failure, JUnitXml, Skipped
from markdown_it import MarkdownIt

import nntrace_cli

from support.budgets import budget_file
from support.cli import run_cli
from support.nnapi import nnapi
from support.ort import CPU, GPU, TIMES, ort, repeats
from support.paths import DATA


@pytest.fixture
def trace(tmp_path):
    return ort(tmp_path / "trace.json", memory=1000)


@pytest.fixture
def judged(trace, tmp_path):
    def first_row(budget, traces=trace, **rest):
        return nntrace_cli.check(traces, budget_file(tmp_path, budget), **rest).budgets.iloc[0]

    return first_row


@pytest.mark.parametrize(
    ("selector", "figure", "at", "under"),
    [
        ("", 2e6, '"2ms"', '"1.999ms"'),
        ('model = "*"\nstat = "p99.9"', 2e6, '"2 MS"', '"1999µs"'),
        ('stat = "total"', 40e6, '"0.04s"', '"39 ms"'),
        ('stat = "count"', 20, "20", "19"),
        ('layer = "CPU"', 95, '"95 %"', '"94.9%"'),
        ('phase = "compilation"', 20e6, '"20ms"', '"19ms"'),
        ('phase = "execution"\nstat = "first"', 2e6, '"2000us"', '"1ms"'),
        ('name = "*Conv*"', 1.1e6, '"1100μs"', '"1ms"'),
        ('operator = "/c/*"', 20, '"20%"', '"19%"'),
        ('op_type = "conv"\nstat = "count"', 40, "40", "39"),
        ('backend = "CPU"\nstat = "avg"', 1.9e6, '"1.9ms"', '"1.8ms"'),
        ('counter = "memory"\nstat = "max"', 1000, "1000", "999"),
    ],
)
def test_a_figure_at_its_limit_passes(judged, selector, figure, at, under):
    row = judged(f"{selector}\nmax = {at}")
    assert (row["measured"], row["status"], row["headroom"]) == (figure, "pass", 0)
    assert judged(f"{selector}\nmax = {under}")["status"] == "fail"


SELECTORS = [
    "",
    'name = "model_run"',
    'layer = "cpu"',
    'phase = "execution"',
    'name = "*Conv*"',
    'operator = "/a/Conv"',
    'op_type = "Conv"',
]


@pytest.mark.parametrize("selector", [*SELECTORS, 'backend = "cpu"', 'model = "*"', 'counter = "memory"'])
@pytest.mark.parametrize(
    ("scale", "noise", "code"), [(1.08, None, 0), (1.1, None, 0), (1.12, None, 3), (1.12, "3%", 1), (1.12, "20%", 3)]
)
def test_max_increase(trace, tmp_path, selector, scale, noise, code):
    new = ort(tmp_path / "new.json", scale=scale, memory=round(1000 * scale))
    budget = budget_file(tmp_path, f'{selector}\nmax_increase = "10%"')
    assert nntrace_cli.check(new, budget, baseline=trace, noise=noise).exit_code == code


@pytest.mark.parametrize("selector", SELECTORS)
def test_a_failure_names_its_cause(judged, trace, tmp_path, selector):
    new = ort(tmp_path / "new.json", TIMES | {"/a/Conv": 1000})
    row = judged(f'{selector}\nmax_increase = "10%"', new, baseline=trace)
    assert row["status"] == "fail"
    assert "/a/Conv got slower by 400 µs" in row["message"]


def test_repeats(judged, tmp_path):
    base = repeats(tmp_path / "base")
    slower = repeats(tmp_path / "new", scale=1.15, compile_us=40_000)
    assert judged('max_increase = "10%"', slower, baseline=base)["status"] == "fail"
    assert judged('phase = "compilation"\nmax_increase = "10%"', slower, baseline=base)["status"] == "fail"
    traces = [ort(tmp_path / f"{scale}.json", scale=scale) for scale in (1, 2, 9)]
    assert judged('max = "5ms"', traces)["measured"] == 4e6


@pytest.mark.parametrize(
    ("budget", "cause"),
    [
        ('maxx = "1s"', "Did you mean 'max'"),
        ('max = "12mss"', "unknown unit"),
        ("max = 12", "no unit"),
        ('max = "1,5ms"', "decimal point"),
        ("max = nan", "cannot read"),
        ('stat = "p90"', "no limit"),
        ('stat = "p900"\nmax = "1s"', "no stat"),
        ('max = "50%"', "needs a part"),
        ('layer = "ipx"\nmax = "1s"', "Did you mean 'ipc'"),
        ('layer = "ipc"\nmax = "5%"', "does not record"),
        ('layer = "ipc"\nstat = "count"\nmax = 0', "does not record"),
        ('operator = "/a/Cnov"\nmax = "1s"', "Did you mean '/a/Conv'"),
        ('operator = "/a/Cnov"\nstat = "count"\nmax = 0', "Did you mean '/a/Conv'"),
        ('op_type = "Cnov"\nstat = "count"\nmax = 0', "Did you mean 'Conv'"),
        ('op_type = "Softmax"\nmax = "1s"', "no op_type"),
        ('backend = "cpuu"\nstat = "count"\nmax = 0', "no backend"),
        ('name = "model_rn"\nmax = "1s"', "Did you mean 'model_run'"),
        ('model = "other"\nmax = "1s"', "no model"),
        ('counter = "memroy"\nmax = 1', "Did you mean 'memory"),
        ('counter = "memory"\nmax = "1s"', "plain number"),
        ('max_increase = "10%"', "--baseline"),
    ],
)
def test_it_never_passes_by_accident(trace, tmp_path, budget, cause):
    result = run_cli("check", trace, "--budget", budget_file(tmp_path, budget))
    assert result.exit_code == 2
    assert cause in result.stderr


def test_lost_data_no_budgets_and_only_warm_up(trace, tmp_path):
    assert "no [[budget]]" in run_cli("check", trace, "--budget", budget_file(tmp_path, top="warmup = 1")).stderr
    assert (
        "are warm-up"
        in run_cli("check", trace, "--budget", budget_file(tmp_path, 'max = "1s"', top="warmup=20")).stderr
    )
    cut, budget = tmp_path / "cut.json", budget_file(tmp_path, 'max = "1s"', 'max_increase = "90%"')
    cut.write_bytes(trace.read_bytes()[:-40])
    for new, base in ((cut, trace), (trace, cut)):
        result = run_cli("check", new, "--budget", budget, "--baseline", base)
        assert result.exit_code == 2
        assert "data was lost" in result.stderr


def test_a_count_forbids_a_fall_back(judged, tmp_path):
    on_gpu, budget = dict.fromkeys(TIMES, GPU), 'backend = "cpu"\nstat = "count"\nmax = 0'
    assert judged(budget, ort(tmp_path / "gpu.json", backends=on_gpu))["status"] == "pass"
    assert judged(budget, nnapi(tmp_path / "nnapi.json"))["status"] == "pass"
    row = judged(budget, ort(tmp_path / "mixed.json", backends=on_gpu | {"/d/Relu": CPU}))
    assert (row["status"], row["measured"]) == ("fail", 20)
    assert "/d/Relu" in row["message"]
    assert judged('op_type = "Softmax"\nstat = "count"\nmax = 0')["status"] == "pass"


def test_a_missing_model_is_an_error(judged, tmp_path):
    both, x, y = (nnapi(tmp_path / f"{models}.json", models) for models in ("xy", "x", "y"))
    for traces in ([both, x], [x, both]):
        assert "no figure for y" in judged('max = "1s"', traces)["message"]
        assert judged('model = "y"\nmax = "1s"', traces)["status"] == "error"
        assert judged('model = "x"\nmax = "1s"', traces)["status"] == "pass"
    assert judged('max = "1s"', [x, y])["status"] == "pass"  # no repeats of each other
    assert judged('max_increase = "10%"', x, baseline=both)["status"] == "error"
    assert judged('max_increase = "10%"', both, baseline=x)["status"] == "error"
    assert judged('model = "x"\nmax_increase = "10%"', x, baseline=both)["status"] == "pass"


PASS, FAIL, DOUBT, ERROR = 'max = "1s"', 'max = "1ms"', 'max_increase = "5%"', 'layer = "ipc"\nmax = "1s"'


@pytest.mark.parametrize(
    ("budgets", "code"), [([PASS], 0), ([PASS, DOUBT], 3), ([DOUBT, FAIL, PASS], 1), ([FAIL, ERROR, DOUBT], 2)]
)
def test_precedence_of_exit_codes(trace, tmp_path, budgets, code):
    new = ort(tmp_path / "new.json", scale=1.1)
    result = run_cli("check", new, "--baseline", trace, "--budget", budget_file(tmp_path, *budgets), "--format", "json")
    assert result.exit_code == code
    assert len(json.loads(result.stdout)["budgets"]) == len(budgets)


def test_junit_is_read_back(trace, tmp_path):
    new, report = ort(tmp_path / "new.json", scale=1.1), tmp_path / "junit.xml"
    budget = budget_file(tmp_path, PASS, FAIL, DOUBT, ERROR)
    run_cli("check", new, "--baseline", trace, "--budget", budget, "--junit", report)
    (suite,) = JUnitXml.fromfile(str(report))
    assert (suite.tests, suite.failures, suite.errors, suite.skipped) == (4, 1, 1, 1)
    assert [list(map(type, case.result)) for case in suite] == [[], [Failure], [Skipped], [Error]]
    assert len({case.name for case in suite}) == 4


def test_a_check_that_cannot_run_leaves_no_passing_junit(trace, tmp_path):
    budget, report, content = budget_file(tmp_path, PASS), tmp_path / "junit.xml", trace.read_bytes()
    assert run_cli("check", trace, "--budget", budget, "--junit", report).exit_code == 0
    assert run_cli("check", tmp_path / "gone.json", "--budget", budget, "--junit", report).exit_code == 2
    ((case,),) = JUnitXml.fromfile(str(report))
    assert isinstance(case.result[0], Error) and "gone.json" in case.result[0].message
    for each in (budget, tmp_path / "gone.toml"):
        assert run_cli("check", trace, "--budget", each, "--junit", trace).exit_code == 2
        assert trace.read_bytes() == content


def test_hostile_names_in_ci_output(tmp_path):
    name = "<b>]]>&|\x00%0A\n::set-env::x ##[error]/Mul"
    trace, summary, report = ort(tmp_path / "t.json", {name: 5000}), tmp_path / "summary.md", tmp_path / "junit.xml"
    arguments = ("check", trace, "--budget", budget_file(tmp_path, FAIL), "--junit", report)
    text = run_cli(*arguments, GITHUB_ACTIONS="true", GITHUB_STEP_SUMMARY=str(summary)).stdout
    (command,) = [line for line in text.splitlines() if line.lstrip().startswith("::")]
    assert command.startswith("::error ") and "%250A" in command and "##[" not in text
    assert "<b>" not in MarkdownIt().enable("table").render(summary.read_text(encoding="utf-8"))
    ((case,),) = JUnitXml.fromfile(str(report))
    assert "<b>]]>&|" in case.result[0].message


def test_default_files_as_windows_saves_them(trace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_cli("check", trace).exit_code == 2
    (tmp_path / "pyproject.toml").write_text(f"[[tool.nntrace.budget]]\n{FAIL}\n")
    assert run_cli("check", trace).exit_code == 1
    (tmp_path / "nntrace.toml").write_bytes('\ufeff[[budget]]\r\nmax = "2500 µs"\r\n'.encode())
    assert run_cli("check", trace).exit_code == 0


@pytest.mark.parametrize("baseline", ["baseline_v1.json", "baseline_v2.json"])
def test_stored_files_keep_opening(tmp_path, baseline):
    """The baseline is of `ort(count=5, memory=1000)`."""
    new = ort(tmp_path / "new.json", TIMES | {"/a/Conv": 1200}, count=5, memory=1000)
    rows = nntrace_cli.check(new, DATA / "budget_v1.toml", baseline=DATA / baseline).budgets
    assert rows["measured"].tolist() == [2.6e6, 100, pytest.approx(600 / 11), 0]
    assert rows["status"].tolist() == ["pass", "fail", "fail", "pass"]
    by_name = budget_file(tmp_path, 'name = "/?/*"\nmax = "1s"', 'name = "*Conv*"\nmax_increase = "1s"')
    assert nntrace_cli.check(new, by_name, baseline=DATA / baseline).budgets["measured"].tolist() == [2.5e6, 600e3]


def test_a_pattern_takes_in_subphases_as_the_name_does(judged):
    assert [judged(f'phase = "{phase}"\nmax = "1s"')["measured"] for phase in ("execution", "exec*")] == [2e6, 2e6]
