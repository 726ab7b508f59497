"""startCompute and its relatives: waits, frees, workers and fences."""

from support.nnapi import COMPUTE, FREE, START, START_FENCED, SYNC, WAIT, client, server
from support.seen import see
from support.threads import APP, APP_2, DRIVER, WORKER, WORKER_2

RUN = "[NN_LC_PE]run"


def split(application, runtime, cpu=0, driver=0):
    times = {"application": application, "runtime": runtime, "cpu": cpu, "driver": driver}
    return {f"{layer}/execution": time for layer, time in times.items() if time}


def test_outstanding_work_is_at_least_runtime():
    """The caller's own marks count only from the work's end at 50 to the wait at 80."""
    app = [(0, 10, START), (12, 70, "[NN_LA_PR]draw"), (80, 100, WAIT)]
    assert see({APP: app, WORKER: [(20, 50, RUN)]}).cells == [split(10, 40, 30) | {"application/results": 20}]


def test_with_no_worker_work_lasts_until_the_wait_ends():
    seen = see({APP: [(0, 10, START), (80, 100, WAIT)]})
    assert (seen.cells, seen.notes) == ([split(0, 100)], {"no_worker_marks": 1})


def test_a_free_ends_an_inference_that_has_no_wait():
    assert see({APP: [(0, 10, START), (60, 100, FREE)], WORKER: [(20, 50, RUN)]}).cells == [split(10, 60, 30)]


def test_the_free_of_a_waited_event_closes_nothing():
    app = [(0, 10, START), (20, 30, WAIT), (40, 50, START), (55, 60, FREE), (70, 90, FREE)]
    assert see({APP: app}).latencies == [30, 50]


def test_nor_does_that_of_an_event_from_before_the_recording():
    assert see({APP: [(20, 30, WAIT), (40, 50, START), (55, 60, FREE), (70, 90, WAIT)]}).latencies == [50]


def test_a_repeated_wait_changes_nothing():
    app = [(0, 10, START), (20, 30, WAIT), (32, 34, WAIT), (36, 38, FREE), (40, 50, START), (70, 90, FREE)]
    assert see({APP: app}).latencies == [30, 50]


def test_with_neither_wait_nor_free_it_ends_with_its_work():
    seen = see({APP: [(0, 10, START), (100, 110, START)], WORKER: [(20, 50, RUN)], WORKER_2: [(120, 190, RUN)]})
    assert seen.cells == [split(0, 20, 30), split(0, 20, 70)]


def test_an_unwaited_worker_keeps_its_call_when_another_starts():
    first = [(20, 50, RUN), (62, 65, "[NN_LR_PU]onExecutionFinish")]
    seen = see({APP: [(0, 10, START), (55, 60, START)], WORKER: first, WORKER_2: [(70, 100, RUN)]})
    assert seen.cells == [split(0, 35, 30), split(0, 15, 30)]


def test_with_nothing_to_end_it_an_inference_is_cut():
    seen = see({APP: [(0, 10, START), (20, 30, WAIT), (40, 50, START)]})
    assert (seen.latencies, seen.notes["cut_inference"]) == ([30], 1)


def test_a_wait_on_another_thread():
    seen = see({APP: [(0, 10, START)], APP_2: [(70, 100, WAIT)], WORKER: [(20, 50, RUN)]})
    assert seen.cells == [split(20, 50, 30)]


def test_a_wait_on_another_thread_counts_once_in_the_run():
    seen = see({APP: [(0, 10, START)], APP_2: [(15, 100, WAIT)], WORKER: [(20, 90, RUN)]})
    assert seen.cells == [split(0, 30, 70)]
    assert (seen.walls, seen.total["cpu/execution"]) == ([100], 70)


def test_a_wait_prefers_its_own_thread_to_an_older_call():
    assert see({APP: [(0, 10, START), (80, 100, WAIT)], APP_2: [(20, 30, START), (40, 50, WAIT)]}).latencies == [
        100,
        30,
    ]


def test_waits_close_the_oldest_call_whatever_order_the_work_ends_in():
    app = [(0, 10, START), (20, 30, START), (40, 60, WAIT), (70, 100, WAIT)]
    seen = see({APP: app, WORKER: [(12, 55, RUN)], WORKER_2: [(32, 50, RUN)]})
    assert seen.latencies == [60, 80]
    assert [cells["cpu/execution"] for cells in seen.cells] == [43, 18]


def test_overlapping_inferences_are_whole_but_count_once_in_the_run():
    seen = see(
        {
            APP: [(0, 120, "[NN_LA_PO]m"), (10, 20, START), (30, 40, START), (50, 80, WAIT), (85, 110, WAIT)],
            WORKER: [(22, 70, client(SYNC))],
            DRIVER: [(25, 60, server(SYNC))],
            WORKER_2: [(45, 100, RUN)],
        }
    )
    assert seen.cells == [split(0, 22, 0, 35) | {"ipc/execution": 13}, split(0, 25, 55)]
    # The driver, two hops away, has 25 to 60. Then the CPU started later than the client.
    assert seen.run_cells == [split(0, 22, 40, 35) | {"ipc/execution": 3, "application/other": 20}]


def test_a_workers_second_root_inherits_from_its_call():
    worker = [(20, 50, RUN), (60, 70, "[NN_LR_PU]onExecutionFinish")]
    assert see({APP: [(0, 10, START), (90, 100, WAIT)], WORKER: worker}).cells == [split(20, 50, 30)]


def test_a_worker_with_no_start_serves_the_inference_or_else_the_application():
    app = [(0, 100, COMPUTE), (200, 300, "[NN_LA_PC]build")]
    seen = see({APP: app, WORKER: [(20, 50, RUN), (210, 250, "[NN_LR_PU]help")]})
    assert seen.cells == [split(0, 70, 30)]
    assert seen.total == seen.cells[0] | {"application/compilation": 60, "runtime/compilation": 40}


def test_a_fenced_wait_is_the_driver():
    step = [
        (2, 18, "[NN_LR_PIO]DriverPreparedModel::executeFenced"),
        (8, 18, "[SW][NN_LR_PE]DriverPreparedModel::executeFenced"),
    ]
    seen = see({APP: [(0, 20, START_FENCED), *step, (50, 100, WAIT), (90, 95, "[NN_LR_PU]onExecutionFinish")]})
    assert seen.cells == [split(30, 9, 0, 55) | {"runtime/io": 6}]


def test_a_reusable_fenced_call_waited_for_on_another_thread():
    app = [(0, 20, START_FENCED), (5, 15, "[NN_LR_PE]DriverExecution::computeFenced")]
    assert see({APP: app, APP_2: [(50, 100, WAIT)]}).cells == [split(30, 10, 0, 60)]


def test_a_fenced_call_on_the_cpu_has_no_driver():
    internal = (2, 48, "[NN_LR_PE]SimpleExecutionBuilder::computeFencedInternal")
    assert see({APP: [(0, 50, START_FENCED), internal, (5, 45, RUN), (90, 100, WAIT)]}).cells == [split(40, 20, 40)]


def test_a_fenced_call_that_holds_its_work_needs_no_wait():
    assert see({APP: [(0, 50, START_FENCED), (5, 45, RUN)]}).cells == [split(0, 10, 40)]


def test_a_fenced_call_that_only_submits_is_cut_without_a_wait():
    seen = see({APP: [(0, 20, START_FENCED), (5, 15, "[NN_LR_PE]DriverExecution::computeFenced")]})
    assert (seen.latencies, seen.notes["cut_inference"]) == ([], 1)


def test_a_nested_start_is_one_inference_with_a_worker():
    app = [(0, 10, START_FENCED), (2, 8, START), (80, 100, WAIT)]
    assert see({APP: app, WORKER: [(20, 50, RUN)]}).cells == [split(30, 40, 30)]


def test_a_start_and_wait_inside_compute_are_part_of_it():
    app = [(0, 100, COMPUTE), (2, 8, START), (10, 90, WAIT)]
    assert see({APP: app, WORKER: [(20, 50, RUN)]}).cells == [split(0, 70, 30)]


def test_a_call_whose_wait_was_lost_does_not_take_the_next():
    seen = see({APP: [(0, 10, START), (100, 110, START), (120, 150, WAIT)]}, lost=[50])
    assert seen.latencies == [50]
