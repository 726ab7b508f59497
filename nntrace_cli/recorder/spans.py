"""The hot path: a span appends to its own thread's list, so it takes no lock."""

import inspect
import threading
from collections.abc import Callable, Sequence, Sized
from contextvars import ContextVar
from functools import wraps
from time import perf_counter_ns
from typing import Any, cast

from nntrace_cli.recorder.categories import SHAPES_ARG, STAGE_ARG
from nntrace_cli.support.errors import NntraceError

NO_SPAN = 0  # the identity of a switch, which has no end of its own


type Shape = str | Sequence[int] | Sequence[Sequence[int]]  # text, one tensor's dimensions, or several tensors'


class NameWithArguments(str):
    """A mark has no room for arguments, as few have any. An inference's name carries them."""

    arguments: dict[str, str]

    @classmethod
    def of(cls, model: str, stage: str | None, shape: Any) -> NameWithArguments:
        if shape is not None and not isinstance(shape, str):
            tensors = shape if any(isinstance(each, Sized) for each in shape) else [shape]
            shape = ", ".join("x".join(str(int(dim)) for dim in each) or "scalar" for each in tensors)
        name = cls(model)
        name.arguments = {key: value for key, value in ((STAGE_ARG, stage), (SHAPES_ARG, shape)) if value}
        return name


class ThreadLog:
    """One thread's marks, flat, since a tuple for each would make work for the garbage collector.

    Four items make a mark. A begin is name, category, identity, time; an end is whether it raised, None, identity,
    time. The identity pairs them even where coroutines interleave.
    """

    __slots__ = ("lanes", "marks", "name", "open_inferences", "open_spans", "thread", "tid")

    def __init__(self, thread: ThreadLog | None = None) -> None:
        self.thread = thread or self
        self.lanes: list[ThreadLog] = []  # for the inferences of further coroutines
        self.open_inferences: list[ThreadLog | None] = []  # for each, the lane to go back to
        self.marks: list[Any] = []
        self.open_spans = 0
        self.tid, self.name = threading.get_native_id(), threading.current_thread().name


class PerThread(threading.local):
    def __init__(self, logs: list[ThreadLog], lane: ContextVar[ThreadLog | None]) -> None:
        self.own = ThreadLog()
        self.lane = lane  # that of the inference which the running coroutine is in
        logs.append(self.own)

    def log(self) -> ThreadLog:
        own, lane = self.own, self.lane.get()
        return lane if lane and lane.thread is own else own


class Span:
    """A context manager and a decorator. This one records nothing: a recorder that is off hands it out."""

    __slots__ = ()

    def __enter__(self) -> None:
        pass

    def __exit__(self, error_type: object, error: object, traceback: object) -> None:
        pass

    def __call__[Function: Callable[..., Any]](self, function: Function) -> Function:
        return function


class RecordedSpan(Span):
    __slots__ = ("_category", "_name", "_threads")

    def __init__(self, threads: PerThread, name: str, category: str) -> None:
        self._threads = threads
        self._name = name
        self._category = category

    def __enter__(self) -> None:
        log = self._threads.log()
        log.open_spans += 1
        log.marks.extend((self._name, self._category, id(self), perf_counter_ns()))

    def __exit__(self, error_type: object, error: object, traceback: object) -> None:
        now = perf_counter_ns()
        log = self._threads.log()
        log.open_spans -= 1
        log.marks.extend((error_type is not None, None, id(self), now))

    def __call__[Function: Callable[..., Any]](self, function: Function) -> Function:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise NntraceError(f"span {self._name!r}: calling a generator does none of its work. Use 'with' inside it.")
        threads, name, category = self._threads, self._name, self._category

        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        @wraps(function)
        async def call_and_await(*args: Any, **kwargs: Any) -> Any:
            with type(self)(threads, name, category):  # calls interleave, so each needs its own identity
                return await function(*args, **kwargs)

        return cast("Function", call_and_await if inspect.iscoroutinefunction(function) else call)


class InferenceSpan(RecordedSpan):
    """Slices nest by time, so one that starts while another coroutine's is open takes a lane of its own."""

    __slots__ = ()

    def __enter__(self) -> None:
        threads = self._threads
        own, around = threads.own, threads.lane.get()
        log = threads.log()
        if log.open_inferences and around is not log:
            log = next((each for each in own.lanes if not each.open_inferences), None) or ThreadLog(own)
            if log not in own.lanes:
                own.lanes.append(log)
        log.open_inferences.append(around)
        threads.lane.set(log)
        super().__enter__()

    def __exit__(self, error_type: object, error: object, traceback: object) -> None:
        super().__exit__(error_type, error, traceback)
        if open_inferences := self._threads.log().open_inferences:
            self._threads.lane.set(open_inferences.pop())
