"""Worker processes, for decoders that hold the GIL.

They are plain child processes that answer pickled calls on their pipes. Unlike multiprocessing's, they do not import
the user's script again, and they end with their parent however it dies.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from io import BufferedReader
from typing import IO, Any, cast

from nntrace_cli.support.errors import NntraceError

_PIPE_BYTES = 1 << 20
# Without these, glibc returns each block's memory to the kernel and takes page faults to get it back.
_ENVIRONMENT = {
    "MALLOC_MMAP_THRESHOLD_": str(1 << 25),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 27),
    "OPENBLAS_NUM_THREADS": "1",
}


class Worker:
    """One at a time may call it. It starts in the background, with `module` imported."""

    def __init__(self, module: str) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)},
            pipesize=_PIPE_BYTES,
        )
        self._calls, self._answers = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)

    def call(self, work: Callable[[Any], Any], argument: object) -> Any:
        try:
            pickle.dump((work, argument), self._calls, pickle.HIGHEST_PROTOCOL)
            self._calls.flush()
            result, error = pickle.load(self._answers)
        except (OSError, EOFError, pickle.UnpicklingError) as failure:
            raise NntraceError("a worker process died, perhaps for lack of memory. Set NNTRACE_JOBS=1.") from failure
        if error:
            raise error
        return result

    def close(self) -> None:
        self._process.kill()
        with suppress(OSError):
            self._calls.close()
        self._answers.close()
        self._process.wait()


def _serve(module: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    gc.disable()
    sys.meta_path.insert(0, _NoPandas())
    import_module(module)
    calls = cast(BufferedReader, sys.stdin.buffer)
    while calls.peek(1):
        try:
            work, argument = pickle.load(calls)
            answer: tuple[object, Exception | None] = work(argument), None
        except Exception as error:
            answer = None, error
        pickle.dump(answer, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
        sys.stdout.buffer.flush()
        if answer[1]:  # the call may be half read, and its caller gives up anyway
            return
        gc.collect(0)


class _NoPandas:
    """Arrow imports pandas if it can. Decoders do not need it, and it doubles a worker's start-up time and memory."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


if __name__ == "__main__":
    _serve(sys.argv[1])
