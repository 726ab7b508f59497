"""Input shapes, and comparing like with like."""

import json
import random
from pathlib import Path

import pytest

import nntrace_cli
from nntrace_cli import NntraceError

from support.budgets import budget_file
from support.chrome import event, write_events
from support.cli import cli_json, run_cli
from support.shaped import encoder, shaped


def shapes_of(path, **options):
    return nntrace_cli.load(path, **options).inferences().inferences["shape"].tolist()


def mix(name, lengths, slower=()):
    """The MatMul of the lengths in `slower` takes three times as long."""
    return shaped(Path(name), [encoder(each, 3 if each in slower else 1) for each in lengths])


def checked(new, base, *budgets):
    path = budget_file(Path(), *(each.replace("; ", "\n") for each in budgets))
    return nntrace_cli.check(new, path, baseline=base).budgets


def test_inputs_are_neither_weights_nor_inner_tensors():
    def detector(side, length, boxes):
        return [
            ("/Split", 1, ["3"], ["1"]),
            ("/Conv", 9, [f"1x3x{side}x{side}", "4x3x1x1"], ["1x4x2x2"], 48),
            ("/Where", 9, ["1x4x2x2"], [f"int64 {boxes}x3"]),
            ("/Crop", 9, ["1x4x2x2", f"int64 {boxes}x3"], [f"{boxes}x4"]),
            ("/Gather", 9, ["10x4", f"int64 1x{length}"], [f"1x{length}x4"], 160),
        ]

    trace = shaped(
        Path("t.json"), [detector(224, 32, 5), detector(224, 32, 17), detector(96, 32, 2), detector(96, 8, 2)]
    )
    assert shapes_of(trace) == ["1x32, 1x3x224x224"] * 2 + ["1x32, 1x3x96x96", "1x8, 1x3x96x96"]
    assert len(shapes_of(trace, shape="1x3x96x*")) == 2


def test_pytorch_shows_its_input_where_it_enters_the_network():
    events = []
    for at, length in enumerate([5, 9]):
        calls = [
            ("slice", [[1, 512], []]),
            ("embedding", [[100, 8], [1, length], []]),
            ("nonzero", [[length]]),
            ("convolution", [[at + 1, 3, 7, 7]]),
        ]
        events += [
            event(100 * at + 10 * n + 1, 100 * at + 10 * n + 9, f"aten::{name}", "cpu_op", **{"Input Dims": dims})
            for n, (name, dims) in enumerate(calls)
        ]
        events.append(event(100 * at, 100 * at + 90, "run", "user_annotation"))
    assert shapes_of(write_events(Path("t.json"), events)) == ["1x5", "1x9"]


def test_the_recorder_states_them():
    with nntrace_cli.Recorder("t.json") as recorder:
        for shape in ((1, 8), [(1, 8), (1, 3, 4, 4)], "2 s", None):
            with recorder.inference(shape=shape):
                pass
    assert [row["shape"] for row in cli_json("inferences", "t.json")["inferences"]] == [
        "1x8",
        "1x8, 1x3x4x4",
        "2 s",
        None,
    ]


@pytest.mark.parametrize("suffix", ["json", "pftrace"])
def test_an_operators_shapes_reach_the_tree_the_table_and_exports(suffix):
    trace, expected = nntrace_cli.load(mix("t.json", [8, 32])), "float 1x32x4 → float 1x32x8"
    assert expected in trace.inference(1).tree["shapes"].tolist()
    trace.export(f"out.{suffix}")
    assert expected in nntrace_cli.load(f"out.{suffix}").slices["shapes"].tolist()
    assert shapes_of(f"out.{suffix}") == ["1x8", "1x32"]


def test_latency_by_shape_and_against_a_dimension():
    rows = cli_json("stats", mix("few.json", [8, 32, 8]))["shapes"]
    assert [(row["shape"], row["count"], row["p50_ns"]) for row in rows] == [("1x8", 2, 810e3), ("1x32", 1, 3210e3)]
    text = run_cli("stats", mix("many.json", range(1, 51))).stdout
    assert "by input shape: 1xN" in text
    assert ["41…50", "10", "4.11", "ms"] in [line.split()[:4] for line in text.splitlines()]


def test_a_long_input_is_no_outlier_but_a_slow_short_one_is():
    trace = nntrace_cli.load(shaped(Path("t.json"), [encoder(8)] * 10 + [encoder(121), encoder(8, slower=3)]))
    assert trace.inferences().inferences["outlier"].tolist() == [False] * 11 + [True]
    assert "no other has an input like its 1x121" in trace.inference(10).finding
    assert "/dense/MatMul" in trace.inference(11).finding


STATS = [f'stat = "{stat}"; max_increase = "10%"' for stat in ("p50", "avg", "p90", "max", "total")]


@pytest.mark.parametrize("saved", [False, True])
def test_another_mix_is_no_change(saved):
    base, new = mix("base.json", [8, 8, 8, 32] * 10), mix("new.json", [8, 32, 32, 32, 64] * 10)
    if saved:
        nntrace_cli.save_baseline(base, base := "saved.json")
    rows = checked(new, base, *STATS, 'op_type = "MatMul"; max_increase = "10%"')
    assert rows["measured"].tolist() == pytest.approx([0] * 6, abs=1e-6)
    assert "Left out: 10 new inferences" in rows["message"][0]
    result = nntrace_cli.diff(base, new)
    assert result.latency[["base_ns", "new_ns"]].to_numpy().tolist() == [pytest.approx([1410e3, 1410e3])]
    assert any("mix of input shapes differs" in each for each in result.remarks)


def test_a_lighter_mix_hides_no_regression():
    """At the base's mix, 1.41 ms gains a quarter of 3.84 ms."""
    base, new = mix("base.json", [8, 8, 8, 32] * 10), mix("new.json", [8] * 36 + [32] * 4, slower=[32])
    rows = checked(new, base, *STATS)
    assert rows["measured"][0] == pytest.approx(100 * 0.96 / 1.41)
    assert "pass" not in rows["status"].tolist()
    assert nntrace_cli.diff(base, new).headline.startswith("/dense/MatMul got slower by 960 µs")


@pytest.mark.parametrize("seed", range(3))
def test_repeats_of_random_lengths(seed):
    chance = random.Random(seed)
    for side in ("base", "same", "slow"):
        for repeat in range(3):
            lengths = chance.choices(range(4, 60 if side == "base" else 30), k=30)
            mix(f"{side}/{repeat}.json", lengths, slower=lengths if side == "slow" else ())
    assert checked("same", "base", STATS[0])["measured"][0] == pytest.approx(0, abs=1e-6)
    assert checked("slow", "base", STATS[0])["measured"][0] == pytest.approx(119, abs=1)
    assert [nntrace_cli.diff("base", side).regressed for side in ("same", "slow")] == [False, True]


def test_a_change_in_the_long_inputs_shows_where_each_has_its_own_length():
    lengths, long = range(1, 61), range(41, 61)
    row = checked(mix("new.json", lengths, slower=long), mix("base.json", lengths), STATS[0]).iloc[0]
    assert row["measured"] == pytest.approx(100 * 120 * sum(long) / (100 * sum(lengths) + 600), rel=0.01)


def test_with_no_shape_in_common_nothing_is_guessed():
    base, new = mix("base.json", [32] * 9), mix("new.json", [8] * 9, slower=[8])
    assert "no input shape in common" in checked(new, base, STATS[0])["message"][0]
    with pytest.raises(NntraceError, match="'1x32' against '1x8'"):
        nntrace_cli.diff(base, new)


def test_one_graph_at_several_sizes_is_several_subjects():
    for length in (8, 32, 64):
        mix(f"base/{length}.json", [length] * 9)
        mix(f"new/{length}.json", [length] * 9, slower=[8])
    assert checked("new", "base", STATS[0]).loc[0, ["status", "model"]].tolist() == ["fail", "8"]


def test_a_budget_selects_a_shape():
    rows = checked(mix("t.json", [8, 8, 32]), None, 'shape = "1x32"; max = "1s"', 'shape = "1x64"; max = "1s"')
    assert (rows["measured"][0], rows["status"][1]) == (3210e3, "error")


def test_a_side_without_shapes_is_compared_whole():
    base = mix("base.json", [8, 8, 32] * 5)
    events = json.loads(base.read_text())["traceEvents"]
    new = write_events(
        Path("new.json"), [each | {"args": each["args"] | {"input_type_shape": None}} for each in events]
    )
    row = checked(new, base, STATS[0]).iloc[0]
    assert (row["measured"], "does not tell each inference's shape" in row["message"]) == (0, True)


@pytest.mark.parametrize("table", ["t.csv", "t.parquet"])
def test_a_trend_steps_with_the_build_and_not_with_the_mix(table):
    for build in range(1, 11):
        mix(
            f"farm/build={build}/t.json",
            [8, 8, 32] * 5 if build < 4 else [8, 32, 32] * 5,
            slower=[8, 32] if build >= 7 else (),
        )
    mix("farm/build=11/t.json", [64] * 5)
    nntrace_cli.batch("farm", table, jobs=1)
    result = nntrace_cli.trend(table)
    assert result.steps[["build", "cause"]].to_numpy().tolist() == [["7", "/dense/MatMul"]]
    assert result.series["builds"].tolist() == [10, 1]


def test_recorded_lengths(shared):
    lengths = json.loads((shared / "traces/recorded/minilm/varying_lengths.wall.json").read_text())["L"]
    assert shapes_of(shared / "traces/recorded/minilm/varying_lengths.json.zst") == [f"1x{each}" for each in lengths]
