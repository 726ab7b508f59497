"""One trace, and the commands that read one.

Each result imports what it needs when it is asked for. Reading can then start before pandas, which takes half a second.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, BinaryIO, Unpack

from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.inputs.finding import distinct_files
from nntrace_cli.inputs.options import Options, read_options
from nntrace_cli.inputs.reading import LoadedTrace, Source, TraceSet, source_name
from nntrace_cli.inputs.summaries import FilePieces, LoadedSummary, read_each, read_file
from nntrace_cli.support.errors import TraceError
from nntrace_cli.support.files import PathLike, replacing
from nntrace_cli.support.text import counted

if TYPE_CHECKING:
    import pandas as pd

    from nntrace_cli.render.views.counters import Counters
    from nntrace_cli.render.views.inferences import Inference, Inferences
    from nntrace_cli.render.views.stats import Stats


class Trace(TraceSet):
    """One trace or several, read and attributed. Get one from `load`."""

    @property
    def format(self) -> str:
        return self.recordings.profile.format

    @property
    def runtimes(self) -> list[str]:
        return self.recordings.profile.runtimes

    def __repr__(self) -> str:
        slices, inferences = (
            sum(len(each.attribution.timeline) for each in self.parts),
            len(self.recordings.profile.counted),
        )
        sizes = f"{counted(slices, 'slice')}, {counted(inferences, 'inference')}"
        return f"<Trace {self.source!r}: {', '.join([self.format, *self.runtimes])}; {sizes}>"

    @cached_property
    def slices(self) -> pd.DataFrame:
        """A row for each slice. docs/python.md lists the columns."""
        from nntrace_cli.analysis.slices import slices_of

        for part in self.parts:
            if isinstance(part, LoadedSummary):
                part.require_timeline()
        return slices_of(self.recordings)

    @cached_property
    def counters(self) -> pd.DataFrame:
        """A row for each counter sample: name, category, unit, pid, time_ns, value."""
        from nntrace_cli.analysis.counters import counter_table

        return counter_table(self.recordings.counters)

    @property
    def diagnostics(self) -> pd.DataFrame:
        """What was dropped, repaired or guessed: code, severity, count, message, remedy."""
        from nntrace_cli.analysis.frames import diagnostics_frame

        return diagnostics_frame(self.recordings.profile.diagnostics)

    def stats(self, *, by: str | None = None, sort: str = "self", depth: int | None = None) -> Stats:
        """Latency, layer × phase, backends, operators and names. `by` and `sort` choose the table `groups`."""
        from nntrace_cli.render.views.stats import Stats

        self.require_slices()
        return Stats(self.recordings, by, sort, depth)

    def inferences(self) -> Inferences:
        """A row for each inference, with its split by layer."""
        from nntrace_cli.render.views.inferences import Inferences

        self.require_slices()
        for part in self.parts:
            if part.profile.lists_no_inferences:
                raise TraceError(f"{part.source}: it has only means, and lists no inference. See 'nntrace stats'.")
        return Inferences(self.recordings.profile)

    def inference(self, index: int) -> Inference:
        """One inference's call tree across threads, beside the median inference's."""
        from nntrace_cli.render.views.inferences import Inference

        self.require_timeline()
        return Inference(self.recordings, index)

    def counter_stats(self) -> Counters:
        """Each counter's first, last, min, avg, max and sum."""
        from nntrace_cli.render.views.counters import Counters

        if not self.recordings.counters.series:
            raise TraceError(f"{self.source}: it holds no counters. For its times, use 'nntrace stats'.")
        return Counters(self.recordings)

    def export(self, output: PathLike) -> None:
        """Write the slices as .parquet, .csv or .jsonl, or a timeline for Perfetto's UI as .json or .pftrace."""
        if self.parts[1:]:
            raise TraceError(f"{self.source}: an export is of one trace. Name one file.")
        write = checked_export(output, self.inputs)
        self.require_timeline()
        with replacing(output) as file:
            write(self.parts[0].attribution, file)


def checked_export(output: PathLike, inputs: Iterable[PathLike]) -> Callable[[Attribution, BinaryIO], None]:
    from nntrace_cli.inputs.outputs import refuse_to_destroy
    from nntrace_cli.store.export import writer_for

    refuse_to_destroy(output, "timeline", inputs)
    return writer_for(output)


def load(source: Source | Sequence[PathLike], **options: Unpack[Options]) -> Trace:
    """Read a path, a folder, a glob or a list of these; "-" for standard input; or a binary file object."""
    settings, rules = read_options(options), options.get("rules")

    sources = distinct_files(source if isinstance(source, list | tuple) else [source])

    def paths(*given: object) -> list[PathLike]:
        return [each for each in (*given, rules) if isinstance(each, str | os.PathLike)]

    def read(each: Source) -> list[LoadedTrace] | FilePieces:
        content = read_file(each, options.get("progress"))
        return (
            content if isinstance(content, list) else [LoadedTrace(source_name(each), content, settings, paths(each))]
        )

    inputs = paths(*sources)
    return Trace(read_each(sources, read, lambda name, summary: LoadedSummary(name, summary, settings, inputs))[0])
