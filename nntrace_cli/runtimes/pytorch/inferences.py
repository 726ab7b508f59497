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
from nntrace_cli.runtimes.pytorch.devices import PytorchNote
from nntrace_cli.runtimes.pytorch.events import MODULE_PREFIX, OPERATOR_CATEGORIES, UNSTABLE, is_module, is_step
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
    """With the repeating labels beside them. One around several of its kind is a loop, and one around any a request."""
    timeline, parent = draft.timeline, draft.timeline.parent
    stages = stages_of_labels(kind.name for kind in timeline.kinds if _is_label(kind))
    is_stage = timeline.where(lambda kind: _is_label(kind) and kind.name in stages)
    rows = np.flatnonzero(is_stage)
    if not len(rows):
        return draft.spans(rows, Naming(""))
    holders, counts = np.unique(nearest_above(parent, is_stage, rows), return_counts=True)
    is_stage[holders[(holders >= 0) & (counts > 1)]] = False
    name_of, repeats = _label_names(timeline)
    is_beside = timeline.where(lambda kind: repeats(kind) and kind.name not in stages)
    while len(rows := np.unique(nearest_above(parent, is_beside, rows[rows >= 0]))):
        is_beside[rows[rows >= 0]] = False

    def naming(kind: Kind) -> Naming:
        return Naming(kind.name if kind.name in stages else name_of(kind), "the labels")

    return draft.spans_by_kind(outermost(parent, is_stage | is_beside), naming)


def _steps(draft: Draft) -> Spans:
    timeline = draft.timeline
    steps = np.flatnonzero(timeline.where(is_step))
    if len(steps) and (number := _NUMBER.search(timeline.kinds[timeline.kind[steps[0]]].name[:30])):
        draft.fragment = Fragment(timeline.tracks[timeline.track[steps[0]]].pid, int(number[0]))
    if len(steps) > 1 and _is_empty(draft, last := timeline.start[steps].argmax(), steps):
        draft.diagnostics.add(PytorchNote.EMPTY_STEP)
        steps = np.delete(steps, last)
    return draft.spans(steps, Naming("ProfilerStep", "ProfilerStep#N", is_given=False))


def _is_empty(draft: Draft, last: np.intp, steps: Ints) -> bool:
    """Stopping the profiler right after a step opens one more."""
    timeline = draft.timeline
    is_work = timeline.where(
        lambda kind: (kind.category in OPERATOR_CATEGORIES and not is_step(kind)) or "Launch" in kind.name
    )
    lengths = timeline.end[steps] - timeline.start[steps]
    is_shortest = timeline.finished[steps[last]] and lengths[last] == lengths.min()  # a long one has hung
    return bool(is_shortest and is_work.any() and timeline.start[is_work].max() < timeline.start[steps[last]])


def _label_names(timeline: Timeline) -> tuple[Callable[[Kind], str], Callable[[Kind], bool]]:
    """A label's name as a model, and whether it repeats. Those that differ only in a number, as "frame 17", do too."""
    uses: Counter[str] = Counter()
    for kind, count in zip(timeline.kinds, np.bincount(timeline.kind).tolist(), strict=False):
        uses[kind.name] += count if _is_label(kind) else 0
    numbered = Counter(_NUMBER.sub("*", name) for name, count in uses.items() if count == 1)

    def name_of(kind: Kind) -> str:
        masked = _NUMBER.sub("*", kind.name)
        return masked if uses[kind.name] == 1 and numbered[masked] > 1 else kind.name

    return name_of, lambda kind: _is_label(kind) and (uses[kind.name] > 1 or name_of(kind) != kind.name)


def _labels(draft: Draft) -> Spans:
    """The outermost that repeat; unless those are details of labels that come once."""
    timeline, (name_of, repeats) = draft.timeline, _label_names(draft.timeline)
    repeating = _outermost(draft, repeats)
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
