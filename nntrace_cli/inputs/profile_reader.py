"""One trace or baseline as profiles. Workers run this, and have no pandas."""

from typing import NamedTuple

import msgspec

from nntrace_cli.attribute.profiling import with_spans
from nntrace_cli.attribute.scope import chosen_inferences
from nntrace_cli.columns.arrays import ints
from nntrace_cli.ingest.registry import read_content
from nntrace_cli.inputs.options import Progress
from nntrace_cli.inputs.reading import LoadedTrace, content_of, source_name, those_that_match
from nntrace_cli.inputs.summaries import FilePieces, LoadedSummary, pieces_in
from nntrace_cli.model.options import ReadOptions
from nntrace_cli.model.profile import Profile
from nntrace_cli.runtimes.registry import WANTED_ARGS
from nntrace_cli.store.baseline import BASELINE_SIGNATURE, decode_baseline
from nntrace_cli.support.files import PathLike

FILTERS = ("model", "stage", "shape")


class FileRead(NamedTuple):
    content: list[Profile] | FilePieces
    baselines: list[Profile]


class ProfileReader(NamedTuple):
    options: ReadOptions
    has_warmup: bool  # the caller stated one, which replaces a baseline's
    needs_spans: bool

    def read(self, progress: Progress | None, path: PathLike) -> FileRead:
        name = source_name(path)
        with content_of(path, progress) as content:
            if BASELINE_SIGNATURE.match(content.peek(1024)):
                assumed = msgspec.structs.replace(self.options, warmup=0, **dict.fromkeys((*FILTERS, "tick_rate")))
                stored = those_that_match(decode_baseline(b"".join(content), name, assumed), self._filtered)[0]
                return FileRead(stored, stored)
            if (pieces := pieces_in(content, name)) is not None:
                return FileRead(pieces, [])
            timeline = read_content(content, WANTED_ARGS)
        return FileRead([self.profile(LoadedTrace(name, timeline, self.options))], [])

    def _filtered(self, stored: Profile) -> Profile:
        """By the filters that it was not saved with."""
        stored = stored.with_warmup(self.options.warmup) if self.has_warmup else stored
        wanted = {
            key: value for key in FILTERS if (value := getattr(self.options, key)) != getattr(stored.options, key)
        }
        if not stored.models or not any(wanted.values()):
            return stored
        if stored.averages:
            chosen_inferences(stored.models, ints([0]), stored.workloads, ints([0]), ReadOptions(**wanted))
            return stored
        own = stored.inferences
        return stored.where(
            chosen_inferences(stored.models, own.model, stored.workloads, own.workload, ReadOptions(**wanted))
        )

    def profile(self, trace: LoadedTrace) -> Profile:
        if not trace.profile.counters:
            trace.require_slices()
        has_spans = self.needs_spans and not isinstance(trace, LoadedSummary)
        return with_spans(trace.profile, trace.attribution) if has_spans else trace.profile
