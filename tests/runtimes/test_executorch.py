"""ExecuTorch, on built dumps and against its own Inspector."""

import json
from collections import Counter

import pytest

from support.budgets import budget_file
from support.cli import cli_json, run_cli
from support.etdump import JUMP, LATE, Event, blocks_of, dump, encode, kernel, partition
from support.seen import Seen

CONV, TRANSPOSE = "Convolution (NHWC, F32) IGEMM", "Transpose (ND, X32)"
FIRST = partition(100, (f"{TRANSPOSE} #1", 0), (f"{CONV} #1", 70), (f"{TRANSPOSE} #2", 10))
SECOND = partition(300, (f"{CONV} #1", 290))
CUMSUM, MM, COS = kernel("cumsum.out", 50), kernel("mm.out", 30), kernel("cos.out", 20)
NO_FALL_BACK = 'backend = "portable"\nstat = "count"\nmax = 0'


def see(*inferences, **options):
    return Seen(dump(*inferences, **options), unit=1)


def operators(seen):
    return seen.table("operators", "op_type", "backend", "self_ns")


def test_each_tick_is_counted_once():
    seen = see([FIRST, CUMSUM, SECOND, kernel("", 5)])
    assert seen.cells == [{"runtime/execution": 2, "cpu/computation": 455}]
    assert (seen.total["runtime/initialization"], seen.notes) == (100, {})
    assert operators(seen) == {
        "DELEGATE_CALL #1": ("DELEGATE_CALL", "xnnpack", 20),
        f"{TRANSPOSE} #1": ("Transpose", "xnnpack", 0),
        f"{CONV} #1": ("Convolution", "xnnpack", 70),
        f"{TRANSPOSE} #2": ("Transpose", "xnnpack", 10),
        "cumsum #1": ("cumsum", "portable", 50),
        "DELEGATE_CALL #2": ("DELEGATE_CALL", "xnnpack", 10),
        f"{CONV} #2": ("Convolution", "xnnpack", 290),
        "OPERATOR_CALL #1": ("OPERATOR_CALL", "portable", 5),
    }


@pytest.mark.parametrize("inner", [("Conv_3 (cycles)", 2**63 + 5), ("RPC (execute) time (us)", 7), (4, 60)])
def test_other_delegates_events_are_never_added_up(inner):
    seen = see([partition(100, inner, inner), CUMSUM])
    assert seen.cells == [{"runtime/execution": 2, "driver/computation": 100, "cpu/computation": 50}]
    assert operators(seen)["DELEGATE_CALL #1"] == ("DELEGATE_CALL", "delegate", 100)
    assert (len(operators(seen)), seen.notes["delegate_events_left_out"]) == (2, 2)
    assert seen.findings == ["1 operator ran on the CPU beside delegate, for 33% of operator time: cumsum #1."]


def test_kernels_that_overrun_their_partition_are_all_left_out():
    seen = see([SECOND], [partition(300, (f"{CONV} #1", 301))])
    assert operators(seen) == {"DELEGATE_CALL #1": ("DELEGATE_CALL", "xnnpack", 600)}
    assert (seen.models, seen.notes["kernels_outside_partition"]) == (["model"] * 2, 2)


def test_a_coarse_clock_loses_no_operator():
    steps = [kernel("relu.out", 0), MM, partition(4, (f"{CONV} #1", 4), (f"{TRANSPOSE} #1", 0)), kernel("relu.out", 0)]
    seen = see(steps, steps, steps, overhead=0)
    assert (seen.latencies, set(seen.models), seen.notes) == ([34] * 3, {"model"}, {})
    assert Counter(seen.table("operators", "count").values()) == {(3,): 6}


@pytest.mark.parametrize(
    ("paths", "models"),
    [
        ([[FIRST], [SECOND], [FIRST]], ["model 1", "model 2", "model 1"]),
        ([[MM], [MM, COS]], ["model 1", "model 2"]),
        ([[MM, JUMP, COS], [MM, JUMP, None, CUMSUM]], ["model", "model"]),
        ([[MM, JUMP, COS], [MM, JUMP, CUMSUM]], ["model 1", "model 2"]),
    ],
    ids=["partitions", "one is longer", "branches", "methods that open alike"],
)
def test_methods_are_models(paths, models):
    assert see(*paths, loads=len(set(models))).models == models


def test_a_loop_is_one_model_however_often_it_runs():
    def twice(start, at):
        return MM(start, at) + JUMP(start + 30, at + 1) + MM(start + 31, at)

    seen = see([MM, JUMP], [twice, JUMP])
    assert (seen.models, seen.table("operators", "count")) == (["model"] * 2, {"mm #1": (3,)})


def test_namesakes_in_two_branches_stay_apart():
    seen = see([JUMP, None, kernel("mm.out", 7)], [JUMP, MM])
    assert seen.table("operators", "self_ns") == {"mm #1": (30,), "mm #2": (7,)}


def test_methods_that_cannot_be_told_apart_are_noted():
    assert see([FIRST], [FIRST], loads=2).notes == {"methods_alike": 1}


def test_a_stepped_method_has_operators_and_no_inference():
    seen = Seen(encode([("Default", [*MM(LATE + 1, 0), Event("Method::step", LATE, LATE + 32, chain=-1)])]), unit=1)
    assert (seen.latencies, operators(seen)) == ([], {"mm #1": ("mm", "portable", 30)})


def test_operators_match_when_instructions_shift(tmp_path):
    whole = partition(400, (f"{CONV} #1", 70), (f"{CONV} #2", 290))
    split = [kernel("erf.out", 900), partition(110, (f"{CONV} #1", 70)), COS, SECOND, CUMSUM]
    for name, steps in (("base", [whole, CUMSUM]), ("new", split)):
        (tmp_path / name).write_bytes(dump(*[steps] * 9))
    rows = cli_json("diff", tmp_path / "base", tmp_path / "new")["operators"]
    changes = {row["name"]: row["delta_ns"] for row in rows if row["delta_ns"]}
    assert changes == {"erf #1": 900, "cos #1": 20, "DELEGATE_CALL #2": 10}


@pytest.mark.parametrize(
    ("steps", "budget", "exit_code"),
    [
        ([FIRST], NO_FALL_BACK, 0),
        ([FIRST, CUMSUM], NO_FALL_BACK, 1),
        ([FIRST, kernel("", 5)], NO_FALL_BACK, 1),
        ([partition(100)], NO_FALL_BACK, 0),
        ([], NO_FALL_BACK, 2),  # profiled at the level of methods
        ([FIRST], NO_FALL_BACK.replace("portable", "cpu"), 1),
        ([partition(100)], NO_FALL_BACK.replace("portable", "cpu"), 0),
        ([FIRST, SECOND], 'op_type = "DELEGATE_CALL"\nfigure = "calls"\nstat = "max"\nmax = 1', 1),
    ],
)
def test_a_budget_forbids_a_fall_back(steps, budget, exit_code, tmp_path):
    (tmp_path / "trace").write_bytes(dump(*[steps] * 9))
    assert run_cli("check", tmp_path / "trace", "--budget", budget_file(tmp_path, budget)).exit_code == exit_code


def test_a_fall_back_from_xnnpack_is_a_finding():
    [finding] = see([SECOND, kernel("cumsum.out", 100)]).findings
    assert finding == "1 operator fell back from xnnpack to portable, for 25% of operator time: cumsum #1."
    assert see([SECOND]).findings == see([CUMSUM]).findings == []


def test_a_users_own_event_stays_a_slice():
    blocks = blocks_of([MM])
    blocks[1][1].append(Event("frame", LATE + 100, LATE + 200, chain=-1))
    assert Seen(encode(blocks), unit=1, inference_marker="frame").latencies == [100]


@pytest.mark.parametrize("folder", ["recorded", "public"])
def test_the_corpus_agrees_with_the_inspector(shared, folder):
    folder = shared / "traces" / folder / "executorch"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        seen, totals = Seen(folder / name, unit=1), Counter()
        blocks = [block for block in expected["blocks"] if block["name"] == "Execute"]
        assert sorted(seen.latencies) == sorted(ns for block in blocks for ns in block["latencies_ns"])
        assert len(set(seen.models)) == len(expected.get("instructions", ["forward"]))
        for event in (event for block in blocks for event in block["events"]):
            totals[event["name"].partition(" (")[0] if event["delegated"] else event["name"]] += event["sum_ns"]
        found = Counter()
        for row in seen.stats["operators"]:
            found["OPERATOR_CALL" if row["backend"] == "portable" else row["op_type"]] += row["total_ns"]
        assert found == {key: totals[key] for key in found}
        assert (
            sum(row["self_ns"] for row in seen.stats["operators"]) == totals["OPERATOR_CALL"] + totals["DELEGATE_CALL"]
        )
