"""Work in driver processes: servers, callbacks, bursts, AIDL, and calls that show no driver."""

import pytest

from support.nnapi import BURST, COMPUTE, FINISH, SYNC, client, server
from support.seen import see
from support.threads import APP, APP_2, DRIVER, DRIVER_2, DRIVER_3, DRIVER_4, WORKER

EXECUTE, PREPARE = "IPreparedModel::execute_1_2", "IDevice::prepareModel"
EXECUTED, PREPARED = client("IExecutionCallback::notify_1_2"), client("IPreparedModelCallback::notify")
STEP = "[NN_LR_PE]DriverPreparedModel::execute::execute"
BURST_SERVER = "[NN_LI_PE]ExecutionBurstServer getting memory, executing, and returning results"


def split(runtime, ipc, driver, phase="execution"):
    return {
        f"{layer}/{phase}": time for layer, time in (("runtime", runtime), ("ipc", ipc), ("driver", driver)) if time
    }


def test_a_driver_is_busy_until_it_calls_back():
    seen = see(
        {
            APP: [(0, 100, COMPUTE), (10, 30, client(EXECUTE))],
            DRIVER: [(15, 25, server(EXECUTE))],
            DRIVER_2: [(80, 85, EXECUTED)],
        }
    )
    assert seen.cells == [split(30, 5, 65)]


def test_an_execution_ends_at_a_callback_inside_its_server():
    driver = [(20, 80, server(EXECUTE)), (25, 75, "[NN_LD_PE]run"), (50, 60, EXECUTED), (62, 70, "[NN_LD_PR]tidy")]
    assert see({APP: [(0, 100, COMPUTE), (10, 90, client(EXECUTE))], DRIVER: driver}).cells == [split(20, 50, 30)]


def test_a_compilation_that_calls_back_early_lasts_to_its_servers_end():
    seen = see(
        {APP: [(0, 100, FINISH), (10, 90, client(PREPARE))], DRIVER: [(20, 80, server(PREPARE)), (50, 60, PREPARED)]}
    )
    assert seen.total == split(20, 20, 60, "compilation")


def test_a_compilation_that_calls_back_from_another_thread_during_its_server():
    app = [(0, 100, FINISH), (10, 90, client(PREPARE))]
    seen = see({APP: app, DRIVER: [(20, 80, server(PREPARE))], DRIVER_2: [(50, 60, PREPARED)]})
    assert seen.total == split(20, 20, 60, "compilation")


def test_a_synchronous_call_takes_no_callback():
    app = [(0, 100, COMPUTE), (10, 40, client(SYNC))]
    seen = see({APP: app, DRIVER: [(20, 30, server(SYNC))], DRIVER_2: [(80, 85, EXECUTED)]})
    assert seen.cells == [split(70, 20, 10)]


def test_a_callback_belongs_to_the_caller_that_resumes_first():
    """The second call is answered first, and each driver thread's marks go with its callback."""
    seen = see(
        {
            APP: [(0, 200, COMPUTE), (10, 20, client(EXECUTE))],
            APP_2: [(21, 100, COMPUTE), (30, 40, client(EXECUTE))],
            DRIVER: [(12, 18, server(EXECUTE)), (32, 38, server(EXECUTE))],
            DRIVER_2: [(45, 190, "[NN_LD_PCO]slow"), (180, 185, EXECUTED)],
            DRIVER_3: [(50, 95, "[NN_LD_PCO]quick"), (90, 93, EXECUTED)],
        }
    )
    assert seen.cells == [split(30, 2, 33) | {"driver/computation": 135}, split(19, 2, 18) | {"driver/computation": 40}]


def test_each_partition_has_its_own_callback():
    seen = see(
        {
            APP: [(0, 100, COMPUTE), (10, 20, client(EXECUTE)), (50, 60, client(EXECUTE))],
            DRIVER: [(12, 18, server(EXECUTE)), (52, 58, server(EXECUTE))],
            DRIVER_2: [(40, 42, EXECUTED), (90, 92, EXECUTED)],
        }
    )
    assert seen.cells == [split(30, 4, 66)]


def test_a_server_takes_the_unclaimed_client_that_holds_it_and_ends_first():
    seen = see(
        {
            APP: [(0, 100, COMPUTE), (1, 99, client(SYNC))],
            APP_2: [(2, 60, COMPUTE), (3, 59, client(SYNC))],
            DRIVER: [(10, 90, server(SYNC))],
            DRIVER_2: [(12, 50, server(SYNC))],
        }
    )
    assert seen.cells == [split(2, 18, 80), split(2, 18, 38)]
    assert seen.notes == {"ambiguous_link": 2}


def test_one_driver_thread_serves_two_callers_in_turn():
    seen = see(
        {
            APP: [(0, 60, COMPUTE), (1, 59, client(SYNC))],
            APP_2: [(2, 100, COMPUTE), (3, 99, client(SYNC))],
            DRIVER: [(10, 50, server(SYNC)), (52, 57, server(SYNC))],
        }
    )
    assert seen.cells == [split(2, 18, 40), split(2, 91, 5)]


def test_a_callees_time_outside_its_inference_is_left_out():
    seen = see({APP: [(0, 100, COMPUTE), (10, 90, client(SYNC))], DRIVER: [(20, 150, server(SYNC))]})
    assert seen.cells == [split(10, 10, 80)]
    assert seen.run_cells == seen.cells


@pytest.mark.parametrize(
    ("inside", "cells"), [([], split(20, 20, 60)), ([(30, 70, "[NN_LD_PE]run")], split(20, 40, 40))]
)
def test_burst(inside, cells):
    app = [(0, 100, BURST), (10, 90, "[NN_LI_PE]ExecutionBurstController::compute")]
    seen = see({APP: app, DRIVER: [(20, 80, BURST_SERVER), *inside]})
    assert (seen.cells, seen.notes) == ([cells], {})


def test_a_bursts_cache_miss_is_ipc_on_both_sides():
    method = "IBurstCallback::getMemories"
    seen = see(
        {
            APP: [(0, 100, BURST), (10, 90, "[NN_LI_PE]Burst::executeInternal")],
            DRIVER: [(20, 80, BURST_SERVER), (30, 45, client(method))],
            WORKER: [(35, 40, server(method))],
        }
    )
    assert seen.cells == [split(20, 35, 45)]


def test_configuring_a_burst_inherits_its_phase():
    method = "IPreparedModel::configureExecutionBurst"
    app = [(0, 100, "[NN_LR_PP]ANeuralNetworksBurst_create"), (10, 90, client(method))]
    assert see({APP: app, DRIVER: [(20, 50, server(method))]}).total == split(20, 50, 30, "preparation")


def test_aidl_marks_are_hal_marks():
    app = [(0, 100, COMPUTE), (5, 95, STEP), (10, 90, f"AIDL::ndk::{SYNC}::client")]
    assert see({APP: app, DRIVER: [(20, 80, f"AIDL::ndk::{SYNC}::server")]}).cells == [split(20, 20, 60)]


def test_a_drivers_root_serves_only_a_call_of_its_phase():
    seen = see(
        {
            APP: [(0, 100, COMPUTE), (10, 90, STEP)],
            APP_2: [(0, 200, FINISH)],
            DRIVER: [(20, 50, "[NN_LD_PC]prepareModel")],
            DRIVER_2: [(30, 70, "[NN_LD_PIO]execute")],
            DRIVER_3: [(150, 160, "[NN_LD_PU]anything")],
            DRIVER_4: [(300, 310, "[NN_LD_PE]nobody's")],
        }
    )
    assert seen.cells == [{"runtime/execution": 60, "driver/io": 40}]
    assert seen.total == seen.cells[0] | split(160, 0, 40, "compilation")
    assert seen.notes == {"unlinked_work": 1}


def test_two_driver_threads_serve_one_call():
    seen = see(
        {
            APP: [(0, 100, COMPUTE), (10, 90, STEP)],
            DRIVER: [(20, 60, "[NN_LD_PE]a")],
            DRIVER_2: [(40, 80, "[NN_LD_PE]b")],
        }
    )
    assert seen.cells == [split(40, 0, 60)]


def test_only_the_innermost_device_call_is_opaque():
    seen = see({APP: [(0, 100, COMPUTE), (10, 90, "[NN_LI_PE]step"), (20, 70, client(SYNC))]})
    assert (seen.cells, seen.notes) == ([split(20, 30, 50)], {"driver_includes_ipc": 1})


def test_each_partition_is_opaque_or_not_by_itself():
    seen = see({APP: [(0, 100, COMPUTE), (10, 40, STEP), (50, 90, STEP)], DRIVER: [(20, 30, "[NN_LD_PE]run")]})
    assert (seen.cells, seen.notes) == ([split(50, 0, 50)], {"driver_includes_ipc": 1})


@pytest.mark.parametrize(
    ("step", "driver", "count"),
    [(STEP, [], 1), (STEP, [(10, 20, "[NN_LD_PC]prepare")], None), ("[NN_LR_PE]computeOnCpu", [], None)],
)
def test_compilation_includes_driver(step, driver, count):
    seen = see({APP: [(0, 50, FINISH), (100, 200, COMPUTE), (110, 190, step)], DRIVER: driver})
    assert seen.notes.get("compilation_includes_driver") == count
