"""One trace, and the commands that read one.

Each result imports what it needs when it is asked for. Reading can then start before pandas, which takes half a second.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, BinaryIO, Unpack

from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.inputs.options import Options, read_options
from nntrace_cli.inputs.reading import LoadedTrace, Source, read_file, source_name
from nntrace_cli.support.errors import TraceError
from nntrace_cli.support.files import PathLike, replacing
from nntrace_cli.support.text import counted

if TYPE_CHECKING:
    import pandas as pd

    from nntrace_cli.render.views.counters import Counters
    from nntrace_cli.render.views.inferences import Inference, Inferences
    from nntrace_cli.render.views.stats import Stats


class Trace(LoadedTrace):
    """A trace that has been read and attributed. Get one from `load`."""

    @property
    def format(self) -> str:
        return self.attribution.timeline.format

    @property
    def runtimes(self) -> list[str]:
        return self.attribution.runtimes

    def __repr__(self) -> str:
        slices, inferences = len(self.attribution.timeline), len(self.attribution.inferences.start)
        sizes = f"{counted(slices, 'slice')}, {counted(inferences, 'inference')}"
        return f"<Trace {self.source!r}: {', '.join([self.format, *self.runtimes])}; {sizes}>"

    @cached_property
    def slices(self) -> pd.DataFrame:
        """A row for each slice. docs/python.md lists the columns."""
        from nntrace_cli.analysis.slices import slice_table

        return slice_table(self.attribution)

    @cached_property
    def counters(self) -> pd.DataFrame:
        """A row for each counter sample: name, category, unit, pid, time_ns, value."""
        from nntrace_cli.analysis.counters import counter_table

        return counter_table(self.attribution.counters)

    @property
    def diagnostics(self) -> pd.DataFrame:
        """What was dropped, repaired or guessed: code, severity, count, message, remedy."""
        from nntrace_cli.analysis.frames import diagnostics_frame

        return diagnostics_frame(self.attribution.diagnostics)

    def stats(self, *, by: str | None = None, sort: str = "self", depth: int = 1) -> Stats:
        """Latency, layer × phase, backends, operators and names. `by` and `sort` choose the table `groups`."""
        from nntrace_cli.render.views.stats import Stats

        self.require_slices()
        return Stats(self.attribution, self.profile, by, sort, depth)

    def inferences(self) -> Inferences:
        """A row for each inference, with its split by layer."""
        from nntrace_cli.render.views.inferences import Inferences

        self.require_slices()
        return Inferences(self.profile)

    def inference(self, index: int) -> Inference:
        """One inference's call tree across threads, beside the median inference's."""
        from nntrace_cli.render.views.inferences import Inference

        self.require_slices()
        return Inference(self.attribution, self.profile, index)

    def counter_stats(self) -> Counters:
        """Each counter's first, last, min, avg, max and sum."""
        from nntrace_cli.render.views.counters import Counters

        if not self.attribution.counters.series:
            raise TraceError(f"{self.source}: it holds no counters. For its slices, use 'nntrace stats'.")
        return Counters(self.attribution)

    def export(self, output: PathLike) -> None:
        """Write the slices as .parquet, .csv or .jsonl, or a timeline for Perfetto's UI as .json or .pftrace."""
        write = checked_export(output, self.inputs)
        self.require_slices()
        with replacing(output) as file:
            write(self.attribution, file)


def checked_export(output: PathLike, inputs: Iterable[PathLike]) -> Callable[[Attribution, BinaryIO], None]:
    from nntrace_cli.inputs.outputs import refuse_to_destroy
    from nntrace_cli.store.export import writer_for

    refuse_to_destroy(output, "timeline", inputs)
    return writer_for(output)


def load(source: Source, **options: Unpack[Options]) -> Trace:
    """Read a trace from a path, from "-" for standard input, or from a binary file object."""
    name, settings = source_name(source), read_options(options)
    inputs = [each for each in (source, options.get("rules")) if isinstance(each, str | os.PathLike)]
    return Trace(name, read_file(source, options.get("progress")), settings, inputs)
