"""Prefill and decode."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

import nntrace_cli

from support.budgets import budget_file
from support.chrome import event, write_events
from support.cli import cli_json
from support.paths import DATA, SAMPLES
from support.shaped import encoder, request, shaped


def labelled(*steps, path="t.json"):
    starts = np.cumsum([0, *(time + 10 for _, time in steps)]).tolist()
    events = [
        event(start, start + time, name, "user_annotation") for (name, time), start in zip(steps, starts, strict=False)
    ]
    return write_events(Path(path), events)


def column(path, name, *options):
    return [row[name] for row in cli_json("inferences", path, *options)["inferences"]]


def generating(path, **options):
    return shaped(Path(path), [step for _ in range(3) for step in request(50, 9, **options)])


def test_a_cache_that_grows_by_one_token():
    assert column(generating("t.json"), "stage") == (["prefill"] + ["decode"] * 9) * 3
    assert not any(column("t.json", "outlier"))
    [row] = cli_json("stats", "t.json")["generation"]
    assert (row["requests"], row["first_token_p50_ns"], row["per_token_p50_ns"]) == (3, 5e6, 1.54e6)
    assert row["tokens_per_second"] == pytest.approx(1000 / 1.54)
    assert [row[key] for key in ("short_context", "short_context_ns", "long_context", "long_context_ns")] == [
        51,
        1.51e6,
        57,
        1.57e6,
    ]


def test_several_tokens_on_a_cache_start_no_request():
    chunk = [
        (name, time, [each.replace("1x2x0x4", "1x2x54x4") for each in inputs], *rest)
        for name, time, inputs, *rest in request(3, 0)[0]
    ]
    trace = shaped(Path("t.json"), [*request(50, 4), chunk])
    assert (column(trace, "stage")[-1], cli_json("stats", trace)["generation"][0]["requests"]) == ("mixed", 1)


def test_a_label_around_several_steps_gives_no_time_for_a_token():
    calls = [event(at, at + 5, "aten::mm", "cpu_op") for at in (10, 110, 120, 130)]
    labels = [event(0, 50, "prefill", "user_annotation"), event(100, 150, "decode", "user_annotation")]
    assert (
        cli_json("stats", write_events(Path("t.json"), [*labels, *calls]))["generation"][0]["per_token_p50_ns"] is None
    )


def test_a_sweep_of_lengths_is_no_generation():
    assert set(column(shaped(Path("t.json"), map(encoder, range(1, 9))), "stage")) == {None}


@pytest.mark.parametrize(
    ("names", "model", "stages"),
    [
        (["prefill", "decode", "decode"], "model", ["prefill", "decode", "decode"]),
        (["LLM/Prefill", "LLM/decode_step_1", "LLM/decode_step_2"], "LLM", ["prefill", "decode", "decode"]),
        (["run_prefill", "decode_one_token"], "model", ["prefill", "decode"]),
        (["decode", "decode"], "decode", [None, None]),
        (["step[EXTEND bs=2 toks=90]", "step[DECODE bs=2]"], "model", ["prefill", "decode"]),
        (["execute_9_context_1(sq8sk8sqsq64sqsk64)_generation_1(sq1sk9sqsq1sqsk9)"], "model", ["mixed"]),
    ],
)
def test_labels(names, model, stages):
    trace = labelled(*((name, 100) for name in names))
    assert (set(column(trace, "model")), column(trace, "stage")) == ({model}, stages)


def test_a_servers_step_gives_a_token_to_each_request():
    trace = labelled(
        ("execute_context_4(900)_generation_0(0)", 40_000), *[("execute_context_0(0)_generation_4(4)", 5000)] * 6
    )
    [row] = cli_json("stats", trace)["generation"]
    assert (row["requests"], row["tokens_per_second"], column(trace, "shape")[:2]) == (4, 800, ["900", "4x1"])


def test_the_recorder_states_a_stage():
    with nntrace_cli.Recorder("t.json") as recorder:
        for stage in ("prefill", "decode"):
            with recorder.inference("chat", stage=stage):
                pass
    assert (column("t.json", "model"), column("t.json", "stage")) == (["chat"] * 2, ["prefill", "decode"])


def test_every_table_by_stage():
    stats = cli_json("stats", generating("t.json"), "--stage", "prefill", "--warmup", 1)
    assert [(row["count"], row["total_ns"]) for row in stats["latency"]] == [(2, 10e6)]
    assert (stats["operators"][0]["name"], stats["operators"][0]["self_ns"]) == ("/embed/Gather", 2 * 4990e3)


@pytest.mark.parametrize("saved", [False, True])
def test_a_budget_holds_in_each_stage(saved):
    base, new = generating("base.json"), generating("new.json", slower=3)
    if saved:
        nntrace_cli.save_baseline(base, base := "saved.json")
    budgets = (
        'max_increase = "10%"',
        'stage = "decode"\nmax_increase = "10%"',
        'max = "10ms"',
        'stage = "mixed"\nmax = "1s"',
    )
    rows = nntrace_cli.check(new, budget_file(Path(), *budgets), baseline=base).budgets
    assert rows["status"].tolist() == ["fail", "pass", "fail", "error"]
    assert rows["model"][:3].tolist() == ["prefill", "decode", "prefill"]
    assert nntrace_cli.diff(base, new).headline.startswith("prefill: /embed/Gather got slower by 10.0 ms")
    assert not nntrace_cli.diff(base, new, stage="decode").regressed


def test_a_first_budget_and_a_trend_know_the_stages():
    nntrace_cli.suggest_budget(generating("base.json"), "nntrace.toml")
    assert [nntrace_cli.check(each).passed for each in ("base.json", generating("new.json", slower=3))] == [True, False]
    for build in range(8):
        generating(f"farm/build={build}/t.json", slower=3 if build >= 5 else 1)
    nntrace_cli.batch("farm", "t.parquet", jobs=1)
    assert nntrace_cli.trend("t.parquet").steps[["model", "build"]].to_numpy().tolist() == [["prefill", "5"]]


def test_a_label_still_selects_as_a_model():
    trace = labelled(("prefill", 900), ("decode", 100), ("decode", 100))
    assert nntrace_cli.check(trace, budget_file(Path(), 'model = "decode"\nmax = "1s"')).budgets["measured"][0] == 100e3
    assert column(trace, "dur_ns", "--model", "prefill") == [900e3]


def test_a_version_1_baseline_of_two_labels():
    """It is of the recorder's `inference("prefill")` at 900 µs, and three `inference("decode")` at 100 µs."""
    new = labelled(("prefill", 900), *[("decode", 300)] * 3)
    latency = nntrace_cli.diff(DATA / "baseline_v1_stages.json", new).latency
    assert dict(zip(latency["model"], latency["ratio"], strict=True)) == {"prefill": 1, "decode": 3}


def test_the_sample():
    """Two prompts, of 5 and 23 tokens, and six tokens for each."""
    trace = SAMPLES / "distilgpt2.json.gz"
    events = json.loads(gzip.decompress(trace.read_bytes()))
    runs = [1000 * each["dur"] for each in events if each["name"] == "model_run"]
    [row] = cli_json("stats", trace)["generation"]
    assert (row["first_token_p50_ns"], row["per_token_p50_ns"]) == (
        np.median(runs[::7]),
        np.median(runs[1:7] + runs[8:]),
    )
    peak = max(int(each["args"].get("mem_in_use_peak", 0)) for each in events)
    budget = budget_file(Path(), 'counter = "memory peak*"\nstat = "max"\nmax = 0')
    assert nntrace_cli.check(trace, budget).budgets["measured"][0] == peak
