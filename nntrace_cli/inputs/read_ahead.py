"""Reading repeats on every core. A worker holds one timeline at a time, and sends back only what it made of it."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from nntrace_cli.inputs.options import Progress
from nntrace_cli.inputs.reading import plain_file, source_name
from nntrace_cli.support.files import PathLike
from nntrace_cli.support.limits import MIB
from nntrace_cli.support.parallel import JOBS_VARIABLE, job_count
from nntrace_cli.support.workers import Workers

# The work in a file is counted in bytes of plain text.
_LEAST_WORK = 64 * MIB  # beside the largest file; less is done before workers have started
_MOST_WORK = 256 * MIB  # a larger file is read alone, by blocks on every core
_WORK_OF_OPENING = MIB
_PACKED, _PACKING_RATIO = (".gz", ".zst", ".zip"), 10


@contextmanager
def reading_ahead[Read](
    read: Callable[[Progress | None, PathLike], Read], paths: Iterable[PathLike], progress: Progress | None
) -> Iterator[Callable[[PathLike], Read]]:
    """Gives a function that returns or raises what `read` would. `read` must pickle, and not need pandas."""
    work = {path: own for path in paths if 0 < (own := _work_in(path)) <= _MOST_WORK}
    jobs, largest = job_count(), max(work.values(), default=0)
    if jobs == 1 or sum(work.values()) - largest < max(_LEAST_WORK, largest / 2):
        yield partial(read, progress)
        return
    count = min(jobs, len(work))
    workers = Workers(count, read.__module__, {JOBS_VARIABLE: str(jobs // count)}, lean=True)
    with ThreadPoolExecutor(count) as threads, closing(workers):
        answers = {path: threads.submit(workers.call, partial(read, None), path) for path in work}

        def result(path: PathLike) -> Read:
            if path not in answers:
                return read(progress, path)
            answer: Read = answers[path].result()
            if progress:
                progress(source_name(path), size := Path(path).stat().st_size, size)
            return answer

        try:
            yield result
        finally:
            threads.shutdown(wait=False, cancel_futures=True)


def _work_in(path: PathLike) -> int:
    """0 unless another process can read it. Reading it says what is wrong."""
    with suppress(OSError):
        if file := plain_file(path):
            return _WORK_OF_OPENING + file.stat().st_size * (_PACKING_RATIO if file.suffix in _PACKED else 1)
    return 0
