"""Which inferences and traces a limit is held to."""

import gzip
import json
from pathlib import Path

import pytest

from support.atrace import systrace
from support.chrome import counter, event, write_events
from support.cli import run_cli
from support.ort import GPU, TIMES, model_run, node, ort, repeats
from support.runtimes import recording
from support.threads import APP

INFERENCE = "nntrace:application:execution:inference"
TEN_PERCENT = 'max_increase = "10%"'


def rows(result):
    return json.loads(result.stdout)["budgets"]


def test_a_median_says_how_many_traces_are_over(check):
    for index, scale in enumerate([1, 1, 1, 1, 5, 6]):
        ort(Path(f"runs/{index}.json"), scale=scale)
    result = check("runs", 'max = "3ms"', 'stat = "min"; max = "3ms"', more=["--format", "json"])
    assert [(row["status"], row["measured"]) for row in rows(result)] == [("pass", 2e6), ("fail", 12e6)]
    assert "2 of the 6 traces break the limit" in rows(result)[0]["message"]
    assert (json.loads(result.stdout)["trace_count"], json.loads(result.stdout)["inference_count"]) == (6, 120)


def test_a_fall_back_in_one_repeat(check):
    for index in range(5):
        ort(Path(f"runs/{index}.json"), backends=dict.fromkeys(list(TIMES)[index == 3 :], GPU))
    (row,) = rows(check("runs", 'backend = "cpu"; stat = "count"; max = 0', more=["--format", "json"]))
    assert (row["status"], row["measured"]) == ("fail", 20)


def test_absence_falls_short_of_a_least_amount(check):
    trace = ort(Path("t.json"), lambda index: TIMES | {"/f/Gather": 500} if index % 4 == 0 else TIMES)
    bounds = ['op_type = "Gather"; max = "1ms"', 'op_type = "Gather"; min = "1us"']
    assert [row["measured"] for row in rows(check(trace, *bounds, more=["--format", "json"]))] == [500e3, 0]


def test_running_more_often_is_an_increase(check):
    base, new = (
        ort(
            Path(f"{every}.json"),
            lambda at, every=every: TIMES | {"/f/Pad": 500} if at % every == 0 else TIMES,
            count=80,
        )
        for every in (8, 1)
    )
    (row,) = rows(check(new, f'op_type = "Pad"; {TEN_PERCENT}', baseline=base, more=["--format", "json"]))
    assert row["measured"] == pytest.approx(700)


def compiling(path, which):
    events = []
    for index in range(40):
        start = index * 100_000
        events.append(event(start, start + (51_000 if index in which else 1000), "m", INFERENCE))
        events += [event(start, start + 50_000, "jit", "nntrace:runtime:compilation")] * (index in which)
    return write_events(Path(path), events)


@pytest.mark.parametrize(("which", "code"), [({0}, 0), ({0, 1, 2}, 0), ({0, 39}, 1), ({1}, 1), (range(36), 2)])
def test_only_a_short_leading_stretch_is_warm_up(check, which, code):
    assert check(compiling("t.json", which), 'stat = "max"; max = "2ms"').exit_code == code


def test_a_long_warm_up_can_be_stated(check):
    assert check(compiling("t.json", range(36)), 'stat = "max"; max = "2ms"', top="warmup = 36").exit_code == 0


@pytest.mark.parametrize("runtime", ["onnxruntime", "tflite", "onert"])
@pytest.mark.parametrize(("time", "code"), [(900, 0), (1900, 0), (2100, 2)])
def test_a_cut_inference_is_ordinary_until_it_is_over_the_limit(check, runtime, time, code):
    trace = recording(runtime, Path("t"), [[("Conv", 1000)]] * 5 + [[("Conv", time)]], is_cut=True)
    assert check(trace, 'stat = "max"; max = "2ms"').exit_code == code


@pytest.mark.parametrize("duration", [-1, 0])
@pytest.mark.parametrize(("name", "code"), [("model_run", "lost_inference"), ("a_kernel_time", "lost_operator")])
def test_a_missing_duration_is_loss(check, duration, name, code):
    events = [each for at in range(0, 900, 100) for each in (model_run(at, at + 90), node(at + 5, at + 80, "a"))]
    [each for each in events if each["name"] == name][4]["dur"] = duration
    result = check(write_events(Path("t.json"), events), 'max = "1s"')
    is_only_quick = (name, duration) == ("a_kernel_time", 0)
    assert (result.exit_code, code in result.stdout) == ((0, False) if is_only_quick else (2, True))


@pytest.mark.parametrize("runtime", ["onnxruntime", "tflite"])
def test_a_second_trace_in_a_file(check, runtime):
    quick, slow = (recording(runtime, Path("t"), [[("Conv", time)]] * 9).read_bytes() for time in (100, 9000))
    Path("both").write_bytes(quick + slow)
    assert check("both", 'stat = "max"; max = "1ms"').exit_code in (1, 2)


def test_a_backend_may_hide_where_no_operator_is_marked(check):
    def trace(delegated):
        slices = [(0, 1000, "Invoke@0/0"), (0, delegated, "TfLiteHexagonDelegate@7/0")]
        Path("t.txt").write_bytes(systrace({APP: slices}))
        return "t.txt"

    assert [check(trace(time), 'backend = "cpu"; stat = "count"; max = 0').exit_code for time in (990, 500)] == [0, 2]


def test_the_time_to_queue_a_kernel_is_not_its_time(check):
    trace = recording("armnn", Path("t.txt"), [[("Conv", 100)]] * 5)
    trace.write_text(trace.read_text().replace("CpuRef", "GpuAcc").replace("RefConv", " ClConv"))
    budgets = 'max = "1s"', 'backend = "GpuAcc"; max = "1s"', 'backend = "GpuAcc"; stat = "count"; max = 5'
    assert [row["status"] for row in rows(check(trace, *budgets, more=["--format", "json"]))] == [
        "pass",
        "error",
        "pass",
    ]


def test_a_counter_with_dropped_samples_is_not_judged(check):
    samples = [counter(time, "memory", value=value) for time, value in enumerate([1, 1e300, 2])]
    assert check(write_events(Path("t.json"), samples), 'counter = "memory"; stat = "max"; max = 5').exit_code == 2


@pytest.mark.parametrize(("scale", "code"), [(1.05, 0), (1.5, 3), (2.5, 1), (10, 1)])
def test_noise_has_a_ceiling(check, scale, code):
    base, new = ort(Path("base.json")), ort(Path("new.json"), scale=scale)
    assert check(new, TEN_PERCENT, baseline=base).exit_code == code
    assert run_cli("diff", base, new, "--fail-on-regression").exit_code == (code == 1)


def test_a_stalled_machine_stays_under_the_ceiling(check):
    """Each inference is interrupted for 8 ms, in another operator each time."""
    names = list(TIMES)
    stalled = ort(Path("new.json"), lambda at: TIMES | {names[at % 5]: TIMES[names[at % 5]] + 8000}, count=40)
    assert check(stalled, TEN_PERCENT, baseline=repeats(Path("base"), speeds=[1])).exit_code == 3


def test_what_failed_comes_first(check):
    budgets = 'title = "easy"; max = "1s"', 'title = "near"; max = "1.9ms"', 'title = "far"; max = "1ms"'
    lines = check(ort(Path("t.json")), *budgets).stdout.splitlines()
    assert lines[0] == "FAIL: of 3 budgets, 2 exceeded: far and near."
    assert [line.split()[1] for line in lines if line.startswith(("pass", "fail"))] == ["far", "near", "easy"]


def test_most_is_said_only_of_most(check):
    even = ort(Path("even.json"), {f"/{index}/Conv": 100 for index in range(20)})
    assert "Most of it" not in check(even, 'op_type = "Conv"; max = "1ms"').stdout
    uneven = ort(Path("uneven.json"), {"/a/Conv": 1500, "/b/Conv": 100})
    assert "Most of it is /a/Conv" in check(uneven, 'op_type = "Conv"; max = "1ms"').stdout


def test_too_many_calls_are_explained_by_their_type(check):
    nodes = {f"/{index}/Transpose": 10 for index in range(9)} | {"/a/Conv": 500}
    output = check(ort(Path("t.json"), nodes), 'backend = "cpu"; figure = "calls"; max = 3').stdout
    assert "Most of it is Transpose (9)." in output


def test_github_gets_ten_annotations_with_the_worst_first():
    Path("nntrace.toml").write_text("".join(f'[[budget]]\ntitle = "b{n}"\nmax = "{n}us"\n' for n in range(15, 0, -1)))
    printed = run_cli("check", ort(Path("t.json")), GITHUB_ACTIONS="true").output
    annotations = [line for line in printed.splitlines() if line.startswith("::")]
    assert len(annotations) == 10
    assert ("::b1: " in annotations[0], "::6 more: b10, " in annotations[9]) == (True, True)


@pytest.mark.parametrize("format_name", ["table", "markdown"])
def test_no_name_starts_a_workflow_command(check, format_name):
    result = check(
        ort(Path("t.json")), 'title = "::error::x\\n::stop-commands::y"; max = "1us"', more=["--format", format_name]
    )
    assert not [line for line in result.output.splitlines() if line.lstrip().startswith("::")]


def unmarked(path, lost, slow=()):
    """Twenty inferences of 100 µs, or 5 ms if `slow`. Those that are `lost` keep only their operator."""
    events, now = [], 0
    for index in range(20):
        end = now + (5000 if index in slow else 100)
        events += [node(now + 5, end - 5, "a"), *([] if index in lost else [model_run(now, end)])]
        now = end + 10
    return write_events(Path(path), events)


@pytest.mark.parametrize(
    ("lost", "slow", "code"), [([0], [], 0), ([19], [], 0), ([19], [19], 2), ([0], [0], 2), ([7], [], 2)]
)
def test_operators_without_their_inference(check, lost, slow, code):
    assert check(unmarked("t.json", lost, slow), 'stat = "max"; max = "1ms"').exit_code == code


@pytest.mark.parametrize(("name", "time", "codes"), [("quick", 9000, [2, 0]), ("slow", 9000, [0, 0])])
def test_a_cut_inference_counts_for_its_own_model(check, name, time, codes):
    events = [
        event(20_000 * at, 20_000 * at + [100, 10_000][at % 2], ["quick", "slow"][at % 2], INFERENCE) for at in range(8)
    ]
    events += [event(200_000, 199_999, name, INFERENCE), counter(200_000 + time, "clock", value=1)]
    trace = write_events(Path("t.json"), events)
    assert [
        check(trace, f'model = "{each}"; max = "{most}ms"').exit_code for each, most in (("quick", 1), ("slow", 20))
    ] == codes


def test_a_rare_fall_back_that_grows_less_rare(check):
    base, new = (
        ort(
            Path(f"{often}.json"),
            lambda at, often=often: TIMES | {"/f/Pad": 500} if at % 10 < often else TIMES,
            count=30,
        )
        for often in (1, 4)
    )
    budgets = 'op_type = "Pad"; stat = "count"; max_increase = 0', f'op_type = "Pad"; stat = "total"; {TEN_PERCENT}'
    judged = rows(check(new, *budgets, baseline=base, more=["--format", "json"]))
    assert [(row["status"], row["measured"]) for row in judged] == [
        ("fail", pytest.approx(0.3)),
        ("fail", pytest.approx(300)),
    ]


def test_a_slow_first_inference_weighs_the_same_in_a_shorter_recording(check):
    base, new = (
        ort(Path(f"{count}.json"), lambda at: {"a": 30_000 if at == 0 else 1000}, count=count) for count in (200, 20)
    )
    assert check(new, f'stat = "total"; {TEN_PERCENT}', baseline=base).exit_code == 0


def test_a_few_good_inferences_excuse_nothing(check):
    new = ort(Path("new.json"), lambda at: {name: time * (1 if at < 4 else 10) for name, time in TIMES.items()})
    assert check(new, TEN_PERCENT, baseline=ort(Path("base.json"))).exit_code == 1


@pytest.mark.parametrize("packed", [0, 1])
def test_a_second_trace_of_which_one_is_compressed(check, packed):
    traces = [ort(Path("t.json"), scale=scale).read_bytes() for scale in (1, 10)]
    traces[packed] = gzip.compress(traces[packed])
    Path("both").write_bytes(b"".join(traces))
    assert "second_trace" in check("both", 'max = "1s"').stdout
