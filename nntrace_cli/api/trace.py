"""One trace, and the commands that read one.

Each result imports what it needs when it is asked for. Reading can then start before pandas, which takes half a second.
"""

from __future__ import annotations

import os
from functools import cached_property
from typing import TYPE_CHECKING, Unpack

from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.attribute.membership import chosen_pids
from nntrace_cli.inputs.reading import Options, Source, read, source_name
from nntrace_cli.support.errors import TraceError
from nntrace_cli.support.files import PathLike
from nntrace_cli.support.units import counted

if TYPE_CHECKING:
    import pandas as pd

    from nntrace_cli.api.results import Counters, Inference, Inferences, Stats


class Trace:
    """A trace that has been read and attributed. Get one from `load`."""

    def __init__(self, source: Source, options: Options) -> None:
        self.source = source_name(source)
        self.attribution: Attribution = read(source, options)  # the inner form, which may change between releases
        self.inputs: list[PathLike] = [
            each for each in (source, options.get("rules")) if isinstance(each, str | os.PathLike)
        ]
        self.format = self.attribution.timeline.format
        self.runtimes = self.attribution.runtimes
        process = self.attribution.filters.process
        # The processes that the filter chose, if there is one.
        self.pids = None if process is None else chosen_pids(self.attribution.timeline, process)

    def __repr__(self) -> str:
        found = self.attribution
        sizes = f"{counted(len(found.timeline), 'slice')}, {counted(len(found.inferences.row), 'inference')}"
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

        return counter_table(self.attribution.timeline, self.pids)

    @property
    def diagnostics(self) -> pd.DataFrame:
        """What was dropped, repaired or guessed: code, severity, count, message, remedy."""
        from nntrace_cli.analysis.frames import diagnostics_frame

        return diagnostics_frame(self.attribution.timeline.diagnostics.listed())

    def stats(self, *, by: str | None = None, sort: str = "self", depth: int = 1) -> Stats:
        """Latency, layer × phase, backends, operators and names. `by` and `sort` choose the table `groups`."""
        from nntrace_cli.analysis.summary import summarize
        from nntrace_cli.api.results import Stats

        return Stats(**vars(summarize(self.with_slices(), self.source, by, sort, depth)))

    def inferences(self) -> Inferences:
        """A row for each inference, with its split by layer."""
        from nntrace_cli.analysis.inferences import list_inferences
        from nntrace_cli.api.results import Inferences

        return Inferences(**vars(list_inferences(self.with_slices())))

    def inference(self, index: int) -> Inference:
        """One inference's call tree across threads, beside the median inference's."""
        from nntrace_cli.analysis.inferences import explain_inference
        from nntrace_cli.api.results import Inference

        return Inference(**vars(explain_inference(self.with_slices(), index, self.source)))

    def counter_stats(self) -> Counters:
        """Each counter's first, last, min, avg, max and sum."""
        from nntrace_cli.analysis.counters import summarize_counters
        from nntrace_cli.api.results import Counters

        summary = summarize_counters(self.attribution.timeline, self.pids)
        if summary.counters.empty:
            raise TraceError(f"{self.source}: it holds no counters. For its slices, use 'nntrace stats'.")
        return Counters(**vars(summary))

    def export(self, output: PathLike) -> None:
        """Write the slices as .parquet, .csv or .jsonl, or a timeline for Perfetto's UI as .json or .pftrace."""
        from nntrace_cli.store.export import export

        export(self.with_slices(), output, self.inputs)

    def with_slices(self) -> Attribution:
        """The attribution, for a command that has nothing to say without slices."""
        timeline = self.attribution.timeline
        if len(timeline):
            return self.attribution
        losses = [each for each in timeline.diagnostics.listed() if each.is_loss]
        if losses:
            remedy = f"{losses[0].message} {losses[0].remedy}"
        elif len(timeline.counters.time):
            remedy = "It has counters: see 'nntrace counters'."
        else:
            remedy = "Record while the model runs, with its marks on (on Android: atrace -a PACKAGE nnapi hal)."
        raise TraceError(f"{self.source}: this {self.format} trace has no slices. {remedy}")


def load(source: Source, **options: Unpack[Options]) -> Trace:
    """Read a trace from a path, from "-" for standard input, or from a binary file object."""
    return Trace(source, options)
