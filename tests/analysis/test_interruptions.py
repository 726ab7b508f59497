"""`stats` says when a recording is mostly interruptions."""

import nntrace_cli

from support.chrome import write_events
from support.ort import model_run, node

OPERATORS, EACH_US = 10, 100


def interruptions(path, stall_us, *, with_shapes=True):
    """Each inference is stalled once, in another operator than the last."""
    events, now = [], 0
    for inference in range(30):
        start = now
        for index in range(OPERATORS):
            end = now + EACH_US + (stall_us if index == inference % OPERATORS else 0)
            events.append(node(now, end, f"op{index}", index=index))
            if with_shapes:
                events[-1]["args"] |= {key: [{"float": [1, 8]}] for key in ("input_type_shape", "output_type_shape")}
            now = end
        events.append(model_run(start, now))
        now += 50
    found = nntrace_cli.load(write_events(path, events)).stats().finding_details
    return [each.figures for each in found if each.code == "mostly_interrupted"]


def test_stalls_that_wander_are_not_the_model(tmp_path):
    assert interruptions(tmp_path / "t.json", 4000) == [{"p50_ns": 5_000_000, "uninterrupted_ns": 1_000_000}]


def test_small_stalls_need_no_word(tmp_path):
    assert interruptions(tmp_path / "t.json", 500) == []


def test_without_shapes_it_may_be_the_input(tmp_path):
    assert interruptions(tmp_path / "t.json", 4000, with_shapes=False) == []
