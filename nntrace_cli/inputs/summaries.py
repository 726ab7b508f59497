"""Opening files that have no timeline. One recording may be several of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import msgspec

from nntrace_cli.attribute.scope import chosen_inferences
from nntrace_cli.attribute.summaries import summary_profile
from nntrace_cli.columns.arrays import ints
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.formats import HEAD_BYTES
from nntrace_cli.ingest.registry import read_content
from nntrace_cli.ingest.stream import Stream
from nntrace_cli.ingest.summaries.formats import FilePiece
from nntrace_cli.ingest.summaries.notes import ProfilerNote, noted
from nntrace_cli.ingest.summaries.registry import recordings_of, summary_format_of
from nntrace_cli.inputs.options import Progress
from nntrace_cli.inputs.reading import (
    LoadedTrace,
    Source,
    content_of,
    errors_naming,
    is_named_by,
    source_name,
    those_that_match,
)
from nntrace_cli.model.options import ReadOptions
from nntrace_cli.model.profile import Profile
from nntrace_cli.model.summary_file import SummaryFile
from nntrace_cli.model.timeline import Timeline
from nntrace_cli.runtimes.registry import WANTED_ARGS
from nntrace_cli.support.errors import NoMatchError, TraceError
from nntrace_cli.support.files import PathLike

type FilePieces = list[FilePiece]


class LoadedSummary(LoadedTrace):
    """Its timeline is empty, and its profile comes straight from the file."""

    def __init__(
        self, source: str, summary: SummaryFile, options: ReadOptions, inputs: Sequence[PathLike] = ()
    ) -> None:
        super().__init__(source, TimelineBuilder(()).build(summary.format), ReadOptions(), inputs)
        self.attribution, self._summary = replace(self.attribution, options=options), summary
        if options.warmup and (summary.means or not summary.inferences):
            summary = replace(summary, diagnostics=summary.diagnostics + noted(ProfilerNote.WARM_UP_IN_MEANS))
        self.profile = summary_profile(summary, source, options)
        with errors_naming(source):
            _check_options(self.profile, options)

    def with_options(self, options: ReadOptions) -> LoadedSummary:
        return LoadedSummary(self.source, self._summary, options, self.inputs)

    def require_slices(self) -> None:
        """It has figures without them."""

    def require_timeline(self) -> None:
        raise TraceError(
            f"{self.source}: this {self.profile.format} file has no timeline of slices. See 'nntrace stats'."
        )


def _check_options(profile: Profile, options: ReadOptions) -> None:
    for key in ("process", "inference_marker", "rules", "tick_rate"):
        if getattr(options, key):
            raise TraceError(
                f"--{key.replace('_', '-')} acts on a timeline, and this {profile.format} file has none. Leave it out."
            )
    wanted = msgspec.structs.replace(options, model=None) if is_named_by(profile.source, options) else options
    chosen_inferences(profile.models, ints([0]), profile.workloads, ints([0]), wanted)


def pieces_in(content: Stream, name: str) -> FilePieces | None:
    """None if it is no summary."""
    chosen = summary_format_of(content.peek(HEAD_BYTES))
    return None if chosen is None else [(name, each) for each in chosen.read(content)]


def read_file(source: Source, progress: Progress | None = None) -> Timeline | FilePieces:
    with content_of(source, progress) as content:
        pieces = pieces_in(content, source_name(source))
        return read_content(content, WANTED_ARGS) if pieces is None else pieces


def read_each[Item, Loaded](
    sources: Iterable[Item],
    read: Callable[[Item], list[Loaded] | FilePieces],
    of_summary: Callable[[str, SummaryFile], Loaded],
) -> tuple[list[Loaded], list[NoMatchError]]:
    """Summaries come last, as their pieces are joined once all are read. A filter may leave nothing of some files."""
    results, misses = those_that_match(sources, read)
    everything: list[Any] = list(chain(*results))
    loaded = [each for each in everything if not isinstance(each, tuple)]
    for recording in recordings_of([each for each in everything if isinstance(each, tuple)]):
        try:
            loaded.append(of_summary(*recording))
        except NoMatchError as miss:
            misses.append(miss)
    if misses and not loaded:
        raise misses[0]
    return loaded, misses
