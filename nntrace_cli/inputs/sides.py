"""The sides of a comparison: loaded traces, paths and baselines, as profiles that were read alike."""

import os
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import PurePath
from typing import Any, NamedTuple

import msgspec

from nntrace_cli.analysis.compare.pair_names import pair_of
from nntrace_cli.analysis.joining import as_one_profile, recordings_in
from nntrace_cli.inputs.finding import distinct_files
from nntrace_cli.inputs.options import Options, read_options
from nntrace_cli.inputs.profile_reader import FILTERS, FileRead, ProfileReader
from nntrace_cli.inputs.read_ahead import reading_ahead
from nntrace_cli.inputs.reading import LoadedTrace, TraceSet, is_named_by
from nntrace_cli.inputs.summaries import FilePieces, LoadedSummary, read_each
from nntrace_cli.model.options import ReadOptions
from nntrace_cli.model.profile import Profile
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.files import PathLike, real_path
from nntrace_cli.support.patterns import matcher

type Traces = TraceSet | PathLike | Iterable[TraceSet | PathLike]

# These decide what an inference and its parts are, so all that one call reads must share them.
_DEFINING = ("inference_marker", "rules", "tick_rate")


class Side(NamedTuple):
    profiles: list[Profile]
    inputs: list[PathLike]
    baselines: list[Profile]  # those of `profiles` that were stored
    files: list[PathLike]  # those of `inputs` that this call read


def read_sides(
    *sides: Traces | None, options: Options, needs_spans: bool = False, is_a_gate: bool = False
) -> list[Side]:
    """In a gate, the first side is the new build and the second its base."""
    listed = [[] if side is None else _listed(side) for side in sides]
    if list(chain(*listed)).count("-") > 1:
        raise NntraceError("standard input can be read only once. Give one side as a file.")
    loaded = [each.attribution.options for each in chain(*listed) if isinstance(each, LoadedTrace)]
    reader = _SideReader(options, loaded, needs_spans)
    paths = (each for each in chain(*listed) if not isinstance(each, LoadedTrace))
    with reading_ahead(reader.files.read, paths, options.get("progress")) as read_path:
        read = [reader.read(each, read_path) for each in listed]
    if is_a_gate:
        _require_only_new(*read)
    baselines = [each for side in read for each in side.baselines]
    only_stored = len(baselines) == sum(len(side.profiles) for side in read)
    for each in baselines:
        _require_read_alike(each, read_options(options, baselines[0].options) if only_stored else reader.options)
    return read


def _listed(side: Traces) -> list[LoadedTrace | PathLike]:
    given = [side] if isinstance(side, TraceSet | str | os.PathLike) else side
    return distinct_files(chain.from_iterable(each.parts if isinstance(each, TraceSet) else [each] for each in given))


class _SideReader:
    def __init__(self, stated: Options, loaded: list[ReadOptions], needs_spans: bool) -> None:
        self._stated = stated
        self._shared: dict[str, Any] = {
            key: value for each in reversed(loaded) for key in _DEFINING if (value := getattr(each, key))
        }
        self.options = read_options(stated, ReadOptions(**self._shared))
        self.files = ProfileReader(self.options, stated.get("warmup") is not None, needs_spans)

    def read(self, items: list[LoadedTrace | PathLike], read_path: Callable[[PathLike], FileRead]) -> Side:
        baselines: list[Profile] = []

        def profiles_of(item: LoadedTrace | PathLike) -> list[Profile] | FilePieces:
            file = FileRead([self._of_loaded(item)], []) if isinstance(item, LoadedTrace) else read_path(item)
            baselines.extend(file.baselines)
            return file.content

        profiles, misses = read_each(
            items, profiles_of, lambda name, summary: LoadedSummary(name, summary, self.options).profile
        )
        # A repeat that lacks a model is a fault, unless the model was chosen by its file.
        if misses and self.options.model and not any(is_named_by(each.source, self.options) for each in profiles):
            raise misses[0]
        files = [each for each in items if not isinstance(each, LoadedTrace)]
        inputs = [path for each in items for path in (each.inputs if isinstance(each, LoadedTrace) else [each])]
        recordings = [as_one_profile([[profiles[at] for at in each]]) for each in recordings_in(profiles)]
        _require_one_build(recordings)
        return Side(recordings, inputs, baselines, files)

    def _of_loaded(self, trace: LoadedTrace) -> Profile:
        own = trace.attribution.options
        own = msgspec.structs.replace(
            own, **{key: value for key, value in self._shared.items() if not getattr(own, key)}
        )
        return self.files.profile(trace.with_options(read_options(self._stated, own)))


def _require_one_build(profiles: list[Profile]) -> None:
    folders: dict[str, PurePath] = {}
    for each in profiles:
        build = next((folder for folder in PurePath(each.source).parents if folder.name in ("base", "new")), None)
        if build and (pair := pair_of(each.source)) and folders.setdefault(pair, build).name != build.name:
            raise NntraceError(f"{build.parent}: it holds two builds. Name its folder new, or base.")


def _require_only_new(new: Side, base: Side) -> None:
    """Older runs among the new ones would outvote them."""
    if new.baselines and len(new.inputs) > 1:
        raise NntraceError(f"{new.baselines[0].source}: this baseline is among the new traces. Keep it elsewhere.")
    own, other = ({real_path(each): each for each in side.files} for side in (new, base))
    if own.keys() - other.keys() and (shared := [path for real, path in own.items() if real in other]):
        raise NntraceError(f"{shared[0]}: it is among both the new traces and the base. Keep the two apart.")


def _require_read_alike(baseline: Profile, wanted: ReadOptions) -> None:
    saved = baseline.options
    differing = [key for key in _DEFINING if getattr(saved, key) != getattr(wanted, key)]
    are_pids = all(each and each.isdecimal() for each in (saved.process, wanted.process))  # each recording has its own
    if wanted.process not in (None, saved.process) and not are_pids:
        differing.append("process")
    for key in FILTERS:
        before, now = getattr(saved, key), getattr(wanted, key)
        differing += [key] if before and now and not matcher(before)(now) else []
    for key in differing:
        before, now = (_in_words(key, getattr(each, key)) for each in (saved, wanted))
        raise NntraceError(
            f"{baseline.source}: it was saved with {before}, and the traces are read with "
            f"{'other rules' if before == now else now}. Give the same to both, or save it again."
        )


def _in_words(key: str, value: object) -> str:
    option = f"--{key.replace('_', '-')}"
    if not value or key == "rules":
        return option if value else f"no {option}"
    return " ".join(f"{option} {each!r}" for each in (value if isinstance(value, tuple) else [value]))
