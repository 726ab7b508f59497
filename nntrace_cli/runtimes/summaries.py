"""Slices that some producers add to repeat or sum up other slices. They are not work."""

import numpy as np

from nntrace_cli.columns.arrays import bools
from nntrace_cli.model.diagnostics import TraceNote
from nntrace_cli.runtimes.draft import Draft


def mark_summaries(draft: Draft) -> None:
    timeline = draft.timeline
    is_kineto = timeline.where(
        lambda kind: kind.category == "gpu_user_annotation" or (kind.category == "Trace" and "Profiler" in kind.name)
    )
    draft.is_summary |= is_kineto
    if any(kind.name == "Total ExecuteCompiler" for kind in timeline.kinds):  # clang
        draft.is_summary |= timeline.where(lambda kind: kind.name.startswith("Total ")) & (timeline.start == 0)
    # TensorFlow 1 shows GPU work on its own stream, and again on "all".
    repeats = bools("/stream:all" in timeline.process_names.get(track.pid, "") for track in timeline.tracks)
    if repeats.any() and any(
        "/stream:" in name and "/stream:all" not in name for name in timeline.process_names.values()
    ):
        draft.is_summary |= repeats[timeline.track]
    if "Ascend Hardware" in timeline.process_names.values():
        draft.is_summary |= bools(
            timeline.process_names.get(each.pid) == "Overlap Analysis" for each in timeline.tracks
        )[timeline.track]
    draft.diagnostics.add(TraceNote.SUMMARY_SLICES, np.count_nonzero(draft.is_summary))
