"""Slices that some producers add to repeat or sum up other slices. They are not work."""

import numpy as np

from nntrace_cli.columns.arrays import bools
from nntrace_cli.model.diagnostics import TraceNote
from nntrace_cli.runtimes.labels import Labels


def mark_summaries(labels: Labels) -> None:
    timeline = labels.timeline
    is_kineto = timeline.where(
        lambda kind: kind.category == "gpu_user_annotation" or (kind.category == "Trace" and "Profiler" in kind.name)
    )
    labels.is_summary |= is_kineto
    if any(kind.name == "Total ExecuteCompiler" for kind in timeline.kinds):  # clang
        labels.is_summary |= timeline.where(lambda kind: kind.name.startswith("Total ")) & (timeline.start == 0)
    # TensorFlow 1 shows GPU work on its own stream, and again on "all".
    repeats = bools("/stream:all" in timeline.process_names.get(track.pid, "") for track in timeline.tracks)
    if repeats.any() and any(
        "/stream:" in name and "/stream:all" not in name for name in timeline.process_names.values()
    ):
        labels.is_summary |= repeats[timeline.track]
    labels.diagnostics.add(TraceNote.SUMMARY_SLICES, np.count_nonzero(labels.is_summary))
