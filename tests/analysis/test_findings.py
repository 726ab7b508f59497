"""The sentences under the tables of `stats`."""

import pytest

from support.nnapi import COMPUTE
from support.seen import Seen, see
from support.threads import APP


def findings_of(latencies):
    return see({APP: [(1000 * at, 1000 * at + time, COMPUTE) for at, time in enumerate(latencies)]}).findings


@pytest.mark.parametrize("latencies", [[100], [100, 103, 98] * 10, [100] * 15 + [900] + [100] * 15])
def test_steady_latencies_and_one_outlier_say_nothing(latencies):
    assert findings_of(latencies) == []


@pytest.mark.parametrize(
    ("latencies", "words"),
    [
        ([300] + [100] * 9, ["first inference is slow", "3.0×", "runtime execution"]),
        (range(100, 190, 3), ["drifts up"]),
        (range(190, 160, -1), []),
        (range(190, 100, -3), ["drifts down"]),
        ([100] + [100, 300] * 10, ["2 separate groups", "10 near 100", "10 near 300"]),
    ],
)
def test_shapes(latencies, words):
    found = findings_of(latencies)
    assert len(found) == bool(words)
    assert all(word in found[0] for word in words)


def test_set_up_in_the_first_inference_or_in_all():
    first = [(0, 100, COMPUTE), (10, 50, "[NN_LR_PC]compile"), (200, 300, COMPUTE)]
    assert "Only the first inference pays for compilation" in see({APP: first}).findings[0]
    (finding,) = see({APP: [*first, (210, 270, "[NN_LR_PC]compile")]}).findings
    assert "Every inference pays for compilation" in finding
    assert "50%" in finding


def test_nnapis_fall_back_to_the_cpu():
    app = [(0, 100, COMPUTE), (0, 100, "[NN_LI_PE]step"), (200, 300, COMPUTE), (210, 260, "[NN_LC_PE]run")]
    (finding,) = see({APP: app}).findings
    assert "1 of 2 inferences" in finding
    assert "25%" in finding


def test_groups_that_the_input_explains_are_no_finding(shared):
    seen = Seen(shared / "traces/recorded/ort/transformer_dynamic_seq.json")
    assert [row["count"] for row in seen.stats["shapes"]] == [10, 10, 10]
    assert not any("separate groups" in each for each in seen.findings)
