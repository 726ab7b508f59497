"""The rules that need one thread only: innermost, inherit, switch, process and mistagged."""

import pytest

from support.nnapi import COMPUTE, FINISH, client, server
from support.seen import see
from support.threads import APP, DRIVER, OTHER, OTHER_2, WORKER

CASES = {
    "switches chain, and time then returns to the grandparent": (
        [(0, 100, COMPUTE), (10, 90, "[NN_LR_PIO]a"), (20, 75, "[SW][NN_LC_PCO]b"), (40, 70, "[SW][NN_LR_PR]c")],
        {"runtime/execution": 40, "runtime/io": 10, "cpu/computation": 20, "runtime/results": 30},
    ),
    "a switch looks through unclassified slices": (
        [(0, 100, FINISH), (10, 90, "[NN_LC_PTR]a"), (20, 80, "plain"), (30, 50, "[SW][NN_LC_PCO]b")],
        {"runtime/compilation": 60, "cpu/transformation": 20, "cpu/computation": 20},
    ),
    "two switches side by side end the same slice": (
        [(0, 100, FINISH), (10, 90, "[NN_LR_PIO]a"), (20, 30, "[SW][NN_LC_PCO]b"), (50, 70, "[SW][NN_LR_PR]c")],
        {"runtime/compilation": 60, "runtime/io": 10, "cpu/computation": 10, "runtime/results": 20},
    ),
    "after a root is switched off, time is nobody's": (
        [(0, 100, "[NN_LR_PP]a"), (20, 50, "[SW][NN_LR_PC]b")],
        {"runtime/preparation": 20, "runtime/compilation": 30},
    ),
    "a switch with nothing to end is an ordinary mark": ([(0, 9, "[SW][NN_LR_PC]b")], {"runtime/compilation": 9}),
    "PU after a switch inherits from the grandparent": (
        [(0, 100, FINISH), (10, 90, "[NN_LR_PIO]a"), (20, 30, "[SW][NN_LR_PR]b"), (30, 37, "[NN_LC_PU]c")],
        {"runtime/compilation": 73, "runtime/io": 10, "runtime/results": 10, "cpu/compilation": 7},
    ),
    "PU before a switch inherits from the parent": (
        [(0, 50, "[NN_LR_PIO]a"), (5, 12, "[NN_LC_PU]c"), (20, 50, "[SW][NN_LR_PR]b")],
        {"runtime/io": 13, "cpu/io": 7, "runtime/results": 30},
    ),
    "LU and PU each take only what they lack": (
        [(0, 100, "[NN_LR_PP]a"), (10, 50, "[NN_LU_PC]b"), (20, 30, "[NN_LO_PU]c"), (60, 70, "[NN_LU_PU]d")],
        {"runtime/preparation": 60, "runtime/compilation": 30, "other/compilation": 10},
    ),
    "with nothing to inherit, a slice stays out": (
        [(0, 10, "[NN_LU_PU]a"), (10, 20, "[NN_LR_PU]b"), (20, 30, "plain"), (30, 34, "[NN_LR_PT]c")],
        {"runtime/termination": 4},
    ),
    "an application callback inside the runtime is innermost": (
        [(0, 100, COMPUTE), (10, 30, "[NN_LA_PR]a")],
        {"runtime/execution": 80, "application/results": 20},
    ),
    "of equal slices, the later in the file is inside": (
        [(0, 10, "[NN_LR_PP]a"), (0, 10, "[NN_LR_PI]b")],
        {"runtime/initialization": 10},
    ),
    "driver marks in the application are the CPU": (
        [(0, 100, COMPUTE), (10, 30, "[NN_LD_PE]a")],
        {"runtime/execution": 80, "cpu/execution": 20},
    ),
    "mistagged phases": (
        [
            (0, 1, "[NN_LR_PT]ANeuralNetworksExecution_free"),
            (1, 3, "[NN_LR_PT]ANeuralNetworksEvent_free"),
            (3, 7, "[NN_LI_PC]getSupportedExtensions"),
            (7, 15, "[NN_LR_PT]ANeuralNetworksModel_free"),
        ],
        {"runtime/execution": 3, "ipc/initialization": 4, "runtime/termination": 8},
    ),
    "executeWithCompilation is no switch": (
        [(0, 100, "[NN_LA_PC]a"), (10, 30, "[SW][NN_LA_PR]executeWithCompilation")],
        {"application/compilation": 80, "application/results": 20},
    ),
    "support calls count only inside a classified slice": (
        [
            (0, 10, client("IServiceManager::get")),
            (10, 100, "[NN_LR_PP]ANeuralNetworksModel_finish"),
            (20, 25, client("IServiceManager::get")),
            (30, 37, client("IAllocator::allocate")),
            (40, 50, client("IComposer::present")),
        ],
        {"runtime/preparation": 78, "ipc/initialization": 5, "ipc/preparation": 7},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_rule(case):
    slices, cells = CASES[case]
    seen = see({APP: slices})
    assert seen.run_cells == [cells]
    assert seen.walls == [sum(cells.values())]


def test_telemetry_makes_no_worker():
    statsd = [(10, 40, "[NN_LR_PU]logAtomToStatsd"), (20, 30, client("IServiceManager::get"))]
    assert see({APP: [(0, 100, COMPUTE), (5, 95, "[NN_LC_PE]run")], WORKER: statsd}).cells == [
        {"runtime/execution": 10, "cpu/execution": 90}
    ]


def test_other_hals_have_a_device_too():
    seen = see(
        {
            APP: [(0, 100, FINISH), (10, 30, client("IDevice::setParameters"))],
            DRIVER: [(15, 25, server("IDevice::setParameters")), (45, 55, server("IDevice::getStatus"))],
            OTHER: [(40, 60, client("IDevice::getStatus"))],
        }
    )
    assert seen.total == {"runtime/compilation": 100}


def test_a_server_of_another_process_client_is_not_ours():
    method = "IDevice::getStatus"
    seen = see(
        {
            APP: [(0, 100, client(method)), (100, 101, FINISH)],
            OTHER: [(10, 30, client(method))],
            OTHER_2: [(15, 25, server(method))],
            DRIVER: [(40, 80, server(method))],
        }
    )
    assert seen.total == {"ipc/initialization": 60, "driver/initialization": 40, "runtime/compilation": 1}


def test_the_service_manager_is_no_driver_but_a_driver_answers_pings():
    get, ping, status = "IServiceManager::get", "IBase::ping", "IDevice::getStatus"
    seen = see(
        {
            APP: [(0, 100, FINISH), (10, 30, client(get)), (40, 50, client(ping)), (60, 70, client(status))],
            OTHER: [(15, 25, server(get))],
            DRIVER: [(42, 45, server(ping)), (62, 66, server(status))],
        }
    )
    assert seen.total == {"runtime/compilation": 60, "ipc/initialization": 33, "driver/initialization": 7}


def test_a_driver_alone_is_still_reported():
    seen = see({DRIVER: [(0, 100, "[NN_LD_PE]execute"), (10, 40, "[NN_LC_PCO]conv")]})
    assert seen.total == {"driver/execution": 70, "driver/computation": 30}
