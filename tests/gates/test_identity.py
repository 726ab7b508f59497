"""Which models are one model."""

import json
from itertools import permutations
from pathlib import Path

import pytest

import nntrace_cli

from support.cli import run_cli
from support.nnapi import nnapi
from support.ort import TIMES, ort, repeats
from support.runtimes import recording

TINY = {"x/Gemm": 300, "y/Relu": 100}
TEN_PERCENT = 'max_increase = "10%"'


def two_models(folder, tiny=TINY):
    for index in range(3):
        ort(Path(folder, f"tiny{index}.json"), tiny)
    ort(Path(folder, "cnn.json"))
    return folder


def test_different_models_in_a_folder_are_not_outvoted(check):
    (row,) = json.loads(check(two_models("runs"), 'max = "1ms"', more=["--format", "json"]).stdout)["budgets"]
    assert (row["status"], row["measured"], row["model"]) == ("fail", 2e6, "cnn")


@pytest.mark.parametrize("selector", ['model = "cnn"', 'model_with = "/a/Conv"'])
def test_a_budget_selects_one_of_them(check, selector):
    codes = [check(two_models("runs"), f'{selector}; min = "{least}"').exit_code for least in ("2ms", "2.1ms")]
    assert codes == [0, 1]


def test_each_is_compared_with_its_own_past():
    latency = nntrace_cli.diff(two_models("base"), two_models("new", TINY | {"x/Gemm": 3300})).latency
    assert sorted(zip(latency["base_ns"], latency["new_ns"], strict=True)) == [(0.5e6, 3.5e6), (2e6, 2e6)]


def test_the_order_in_which_models_start_means_nothing(check):
    vision, speech = [("CONV_2D", 1000)], [("LSTM", 9000)]
    base = recording("tflite", Path("a.txt"), [vision, speech] * 10)
    new = recording("tflite", Path("b.txt"), [speech, vision] * 10)
    assert nntrace_cli.diff(base, new).latency["delta_ns"].tolist() == [0, 0]
    assert check(new, TEN_PERCENT, baseline=base).exit_code == 0


def test_a_model_that_has_gone_stops_both_gates(check):
    base, new = two_models("base"), ort(Path("new/cnn.json"))
    assert run_cli("diff", base, new).exit_code == 0
    assert run_cli("diff", base, new, "--fail-on-regression").exit_code == 2
    assert check(new, TEN_PERCENT, baseline=base).exit_code == 2


def test_a_baseline_of_another_runtime_vouches_for_nothing(check):
    base = recording("tflite", Path("a.txt"), [[("CONV_2D", 9000)]] * 10)
    result = check(repeats(Path("new"), TIMES), TEN_PERCENT, baseline=base)
    assert (result.exit_code, "tflite" in result.stdout) == (2, True)


@pytest.mark.parametrize("order", list(permutations([4, 7, 12])))
def test_sizes_of_one_family_are_no_repeats_in_any_order(check, order):
    traces = [ort(Path(f"{layers}.json"), {f"/{at}/Conv": 100 for at in range(layers)}) for layers in order]
    assert check(traces, 'max = "1ms"').exit_code == 1


def test_a_base_whose_traces_differ_many_times_over_is_refused(check):
    for side, scales in (("base", [1, 5, 9]), ("new", [4, 5, 9])):
        for index, scale in enumerate(scales):
            ort(Path(side, f"{index}.json"), scale=scale)
    assert "are no repeats" in " ".join(check("new", TEN_PERCENT, baseline="base").stdout.split())


def test_a_baseline_of_a_model_of_another_name_vouches_for_nothing(check):
    base, new = nnapi(Path("a.json"), ["segment"], driver=9000), nnapi(Path("b.json"), ["detect"])
    assert check(new, TEN_PERCENT, baseline=base).exit_code == 2
