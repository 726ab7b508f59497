"""Real recordings, in which the change is known."""

import itertools
import random

import pytest

import nntrace_cli

from support import internals
from support.paths import SAMPLES


@pytest.fixture(scope="module")
def runs(shared):
    folder = shared / "traces/recorded/ort_calibration/set_a"
    return [internals.figures_of(folder / f"{build}_*") for build in ("base", "slow")]


@pytest.mark.parametrize("sizes", [(1, 1), (2, 2), (3, 3), (6, 1), (6, 6)])
def test_calibration(runs, sizes):
    (base, slow), chance, alarms, catches, draws = runs, random.Random(1), 0, 0, 100
    for _ in range(draws):
        drawn = chance.sample(base, sum(sizes))
        verdicts, _ = internals.compare(drawn[: sizes[0]], drawn[sizes[0] :])
        alarms += "slower" in verdicts
        _, (name, verdict) = internals.compare(drawn[: sizes[0]], chance.sample(slow, sizes[1]))
        catches += verdict == "slower" and name.startswith("/block.2/dw")
    assert alarms <= 0.05 * draws
    assert catches >= 0.9 * draws


@pytest.mark.parametrize(
    ("base", "new", "culprit"),
    [
        *(
            (f"armnn/v20.08_cpuref_base.{old}", f"armnn/v20.08_cpuref_heavy.{current}", "conv")
            for old, current in itertools.product(("json", "txt", "bin"), repeat=2)
            if (old == "bin") == (current == "bin")  # the stream and the profile share no names or types
        ),
        ("onert/v0.1.0_cnn_base.chrome.json", "onert/v0.1.0_cnn_heavy.chrome.json", "conv"),
        ("ort/cnn_base.json", "ort/cnn_slow_op.json", "/block.2/dw"),
        ("torch/cnn_schedule.json", "torch/cnn_slow_op.json", "conv"),
    ],
)
def test_the_changed_convolution_is_blamed_first(shared, base, new, culprit):
    result = nntrace_cli.diff(shared / "traces/recorded" / base, shared / "traces/recorded" / new)
    first = result.operators.iloc[0]
    assert first["verdict"] == "slower"
    assert culprit in first["name"].lower()
    assert first["name"] in result.headline


def test_fused_operators_match_by_prefix_and_type(shared):
    folder = shared / "traces/recorded/ort"
    result = nntrace_cli.diff(folder / "cnn_opt_off.json", folder / "cnn_base.json")
    fused = result.operators.set_index("name").loc["/block.2/dw/Clip_output_0_nchwc"]
    assert (fused["base_name"], fused["matched_by"]) == ("/block.2/dw/Conv", "prefix and type")
    assert any("prefix and type" in remark for remark in result.remarks)
    assert result.latency["verdict"][0] == "faster"


def test_the_samples():
    before, after = (SAMPLES / f"onnxruntime_{name}.json.gz" for name in ("before", "after"))
    assert nntrace_cli.diff(before, after).headline.startswith("/block.1/mix")
    assert nntrace_cli.check(before, SAMPLES / "budget.toml", baseline=before).exit_code == 0
    assert nntrace_cli.check(after, SAMPLES / "budget.toml", baseline=before).exit_code == 1
