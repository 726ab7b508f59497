"""One side of a comparison: traces, folders, globs and baselines, as samples."""

import glob
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

from nntrace_cli.analysis.compare.samples import Sample, take_sample
from nntrace_cli.api.trace import Trace
from nntrace_cli.ingest.registry import is_trace
from nntrace_cli.ingest.stream import Stream
from nntrace_cli.ingest.wrappers import unwrap
from nntrace_cli.inputs.reading import Options
from nntrace_cli.store.baseline import SIGNATURE, decode_baseline
from nntrace_cli.support.errors import NntraceError, TraceError
from nntrace_cli.support.files import PathLike
from nntrace_cli.support.limits import MIB

Traces: TypeAlias = Trace | PathLike | Iterable[Trace | PathLike]

_LITTER = ("thumbs.db", "desktop.ini", "__macosx")


class Side(NamedTuple):
    samples: list[Sample]
    inputs: list[PathLike]


def expand(path: PathLike) -> list[Path]:
    """The files of a folder (at any depth) or a glob, in order. Hidden files are left out."""
    text = os.fspath(path)
    if Path(text).is_dir():
        inside = [each.relative_to(text) for each in Path(text).rglob("*") if each.is_file()]
        files = [
            Path(text, each)
            for each in inside
            if not any(p.startswith(".") or p.lower() in _LITTER for p in each.parts)
        ]
    elif Path(text).exists() or not any(special in text for special in "*?["):
        return [Path(text)]
    else:
        # Names hold brackets more often than globs do, so only `*` and `?` are special unless that finds nothing.
        matches = glob.glob(text.replace("[", "[[]"), recursive=True) or glob.glob(text, recursive=True)  # noqa: PTH207
        files = [
            file
            for each in matches
            for file in (expand(each) if Path(each).is_file() or any(Path(each).iterdir()) else ())
        ]
    if not files:
        raise NntraceError(f"{text}: no files are there. Check the path.")
    return sorted(set(files))


def read_side(traces: Traces, options: Options) -> Side:
    side = Side([], [])
    seen = set()
    for each in [traces] if isinstance(traces, Trace | str | os.PathLike) else traces:
        if isinstance(each, Trace):
            side.samples.append(sample_of(each).filtered(options.get("warmup") or 0, options.get("model")))
            side.inputs.extend(each.inputs)
            continue
        for path in expand(each):
            if path.resolve() not in seen:  # one file twice is not a repeat
                seen.add(path.resolve())
                side.samples.extend(_samples(path, options))
                side.inputs.append(path)
    if not side.samples:
        raise NntraceError("no traces were given.")
    return side


def _samples(path: Path, options: Options) -> list[Sample]:
    if stored := _baseline_bytes(path):
        return [
            each.filtered(options.get("warmup") or 0, options.get("model"))
            for each in decode_baseline(stored, str(path))
        ]
    return [sample_of(Trace(str(path), options))]


def sample_of(trace: Trace) -> Sample:
    if not len(trace.attribution.timeline.counters.time):
        trace.with_slices()
    return take_sample(trace.attribution, trace.source, trace.pids)


def refuse_to_replace_a_trace(output: PathLike) -> None:
    """Baselines and traces are both JSON files, and a slip of the shell's completion must not cost a recording."""
    if Path(output).is_file() and _baseline_bytes(Path(output)) is None:
        with suppress(OSError, TraceError), Path(output).open("rb") as file:
            if is_trace(unwrap(Stream(iter(lambda: file.read(MIB), b"")), is_trace)):
                raise NntraceError(f"{output}: it is a trace, and would be lost. Choose another name.")


def _baseline_bytes(path: Path) -> bytes | None:
    """None if it is no baseline. A file that cannot be read is left for the trace loader to explain."""
    if not path.is_file():  # looking would use up a pipe
        return None
    try:
        with path.open("rb") as file:
            if file.peek(2).startswith(b"PK"):
                return None
            content = unwrap(Stream(iter(lambda: file.read(MIB // 16), b"")), lambda _: False)
            return b"".join(content) if SIGNATURE.match(content.peek(1024)) else None
    except (OSError, TraceError):
        return None
