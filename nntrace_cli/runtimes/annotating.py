"""Annotating a timeline with every runtime that shows in it, and with what the user says."""

from dataclasses import replace
from functools import partial

from nntrace_cli.model.annotation import Annotation
from nntrace_cli.model.options import ReadOptions
from nntrace_cli.model.timeline import Timeline
from nntrace_cli.runtimes import registry
from nntrace_cli.runtimes.draft import Draft
from nntrace_cli.runtimes.merging import outermost_inferences
from nntrace_cli.runtimes.stages import with_stages
from nntrace_cli.runtimes.summaries import mark_summaries
from nntrace_cli.runtimes.user_rules import apply_rules, mark_users_inferences


def annotate(timeline: Timeline, options: ReadOptions) -> tuple[Annotation, list[str]]:
    """The annotation, and the names of the runtimes."""
    runtimes = [each for each in registry.RUNTIMES if any(map(each.wrote, timeline.kinds)) and each.fits(timeline)]
    for each in runtimes:
        timeline = each.on_one_clock(timeline)
    draft = Draft(timeline)
    mark_summaries(draft)
    mark_users_inferences(draft, options)
    annotation = draft.frozen()
    writers = [each.annotate for each in runtimes]
    if options.rules:
        writers.append(partial(apply_rules, options.rules))
    for write in writers:
        draft = Draft(timeline, annotation)
        write(draft)
        annotation = draft.with_outer()
    notes = timeline.diagnostics + annotation.diagnostics
    annotation = replace(annotation, inferences=with_stages(outermost_inferences(annotation, notes)), diagnostics=notes)
    return annotation, [each.name for each in runtimes]
