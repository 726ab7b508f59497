"""Work on blocks with every core."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from queue import SimpleQueue
from typing import TypeVar

from nntrace_cli.support.excerpts import Excerpt
from nntrace_cli.support.workers import Worker

Block = TypeVar("Block")
Result = TypeVar("Result")

JOBS_VARIABLE = "NNTRACE_JOBS"
ROWS_PER_PART = 1 << 18
_MOST_JOBS = 8  # past this, the thread that merges the results is the limit
_BLOCKS_WORTH_PROCESSES = 8  # fewer take less time than starting one


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _job_count() -> int:
    stated = os.environ.get(JOBS_VARIABLE, "")
    return max(int(stated), 1) if stated.isdecimal() else min(core_count(), _MOST_JOBS)


def map_blocks(work: Callable[[Block], Result], blocks: Iterable[Block]) -> Iterator[Result]:
    """Like `map`, on threads, and reading only a few blocks ahead. Arrow and numpy kernels release the GIL."""
    blocks, jobs = iter(blocks), _job_count()
    head = list(islice(blocks, 2))
    if len(head) < 2 or jobs == 1:
        yield from map(work, chain(head, blocks))
        return
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(jobs) as pool:
        for block in chain(_emptying(head), blocks):
            pending.append(pool.submit(work, block))
            if len(pending) > 2 * jobs:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def map_ranges(work: Callable[[slice], Result], count: int) -> list[Result]:
    """`work` for each part of `count` rows. Parts fit the processor's cache, and bound the memory of temporaries."""
    return list(map_blocks(work, (slice(start, start + ROWS_PER_PART) for start in range(0, count, ROWS_PER_PART))))


def decode_blocks(decode: Callable[[bytes], Result], blocks: Iterable[Excerpt]) -> Iterator[tuple[Excerpt, Result]]:
    """Each block with its decoding, from worker processes if there are enough blocks. `decode` must pickle."""
    blocks, jobs = iter(blocks), _job_count()
    head = list(islice(blocks, _BLOCKS_WORTH_PROCESSES if jobs > 1 else 0))
    if len(head) < _BLOCKS_WORTH_PROCESSES:
        yield from ((block, decode(bytes(block))) for block in chain(_emptying(head), blocks))
        return
    workers = [Worker(getattr(decode, "func", decode).__module__) for _ in range(jobs)]
    idle: SimpleQueue[Worker] = SimpleQueue()

    def in_a_worker(block: Excerpt) -> tuple[Excerpt, Result]:
        worker = idle.get()
        try:
            return block, worker.call(decode, block)
        finally:
            idle.put(worker)

    try:
        for worker in workers:
            idle.put(worker)
        yield from map_blocks(in_a_worker, chain(_emptying(head), blocks))
    finally:
        for worker in workers:
            worker.close()


def _emptying(blocks: list[Block]) -> Iterator[Block]:
    """So that a block is freed once it has been used."""
    while blocks:
        yield blocks.pop(0)
