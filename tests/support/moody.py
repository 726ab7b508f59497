"""A file system whose files misbehave. Workers import this module."""

import os
import time
from pathlib import Path

import fsspec
from fsspec.implementations.local import LocalFileSystem


class Moody(LocalFileSystem):
    """Opening poison* ends the process. Opening slow* leaves its pid in `.pid`, and waits while `.hold` exists."""

    protocol = "moody"

    @classmethod
    def _strip_protocol(cls, path):
        return LocalFileSystem._strip_protocol(str(path).removeprefix("moody://"))

    def _open(self, path, *args, **kwargs):
        file = Path(path)
        if file.name.startswith("poison"):
            os._exit(9)
        if file.name.startswith("slow") and file.with_name(".hold").exists():
            file.with_name(".next").write_text(str(os.getpid()))
            file.with_name(".next").replace(file.with_name(".pid"))
            until(lambda: not file.with_name(".hold").exists())
        return super()._open(path, *args, **kwargs)


fsspec.register_implementation("moody", Moody, clobber=True)


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
