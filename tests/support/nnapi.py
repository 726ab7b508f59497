"""NNAPI's marks, and a trace of them with known times."""

import random

from support.chrome import event, write_events
from support.threads import APP, DRIVER

COMPUTE = "[NN_LR_PE]ANeuralNetworksExecution_compute"
BURST = "[NN_LR_PE]ANeuralNetworksExecution_burstCompute"
START = "[NN_LR_PE]ANeuralNetworksExecution_startCompute"
START_FENCED = "[NN_LR_PE]ANeuralNetworksExecution_startComputeWithDependencies"
WAIT = "[NN_LR_PE]ANeuralNetworksEvent_wait"
FREE = "[NN_LR_PT]ANeuralNetworksEvent_free"
FINISH = "[NN_LR_PC]ANeuralNetworksCompilation_finish"
SYNC = "IPreparedModel::executeSynchronously"


def client(method):
    return f"HIDL::{method}::client"


def server(method):
    return f"HIDL::{method}::server"


def nnapi(path, models=("net",), *, ipc=200, driver=2000, count=20, jitter=0, seed=0):
    """Each inference has 50 µs in the application, 150 in the runtime, then IPC around the driver."""
    chance, events, now = random.Random(seed), [], 1000
    calls = [("[NN_LA_PE]run", APP), (COMPUTE, APP), (client(SYNC), APP), (server(SYNC), DRIVER)]
    for model in models:
        begin, now = now, now + 10
        for _ in range(count):
            own = [round(each * chance.lognormvariate(0, jitter)) for each in (50, 150, ipc, driver)]
            for depth, (name, thread) in enumerate(calls):
                start = now + 5 * depth
                events.append(event(start, start + sum(own[depth:]), name, "nnapi", thread))
            now += sum(own) + 10
        events.append(event(begin, now, f"[NN_LA_PO]{model}", "nnapi"))
        now += 100
    return write_events(path, events)
