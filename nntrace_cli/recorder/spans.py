"""The hot path: a span appends to its own thread's list, so it takes no lock."""

import inspect
import threading
from collections.abc import Callable
from functools import wraps
from time import perf_counter_ns
from typing import Any, TypeVar, cast

from nntrace_cli.support.errors import NntraceError

Function = TypeVar("Function", bound=Callable[..., Any])

NO_SPAN = 0  # the identity of a switch, which has no end of its own


class ThreadLog:
    """One thread's marks, flat, since a tuple for each would make work for the garbage collector.

    Four items make a mark. A begin is name, category, identity, time; an end is whether it raised, None, identity,
    time. The identity pairs them even where coroutines interleave.
    """

    __slots__ = ("marks", "name", "open_spans", "tid")

    def __init__(self) -> None:
        self.marks: list[Any] = []
        self.open_spans = 0
        self.tid, self.name = threading.get_native_id(), threading.current_thread().name


class PerThread(threading.local):
    def __init__(self, logs: list[ThreadLog]) -> None:
        self.log = ThreadLog()
        logs.append(self.log)


class Span:
    """A context manager and a decorator. This one records nothing: a recorder that is off hands it out."""

    __slots__ = ()

    def __enter__(self) -> None:
        pass

    def __exit__(self, error_type: object, error: object, traceback: object) -> None:
        pass

    def __call__(self, function: Function) -> Function:
        return function


class RecordedSpan(Span):
    __slots__ = ("_category", "_name", "_threads")

    def __init__(self, threads: PerThread, name: str, category: str) -> None:
        self._threads = threads
        self._name = name
        self._category = category

    def __enter__(self) -> None:
        log = self._threads.log
        log.open_spans += 1
        log.marks.extend((self._name, self._category, id(self), perf_counter_ns()))

    def __exit__(self, error_type: object, error: object, traceback: object) -> None:
        now = perf_counter_ns()
        log = self._threads.log
        log.open_spans -= 1
        log.marks.extend((error_type is not None, None, id(self), now))

    def __call__(self, function: Function) -> Function:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise NntraceError(f"span {self._name!r}: calling a generator does none of its work. Use 'with' inside it.")
        threads, name, category = self._threads, self._name, self._category

        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        @wraps(function)
        async def call_and_await(*args: Any, **kwargs: Any) -> Any:
            with RecordedSpan(threads, name, category):  # calls interleave, so each needs its own identity
                return await function(*args, **kwargs)

        return cast("Function", call_and_await if inspect.iscoroutinefunction(function) else call)
