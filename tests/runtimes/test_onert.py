"""neurun and onert, against the two summaries that onert writes."""

import json
import re

import pytest

from support.chrome import chrome_json, mark
from support.cli import run_cli
from support.paths import SAMPLES
from support.seen import Seen

STEMS = [
    "v0.1.0_cnn_base",
    "v0.1.0_cnn_heavy",
    "v0.1.0_loop",
    "v0.1.0_parallel",
    "v0.1.0_two_sessions",
    "v0.2.0dev_cnn_base",
]
MAIN, BODY = "$0 sess, $0 subg", "$0 sess, $1 subg"


@pytest.fixture
def recorded(shared):
    return shared / "traces/recorded/onert"


def trace(*slices):
    return chrome_json(
        mark(kind, str(time), name, pid="0", tid=lane)
        for start, end, name, lane in slices
        for kind, time in (("B", start), ("E", end))
    )


def assert_equals_summaries(chrome, summary, table):
    seen, expected = Seen(chrome), {}
    for document in json.loads(f"[{summary.read_text().replace('}{', '},{')}]"):
        for backend, entries in document["Execution_Data"].items():
            for key, times in entries.items():
                if found := re.fullmatch(r"(?:\$(\d+) session )?(?:#\d+ model )?\$(\d+) subgraph \$(.*)", key):
                    place = (f"session {found[1] or 0}", "" if found[2] == "0" else f"subgraph {found[2]}")
                    expected[*place, f"@{found[3]}", backend] = [
                        times[f"{each}_Time"] for each in ("Min", "Avg", "Max")
                    ]
    assert expected == {
        (row["model"], row["scope"], row["name"], row["backend"]): [
            row[f"{each}_ns"] // 1000 for each in ("min", "avg", "max")
        ]
        for row in seen.stats["operators"]
    }
    runs = re.findall(r"# Session: (\d+), (?:Model: \d+, )?Subgraph: 0,.*\n.*\n.*\n\| (\d+)", table.read_text())
    ours = sorted(zip(seen.models, seen.latencies, strict=True), key=lambda each: each[0])
    assert ours == sorted(((f"session {session}", int(time)) for session, time in runs), key=lambda each: each[0])


@pytest.mark.parametrize("stem", STEMS)
def test_its_own_summaries(recorded, stem):
    assert_equals_summaries(*(recorded / f"{stem}.{suffix}" for suffix in ("chrome.json", "snpe.json", "table.md")))


def test_an_abrupt_exit(recorded):
    seen = Seen(recorded / "v0.1.0_abrupt_exit.chrome.json")
    assert (len(seen.latencies), "file_cut" in seen.notes) == (4, True)


@pytest.mark.parametrize("suffix", ["snpe.json", "table.md"])
def test_a_summary_names_the_file_to_use(recorded, suffix):
    result = run_cli("stats", recorded / f"v0.1.0_loop.{suffix}")
    assert (result.exit_code, "chrome.json" in result.stderr) == (2, True)


@pytest.mark.parametrize("name", ["neurun_2019", "onert_2020"])
def test_old_shapes(shared, name):
    path = shared / f"traces/synthetic/synthetic_{name}.chrome.json"
    begins = [
        each
        for each in json.loads(path.read_text())["traceEvents"]
        if each.get("ph") == "B" and each["tid"] != "runtime"
    ]
    seen = Seen(path)
    assert len(seen.latencies) == sum(each["name"] == begins[0]["name"] for each in begins)
    assert {(row["name"], row["backend"]) for row in seen.stats["operators"]} == {
        (each["name"], each["tid"]) for each in begins
    }
    assert {row["count"] for row in seen.stats["operators"]} == {len(seen.latencies)}


def test_parallel_backends_count_once_with_the_driver_first():
    operators = [(10, 50, "@0 Conv2D", f"{MAIN}, acl_cl"), (30, 80, "@1 Add", f"{MAIN}, cpu")]
    seen = Seen(trace((0, 100, "$0 subg", MAIN), *operators, (80, 85, "@2 Permute", f"{MAIN}, builtin")))
    assert seen.cells == [{"runtime/execution": 25, "driver/computation": 40, "cpu/computation": 30, "cpu/io": 5}]
    assert seen.table("backends", "self_ns") == {"acl_cl": (40,), "cpu": (50,), "builtin": (5,)}


def test_a_loop_does_not_count_its_body_again():
    body = [
        (20, 40, "$1 subg", BODY),
        (22, 38, "@0 Add", f"{BODY}, cpu"),
        (40, 70, "$1 subg", BODY),
        (40, 70, "@0 Add", f"{BODY}, cpu"),
    ]
    seen = Seen(trace(*body, (0, 100, "$0 subg", MAIN), (10, 90, "@0 While", f"{MAIN}, builtin")))
    assert seen.cells == [{"runtime/execution": 24, "cpu/computation": 76}]
    assert seen.table("operators", "count", "self_ns") == {"@0 While": (1, 30), "@0 Add": (2, 46)}


def test_runs_that_share_timestamps_keep_their_own_operators():
    slices = []
    for at in (0, 10):
        slices += [
            (at, at + 10, "$0 subg", MAIN),
            (at, at + 10, "@0 Conv2D", f"{MAIN}, cpu"),
            (at + 10, at + 10, "@1 ReLU", f"{MAIN}, cpu"),
        ]
    table = Seen(trace(*slices)).trace.slices
    assert table[table.name == "@1 ReLU"].inference.tolist() == [0, 1]


def test_without_a_run_span_a_repeated_operator_starts_an_inference():
    rounds = [[(at, at + 10, "$0 Conv2D", "acl_cl"), (at + 12, at + 20, "$1 Softmax", "cpu")] for at in (0, 50, 100)]
    seen = Seen(trace(*rounds[0], *rounds[1], rounds[2][0]))
    assert seen.cells == [{"driver/computation": 10, "application/execution": 2, "cpu/computation": 8}] * 2
    assert seen.notes["cut_inference"] == 1


def test_the_sample():
    assert Seen(SAMPLES / "onert.json").models == ["session 0"] * 5


def test_a_lane_called_cpu_is_no_evidence():
    assert Seen(trace((1, 90, "load", "cpu"))).stats["runtimes"] == []
