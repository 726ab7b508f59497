"""Record the traces that calibration.py compares, each in a new process, beside neighbours that come and go.

python benchmarks/calibration_runs.py FOLDER

It needs onnx, onnxruntime, torch and huggingface_hub.
"""

import argparse
import multiprocessing
import os
import random
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from calibration_models import WORKLOADS

SET_SIZE = 6
PROCESSES = multiprocessing.get_context("spawn")


def neighbour(seed):
    """Bursts of arithmetic or of copying, which evicts the caches. Now and then it changes its habits."""
    chance, memory = random.Random(seed), np.ones(4_000_000)
    while True:
        size, rest, until = chance.choice([1000, len(memory)]), chance.choice([0.2, 1, 5]), time.monotonic() + 5
        while time.monotonic() < until:
            burst = chance.expovariate(1 / 0.05)
            end = time.monotonic() + burst
            while time.monotonic() < end:
                memory[:size] += 1
            time.sleep(rest * burst)


@contextmanager
def crowd(count, chance):
    neighbours = [PROCESSES.Process(target=neighbour, args=[chance.random()], daemon=True) for _ in range(count)]
    for each in neighbours:
        each.start()
    yield
    for each in neighbours:
        each.kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", type=int, default=12, help="of six traces of the base, then one of each other build")
    arguments, chance = parser.parse_args(), random.Random()
    for number in range(arguments.sets):
        for workload, builds in WORKLOADS.items():
            (folder := arguments.folder / workload.__name__).mkdir(parents=True, exist_ok=True)
            with crowd(chance.randint(1, 2 * os.cpu_count()), chance):
                for place, build in enumerate([*["base"] * SET_SIZE, *builds]):
                    output = folder / f"{build}_{number:02}_{place}.json.gz"
                    (process := PROCESSES.Process(target=workload, args=[output, build])).start()
                    process.join()
                    if process.exitcode:
                        raise SystemExit(f"{output}: the recording failed.")


if __name__ == "__main__":
    main()
