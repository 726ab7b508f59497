"""Baselines of long recordings: packed columns, and slices from a sample."""

from base64 import b64decode, b64encode

import numpy as np
import pytest

from nntrace_cli import NntraceError
from nntrace_cli.analysis.budgets.checking import Checked
from nntrace_cli.analysis.budgets.selection import select
from nntrace_cli.analysis.budgets.spec import read_budgets
from nntrace_cli.analysis.compare.diff import Comparison
from nntrace_cli.analysis.compare.noise import Tolerance
from nntrace_cli.store import baseline, packing, sampling

from support.budgets import budget_file
from support.long_runs import long_run

SELECTORS = ["", 'layer = "cpu"', 'operator = "op0"', 'operator = "op5"', 'op_type = "Conv"', 'name = "op1*"']


def stored(profile):
    [read] = baseline.decode_baseline(baseline.encode_baseline([profile]), profile.source, profile.options)
    return read


@pytest.fixture(scope="module")
def bases():
    """A recording, and its baseline with the smallest sample that there is."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sampling, "_ROWS_WANTED", 0)
        whole = long_run(1)
        sampled = stored(whole)
    assert np.bincount(sampled.borrowers.part).min() > 19_000
    return whole, sampled


def budgets(folder, *texts):
    return read_budgets(budget_file(folder, *texts)).budgets


def slower(times, *_):
    times *= 2.5


def slower_operator(times, *_):
    times[:, 5] *= 3


def slower_tail(times, calls, shape, chance):
    times[chance.random(len(times)) < 0.03, 5] += 5000


def slower_rare_operator(times, *_):
    times[:, 0] *= 3


def more_often(times, calls, shape, chance):
    calls[:, 0] = chance.random(len(times)) < 0.05


def more_calls(times, calls, *_):
    calls[:, 5] = 2


def other_mix(times, calls, shape, chance):
    larger = (shape == 0) & (chance.random(len(times)) < 0.5)
    times[larger] *= 2
    shape[larger] = 1


def slower_shape(times, calls, shape, _):
    times[shape == 1, 5] *= 4


CHANGES = [slower, slower_operator, slower_tail, slower_rare_operator, more_often, more_calls, other_mix, slower_shape]


def verdicts(base, new, limits):
    compared = Comparison([base], [new], Tolerance())
    tables = (compared.latency, compared.layer_phase, compared.operators, compared.tail)
    certain = [
        sorted(map(str, table[table["verdict"].isin(["slower", "faster"])].filter(["name", "verdict"]).to_numpy()))
        for table in tables
    ]
    outcomes = Checked(limits, [new], [base], None).outcomes
    return compared.latency["verdict"].tolist(), certain, {each.budget.title: each.status for each in outcomes}


@pytest.mark.parametrize("change", [None, *CHANGES])
def test_a_sample_gives_the_verdicts_of_its_trace(bases, tmp_path, change):
    figures = ['stat = "p50"', 'stat = "p90"', 'stat = "count"', 'figure = "uninterrupted"']
    texts = [f"{each}\n{figure}" for each in SELECTORS[1:] for figure in figures] + ['stat = "p99"', "", figures[3]]
    limits, new = budgets(tmp_path, *(f'{each}\nmax_increase = "25%"' for each in texts)), long_run(2, change)
    whole, sampled = (verdicts(each, new, limits) for each in bases)
    assert sampled == whole
    assert (any(whole[1]) or "fail" in whole[2].values()) == (change not in (None, other_mix))


def test_a_sample_keeps_the_latencies_cells_calls_and_operators_of_every_inference(bases, tmp_path):
    whole, sampled = bases
    for column in ("latency", "cell_time"):
        assert np.array_equal(*(getattr(each.inferences, column) for each in bases))
    assert np.array_equal(whole.shapes, sampled.shapes)
    for budget in budgets(tmp_path, *(f'{each}\nmax = "1ms"' for each in SELECTORS)):
        exact, read = (select(budget, each) for each in bases)
        assert np.array_equal(exact.calls, read.calls)
        assert np.array_equal(exact.time[:50], read.time[:50]) and exact.time[-1] == read.time[-1]
        assert exact.time.max() == read.time.max()
        assert np.array_equal(exact.time, read.time) == ("name" not in budget.parts)


def test_a_later_warm_up_that_reaches_into_the_sample_is_refused(bases, tmp_path):
    limits = budgets(tmp_path, 'name = "op1*"\nmax_increase = "25%"', 'operator = "op1"\nmax_increase = "25%"')
    for warmup, statuses in ((50, ["pass", "pass"]), (3000, ["error", "pass"])):
        whole, sampled = (each.with_warmup(warmup) for each in bases)
        assert [each.status for each in Checked(limits, [whole], [sampled], None).outcomes] == statuses


@pytest.mark.parametrize("stat", ["min", "p5", "p50", "avg", "p90", "p99", "p99.9", "max", "first", "last"])
def test_a_limit_that_the_traces_just_break_never_passes_by_the_sample(bases, tmp_path, stat):
    whole, sampled = bases
    for selector in SELECTORS:
        chosen = f'{selector}\nstat = "{stat}"'
        [outcome] = Checked(budgets(tmp_path, f'{chosen}\nmax = "1s"'), [whole], [], None).outcomes
        ns = outcome.measured
        limits = budgets(tmp_path, f'{chosen}\nmax = "{ns - 1}ns"', f'{chosen}\nmax_increase = "-1ns"')
        as_new, as_base = Checked(limits[:1], [sampled], [], None), Checked(limits[1:], [whole], [sampled], None)
        assert {as_new.status, as_base.status} <= {"fail", "inconclusive"}, selector


def test_a_baseline_of_110_000_inferences_is_small():
    assert len(baseline.encode_baseline([long_run(1, count=110_000, operators=8)])) < 2_000_000


def test_up_to_10_000_inferences_nothing_is_lost():
    whole = long_run(1, count=10_000, operators=60)
    read = stored(whole)
    assert not read.sampled_tables and not read.diagnostics
    for table, columns in (("calls", 4), ("spans", 5)):
        rows = []
        for each, parts in ((each, each.operators if table == "calls" else each.names) for each in (whole, read)):
            part, *rest = getattr(each, table)[:columns]
            own = np.array([np.array([int(one.name[2:]) for one in parts])[part], *rest])
            rows.append(own[:, np.lexsort(own[:2])])
        assert np.array_equal(*rows)


def test_a_sample_is_not_saved_again(bases):
    with pytest.raises(NntraceError, match="from the traces"):
        baseline.encode_baseline([bases[1]])


@pytest.mark.parametrize("largest", [1, 255, 256, 1 << 40, 1 << 61])
def test_packing_loses_nothing(largest):
    values = np.random.default_rng(0).integers(0, largest, 3000, endpoint=True)
    for each in (values, np.sort(values)):
        assert np.array_equal(packing.column_of(packing.listed(each)), each)
    for floats in (values / 7 - 5, np.sort(values / 7), -values / 3):
        assert np.array_equal(packing.floats_of(packing.stored_floats(floats)), floats)


def test_a_packed_plane_is_one_whole_frame():
    [frame] = map(b64decode, packing.packed(np.array([3, 0, 2])).planes)
    assert packing.unpacked(packing.Packed(0, [b64encode(frame * 2).decode()])).tolist() == [3, 0, 2]
    with pytest.raises(ValueError, match="cut short"):
        packing.unpacked(packing.Packed(0, [b64encode(frame[:-1]).decode()]))


def test_a_changed_letter_in_a_packed_column_is_refused():
    profile = long_run(1, count=2000)
    data = baseline.encode_baseline([profile])
    at = data.index(b'"planes":["') + 200
    with pytest.raises(NntraceError, match="damaged"):
        baseline.decode_baseline(data[:at] + (b"B" if data[at] == 65 else b"A") + data[at + 1 :], "b", profile.options)
