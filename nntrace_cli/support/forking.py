"""A copy of this process with pipes like a `Popen`'s. It starts at once, as it has nothing to import."""

import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Self

# numpy and Arrow each start threads as they are imported, which nntrace has no use for.
NO_HELPER_THREADS = {"OPENBLAS_NUM_THREADS": "1", "JE_ARROW_MALLOC_CONF": "background_thread:false"}


def can_fork() -> bool:
    """Another thread, of Python's or of any library's, may hold a lock that nothing would release in the copy."""
    threads = Path("/proc/self/task")
    return sys.platform == "linux" and threads.is_dir() and len(list(threads.iterdir())) == 1


class Fork:
    def __init__(self, serve: Callable[[], object]) -> None:
        (child_in, own_out), (own_in, child_out) = os.pipe(), os.pipe()
        self._pid = os.fork()
        if not self._pid:
            try:
                for descriptor, source in enumerate((child_in, child_out, os.open(os.devnull, os.O_WRONLY))):
                    os.dup2(source, descriptor)
                os.close(own_out)  # or it would not see its parent end
                os.close(own_in)
                serve()
            finally:
                os._exit(1)
        os.close(child_in)
        os.close(child_out)
        self.stdin, self.stdout = os.fdopen(own_out, "wb"), os.fdopen(own_in, "rb")

    def kill(self) -> None:
        os.kill(self._pid, signal.SIGKILL)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self.stdin, self.stdout:
            os.waitpid(self._pid, 0)
