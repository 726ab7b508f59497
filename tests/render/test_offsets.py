"""A cause that is larger than the whole difference comes with what offset it."""

import pytest

import nntrace_cli

from support.chrome import write_events
from support.ort import TIMES, model_run, node, ort


@pytest.mark.parametrize(
    ("gemm", "overhead", "words"),
    [
        (400, 100, ", 100% of the change;"),
        (200, 100, ", while /c/Gemm got faster by 200 µs (-50%);"),
        (200, 110, ", while /c/Gemm got faster by 200 µs (-50%) and the rest took 10.0 µs more;"),
        (400, 96, ", while the rest took 4.00 µs less;"),
    ],
)
def test_a_diff_adds_up(tmp_path, gemm, overhead, words):
    new = ort(tmp_path / "new.json", TIMES | {"/b/Conv": 1000, "/c/Gemm": gemm}, overhead=overhead)
    headline = nntrace_cli.diff(ort(tmp_path / "base.json"), new).headline
    assert headline.startswith(f"/b/Conv got slower by 500 µs (+100%){words}")


def test_a_slower_operator_in_a_faster_model(tmp_path):
    new = ort(tmp_path / "new.json", TIMES | {"/d/Relu": 450, "/a/Conv": 100})
    assert nntrace_cli.diff(ort(tmp_path / "base.json"), new).headline == (
        "/d/Relu got slower by 200 µs (+80%), while /a/Conv got faster by 500 µs (-83%); latency 2.00 ms to 1.70 ms."
    )


def test_one_inference_adds_up(tmp_path):
    usual = [each for at in (0, 1000) for each in (model_run(at, at + 200), node(at, at + 100, "a"))]
    path = write_events(tmp_path / "t.json", [*usual, model_run(2000, 2440), node(2000, 2400, "a")])
    finding = nntrace_cli.load(path).inference(2).finding
    assert "240 µs more than the median" in finding
    assert finding.endswith("+300 µs in cpu computation, led by a_kernel_time (+300 µs). The rest took 60.0 µs less.")
