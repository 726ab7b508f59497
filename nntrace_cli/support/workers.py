"""Worker processes, for work that holds the GIL or may kill its process.

They are child processes that answer pickled calls on their pipes. Unlike multiprocessing's, they do not import
the user's script again, and they end with their parent however it dies.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import import_module
from queue import SimpleQueue
from threading import Thread
from typing import IO, Any, cast

from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.forking import NO_HELPER_THREADS, Fork, can_fork
from nntrace_cli.support.memory import reuse_freed_memory

_PIPE_BYTES = 1 << 20
type _Worker = subprocess.Popen[bytes] | Fork


class WorkerDiedError(NntraceError):
    pass


class Workers:
    """Any thread may call them. They start in the background, with `module` imported."""

    def __init__(self, count: int, module: str, environment: Mapping[str, str] = {}, *, lean: bool = False) -> None:
        self._module, self._is_lean = module, lean
        self._environment = NO_HELPER_THREADS | {"PYTHONPATH": os.pathsep.join(sys.path), **environment}
        self._started: list[_Worker] = []
        self._idle: SimpleQueue[_Worker] = SimpleQueue()
        self._is_closed = False
        for _ in range(count):
            self._idle.put(self._start())

    def _start(self) -> _Worker:
        worker = Fork(self._serve_as_a_copy) if self._is_lean and can_fork() else self._spawn()
        self._started.append(worker)
        with suppress(ImportError, AttributeError, OSError):  # only Linux has it, and only up to a quota
            import fcntl

            for pipe in (worker.stdin, worker.stdout):
                fcntl.fcntl(cast(IO[bytes], pipe), fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        return worker

    def _serve_as_a_copy(self) -> None:
        os.environ.update(self._environment)
        _serve(self._module, self._is_lean)

    def _spawn(self) -> _Worker:
        command = [sys.executable, "-P", "-m", __name__, self._module, str(int(self._is_lean))]
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(command, env=os.environ | self._environment, **pipes)

    def call(self, work: Callable[[Any], Any], argument: object) -> Any:
        """A worker that dies is replaced."""
        message, worker = pickle.dumps((work, argument), pickle.HIGHEST_PROTOCOL), self._idle.get()
        calls, answers = cast(IO[bytes], worker.stdin), cast(IO[bytes], worker.stdout)
        try:
            pickle.dump(message, calls, pickle.HIGHEST_PROTOCOL)
            calls.flush()
            result, error = pickle.load(answers)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError) as failure:
            worker = worker if self._is_closed else self._start()
            raise WorkerDiedError("a worker process died, perhaps for lack of memory. Set NNTRACE_JOBS=1.") from failure
        finally:
            self._idle.put(worker)
        if error:
            raise error
        return result

    def close(self) -> None:
        self._is_closed = True
        started, self._started = self._started, []
        for worker in started:
            worker.kill()
        for worker in started:
            with suppress(OSError), worker:  # leaving it closes the pipes, and waits
                pass


def _serve(module: str, is_lean: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not be taken for an answer
    reuse_freed_memory()
    calls: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=_listen, args=[calls], daemon=True).start()
    if is_lean:
        gc.disable()
        gc.freeze()  # what a copy inherits is not its own to finalise
        sys.meta_path.insert(0, _NoPandas())
    import_module(module)
    while message := calls.get():
        try:
            work, argument = pickle.loads(message)
            answer: tuple[object, Exception | None] = work(argument), None
        except Exception as error:
            answer = None, error
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
        gc.collect(0)


def _listen(calls: SimpleQueue[bytes]) -> None:
    """The pipe closes when the parent ends, even in the middle of a call."""
    try:
        pipe = os.fdopen(0, "rb")  # a copy's `sys.stdin` may hold what its parent had read ahead
        while True:
            calls.put(pickle.load(pipe))
    finally:
        os._exit(0)


class _NoPandas:
    """Arrow imports pandas if it can. Decoders do not need it, and it doubles a worker's start-up time and memory."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


if __name__ == "__main__":
    _serve(sys.argv[1], sys.argv[2] == "1")
