"""ONNX Runtime's GPU providers. Every trace here is simulated."""

from pathlib import Path

import pytest

import nntrace_cli

from support.budgets import budget_file
from support.chrome import event, write_events
from support.ort import model_run, node

CUDA, WEBGPU = "CUDAExecutionProvider", "WebGpuExecutionProvider"
DEVICE = (-1, -1)
CONV, SOFTMAX = 'op_type = "Conv"\nmax = "1ms"', 'op_type = "Softmax"\nmax = "1ms"'


def profile(provider, *, names=("conv", "soft"), with_kernels=True, period=10_000):
    """Runs of 8.3 ms. Conv takes 20 µs to queue and 8 ms to run; Softmax, 60 and 100 µs."""
    events = []
    for at in range(100_000, 100_000 + 6 * period, period):
        events.append(model_run(at, at + min(8300, period)))
        for index, (op_type, queued, ran) in enumerate(
            [("Conv", (10, 30), (40, 8040)), ("Softmax", (35, 95), (8050, 8150))]
        ):
            name, later = names[index], (at - 100_000) // period * max(8200 - period, 0)
            events.append(node(at + queued[0], at + queued[1], name, op_type, provider, index=index))
            start, end = (at + later + each for each in ran)
            if with_kernels and provider == CUDA:
                owner = {"op_name": op_type, "parent_name": f"{name}_kernel_time"}
                events.append(event(start, end, f"void cudnn::{op_type}_fwd<float>(int)", "Kernel", DEVICE, **owner))
            elif with_kernels:
                events.append(event(start - 100_040, end - 100_040, f"{name}&{op_type}&Program", "Api", DEVICE))
    return events


def checked(events, *budgets, **options):
    return nntrace_cli.check(write_events(Path("t.json"), events), budget_file(Path(), *budgets), **options).budgets


@pytest.mark.parametrize("names", [("conv", "soft"), ("", "")], ids=["named", "nameless"])
@pytest.mark.parametrize("provider", [CUDA, WEBGPU])
def test_nodes_get_their_kernels(provider, names):
    rows = checked(
        profile(provider, names=names), CONV, SOFTMAX, 'max = "1s"', 'backend = "cpu"\nstat = "count"\nmax = 0'
    )
    assert rows["measured"].tolist() == [8020e3, 160e3, 8300e3, 0]
    nntrace_cli.load("t.json").export("again.pftrace")
    for path in ("t.json", "again.pftrace"):
        operators = nntrace_cli.load(path).stats().operators.set_index("name")
        assert operators.loc[names[0] or "Conv_0", "device_ns"] == 6 * 8e6


def test_kernels_that_lag_behind_later_runs_keep_their_own():
    trace = nntrace_cli.load(write_events(Path("t.json"), profile(CUDA, period=200)))
    assert trace.inferences().inferences["device_ns"].tolist() == [8100e3] * 6


def test_without_kernels_their_time_is_unknown():
    rows = checked(profile(CUDA, with_kernels=False), CONV, 'max = "1s"', 'op_type = "Conv"\nstat = "count"\nmax = 6')
    assert rows["status"].tolist() == ["error", "pass", "pass"]
    assert nntrace_cli.load("t.json").stats().operators["device_ns"].isna().all()


def test_a_replayed_graph_has_unknown_operators():
    rows = checked([*profile(CUDA), model_run(200_000, 202_000)], SOFTMAX, 'max = "1s"')
    assert (rows["status"].tolist(), "captured graph" in rows["message"][0]) == (["error", "pass"], True)


def test_kernels_that_change_with_the_input_stay_in_their_runs():
    """The last three runs have another Conv kernel, twice: as many as there are runs."""
    events = [each for each in profile(CUDA) if "Conv_fwd" not in each["name"] or each["ts"] < 130_000]
    owner = {"op_name": "Conv", "parent_name": "conv_kernel_time"}
    starts = [run + offset for run in (130_000, 140_000, 150_000) for offset in (40, 3040)]
    events += [event(at, at + 3000, "tiled", "Kernel", DEVICE, **owner) for at in starts]
    rows = nntrace_cli.load(write_events(Path("t.json"), events)).inferences().inferences
    assert rows["device_ns"].tolist() == [8100e3] * 3 + [6100e3] * 3


@pytest.mark.parametrize("damage", [{"ph": "i"}, {"ts": 0, "dur": 0}, {"dur": 10**6}], ids=str)
def test_damaged_kernels_are_loss(damage):
    events = [each | damage if each["cat"] == "Kernel" and each["ts"] > 120_000 else each for each in profile(CUDA)]
    assert checked(events, SOFTMAX)["status"][0] == "error"


def test_kernels_of_other_streams_may_overlap():
    events = profile(CUDA)
    for each in (each for each in events if "Softmax_fwd" in each["name"]):
        each.update(ts=each["ts"] - 5000, args=each["args"] | {"stream": "8"})
    assert checked(events, SOFTMAX)["status"][0] == "pass"


def test_host_time_is_neither_compared_with_device_time_nor_proposed():
    whole, on_host = (write_events(Path(f"{each}.json"), profile(CUDA, with_kernels=each)) for each in (True, False))
    assert [nntrace_cli.diff(*pair).exit_code for pair in ((whole, on_host), (on_host, on_host))] == [2, 0]
    Path("b.toml").write_text(nntrace_cli.suggest_budget(on_host))
    assert nntrace_cli.check(on_host, "b.toml").passed
    assert "op_type" not in Path("b.toml").read_text()
