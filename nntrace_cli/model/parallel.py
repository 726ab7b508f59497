"""Work on blocks with every core."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

Block = TypeVar("Block")
Result = TypeVar("Result")

# Past this, the thread that merges the results is the limit.
_MOST_THREADS = 8


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_blocks(work: Callable[[Block], Result], blocks: Iterable[Block]) -> Iterator[Result]:
    """Like `map`, on threads, and reading only a few blocks ahead. Arrow and numpy kernels release the GIL."""
    blocks = iter(blocks)
    head = list(islice(blocks, 2))
    if len(head) < 2:
        yield from map(work, head)
        return
    threads = min(core_count(), _MOST_THREADS)
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for block in chain(head, blocks):
            pending.append(pool.submit(work, block))
            if len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
