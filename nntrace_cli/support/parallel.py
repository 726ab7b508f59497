"""Work on blocks with every core."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import chain, islice

from nntrace_cli.support.excerpts import Excerpt
from nntrace_cli.support.workers import Workers

JOBS_VARIABLE = "NNTRACE_JOBS"
ROWS_PER_PART = 1 << 18
_MOST_JOBS = 8  # past this, the thread that merges the results is the limit
_BLOCKS_WORTH_PROCESSES = 8  # fewer take less time than starting one


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def job_count() -> int:
    stated = os.environ.get(JOBS_VARIABLE, "")
    return max(int(stated), 1) if stated.isdecimal() else min(core_count(), _MOST_JOBS)


def map_blocks[Block, Answer](work: Callable[[Block], Answer], blocks: Iterable[Block]) -> Iterator[Answer]:
    """Like `map`, on threads, and reading only a few blocks ahead. Arrow and numpy kernels release the GIL."""
    blocks, jobs = iter(blocks), job_count()
    head = list(islice(blocks, 2))
    if len(head) < 2 or jobs == 1:
        yield from map(work, chain(head, blocks))
        return
    pending: deque[Future[Answer]] = deque()
    with ThreadPoolExecutor(jobs) as pool:
        for block in chain(_emptying(head), blocks):
            pending.append(pool.submit(work, block))
            if len(pending) > 2 * jobs:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def map_ranges[Answer](work: Callable[[slice], Answer], count: int) -> list[Answer]:
    """`work` for each part of `count` rows. Parts fit the processor's cache, and bound the memory of temporaries."""
    return list(map_blocks(work, (slice(start, start + ROWS_PER_PART) for start in range(0, count, ROWS_PER_PART))))


def decode_blocks[Answer](
    decode: Callable[[bytes], Answer], blocks: Iterable[Excerpt]
) -> Iterator[tuple[Excerpt, Answer]]:
    """Each block with its decoding, from worker processes if there are enough blocks. `decode` must pickle."""
    blocks, jobs = iter(blocks), job_count()
    head = list(islice(blocks, _BLOCKS_WORTH_PROCESSES if jobs > 1 else 0))
    if len(head) < _BLOCKS_WORTH_PROCESSES:
        yield from ((block, decode(bytes(block))) for block in chain(_emptying(head), blocks))
        return
    with closing(Workers(jobs, getattr(decode, "func", decode).__module__, lean=True)) as workers:
        yield from map_blocks(lambda block: (block, workers.call(decode, block)), chain(_emptying(head), blocks))


def _emptying[Block](blocks: list[Block]) -> Iterator[Block]:
    """So that a block is freed once it has been used."""
    while blocks:
        yield blocks.pop(0)
