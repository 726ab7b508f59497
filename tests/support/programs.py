"""Generated NNAPI traces."""

import random
from collections import defaultdict
from contextlib import contextmanager

from support.atrace import systrace_of_marks
from support.nnapi import BURST, COMPUTE, FINISH, FREE, START, START_FENCED, WAIT, client, server
from support.threads import APP, DRIVER, DRIVER_2, OTHER, WORKER, WORKER_2


class Program:
    """A random but well-formed use of NNAPI by one caller."""

    def __init__(self, seed):
        self.random, self.now, self.threads = random.Random(seed), 0, defaultdict(list)
        with self.maybe("[NN_LA_PO]run"):
            for number in range(self.random.randint(2, 5)):
                with self.span(APP, FINISH):
                    self.noise(APP, "LR LU LO", "PC PU PI PP")
                with self.maybe("[NN_LA_PE]one"):
                    self.compute() if self.random.random() < 0.5 else self.start_and_wait((APP[0], 100 + number))

    def pause(self):
        self.now += self.random.choice((0, 0, 1, 3))

    @contextmanager
    def span(self, thread, name):
        self.pause()
        row, start = len(self.threads[thread]), self.now
        self.threads[thread].append(None)
        self.now += 1
        yield
        self.pause()
        self.threads[thread][row] = (start, self.now, name)

    def maybe(self, name):
        return self.span(APP, name if self.random.random() < 0.5 else "plain")

    def noise(self, thread, layers, phases="PE PIO PTR PCO PR PU PU", depth=0):
        for _ in range(self.random.randint(0, 3 - depth)):
            prefix = self.random.choice(("", "", "[SUB]", "[SW]" * (depth > 0), "[SW]" * (depth > 0)))
            # A switch always names its own layer and phase.
            layer, phase = (
                self.random.choice([each for each in tags.split() if prefix != "[SW]" or each[1] != "U"])
                for tags in (layers, phases)
            )
            tag = f"{prefix}[NN_{layer}_{phase}]f"
            with self.span(thread, tag if not depth or self.random.random() < 0.8 else "plain"):
                self.noise(thread, layers, phases, depth + 1)

    def steps(self, thread):
        for way in self.random.choices(("cpu", "sync", "opaque", "early", "late"), k=self.random.randint(1, 2)):
            method = "IPreparedModel::execute" + ("_1_2" if way in ("early", "late") else "Synchronously")
            with self.span(thread, "[NN_LR_PE]step"):
                if way == "cpu":
                    self.noise(thread, "LC LC LD LR LU")
                    continue
                with self.span(thread, client(method)):
                    if way != "opaque":
                        with self.span(DRIVER, server(method)):
                            self.noise(DRIVER, "LD LC LU")
                            if way == "early":
                                self.call_back(DRIVER)
                                self.noise(DRIVER, "LD LC")
                if way == "late":
                    self.call_back(DRIVER_2)

    def call_back(self, thread):
        with self.span(thread, client("IExecutionCallback::notify")):
            pass

    def compute(self):
        with self.span(APP, COMPUTE):
            self.steps(APP)

    def start_and_wait(self, worker):
        with self.span(APP, START):
            pass
        waits_first = self.random.random() < 0.5
        if not waits_first:
            with self.span(APP, "[NN_LA_PR]meanwhile"):
                self.steps(worker)
                self.noise(APP, "LA LR LU", "PR PP PU")
        with self.span(APP, self.random.choice((WAIT, FREE)) if worker[1] == 100 else WAIT):
            if waits_first and self.random.random() < 0.8:
                self.steps(worker)


METHODS = [
    *(f"IPreparedModel::{name}" for name in ("execute", "executeSynchronously", "executeFenced", "other")),
    *("IDevice::prepareModel", "IDevice::getStatus", "IBase::ping", "IMemory::map", "IBurstCallback::getMemories"),
    *("IExecutionCallback::notify", "IPreparedModelCallback::notify"),
]
CALLS = [
    COMPUTE,
    BURST,
    START,
    START,
    START_FENCED,
    WAIT,
    WAIT,
    FREE,
    FINISH,
    "[NN_LA_PE]a",
    "[NN_LA_PWU]w",
    "[NN_LA_PO]m",
]
WORK = [
    *(
        f"{prefix}[NN_{tag}]f"
        for prefix in ("", "[SW]")
        for tag in ("LC_PCO", "LD_PE", "LD_PC", "LI_PE", "LR_PU", "LU_PU")
    ),
    *("[NN_LI_PE]Burst getting memory, executing", "[NN_LR_PE]DriverExecution::computeFenced", "plain"),
    *(f"HIDL::{method}::{side}" for method in METHODS for side in ("client", "server")),
    "HIDL::IPreparedModel::execute::passthrough",
]
TFLITE = ["Invoke@0/0", "invoke@-1/0", "TfLiteNnapiDelegate@9/0", "ADD@1/0"]


def soup(seed, callers):
    """Marks in no sensible order, with ties, stray ends and slices that never end."""
    chance = random.Random(seed)
    work = chance.sample(WORK, chance.randint(2, 14))
    calls = chance.sample(CALLS + TFLITE * (seed % 5 == 0), chance.randint(1, 7))
    threads = {}
    for thread in [*callers, *chance.sample([WORKER, WORKER_2, DRIVER, DRIVER_2, OTHER], chance.randint(0, 5))]:
        names = calls * 3 + work if thread in callers else work
        times = sorted(chance.choices(range(40), k=chance.randint(2, 30)))
        marks = [(time, chance.choice(names) if chance.random() < 0.5 else None) for time in times]
        ends = [(40 + step, None) for step in range(chance.choice((0, 15, 15)))]
        threads[thread] = [(0, chance.choice(calls if thread in callers else work)), *marks, *ends]
    return systrace_of_marks(threads, lost=[chance.randrange(40)] * (seed % 7 == 0))
