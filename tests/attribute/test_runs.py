"""Runs, the bounds of an inference, warm-up, cut traces and the filters."""

import pytest

from support.atrace import systrace
from support.cli import cli_json, run_cli
from support.nnapi import COMPUTE, FINISH, START, SYNC, WAIT, client, server
from support.seen import cells_of, see
from support.threads import APP, APP_2, DRIVER, OTHER, WORKER

MARK = "[NN_LA_PE]classify"
TWO_MODELS = {
    APP: [(0, 100, "[NN_LA_PO]small"), (10, 30, COMPUTE), (40, 50, COMPUTE), (60, 72, COMPUTE)],
    OTHER: [(0, 200, "[NN_LA_PO]large"), (10, 110, COMPUTE), (20, 100, client(SYNC))],
    DRIVER: [(30, 90, server(SYNC))],
}


def test_only_the_outermost_run_counts():
    seen = see({APP: [(0, 100, "[NN_LA_PO]outer"), (10, 50, "[NN_LA_PO]inner"), (20, 30, COMPUTE)]})
    assert [(run["name"], run["inference_count"]) for run in seen.runs] == [("outer", 1)]


def test_other_callers_join_a_run_and_displace_its_idle_time():
    seen = see({APP: [(0, 100, "[NN_LA_PO]m"), (50, 70, FINISH)], APP_2: [(10, 30, COMPUTE), (60, 80, COMPUTE)]})
    assert seen.run_cells == [{"application/other": 50, "runtime/compilation": 20, "runtime/execution": 40}]
    assert (seen.walls, seen.models) == ([100], ["m", "m"])


def test_work_outside_every_run_is_left_out_and_counted():
    seen = see({APP: [(0, 10, FINISH), (20, 50, "[NN_LA_PO]m"), (60, 70, COMPUTE)], OTHER: [(30, 40, COMPUTE)]})
    assert (seen.run_cells, seen.latencies, seen.notes) == ([{"application/other": 30}], [], {"outside_runs": 3})


def test_without_a_run_wall_time_is_what_is_covered_and_callers_add_up():
    seen = see({APP: [(0, 30, COMPUTE), (100, 110, FINISH)], APP_2: [(20, 50, COMPUTE)]})
    assert (seen.walls, seen.total) == ([60], {"runtime/execution": 60, "runtime/compilation": 10})


@pytest.mark.parametrize(
    ("slices", "latencies"),
    [
        ([(0, 100, MARK), (10, 90, MARK), (20, 50, COMPUTE)], [80]),
        ([(0, 100, MARK), (10, 20, COMPUTE), (30, 50, COMPUTE)], [10, 20]),
        ([(0, 100, MARK), (5, 25, MARK), (10, 20, COMPUTE), (30, 45, COMPUTE)], [20, 15]),
        ([(0, 100, MARK), (5, 25, MARK), (10, 20, START), (50, 60, WAIT)], [100]),
        ([(5, 25, MARK), (10, 20, START), (45, 65, MARK), (50, 60, WAIT)], [50]),
        ([(0, 10, MARK), (20, 30, COMPUTE)], [10]),
        ([(0, 100, MARK), (10, 20, MARK), (30, 50, MARK)], [10, 20]),
        ([(0, 5, "[NN_LR_PE]ANeuralNetworksExecution_create"), (10, 20, COMPUTE), (20, 40, COMPUTE)], [10, 20]),
        ([(0, 20, MARK), (0, 20, COMPUTE), (20, 50, MARK), (20, 50, COMPUTE)], [20, 30]),
    ],
)
def test_the_bounds_of_an_inference(slices, latencies):
    assert see({APP: slices}).latencies == latencies


def test_an_application_mark_around_another_threads_only_inference_is_not_counted_twice():
    assert len(see({APP: [(0, 100, MARK)], APP_2: [(10, 50, COMPUTE)]}).latencies) == 1


def test_the_callers_own_time_in_a_run_is_execution():
    seen = see({APP: [(0, 200, "[NN_LA_PO]m"), (10, 20, START), (90, 100, WAIT)], WORKER: [(20, 50, "[NN_LC_PE]run")]})
    assert seen.cells == [{"runtime/execution": 20, "cpu/execution": 30, "application/execution": 40}]
    assert seen.run_cells == [seen.cells[0] | {"application/other": 110}]


def test_a_cut_run_lasts_to_its_threads_last_mark_without_its_cut_inference():
    app = [(0, None, "[NN_LA_PO]m"), (10, 30, COMPUTE), (40, None, COMPUTE), (45, 60, "[NN_LC_PE]run")]
    seen = see({APP: app, OTHER: [(0, 500, "plain")]})
    assert (seen.walls, seen.runs[0]["complete"], seen.latencies) == ([60], False, [20])
    assert sum(seen.total.values()) == 60
    assert seen.notes == {"unfinished_slice": 2, "cut_inference": 1, "incomplete_run": 1}


def test_an_inference_that_touches_lost_events_is_not_counted():
    seen = see({APP: [(0, 10, COMPUTE), (20, 60, COMPUTE), (70, 100, COMPUTE)]}, lost=[40])
    assert (seen.latencies, seen.notes["inference_in_gap"]) == ([10, 30], 1)


def test_warm_up_is_listed_but_not_in_the_statistics():
    app = [
        (0, 50, "[NN_LA_PWU]w"),
        (5, 45, COMPUTE),
        (10, 15, "[NN_LR_PI]load"),
        (60, 90, COMPUTE),
        (65, 70, "[NN_LR_PI]load"),
        (100, 110, COMPUTE),
    ]
    seen = see({APP: app})
    (latency,) = seen.stats["latency"]
    assert (seen.warm_ups, seen.runs[0]["inference_count"]) == ([True, True, False], 3)
    assert (latency["count"], latency["max_ns"], latency["first_ns"]) == (1, 10_000, 40_000)


def test_where_every_inference_sets_up_none_is_warm_up():
    seen = see({APP: [(0, 50, COMPUTE), (5, 45, "[NN_LR_PI]a"), (60, 100, COMPUTE), (65, 85, "[NN_LR_PC]b")]})
    assert (seen.warm_ups, seen.notes) == ([False, False], {"set_up_in_every_inference": 2})
    assert seen.stats["latency"][0]["execution_p50_ns"] == 15_000


def test_warmup_counts_by_model():
    seen = see(TWO_MODELS, warmup=1)
    assert sorted(zip(seen.models, seen.warm_ups, strict=True)) == [
        ("large", True),
        ("small", False),
        ("small", False),
        ("small", True),
    ]
    assert seen.table("events", "count", "total_ns")[COMPUTE] == (2, 22)


@pytest.mark.parametrize("option", [("--model", "lar*"), ("--process", "30"), ("--process", "task30")])
def test_filters_keep_the_drivers_share(option):
    (run,) = cli_json("stats", "-", *option, stdin=systrace(TWO_MODELS))["runs"]
    expected = {"application/other": 100, "runtime/execution": 20, "ipc/execution": 20, "driver/execution": 60}
    assert cells_of(run["layer_phase"], 1000) == expected


@pytest.mark.parametrize("option", ["--model", "--process", "--inference-marker"])
def test_a_filter_that_matches_nothing_is_an_error(option):
    result = run_cli("stats", "-", option, "absent", stdin=systrace(TWO_MODELS))
    assert (result.exit_code, "'absent'" in result.stderr) == (2, True)


def test_total_times_add_the_layers_called():
    app = [(0, 100, MARK), (5, 95, COMPUTE), (10, 50, client(SYNC)), (60, 80, "[NN_LC_PE]run")]
    trace = systrace({APP: app, DRIVER: [(20, 45, server(SYNC))]})
    (run,) = cli_json("stats", "-", "--total-times", stdin=trace)["runs"]
    expected = {"application": 100, "runtime": 90, "ipc": 40, "driver": 25, "cpu": 20}
    totals = cells_of(run["total_times"], 1000, "total_ns")
    assert totals == {f"{layer}/execution": time for layer, time in expected.items()}


def test_a_run_that_starts_during_an_earlier_runs_inference_keeps_its_time():
    app = [(0, 30, "[NN_LA_PO]a"), (10, 20, START), (40, 100, "[NN_LA_PO]b"), (50, 60, WAIT), (70, 80, FINISH)]
    seen = see({APP: app})
    assert [sum(cells.values()) for cells in seen.run_cells] == seen.walls == [30, 60]


def test_a_run_inside_a_users_inference_keeps_its_time():
    app = [(0, 30, "[NN_LA_PO]a"), (40, 200, "frame"), (50, 100, "[NN_LA_PO]b"), (60, 70, COMPUTE)]
    seen = see({APP: app}, inference_marker="frame")
    assert [sum(cells.values()) for cells in seen.run_cells] == seen.walls == [30, 50]
