"""The recorder, on a clock that the tests move."""

import asyncio
import runpy
import subprocess
import sys
import threading

import pytest

import nntrace_cli
from nntrace_cli import NntraceError
from nntrace_cli.model.vocabulary import LAYER_NAMES, PHASE_NAMES
from nntrace_cli.recorder import Recorder, categories

from support.paths import ROOT
from support.seen import Seen

EPOCH = 1_800_000_000_000_000_001  # more digits than a double holds


@pytest.fixture
def work(monkeypatch):
    """Takes this many nanoseconds."""
    now = [EPOCH]
    for module in ("spans", "recording", "counters"):
        monkeypatch.setattr(f"nntrace_cli.recorder.{module}.perf_counter_ns", lambda: now[0])

    def advance(ns):
        now[0] += ns

    return advance


@pytest.fixture
def recorder(tmp_path):
    return Recorder(tmp_path / "trace.json")


def saved(recorder, **options):
    recorder.save()
    return Seen(recorder.path, unit=1, **options)


def in_threads(target, count=1):
    threads = [threading.Thread(target=target, name="helper") for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def test_the_vocabulary_is_the_models():
    assert (list(categories.LAYERS), list(categories.PHASES)) == (LAYER_NAMES, PHASE_NAMES)


def test_it_imports_only_the_standard_library():
    code = (
        "import sys; before = set(sys.modules); import nntrace_cli.recorder;"
        "print(*{name.split('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["nntrace_cli"]


def test_spans_switches_and_subtraction(recorder, work):
    with recorder.inference("net"):
        work(1)
        with recorder.span("execute", "runtime"):
            work(2)
            with recorder.subtracted("callback", "application", "io"):
                work(4)
            recorder.switch("computation", layer="cpu")
            work(8)
            with recorder.span("inherits"):
                work(16)
            recorder.switch("results")
            work(32)
        work(64)
    seen = saved(recorder)
    assert (seen.trace.runtimes, seen.models) == (["recorder"], ["net"])
    assert seen.cells[0] == {
        "application/execution": 65,
        "application/io": 4,
        "runtime/execution": 2,
        "cpu/computation": 24,
        "runtime/results": 32,
    }
    assert seen.trace.slices["name"].tolist() == ["net", "execute", "callback", "computation", "inherits", "results"]
    assert (seen.trace.slices["start_ns"] - EPOCH).tolist() == [0, 1, 3, 7, 15, 31]
    assert seen.trace.diagnostics.empty


def test_runs_and_warm_up(recorder, work):
    with recorder.run("bench"):
        with recorder.span("compile", "runtime", "compilation"):
            work(100)
        with recorder.warm_up(), recorder.inference():
            work(20)
        with recorder.inference():
            work(3)
    seen = saved(recorder)
    assert (seen.models, seen.warm_ups) == (["bench"] * 2, [True, False])
    assert seen.run_cells[0] == {"runtime/compilation": 100, "application/execution": 23}


def test_a_bare_span_is_the_applications_and_can_be_the_marker(recorder, work):
    with recorder.span("step"), recorder.span("call", "driver"):
        work(5)
    assert saved(recorder).run_cells[0] == {"driver/other": 5}
    assert saved(recorder, inference_marker="step").cells[0] == {"driver/execution": 5}


def test_a_helper_thread_works_for_the_inference(recorder, work):
    with recorder.inference():
        work(1)
        in_threads(recorder.span("kernel", "cpu", "computation")(lambda: work(10)))
        work(2)
    seen = saved(recorder)
    assert seen.cells[0] == {"application/execution": 3, "cpu/computation": 10}
    assert seen.trace.slices["track"].iloc[1].startswith("helper")


def test_an_inference_that_raises_is_saved_but_not_counted(recorder, work):
    with pytest.raises(KeyError), recorder:
        with recorder.inference():
            work(9)
        with recorder.inference():
            recorder.switch("io")
            work(1)
            raise KeyError
    seen = Seen(recorder.path, unit=1)
    assert seen.trace.slices["dur_ns"].tolist() == [9, 1, 1]
    assert seen.latencies == [9]
    assert seen.trace.diagnostics["code"].tolist() == ["lost_inference"]


def test_a_span_still_open_is_unfinished(recorder, work):
    with recorder.span("open"):
        with recorder.span("done"):
            work(1)
        assert saved(recorder).trace.slices["dur_ns"].isna().tolist() == [True, False]
    assert saved(recorder).trace.slices["dur_ns"].tolist() == [1, 1]


def test_a_decorated_function_recurses_and_keeps_its_name(recorder, work):
    @recorder.span('odd "name"\n😀')
    def down(depth):
        work(1)
        return depth and down(depth - 1) + 1

    assert (down(2), down.__name__) == (2, "down")
    slices = saved(recorder).trace.slices
    assert (slices["dur_ns"].tolist(), set(slices["name"])) == ([3, 2, 1], {'odd "name"\n😀'})


def test_interleaved_coroutines_keep_their_own_times(recorder, work):
    @recorder.span("request")
    async def request(before, after):
        work(before)
        await asyncio.sleep(0)
        work(after)

    async def both():
        await asyncio.gather(request(1, 4), request(2, 8))

    asyncio.run(both())
    assert saved(recorder).trace.slices["dur_ns"].tolist() == [7, 14]


def test_concurrent_inferences_each_count(recorder, work):
    async def request(before, after):
        with recorder.inference():
            work(before)
            await asyncio.sleep(0)
            with recorder.span("decode", "cpu", "io"):
                work(after)

    async def both():
        await asyncio.gather(request(1, 4), request(2, 8))

    asyncio.run(both())
    seen = saved(recorder)
    assert (seen.latencies, [cells["cpu/io"] for cells in seen.cells]) == ([7, 14], [4, 8])


def test_threads_lose_nothing(recorder):
    @recorder.span("step", "cpu")
    def step():
        recorder.counter("steps").increment()

    in_threads(lambda: [step() for _ in range(2000)], 4)
    seen = saved(recorder)
    assert (len(seen.trace.slices), seen.trace.slices["depth"].max()) == (8000, 0)
    assert seen.trace.counters["value"].tolist() == list(range(1, 8001))


def test_counters(recorder):
    held = recorder.counter("held", category="memory", unit="bytes")
    held.set(10)
    held.add(0.5)
    held.subtract(4)
    held.increment()
    recorder.counter("held", category="memory").decrement()
    held.set(float("nan"))
    recorder.save()
    trace = nntrace_cli.load(recorder.path)
    assert trace.counters["value"].tolist() == [10, 10.5, 6.5, 7.5, 6.5]
    assert trace.counters.loc[0, ["name", "category", "unit"]].tolist() == ["held", "memory", "bytes"]
    assert trace.diagnostics["code"].tolist() == ["bad_counter_value"]
    with pytest.raises(NntraceError, match="its unit is 'bytes'"):
        recorder.counter("held", category="memory", unit="MB")


@pytest.mark.parametrize("enabled", [True, False])
def test_unknown_names_raise_with_the_choices(enabled):
    with pytest.raises(NntraceError, match="'gpu' is no layer. Use application, runtime"):  # noqa: RUF043
        Recorder(enabled=enabled).span("a", "gpu")
    with pytest.raises(NntraceError, match="'run' is no phase. Use initialization"):  # noqa: RUF043
        Recorder(enabled=enabled).switch("run")


def test_misuse_is_refused(recorder, tmp_path):
    with pytest.raises(NntraceError, match="no open span"):
        recorder.switch("io")
    with pytest.raises(NntraceError, match="generator"):
        recorder.span("lazy")(lambda: (yield))
    with pytest.raises(NntraceError, match="no file to write"):
        Recorder().save()
    with pytest.raises(NntraceError, match="cannot write"):
        recorder.save(tmp_path / "missing" / "trace.json")


def test_off_does_nothing(tmp_path):
    with Recorder(tmp_path / "trace.json", enabled=False) as recorder, recorder.inference():
        recorder.switch("io")
        recorder.counter("n").increment()
        assert recorder.span("a")(len) is len
    assert not list(tmp_path.iterdir())


def test_the_onnxruntime_example_passes_its_gate(tmp_path):
    pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    runpy.run_path(str(ROOT / "examples" / "onnxruntime_gate" / "test_latency.py"))["test_latency"](tmp_path)
    seen = Seen(tmp_path / "classifier.json")
    assert seen.warm_ups == [True] * 3 + [False] * 30
    assert seen.cells[0].keys() >= {"application/io", "runtime/execution", "application/results"}
    (tmp_path / "tight.toml").write_text('version = 1\n[[budget]]\nmax = "1ns"\n')
    with pytest.raises(AssertionError, match="latency"):
        nntrace_cli.assert_budget(tmp_path / "classifier.json", tmp_path / "tight.toml")
