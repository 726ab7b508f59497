"""`baseline` and `budget`: files that stand for traces."""

import gzip
import random

import pytest

import nntrace_cli
from nntrace_cli import NntraceError

from support.budgets import budget_file
from support.chrome import event, write_events
from support.cli import run_cli
from support.nnapi import nnapi
from support.ort import GPU, TIMES, ort
from support.paths import DATA, SAMPLES

SELECTORS = [
    "",
    *('layer = "cpu"', 'layer = "ipc"', 'phase = "execution"', 'phase = "compilation"', 'model = "y"'),
    *('name = "*"', 'name = "*Conv*"', 'name = "HIDL*"', 'name = "*e*"\nlayer = "runtime"'),
    *('operator = "/b/*"', 'op_type = "Conv"', 'backend = "cpu"', 'backend = "QNN*"', 'counter = "memory"'),
]


def random_side(folder, chance, is_nnapi):
    def times(_):
        return {name: time * chance.choice([1, 1, 9]) for name, time in TIMES.items() if chance.random() < 0.9}

    ipc = chance.choice([200, 600])
    for seed in range(chance.randint(1, 3)):
        path, shape = folder / f"{seed}.json", {"count": chance.randint(3, 15), "jitter": 0.1, "seed": chance.random()}
        if is_nnapi:
            nnapi(path, "xy", ipc=ipc, **shape)
        else:
            ort(path, times, backends={"/c/Gemm": GPU}, memory=chance.random() * 1e6, **shape)
    return folder


@pytest.mark.parametrize("seed", range(4))
def test_a_baseline_gives_the_figures_and_verdicts_of_its_traces(tmp_path, seed):
    chance = random.Random(seed)
    base, new = (random_side(tmp_path / name, chance, seed % 2) for name in ("base", "new"))
    saved, warmup = tmp_path / "baseline.json", chance.randint(0, 2)
    nntrace_cli.save_baseline(base, saved)
    stats = ["min", "avg", "max", "total", "count", "first", "p50", "p90"]
    budgets = [
        f'{selector}\nstat = "{stat}"\nmax_increase = "5%"\nmax = 0'
        for selector in SELECTORS
        for stat in chance.sample(stats, 3)
    ]
    budget = budget_file(tmp_path, *budgets)

    def results(side):
        checks = (nntrace_cli.check(a, budget, baseline=b, warmup=warmup) for a, b in ((new, side), (side, new)))
        tables = [each.budgets for each in checks]
        assert all((table["status"] != "error").sum() > 30 for table in tables)
        # Only a message that names a file may differ.
        names_no_file = [~table["message"].str.contains(".json", regex=False) for table in tables]
        judged = [
            table.assign(message=table["message"].where(kept))
            for table, kept in zip(tables, names_no_file, strict=True)
        ]
        return [nntrace_cli.diff(side, new, warmup=warmup).to_json(), *(table.to_json() for table in judged)]

    assert results(saved) == results(base)


def test_a_baseline_is_small_repeatable_and_holds_no_path(tmp_path):
    trace, saved = SAMPLES / "onnxruntime_before.json.gz", tmp_path / "baseline.json"
    assert run_cli("baseline", trace, "-o", saved).exit_code == 0
    content = saved.read_bytes()
    assert len(content) < len(gzip.decompress(trace.read_bytes())) / 20
    assert b"onnxruntime_before" not in content and b"sample_traces" not in content
    nntrace_cli.save_baseline(saved, tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == content
    saved.write_bytes(b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"))
    assert not nntrace_cli.diff(saved, trace).operators["delta_ns"].any()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"nntrace_baseline": 1', '"nntrace_baseline": 99', "Upgrade"),
        ('"latency"', '<<<<<<< HEAD\n"latency"', "damaged"),
        ('"warmup": [', '"warmup": [99', "damaged"),
        ('"each":600', '"each":[1,2]', "damaged"),
        ('"each":600', '"each":[1],"only_in":[77]', "damaged"),
    ],
)
def test_a_bad_baseline_is_refused(tmp_path, old, new, cause):
    path = tmp_path / "baseline.json"
    path.write_text((DATA / "baseline_v1.json").read_text().replace(old, new))
    with pytest.raises(NntraceError, match=cause):
        nntrace_cli.diff(path, path)


def test_the_model_filter_applies_to_a_baseline(tmp_path):
    nntrace_cli.save_baseline(both := nnapi(tmp_path / "t.json", "xy"), saved := tmp_path / "x.json", model="x")
    assert nntrace_cli.diff(saved, both, model="x").latency["model"].tolist() == ["x"]
    with pytest.raises(NntraceError, match="no model matches 'y'"):
        nntrace_cli.diff(saved, both, model="y")


def test_a_first_budget_passes_its_traces_and_catches_a_doubling(tmp_path):
    trace, budget = ort(tmp_path / "t.json", jitter=0.05), tmp_path / "nntrace.toml"
    assert run_cli("budget", trace, "-o", budget).exit_code == 0
    assert run_cli("check", trace, "--budget", budget).exit_code == 0
    assert run_cli("check", ort(tmp_path / "slow.json", scale=2), "--budget", budget).exit_code == 1
    assert run_cli("budget", trace, "-o", budget).exit_code == 2  # it may hold the user's edits by now


def test_every_corpus_trace_passes_its_own_budget_and_equals_its_baseline(shared, tmp_path):
    files = [path for kind in ("recorded", "synthetic") for path in (shared / "traces" / kind).rglob("*.*")]
    tried = 0
    for path in sorted(path for path in files if "ort_calibration" not in path.parts):
        try:
            trace = nntrace_cli.load(path)
            if trace.inferences().inferences.empty or (trace.diagnostics["severity"] == "error").any():
                continue
        except NntraceError:
            continue
        budget, saved, tried = tmp_path / f"{tried}.toml", tmp_path / "baseline.json", tried + 1
        nntrace_cli.suggest_budget(trace, budget)
        assert nntrace_cli.check(trace, budget).passed, path
        nntrace_cli.save_baseline(trace, saved)
        assert nntrace_cli.diff(saved, trace).to_json() == nntrace_cli.diff(trace, trace).to_json(), path
    assert tried > 40


@pytest.mark.parametrize("length", [lambda _: 300, lambda index: 2 * (300 - index)], ids=["overlapping", "nested"])
def test_a_baseline_grows_no_faster_than_its_trace(tmp_path, length):
    slices = [event(1 + at, 1 + at + length(at), f"s{at}", "nntrace:cpu:computation") for at in range(300)]
    trace = write_events(tmp_path / "t.json", [event(0, 700, "m", "nntrace:application:execution:inference"), *slices])
    nntrace_cli.save_baseline(trace, tmp_path / "b.json")
    assert (tmp_path / "b.json").stat().st_size < trace.stat().st_size
