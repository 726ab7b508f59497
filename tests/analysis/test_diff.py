import csv
import io
import json

import pytest
from markdown_it import MarkdownIt

import nntrace_cli
from nntrace_cli import NntraceError

from support.cli import run_cli
from support.nnapi import nnapi
from support.ort import CPU, GPU, TIMES, ort, repeats
from support.paths import SAMPLES


def verdicts(table, key="name"):
    return dict(zip(table[key], table["verdict"], strict=True))


@pytest.fixture
def base(tmp_path):
    return ort(tmp_path / "base.json")


@pytest.fixture
def against(base, tmp_path):
    return lambda *times, **rest: nntrace_cli.diff(base, ort(tmp_path / "new.json", *times, **rest))


def test_the_first_line_names_the_operator_its_change_and_its_share(against):
    result = against(TIMES | {"/b/Conv": 1000})
    assert result.to_text(80).startswith("/b/Conv got slower by 500 µs (+100%), 100% of the change")
    first = result.operators.iloc[0]
    assert (first["name"], first["base_ns"], first["new_ns"], first["ratio"]) == ("/b/Conv", 500e3, 1000e3, 2)
    assert 1 < first["low"] < 2 < first["high"]
    assert set(result.operators["verdict"][1:]) == {"unchanged"}


def test_totals_that_a_slower_operator_explains_are_slower(against):
    result = against(TIMES | {"/e/Add": 350})  # 10% of the latency, which alone would be within noise
    assert verdicts(result.layer_phase, "layer") == {"cpu": "slower", "runtime": "unchanged"}
    assert verdicts(result.backends) == {CPU: "slower"}
    assert result.latency["verdict"][0] == "slower"
    assert result.latency["low"][0] > 1


def test_a_stall_warm_up_and_another_count_change_nothing(against):
    slow = {0: {name: 5 * time for name, time in TIMES.items()}, 7: TIMES | {"/d/Relu": 24_000}}
    result = against(lambda index: slow.get(index, TIMES), count=33)
    assert result.headline.startswith("No change")
    assert not result.operators["delta_ns"].any()


def test_interruptions_in_every_inference_are_no_regression(against):
    def interrupted(index):
        name = list(TIMES)[index % len(TIMES)]
        return TIMES | {name: TIMES[name] + 4000}

    result = against(interrupted, count=21)
    assert (result.latency["verdict"][0], result.regressed) == ("inconclusive", False)


def test_stalls_inside_operators_are_not_time_outside_them(tmp_path):
    def profile(stall):
        def times(index):  # each inference stalls in another node, so no node's median moves
            return {f"n{node}": 100 + stall * (index % 3 == node) for node in range(3)}

        return ort(tmp_path / f"{stall}.json", times, count=31)

    latency = nntrace_cli.diff(profile(0), profile(500)).latency.iloc[0]
    assert latency[["delta_ns", "outside_operators_ns", "stalls_ns"]].tolist() == pytest.approx([500_000, 0, 500_000])


@pytest.mark.parametrize("seed", range(5))
def test_an_ipc_regression_is_named_from_one_trace_a_side(tmp_path, seed):
    base = nnapi(tmp_path / "base.json", jitter=0.15, seed=seed)
    result = nntrace_cli.diff(base, nnapi(tmp_path / "new.json", ipc=400, jitter=0.15, seed=seed + 10))
    assert result.headline.startswith("ipc execution got slower")
    assert [layer for layer, each in verdicts(result.layer_phase, "layer").items() if each == "slower"] == ["ipc"]
    assert result.layer_phase["layer"][0] == "ipc"


def test_a_move_to_the_cpu_is_called_out(tmp_path):
    on_gpu = dict.fromkeys(TIMES, GPU)
    base = ort(tmp_path / "base.json", backends=on_gpu)
    new = ort(tmp_path / "new.json", TIMES | {"/b/Conv": 1500}, backends=on_gpu | {"/b/Conv": CPU})
    result = nntrace_cli.diff(base, new)
    assert result.headline.startswith(f"/b/Conv moved to {CPU} and got slower by 1.00 ms")
    assert result.operators["base_backend"][0] == GPU
    assert verdicts(result.backends)[CPU] == "added"
    assert result.backends["delta_ns"].sum() == 1e6


def test_parts_add_up_with_added_and_removed_operators(against):
    result = against({name: time for name, time in TIMES.items() if name != "/e/Add"} | {"/f/Softmax": 700})
    found = verdicts(result.operators)
    assert (found["/e/Add"], found["/f/Softmax"]) == ("removed", "added")
    for table in (result.latency, result.layer_phase, result.backends, result.operators):
        assert table["delta_ns"].sum() == pytest.approx(550e3)
    assert result.headline.startswith("/f/Softmax was added")
    assert result.regressed


@pytest.mark.parametrize("name", ["/x/Mul_0x7f3a2c{:06x}", "/x/Mul_9f86d081{:06x}", "/x/Mul_Step#{}"])
@pytest.mark.parametrize("each_inference", [False, True])
def test_unstable_names_match(tmp_path, name, each_inference):
    def trace(file, first, time, count):
        def times(index):
            return TIMES | {name.format(first + index * each_inference): time}

        return ort(tmp_path / file, times, count=count)

    operators = nntrace_cli.diff(trace("a.json", 100, 300, 20), trace("b.json", 500, 900, 25)).operators
    assert len(operators) == 6
    assert (operators["verdict"][0], operators["delta_ns"][0]) == ("slower", 600e3)


def test_everything_slower_needs_repeats_or_a_stated_noise(base, tmp_path):
    new = ort(tmp_path / "new.json", scale=1.5)
    alone = nntrace_cli.diff(base, new)
    assert (alone.latency["verdict"][0], alone.regressed) == ("inconclusive", False)
    assert "+50%" in alone.headline
    assert "nntrace run --against" in alone.remarks[-1]
    repeated = nntrace_cli.diff(repeats(tmp_path / "a"), repeats(tmp_path / "b", scale=1.5))
    for result in (nntrace_cli.diff(base, new, noise="3%"), repeated):
        assert result.headline.startswith("Inferences got slower")
        assert set(result.operators["verdict"]) == {"slower"}
        assert result.operators["name"][0] == "/a/Conv"


def test_operators_left_alone_by_an_optimisation_are_not_slower(against):
    result = against({name: time / 3 for name, time in TIMES.items()} | {"/d/Relu": 255, "/e/Add": 152})
    assert not result.regressed


@pytest.mark.parametrize("names", [1, 2, 3])
def test_small_models(tmp_path, names):
    times = dict(list(TIMES.items())[:names])
    result = nntrace_cli.diff(ort(tmp_path / "a.json", times), ort(tmp_path / "b.json", times | {"/a/Conv": 1200}))
    assert result.headline.startswith("/a/Conv got slower")


def test_repeats_show_a_fifth_that_one_trace_only_suspects(against, tmp_path):
    changed = TIMES | {"/b/Conv": 590}
    assert against(changed).headline.startswith("Inconclusive: /b/Conv rose by 90.0 µs")
    sides = repeats(tmp_path / "a"), repeats(tmp_path / "b", changed)
    assert nntrace_cli.diff(*sides).headline.startswith("/b/Conv got slower")
    assert not nntrace_cli.diff(*sides, threshold="25%").regressed


def test_compilation_is_compared_apart(against):
    result = against(compile_us=200_000)
    assert result.headline.startswith("Compilation got slower by 180 ms")
    assert result.latency["verdict"][0] == "unchanged"
    assert not against(compile_us=60_000).regressed


@pytest.mark.parametrize("count", [1, 2])
def test_too_few_inferences_to_tell_a_stall_from_a_change(tmp_path, count):
    base = ort(tmp_path / "a.json", count=count)
    result = nntrace_cli.diff(base, ort(tmp_path / "b.json", TIMES | {"/b/Conv": 2000}, count=count))
    assert result.headline.startswith("Inconclusive: /b/Conv")
    assert "more inferences" in result.remarks[-1]
    assert nntrace_cli.diff(base, base).headline.startswith("No change")


def test_models_match_by_name(tmp_path):
    result = nntrace_cli.diff(nnapi(tmp_path / "a.json", ["x", "y"]), nnapi(tmp_path / "b.json", ["z", "x"]))
    assert verdicts(result.latency, "model") == {"x": "unchanged", "z": "added", "y": "removed"}
    assert result.headline.endswith("Added: z. Removed: y.")
    with pytest.raises(NntraceError, match="no model in common"):
        nntrace_cli.diff(tmp_path / "a.json", nnapi(tmp_path / "c.json", ["p", "q"]))


def test_formats_may_differ(base):
    same = nntrace_cli.diff(SAMPLES / "nnapi_simulated.txt", SAMPLES / "nnapi_simulated.pftrace")
    assert not same.layer_phase["delta_ns"].any()
    assert not same.remarks
    assert "bound an inference differently" in nntrace_cli.diff(base, SAMPLES / "armnn_before.json").to_text(999)


def test_exit_codes_and_width(base, tmp_path):
    new = ort(tmp_path / "new.json", TIMES | {"/b/Conv": 1000, "/" + "long" * 30 + "/Mul": 300})
    shown = run_cli("diff", base, new)
    assert shown.exit_code == 0
    assert all(len(line) <= 80 for line in shown.stdout.splitlines()[1:])
    assert "+100%" in next(line for line in shown.stdout.splitlines()[1:] if line.startswith("/b/Conv"))
    assert "/a/Conv" not in shown.stdout
    assert "/a/Conv" in run_cli("diff", base, new, "--top", 0).stdout
    assert run_cli("diff", base, new, "--fail-on-regression").exit_code == 1
    assert run_cli("diff", base, base, "--fail-on-regression").exit_code == 0
    assert run_cli("diff", base, tmp_path / "none*").exit_code == 2
    assert run_cli("diff", base, new, "--noise", "3").exit_code == 2


def test_hostile_names_stay_text(base, tmp_path):
    name = "=cmd|<img src=x> [a](b) \x1b[2J\n::error::x/Mul"
    new = ort(tmp_path / "new.json", TIMES | {name: 900})
    page = MarkdownIt().enable("table").render(run_cli("diff", base, new, "--format", "markdown").stdout)
    assert "<img" not in page and "<a " not in page
    cells = [row["name"] for row in csv.DictReader(io.StringIO(run_cli("diff", base, new, "--format", "csv").stdout))]
    assert any(cell.startswith("'=cmd") for cell in cells)
    text = run_cli("diff", base, new).stdout
    assert "\x1b" not in text and "\n::" not in text
    assert json.loads(run_cli("diff", base, new, "--format", "json").stdout)["operators"][0]["name"] == name
