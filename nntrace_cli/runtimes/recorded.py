"""nntrace's own recorder, which states each span's layer, phase and role in its category."""

import re

import numpy as np

from nntrace_cli.columns.arrays import Bools, mask_of
from nntrace_cli.columns.trees import nearest_above, outermost
from nntrace_cli.model.annotation import Naming
from nntrace_cli.model.timeline import Kind
from nntrace_cli.model.vocabulary import LAYER_NAMES, PHASE_NAMES, UNSET, Layer, Phase, Workload
from nntrace_cli.recorder.categories import FAILED, INFERENCE, PREFIX, RUN, STAGE_ARG, STAGES, SWITCH, WARM_UP
from nntrace_cli.runtimes.draft import Draft, Label, Runtime
from nntrace_cli.runtimes.linking import adopt_helpers

_CATEGORY = re.compile(rf"{PREFIX}({'|'.join(LAYER_NAMES)}|):({'|'.join(PHASE_NAMES)}|)(?::\w+)?")


def _label_of(kind: Kind) -> Label | None:
    if not (category := _CATEGORY.fullmatch(kind.category)):
        return None
    layer, phase = category.groups()
    return Label(Layer[layer.upper()] if layer else None, Phase[phase.upper()] if phase else None)


def _annotate(draft: Draft) -> None:
    timeline = draft.timeline

    def with_role(role: str) -> Bools:
        return timeline.where(lambda kind: kind.category.endswith(f":{role}") and _label_of(kind))

    draft.classify_kinds(_label_of)
    draft.switch(np.flatnonzero(with_role(SWITCH)))
    draft.runs = draft.spans_by_kind(outermost(timeline.parent, with_role(RUN)), lambda kind: Naming(kind.name))
    draft.warm_ups = np.flatnonzero(with_role(WARM_UP))

    failed = with_role(FAILED)
    rows = np.flatnonzero(with_role(INFERENCE) | failed)
    inferences = draft.spans_by_kind(rows, _naming)
    # One that raised has no latency, however soon it stopped.
    draft.inferences = inferences._replace(end=np.where(failed[rows], timeline.start[rows], inferences.end))
    adopt_helpers(draft)
    _label_outermost(draft, timeline.where(_label_of))


def _naming(kind: Kind) -> Naming:
    stage = kind.arg(STAGE_ARG)
    return Naming(kind.name, "the recorder's inference marks", workload=Workload(stage if stage in STAGES else ""))


def _label_outermost(draft: Draft, recorded: Bools) -> None:
    """A span with nothing to inherit from is the application's, so that no recorded time is left out of the table."""
    is_inference = mask_of(draft.with_outer().inferences.row, len(recorded))  # the user's marker may name any span
    for column, default in ((draft.layer, Layer.APPLICATION), (draft.phase, Phase.OTHER)):
        rows = np.flatnonzero(recorded & (column == UNSET) & ~is_inference)
        column[rows[nearest_above(draft.parent, (column != UNSET) | is_inference, rows) < 0]] = default


RUNTIME = Runtime("recorder", _label_of, _annotate, args=(STAGE_ARG,))
