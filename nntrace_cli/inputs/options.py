"""The keyword arguments that every call takes."""

from collections.abc import Callable, Sequence
from operator import index
from typing import Any, TypedDict

import msgspec

from nntrace_cli.model.options import ReadOptions
from nntrace_cli.recorder.categories import STAGES
from nntrace_cli.runtimes.user_rules import read_rules
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.files import PathLike
from nntrace_cli.support.settings import one_of
from nntrace_cli.support.units import rate_text

type Progress = Callable[[str, int, int | None], None]  # the file's name, the bytes read, and its size if known


class Options(TypedDict, total=False):
    """The filters, which mean the same for every call."""

    warmup: int | None  # mark each model's first N inferences as warm-up
    model: str | None  # a pattern
    process: str | int | None  # a pid, or a pattern for the name
    stage: str | None  # prefill, decode or mixed
    shape: str | None  # a pattern for the input shape
    inference_marker: str | Sequence[str] | None  # patterns for the slices that are inferences
    rules: PathLike | None
    tick_rate: str | float | None  # such as "200MHz", or a number of hertz; for a file that gives no unit of time
    progress: Progress | None


def read_options(stated: Options, unless_stated: ReadOptions | None = None) -> ReadOptions:
    if unknown := stated.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    given: dict[str, Any] = {key: value for key, value in stated.items() if value is not None and key != "progress"}
    if given.get("warmup", 0) < 0:
        raise NntraceError("warmup must be 0 or more.")
    converters: dict[str, Callable[[Any], object]] = {
        "warmup": index,
        "rules": read_rules,
        "tick_rate": lambda rate: rate_text(rate, "tick rate"),
        "stage": lambda stage: one_of(str(stage), STAGES, "stage", "stage"),
        "inference_marker": lambda marker: (marker,) if isinstance(marker, str) else tuple(sorted(set(marker))),
    }
    given = {key: converters.get(key, str)(value) for key, value in given.items()}
    return msgspec.structs.replace(unless_stated or ReadOptions(), **given)
