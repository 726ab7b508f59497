"""nntrace's own recorder, which states each span's layer, phase and role in its category."""

import re

import numpy as np

from nntrace_cli.columns.arrays import Bools, Ints, mask_of
from nntrace_cli.columns.trees import nearest_above, outermost
from nntrace_cli.model.timeline import Kind
from nntrace_cli.model.vocabulary import LAYER_NAMES, PHASE_NAMES, UNSET, Layer, Phase
from nntrace_cli.recorder.categories import FAILED, INFERENCE, PREFIX, RUN, SWITCH, WARM_UP
from nntrace_cli.runtimes.labels import Label, Labels, Runtime, Spans
from nntrace_cli.runtimes.linking import adopt_helpers

_CATEGORY = re.compile(rf"{PREFIX}({'|'.join(LAYER_NAMES)}|):({'|'.join(PHASE_NAMES)}|)(?::\w+)?")


def _label_of(kind: Kind) -> Label | None:
    if not (found := _CATEGORY.fullmatch(kind.category)):
        return None
    layer, phase = found.groups()
    return Label(Layer[layer.upper()] if layer else None, Phase[phase.upper()] if phase else None)


def _label(labels: Labels) -> None:
    timeline = labels.timeline

    def with_role(role: str) -> Bools:
        return timeline.where(lambda kind: kind.category.endswith(f":{role}") and _label_of(kind))

    labels.classify_kinds(_label_of)
    labels.switch(np.flatnonzero(with_role(SWITCH)))
    labels.runs = labels.runs.followed_by(_named_spans(labels, outermost(timeline.parent, with_role(RUN))))
    labels.warm_ups = np.append(labels.warm_ups, np.flatnonzero(with_role(WARM_UP)))

    failed = with_role(FAILED)
    inferences = _named_spans(labels, np.flatnonzero(with_role(INFERENCE) | failed))
    # One that raised never reached its end, and its short time must not pass for a latency.
    inferences = inferences._replace(finished=inferences.finished & ~failed[inferences.row])
    labels.add_inferences(inferences, "the recorder's inference marks")
    adopt_helpers(labels)
    _label_outermost(labels, timeline.where(_label_of))


def _named_spans(labels: Labels, rows: Ints) -> Spans:
    timeline = labels.timeline
    kinds, kind = np.unique(timeline.kind[rows], return_inverse=True)
    return labels.spans(rows, labels.names.of(timeline.kinds[each].name for each in kinds.tolist())[kind])


def _label_outermost(labels: Labels, recorded: Bools) -> None:
    """A span with nothing to inherit from is the application's, so that no recorded time is left out of the table."""
    is_inference = mask_of(labels.inferences.row, len(recorded))  # the user's marker may name any span
    for column, default in ((labels.layer, Layer.APPLICATION), (labels.phase, Phase.OTHER)):
        rows = np.flatnonzero(recorded & (column == UNSET) & ~is_inference)
        column[rows[nearest_above(labels.parent, (column != UNSET) | is_inference, rows) < 0]] = default


RUNTIME = Runtime("recorder", _label_of, _label)
