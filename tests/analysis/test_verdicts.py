"""One noise model: interruptions, the tail and the graph, in `diff`, `check`, `budget` and `trend` alike."""

import random
import re
from itertools import permutations

import pytest

import nntrace_cli

from support.budgets import budget_file
from support.ort import CPU, GPU, TIMES, ort, repeats
from support.paths import SAMPLES

TEN_PERCENT = 'max_increase = "10%"'


def crowded(times=TIMES, rate=2):
    """Interruptions of 4 ms, `rate` in an inference, which fall on the operators in proportion to their time."""
    chance = random.Random(0)

    def of_inference(index):
        own = dict(times(index) if callable(times) else times)
        for name in chance.choices(list(TIMES), list(TIMES.values()), k=int(rate + chance.random())):
            own[name] += 4000
        return own

    return of_inference


def slow_now_and_then(names, every=5, factor=20):
    return lambda index: {key: ns * (factor if key in names and index % every == 3 else 1) for key, ns in TIMES.items()}


def scaled(factor):
    return {name: time * factor for name, time in TIMES.items()}


@pytest.fixture
def sides(tmp_path):
    return lambda base, new: [repeats(tmp_path / name, times, count=50) for name, times in (("a", base), ("b", new))]


def status(base, new, budget=TEN_PERCENT):
    return nntrace_cli.check(new, budget_file(base.parent, budget), baseline=base).status


def test_a_busier_machine_is_reported_as_such_and_never_as_unchanged(sides):
    base, new = sides(TIMES, crowded())
    result = nntrace_cli.diff(base, new)
    [latency] = result.latency.to_dict("records")
    assert (result.regressed, latency["verdict"], status(base, new)) == (False, "inconclusive", "inconclusive")
    assert latency["new_ns"] == pytest.approx(10e6, rel=0.03)  # 2 ms and two interruptions
    assert latency["new_uninterrupted_ns"] == pytest.approx(latency["base_uninterrupted_ns"], rel=0.02)
    assert result.headline.startswith("No clear change in uninterrupted time")
    assert result.remarks[0].startswith("Interruptions or waiting add")


def test_a_busy_base_hides_no_regression(sides):
    base, new = sides(crowded(), scaled(1.25))
    result = nntrace_cli.diff(base, new)
    assert result.latency["delta_ns"][0] < 0
    assert result.latency.loc[0, ["verdict", "decided_by"]].tolist() == ["slower", "repeats"]
    assert status(base, new) == "fail"


def test_a_rise_under_the_limit_does_not_fail_for_its_interruptions(sides):
    base, new = sides(TIMES, crowded(scaled(1.25)))
    assert nntrace_cli.diff(base, new).regressed
    assert status(base, new, 'max_increase = "50%"') == "inconclusive"


def test_waiting_that_takes_the_place_of_interruptions_is_not_unchanged(sides):
    assert nntrace_cli.diff(*sides(crowded(), crowded(crowded(rate=1), rate=1))).latency["verdict"][0] == "inconclusive"


@pytest.mark.parametrize("machine", [lambda times: times, lambda times: crowded(times, 0.3)])
@pytest.mark.parametrize("names", [["/c/Gemm"], ["/a/Conv", "/b/Conv"]])
def test_a_tail_is_named(sides, machine, names):
    base, new = sides(machine(TIMES), machine(slow_now_and_then(names, every=4)))
    result = nntrace_cli.diff(base, new)
    slower = result.tail.query("verdict == 'slower'").set_index("name")
    assert sorted(slower.index) == sorted([*names, "p90", "mean"])
    assert slower.loc[names[0], "new_share"] == pytest.approx(0.24, abs=0.05)
    assert names[0] in result.headline
    assert status(base, new, f'stat = "p90"\n{TEN_PERCENT}') == "fail"
    assert not nntrace_cli.diff(new, base).regressed


def test_a_tail_beyond_p90_and_one_in_every_part(sides, tmp_path):
    base, new = sides(TIMES, slow_now_and_then(["/e/Add"], every=50))
    assert "/e/Add" in nntrace_cli.diff(base, new).headline
    assert status(base, new, f'stat = "p99"\n{TEN_PERCENT}') == "fail"
    everywhere = repeats(tmp_path / "c", slow_now_and_then(TIMES, factor=9.5), count=50)
    assert "most parts at once" in nntrace_cli.diff(base, everywhere).headline


def test_a_tail_that_both_sides_have_is_judged_by_its_length(sides, tmp_path):
    base, new = sides(slow_now_and_then(["/c/Gemm"]), slow_now_and_then(["/c/Gemm"], factor=30))
    assert nntrace_cli.diff(base, new).regressed
    again = repeats(tmp_path / "c", slow_now_and_then(["/c/Gemm"]), count=80)
    assert nntrace_cli.diff(base, again).headline.startswith("No change beyond noise")


def test_an_operator_that_keeps_a_few_good_runs_is_slower(sides):
    base, new = sides(TIMES, lambda index: TIMES | ({"/e/Add": 300} if index % 5 else {}))
    assert nntrace_cli.diff(base, new).operators.loc[0, ["name", "decided_by"]].tolist() == ["/e/Add", "medians"]
    assert status(base, new, f'op_type = "Add"\n{TEN_PERCENT}') == "fail"


@pytest.mark.parametrize(("after", "steps"), [(slow_now_and_then(["/c/Gemm"]), ["/c/Gemm"]), (crowded(rate=0.4), [])])
def test_trend_tells_a_tail_from_a_busy_machine(tmp_path, after, steps):
    for build in range(8):
        repeats(tmp_path / f"farm/build={build}", after if build >= 4 else TIMES, speeds=(1, 1.01), count=30)
    nntrace_cli.batch(tmp_path / "farm", tmp_path / "t.parquet", jobs=1)
    found = nntrace_cli.trend(tmp_path / "t.parquet").steps
    assert list(zip(found["build"], found["cause"], strict=True)) == [("4", each) for each in steps]


@pytest.mark.parametrize(
    ("change", "start"),
    [
        ({"/f/Transpose": 2}, "/f/Transpose was added: the graph went from 5 to 6 calls"),
        ({"/net.6/q/MatMul": 9, "/net.6/k/MatMul": 9, "/net.6/Add": 1}, "net.6 was added: the graph went from 5 to 8"),
        (
            {"/a/Conv": 0, "/b/Conv": 0, "/a/QConv": 300, "/b/QConv": 200},
            "The graph went from 5 to 5 calls (net -600 µs): it lost 2 Conv, and gained 2 QConv",
        ),
    ],
)
def test_a_changed_graph_leads_from_one_trace_a_side(tmp_path, change, start):
    times = {name: time for name, time in (TIMES | change).items() if time}
    assert nntrace_cli.diff(ort(tmp_path / "a.json"), ort(tmp_path / "b.json", times)).headline.startswith(start)


def test_a_branch_that_one_recording_missed_is_no_changed_graph(tmp_path):
    new = ort(tmp_path / "b.json", lambda index: TIMES | ({"/f/Mul": 5} if index == 7 else {}))
    assert nntrace_cli.diff(ort(tmp_path / "a.json"), new).headline.startswith("No change")


@pytest.mark.parametrize("name", ["Conv_{}", "/block/Conv_{}", "Conv_token_{}"])
def test_a_renumbered_node_is_never_blamed(tmp_path, name):
    base, new = (
        ort(tmp_path / f"{len(times)}.json", {name.format(number): time for number, time in enumerate(times)})
        for times in ([900, 100, 600, 300], [900, 40, 100, 600, 300])
    )
    operators = nntrace_cli.diff(base, new).operators
    assert operators.query("verdict != 'unchanged'")[["name", "verdict"]].to_numpy().tolist() == [
        [name.format(1), "added"]
    ]


def test_a_written_budget_holds_on_a_busy_day_and_catches_what_matters(tmp_path):
    on_gpu = dict.fromkeys(TIMES, GPU) | {"/e/Add": CPU}
    text = nntrace_cli.suggest_budget(repeats(tmp_path / "base", backends=on_gpu), budget := tmp_path / "b.toml")
    builds = {
        "busy": (crowded(), on_gpu),
        "unfused": (TIMES | {"/f/Relu": 1}, on_gpu | {"/f/Relu": GPU}),
        "fallen back": (TIMES, on_gpu | {"/d/Relu": CPU}),
        "tail": (slow_now_and_then(["/d/Relu"]), on_gpu),
        "slow": (scaled(1.5), on_gpu),
    }
    passed = [
        name
        for name, (times, backends) in builds.items()
        if nntrace_cli.check(repeats(tmp_path / name, times, backends=backends), budget).status != "fail"
    ]
    assert passed == ["busy"]
    comments = re.findall(r'([\d.]+) ms measured; (\d+)% headroom.*?max = "([\d.]+)ms"', text, re.DOTALL)
    assert len(comments) >= 3
    for measured, headroom, limit in comments:
        assert float(limit) / float(measured) == pytest.approx(1 + int(headroom) / 100, abs=0.012)


def test_one_real_build_on_a_crowded_machine_raises_no_alarm(shared, tmp_path):
    sets = [tmp_path / f"{number}.json" for number in (1, 3, 5)]
    for each in sets:
        nntrace_cli.save_baseline(shared / f"traces/recorded/minilm/same_{each.stem}", each)
    for base, new in permutations(sets, 2):
        assert not nntrace_cli.diff(base, new).regressed
        assert status(base, new) != "fail"


def test_rare_waiting_is_not_unchanged(sides):
    def waits(index):
        name = list(TIMES)[index % len(TIMES)]
        return TIMES | {name: TIMES[name] + 30_000 * (index % 13 == 6)}

    assert nntrace_cli.diff(*sides(TIMES, waits)).latency["verdict"][0] == "inconclusive"


def test_a_tail_that_comes_somewhat_more_often_is_slower(sides):
    assert nntrace_cli.diff(*sides(slow_now_and_then(["/c/Gemm"], 6), slow_now_and_then(["/c/Gemm"], 4))).regressed


def test_one_burst_in_each_process_may_be_the_machine(sides):
    assert not nntrace_cli.diff(*sides(TIMES, lambda index: scaled(2.5 if 20 <= index < 28 else 1))).regressed


def test_an_operator_of_some_inferences_counts_whole_in_p90(sides, tmp_path):
    base, new = sides(TIMES, lambda index: TIMES | ({"/f/Realloc": 1500} if index % 5 == 3 else {}))
    assert nntrace_cli.diff(base, new).headline.startswith("/f/Realloc was added (+")
    assert status(base, new, f'stat = "p90"\n{TEN_PERCENT}') == "fail"
    budget = budget_file(tmp_path, 'figure = "uninterrupted"\nstat = "p90"\nmax = "1s"')
    assert nntrace_cli.check(new, budget).budgets["measured"][0] == pytest.approx(3.5e6, rel=0.05)


def test_a_build_that_is_slow_in_some_processes(tmp_path):
    result = nntrace_cli.diff(repeats(tmp_path / "a"), repeats(tmp_path / "b", speeds=(1, 5, 1, 1, 5, 1)))
    assert result.latency.loc[0, ["verdict", "decided_by"]].tolist() == ["slower", "some_processes"]


def test_nodes_that_only_changed_places_are_not_blamed(tmp_path):
    base, new = (
        ort(tmp_path / f"{times[0]}.json", {f"Conv_{number}": time for number, time in enumerate(times)})
        for times in ([900, 100, 600, 300], [100, 600, 300, 900])
    )
    assert nntrace_cli.diff(base, new).headline.startswith("No change")


def test_a_written_budget_holds_where_cpu_work_has_no_operators(tmp_path):
    nntrace_cli.suggest_budget(SAMPLES / "nnapi_simulated.txt", tmp_path / "b.toml")
    assert nntrace_cli.check(SAMPLES / "nnapi_simulated.txt", tmp_path / "b.toml").passed
