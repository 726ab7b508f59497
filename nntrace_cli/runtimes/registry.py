"""The runtimes, and labelling a timeline with all that show in it."""

from nntrace_cli.model.timeline import Timeline
from nntrace_cli.runtimes import armnn, nnapi, onert, onnxruntime, pytorch, recorded, tflite
from nntrace_cli.runtimes.labels import Labels
from nntrace_cli.runtimes.linking import adopt_helpers
from nntrace_cli.runtimes.summaries import mark_summaries
from nntrace_cli.runtimes.user_rules import Rule, apply_rules, mark_users_inferences

# A runtime comes before those that it can call.
RUNTIMES = (
    recorded.RUNTIME,
    pytorch.RUNTIME,
    onnxruntime.RUNTIME,
    tflite.RUNTIME,
    onert.RUNTIME,
    armnn.RUNTIME,
    nnapi.RUNTIME,
)

WANTED_ARGS = tuple(dict.fromkeys(arg for runtime in RUNTIMES for arg in runtime.args))


def label(timeline: Timeline, inference_marker: str | None, rules: list[Rule]) -> tuple[Labels, list[str]]:
    """The labels, and the names of the runtimes found."""
    labels = Labels(timeline)
    mark_summaries(labels)
    mark_users_inferences(labels, inference_marker, rules)
    found = [each for each in RUNTIMES if any(map(each.wrote, timeline.kinds)) and each.fits(timeline)]
    for runtime in found:
        runtime.label(labels)
    if rules:
        apply_rules(labels, rules)
        adopt_helpers(labels, any_process=True)
    labels.keep_outermost_inferences()
    return labels, [runtime.name for runtime in found]
