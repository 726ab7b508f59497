"""Running a function on worker processes, here or on a Dask cluster, when any call may kill its worker."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.workers import WorkerDiedError, Workers

_IN_FLIGHT_PER_WORKER = 3
_CONNECT_S = 10
_NO_WORKERS_S = 60
_LOOK_EVERY_S = 1


def run_all[Task, Answer](
    pool: LocalPool | DaskPool, work: Callable[[Task], Answer], tasks: Iterable[Task]
) -> Iterator[tuple[Task, Answer | None]]:
    """Answers as they come; None for a task that kills its worker even when it runs alone."""
    suspects = []
    for task, answer in _as_completed(pool, work, deque(tasks)):
        if answer is None:
            suspects.append(task)
        else:
            yield task, answer
    for task in suspects:
        yield from _as_completed(pool, work, deque([task]))


def _as_completed[Task, Answer](
    pool: LocalPool | DaskPool, work: Callable[[Task], Answer], waiting: deque[Task]
) -> Iterator[tuple[Task, Answer | None]]:
    running: dict[Future[Answer], Task] = {}
    while running or waiting:
        room = max(pool.workers(), 1) * _IN_FLIGHT_PER_WORKER
        while waiting and len(running) < room:
            task = waiting.popleft()
            running[pool.submit(work, task)] = task
        for future in wait(running, _LOOK_EVERY_S, FIRST_COMPLETED).done:
            yield running.pop(future), None if pool.has_died(future) else future.result()


class LocalPool:
    def __init__(self, workers: int, environment: dict[str, str]) -> None:
        self._count, self._threads = workers, ThreadPoolExecutor(workers)
        self._processes = Workers(workers, f"{__package__}.rows", environment)

    def submit[Task, Answer](self, work: Callable[[Task], Answer], task: Task) -> Future[Answer]:
        return self._threads.submit(self._processes.call, work, task)

    def workers(self) -> int:
        return self._count

    def has_died(self, future: Future[Any]) -> bool:
        if has_died := isinstance(future.exception(), WorkerDiedError):
            self._processes.call(abs, 0)  # if workers die as they start, that is no trace's fault
        return has_died

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._processes.close()


class DaskPool:
    """The scheduler itself gives a lost worker's tasks to another."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise NntraceError("--scheduler needs Dask. Install it: pip install 'nntrace[dask]'.") from None
        self._address, self._death = address, distributed.KilledWorker
        connect: Any = distributed.Client  # its methods have no types
        try:
            self._client = connect(address, timeout=_CONNECT_S, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise NntraceError(f"{address}: no Dask scheduler answers ({error}). Check the address.") from error
        self._executor = self._client.get_executor(pure=False)
        self._threads, self._looked_at, self._staffed_at = 0, -float("inf"), time.monotonic()

    def _lost(self, cause: object) -> NntraceError:
        return NntraceError(
            f"{self._address}: the cluster failed ({' '.join(str(cause).split())[:200]}). Check that it is up and that "
            "its workers have this version of nntrace, then run again to carry on."
        )

    def submit[Task, Answer](self, work: Callable[[Task], Answer], task: Task) -> Future[Answer]:
        try:
            future: Future[Answer] = self._executor.submit(work, task)
        except Exception as error:
            raise self._lost(error) from error
        return future

    def workers(self) -> int:
        if (now := time.monotonic()) - self._looked_at > _LOOK_EVERY_S:
            try:
                self._threads, self._looked_at = sum(self._client.nthreads().values()), now
            except Exception as error:
                raise self._lost(error) from error
            if self._threads:
                self._staffed_at = now
            elif now - self._staffed_at > _NO_WORKERS_S:
                raise self._lost(f"no workers for {_NO_WORKERS_S} s")
        return self._threads

    def has_died(self, future: Future[Any]) -> bool:
        error = "its tasks were cancelled" if future.cancelled() else future.exception()
        if error is not None and not isinstance(error, self._death):
            raise self._lost(error)
        return error is not None

    def close(self) -> None:
        self._client.close()
