"""The recorder."""

from contextvars import ContextVar
from time import perf_counter_ns
from typing import Self

from nntrace_cli.recorder.categories import INFERENCE, RUN, STAGES, SUBTRACTED, SWITCH, WARM_UP, Categories
from nntrace_cli.recorder.counters import Counter
from nntrace_cli.recorder.spans import (
    NO_SPAN,
    InferenceSpan,
    NameWithArguments,
    PerThread,
    RecordedSpan,
    Shape,
    Span,
    ThreadLog,
)
from nntrace_cli.recorder.writing import write_trace
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.files import PathLike, replacing

_OFF = Span()
_SPANS = Categories()
_SWITCHES = Categories(SWITCH)
_SUBTRACTED = Categories(SUBTRACTED)
_INFERENCE = Categories(INFERENCE)["application", "execution"]
_WARM_UP = Categories(WARM_UP)["application", "other"]
_RUN = Categories(RUN)["application", "other"]


class Recorder:
    """Collects spans and counters from any thread. As a context manager, it saves to `path` on the way out."""

    def __init__(self, path: PathLike | None = None, *, enabled: bool = True) -> None:
        self.path = path
        self._enabled = enabled
        self._logs: list[ThreadLog] = []
        self._threads = PerThread(self._logs, ContextVar("lane", default=None))
        self._counters: dict[tuple[str, str], Counter] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, error: object, traceback: object) -> None:
        if self.path is not None:
            self.save()

    def span(self, name: str, layer: str | None = None, phase: str | None = None) -> Span:
        """A stretch of work. A layer or phase that is left out is that of the span around it."""
        category = _SPANS[layer, phase]
        return RecordedSpan(self._threads, name, category) if self._enabled else _OFF

    def subtracted(self, name: str, layer: str, phase: str | None = None) -> Span:
        """Work done for another layer, such as a callback: its time leaves the enclosing span's layer for `layer`."""
        return self._span(name, _SUBTRACTED[layer, phase])

    def switch(self, phase: str, *, layer: str | None = None, name: str | None = None) -> None:
        """Give the rest of this thread's innermost span, up to its next switch, to another phase."""
        category = _SWITCHES[layer, phase]
        if self._enabled:
            log = self._threads.log()
            if log.open_spans <= 0:
                raise NntraceError(f"switch to {phase!r}: this thread has no open span. Call it inside one.")
            log.marks.extend((name or phase, category, NO_SPAN, perf_counter_ns()))

    def inference(self, model: str = "model", *, stage: str | None = None, shape: Shape | None = None) -> Span:
        """One inference. If it raises, it is not counted, and a diagnostic says so."""
        if stage is not None and stage not in STAGES:
            raise NntraceError(f"{stage!r} is no stage. Use {', '.join(STAGES)}.")
        if not self._enabled:
            return _OFF
        name = model if stage is None and shape is None else NameWithArguments.of(model, stage, shape)
        return InferenceSpan(self._threads, name, _INFERENCE)

    def warm_up(self, name: str = "warm-up") -> Span:
        """Every inference inside it, on this thread, is warm-up."""
        return self._span(name, _WARM_UP)

    def run(self, name: str) -> Span:
        """One benchmark of one model, from set-up to the end. Once there are runs, only what is inside them counts."""
        return self._span(name, _RUN)

    def counter(self, name: str, *, category: str = "", unit: str = "") -> Counter:
        """The counter of this name and category, which the first call creates."""
        counter = self._counters.get((name, category)) or self._counters.setdefault(
            (name, category), Counter(name, category, unit, enabled=self._enabled)
        )
        if unit and unit != counter.unit:
            raise NntraceError(f"counter {name!r}: its unit is {counter.unit!r}, not {unit!r}. Use another name.")
        return counter

    def save(self, path: PathLike | None = None) -> None:
        """Write all that is recorded so far as Chrome JSON. A recorder that is off writes nothing."""
        if not self._enabled:
            return
        if (output := self.path if path is None else path) is None:
            raise NntraceError("the recorder has no file to write. Give a path to Recorder() or to save().")
        with replacing(output) as file:
            write_trace(file, list(self._logs), list(self._counters.values()))

    def _span(self, name: str, category: str) -> Span:
        return RecordedSpan(self._threads, name, category) if self._enabled else _OFF
