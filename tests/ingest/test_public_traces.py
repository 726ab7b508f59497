"""Other people's traces, against Perfetto's trace processor and a second reader; and Arm NN's cells."""

import json

import pytest

from support.cli import run_cli
from support.paths import SHARED
from support.seen import Seen

ORACLE = SHARED / "traces/public/expected.json"
EXPECTED = json.loads(ORACLE.read_text()) if ORACLE.exists() else {}
ARMNN = sorted(
    path.name
    for path in SHARED.glob("traces/recorded/armnn/*")
    if not any(word in path.name for word in ("expected", "counters_only", "no_inferences", "details_only"))
)


@pytest.mark.parametrize("name", EXPECTED)
def test_counts_and_times(shared, name):
    path, expected = shared / "traces/public" / name, EXPECTED[name]
    if expected.get("no_slices"):
        result = run_cli("stats", path)
        assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
        return
    slices = Seen(path).trace.slices
    times = slices[slices.dur_ns > 0].groupby("name", observed=True).dur_ns.agg(["count", "sum"])
    assert {each: times.loc[each].tolist() for each in expected["count_and_total_ns"]} == expected["count_and_total_ns"]


@pytest.mark.parametrize("name", ARMNN)
def test_arm_nn_cells_sum_to_latency(shared, name):
    seen = Seen(shared / "traces/recorded/armnn" / name, unit=1)
    assert [sum(cells.values()) for cells in seen.cells] == seen.latencies != []


def test_the_gpu_log_ranks_convolutions_first(shared):
    seen = Seen(shared / "traces/public/armnn/public_v21.05_gpuacc_executenetwork.log")
    assert all("Convolution" in row["op_type"] for row in seen.stats["operators"][:3])
