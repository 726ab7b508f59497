"""trtexec's exports."""

import json
import statistics

import pytest
from pytest import approx

from nntrace_cli.support.errors import TraceError

from support.summaries import microseconds, notes, only, recordings
from support.summary_texts import TRT_LAYERS, TRT_PROFILE, TRT_TIMES

METADATA = '{"performance_summary": {}}'


def test_the_exports_of_one_engine_are_one_recording():
    summary = only(
        {
            "net.graph.json": TRT_LAYERS,
            "net.profile.json": TRT_PROFILE,
            "net.profile.metadata.json": METADATA,
            "net_times.json": TRT_TIMES,
        }
    )
    assert (microseconds(summary.means), summary.averaged_over) == ({"conv + relu": 3000, "pool": 1000}, 4)
    assert [each.operator.op_type for each in summary.means] == ["CaskConvolution", "TiledPooling"]
    assert [({cell.phase: ns for cell, ns in each.cells.items()}, each.is_warm_up) for each in summary.inferences] == [
        ({"io": 750_000, "computation": 9_000_000}, True),
        ({"io": 750_000, "computation": 3_500_000}, False),
    ]
    assert notes(summary) == {"operators_from_another_run", "warm_up_assumed"}


@pytest.mark.parametrize("times", [TRT_TIMES.replace("190", "210"), TRT_TIMES.replace("200", "199")], ids=["8.5", "0"])
def test_times_without_warm_up_all_count(times):
    assert [each.is_warm_up for each in only(times).inferences] == [False, False]


def test_repeats_stay_apart_and_share_their_layer_info():
    found = recordings({"b.json": TRT_PROFILE, "a.json": TRT_PROFILE, "layers.json": TRT_LAYERS, "x/a.json": TRT_TIMES})
    assert [(source, [each.operator.op_type for each in found[source].means][1:]) for source in found] == [
        ("b.json", ["TiledPooling"]),
        ("a.json", ["TiledPooling"]),
        ("x/a.json", []),
    ]


def test_a_lost_layer_is_an_error():
    assert notes(only(json.dumps(json.loads(TRT_PROFILE)[:2])), "error") == {"rows_missing"}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a": TRT_LAYERS}, "a: .* --exportProfile"),
        ({"a": METADATA}, "a: this only describes"),
        ({"a.graph": TRT_LAYERS.replace("pool", "other"), "a.profile": TRT_PROFILE}, "no profile beside it has its"),
        ({"net_fp16.profile": TRT_PROFILE, "net_fp32.timing": TRT_TIMES}, "which profile and which times"),
        ({"a": TRT_PROFILE.replace("pool", 'po"ol')}, "does not escape"),
        ({"a": TRT_TIMES[:-4]}, "times cannot be read"),
        ({"a": TRT_TIMES.replace("3.5", "-3.5")}, r"\$\[1\].computeMs"),
        ({"a": '[{"count": 0}]'}, "no count of inferences, or no layers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(files, cause):
    with pytest.raises(TraceError, match=cause):
        recordings(files)


def test_a_folder_of_engines_against_trtexecs_own_figures(shared):
    folder = shared / "traces/public/tensorrt"
    expected = json.loads((folder / "expected.json").read_text())
    found = recordings({path.name: path.read_bytes() for path in folder.glob("*.*.json*")})
    assert found.keys() == {f"{stem}.profile.json" for stem in expected}
    for stem, want in expected.items():
        summary = found[f"{stem}.profile.json"]
        total = sum(each.time_ns for each in summary.means)
        shares = {each.operator.name: 100 * each.time_ns / total for each in summary.means if each.operator.op_type}
        assert (len(shares), summary.averaged_over) == (want["layers"], want["profiled_inferences"])
        assert all(shares[name] == approx(share, abs=0.001) for name, share in want["layer_percentage"])
        if "residuals" not in stem:
            ms = [sum(each.cells.values()) / 1e6 for each in summary.inferences if not each.is_warm_up]
            assert len(ms) == want["inferences_after_warmup"]
            figures = {"min": min(ms), "max": max(ms), "mean": statistics.mean(ms), "median": statistics.median(ms)}
            assert figures == approx(want["latency_ms"], rel=1e-4)
