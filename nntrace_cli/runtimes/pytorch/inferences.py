"""PyTorch marks no inferences, so the best thing in the trace stands for them."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from nntrace_cli.columns.arrays import Ints, ints
from nntrace_cli.columns.trees import nearest_above, outermost
from nntrace_cli.model.annotation import Fragment, Naming, Spans
from nntrace_cli.model.timeline import Kind, Timeline
from nntrace_cli.runtimes.draft import Draft
from nntrace_cli.runtimes.pytorch.events import MODULE_PREFIX, UNSTABLE, is_module, is_step
from nntrace_cli.runtimes.stages import stages_of_labels

_ITS_OWN_LABELS = ("## Call CompiledFxGraph", "nccl:", "gloo:", "enumerate(DataLoader)", "Optimizer.")
_NUMBER = re.compile(r"\d+")


def mark_inferences(draft: Draft) -> None:
    for choice in (_stage_labels, _steps, _labels, _root_modules, _compiled_regions):
        if len((spans := choice(draft)).row):
            draft.inferences = spans
            return


def _outermost(draft: Draft, test: Callable[[Kind], object]) -> Ints:
    chosen = draft.timeline.where(test)
    return outermost(draft.timeline.parent, chosen) if chosen.any() else ints()


def _is_label(kind: Kind) -> bool:
    return kind.category == "user_annotation" and not is_step(kind) and not kind.name.startswith(_ITS_OWN_LABELS)


def _stage_labels(draft: Draft) -> Spans:
    stages = stages_of_labels(kind.name for kind in draft.timeline.kinds if _is_label(kind))
    rows = _outermost(draft, lambda kind: _is_label(kind) and kind.name in stages)
    return draft.spans_by_kind(rows, lambda kind: Naming(kind.name, "the labels of the stages"))


def _steps(draft: Draft) -> Spans:
    timeline = draft.timeline
    steps = np.flatnonzero(timeline.where(is_step))
    if len(steps) and (number := _NUMBER.search(timeline.kinds[timeline.kind[steps[0]]].name[:30])):
        draft.fragment = Fragment(timeline.tracks[timeline.track[steps[0]]].pid, int(number[0]))
    return draft.spans(steps, Naming("ProfilerStep", "ProfilerStep#N", is_given=False))


def _labels(draft: Draft) -> Spans:
    """The outermost that repeat; unless those are details of labels that come once."""
    timeline = draft.timeline
    uses: Counter[str] = Counter()
    for kind, count in zip(timeline.kinds, np.bincount(timeline.kind).tolist(), strict=False):
        uses[kind.name] += count if _is_label(kind) else 0
    # Labels that come once and differ only in a number, such as "frame 17", repeat too.
    numbered = Counter(_NUMBER.sub("*", name) for name, count in uses.items() if count == 1)

    def name_of(kind: Kind) -> str:
        masked = _NUMBER.sub("*", kind.name)
        return masked if uses[kind.name] == 1 and numbered[masked] > 1 else kind.name

    repeating = _outermost(draft, lambda kind: _is_label(kind) and (uses[kind.name] > 1 or name_of(kind) != kind.name))
    around = np.unique(nearest_above(timeline.parent, timeline.where(_is_label), repeating))
    is_detail = len(around) and around[0] >= 0 and 2 * _time(timeline, repeating) < _time(timeline, around)
    rows = repeating if len(repeating) and not is_detail else _outermost(draft, _is_label)
    names = {name_of(timeline.kinds[each]) for each in np.unique(timeline.kind[rows]).tolist()}
    basis = f"the label {min(names)!r}" if len(names) == 1 else "the labels"
    return draft.spans_by_kind(rows, lambda kind: Naming(name_of(kind), basis))


def _time(timeline: Timeline, rows: Ints) -> int:
    return int((timeline.end[rows] - timeline.start[rows]).sum())


def _root_modules(draft: Draft) -> Spans:
    rows = _outermost(draft, is_module)
    return draft.spans_by_kind(rows, lambda kind: Naming(kind.name.removeprefix(MODULE_PREFIX), "the root module"))


def _compiled_regions(draft: Draft) -> Spans:
    rows = _outermost(draft, lambda kind: kind.name.startswith(("Torch-Compiled Region", _ITS_OWN_LABELS[0])))
    return draft.spans_by_kind(rows, lambda kind: Naming(UNSTABLE.sub("*", kind.name), "the compiled region"))
