"""Worker processes, for work that holds the GIL or may kill its process.

They are plain child processes that answer pickled calls on their pipes. Unlike multiprocessing's, they do not import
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

_PIPE_BYTES = 1 << 20
# Without these, glibc returns each block's memory to the kernel and takes page faults to get it back.
_ENVIRONMENT = {
    "MALLOC_MMAP_THRESHOLD_": str(1 << 25),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 27),
    "OPENBLAS_NUM_THREADS": "1",
}


class WorkerDiedError(NntraceError):
    pass


class Workers:
    """Any thread may call them. They start in the background, with `module` imported."""

    def __init__(self, count: int, module: str, environment: Mapping[str, str] = {}, *, lean: bool = False) -> None:
        self._command = [sys.executable, "-P", "-m", __name__, module, str(int(lean))]
        self._environment = os.environ | _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path), **environment}
        self._started: list[subprocess.Popen[bytes]] = []
        self._idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()
        self._is_closed = False
        for _ in range(count):
            self._idle.put(self._start())

    def _start(self) -> "subprocess.Popen[bytes]":
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self._started.append(worker := subprocess.Popen(self._command, env=self._environment, **pipes))
        with suppress(ImportError, AttributeError, OSError):  # only Linux has it, and only up to a quota
            import fcntl

            for pipe in (worker.stdin, worker.stdout):
                fcntl.fcntl(cast(IO[bytes], pipe), fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        return worker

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
        for worker in self._started:
            worker.kill()
            with suppress(OSError), worker:  # leaving it closes the pipes, and waits
                pass


def _serve(module: str, is_lean: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not be taken for an answer
    calls: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=_listen, args=[calls], daemon=True).start()
    if is_lean:
        gc.disable()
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


def _listen(calls: "SimpleQueue[bytes]") -> None:
    """The pipe closes when the parent ends, even in the middle of a call."""
    try:
        while True:
            calls.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


class _NoPandas:
    """Arrow imports pandas if it can. Decoders do not need it, and it doubles a worker's start-up time and memory."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


if __name__ == "__main__":
    _serve(sys.argv[1], sys.argv[2] == "1")
