"""Running a function on worker processes, here or on a Dask cluster, when any call may kill its worker."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any, Protocol, TypeVar

from nntrace_cli.support.errors import NntraceError

Task = TypeVar("Task")
Result = TypeVar("Result")

_IN_FLIGHT_PER_WORKER = 3
_CONNECT_S, _NO_WORKERS_S, _LOOK_EVERY_S = 10, 60, 1
# Workers do no linear algebra, and a crash is reported in one line.
_WORKER_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "PYTHONFAULTHANDLER": ""}


class Pool(Protocol):
    def submit(self, work: Callable[[Task], Result], task: Task) -> Future[Result]: ...

    def workers(self) -> int: ...

    def has_died(self, future: Future[Any]) -> bool:
        """Whether this finished call lost its worker. Any other failure is raised."""

    def recover(self) -> None: ...

    def close(self) -> None: ...


def run_all(pool: Pool, work: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[tuple[Task, Result | None]]:
    """Results as they come; None for a task that kills its worker even when it runs alone."""
    waiting = deque(tasks)
    while waiting:
        suspects = []
        for task, result in _until_a_death(pool, work, waiting):
            if result is None:
                suspects.append(task)
            else:
                yield task, result
        for task in suspects:
            pool.recover()
            yield from _until_a_death(pool, work, deque([task]))
        pool.recover()


def _until_a_death(
    pool: Pool, work: Callable[[Task], Result], waiting: deque[Task]
) -> Iterator[tuple[Task, Result | None]]:
    running: dict[Future[Result], Task] = {}
    is_whole = True
    while running or (waiting and is_whole):
        room = max(pool.workers(), 1) * _IN_FLIGHT_PER_WORKER
        while waiting and is_whole and len(running) < room:
            task = waiting.popleft()
            running[pool.submit(work, task)] = task
        for future in wait(running, _LOOK_EVERY_S, FIRST_COMPLETED).done:
            has_died = pool.has_died(future)
            is_whole &= not has_died
            yield running.pop(future), None if has_died else future.result()


def _follow_parent(lifeline: Any) -> None:
    """In a worker. The parent handles Ctrl-C; and however it ends, its end of the pipe closes."""

    def exit_with_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


class LocalPool:
    """loky spawns its workers, and unlike multiprocessing does not run the caller's script again in each."""

    def __init__(self, workers: int, environment: dict[str, str]) -> None:
        self._workers, self._environment, self._is_broken = workers, _WORKER_ENVIRONMENT | environment, False
        self._lifeline = Pipe(duplex=False)
        self._start()

    def _start(self) -> None:
        import loky

        self._death = loky.BrokenProcessPool
        self._executor = loky.ProcessPoolExecutor(
            self._workers,
            context=loky.backend.get_context("loky"),
            initializer=_follow_parent,
            initargs=self._lifeline[:1],
            env=self._environment,
        )

    def submit(self, work: Callable[[Task], Result], task: Task) -> Future[Result]:
        future: Future[Result] = Future()
        try:
            future = self._executor.submit(work, task)
        except self._death as error:
            future.set_exception(error)
        return future

    def workers(self) -> int:
        return self._workers

    def has_died(self, future: Future[Any]) -> bool:
        has_died = isinstance(future.exception(), self._death)
        self._is_broken |= has_died
        return has_died

    def recover(self) -> None:
        if self._is_broken:
            self._executor.shutdown(kill_workers=True)
            self._is_broken = False
            self._start()
            if self.has_died(self.submit(abs, 0)):  # or every trace would get the blame
                raise NntraceError("worker processes die as they start. Check the memory and process limits.")

    def close(self) -> None:
        self._executor.shutdown(kill_workers=True)
        for end in self._lifeline:
            end.close()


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

    def submit(self, work: Callable[[Task], Result], task: Task) -> Future[Result]:
        try:
            future: Future[Result] = self._executor.submit(work, task)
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

    def recover(self) -> None:
        """Restarting workers is the cluster's job."""

    def close(self) -> None:
        self._client.close()
