"""Names and modules for operators, which PyTorch knows only by type."""

import sys

import numpy as np

from nntrace_cli.columns.arrays import Bools, Codes, Ints, mask_of
from nntrace_cli.columns.sorting import group_codes, occurrence, order_by
from nntrace_cli.columns.trees import nearest_above, nearest_of, outermost
from nntrace_cli.model.annotation import ModuleFrames
from nntrace_cli.model.vocabulary import Operator
from nntrace_cli.runtimes.draft import Draft
from nntrace_cli.runtimes.pytorch.events import MODULE_PREFIX, is_module, type_and_backend

_LONGEST_PATH = 2000


def fold_redispatch(draft: Draft, is_operator: Bools, name: Ints) -> None:
    """An only child with its parent's name is the same call, as in PyTorch's own summary."""
    parent = draft.timeline.parent
    rows = np.flatnonzero(is_operator & (parent >= 0) & (name.take(parent) == name))
    if len(rows):
        rows = rows[np.bincount(parent + 1)[parent[rows] + 1] == 1]
        is_operator[rows] = False
        draft.unclassify(rows)


def find_modules(draft: Draft) -> None:
    timeline = draft.timeline
    is_frame = timeline.where(is_module)
    if not len(rows := np.flatnonzero(is_frame)):
        return
    paths = {-1: ""}
    for row, outer in zip(rows.tolist(), nearest_above(timeline.parent, is_frame, rows).tolist(), strict=True):
        name = timeline.kinds[timeline.kind[row]].name.removeprefix(MODULE_PREFIX)
        paths[row] = sys.intern(f"{paths[outer]}/{name}"[:_LONGEST_PATH] if outer >= 0 else name)
    draft.module_frames = ModuleFrames(rows, np.fromiter(map(paths.get, rows.tolist()), object))


def _modules_of(draft: Draft, rows: Ints) -> tuple[Ints, list[str]]:
    """A kernel's is that of its launch."""
    paths, frames = Codes[str]({"": 0}), draft.module_frames
    if not len(frames.row):
        return np.zeros(len(rows), np.int8), list(paths)
    frame = nearest_of(draft.parent, mask_of(frames.row, len(draft.timeline)), rows)
    return np.where(frame >= 0, paths.of(frames.path)[np.searchsorted(frames.row, frame)], 0), list(paths)


def name_operators(draft: Draft, is_operator: Bools, device_work: Ints, name: Ints) -> None:
    """Nodes have no identity, so position gives one: `aten::conv2d#3/aten::mkldnn_convolution`.

    That is the third top-level `aten::conv2d` of its inference, and a call inside it. Without inferences, only the name
    is left.
    """
    timeline = draft.timeline
    is_work = is_operator | mask_of(device_work, len(timeline))
    rows, tops = np.flatnonzero(is_work), outermost(draft.parent, is_work)
    tops = tops[order_by(timeline.start[tops])]
    said = draft.with_outer()
    inference = nearest_of(said.parent, mask_of(said.inferences.row, len(timeline)), tops)
    top_position = np.zeros(len(timeline), np.int32)
    top_position[tops] = np.where(inference >= 0, occurrence(inference, name[tops]) + 1, 0)
    top = nearest_of(draft.parent, mask_of(tops, len(timeline)), rows)
    placed = top_position[top] > 0
    is_inner = placed & (top != rows)
    position = np.where(is_inner, occurrence(top, name[rows]) + 1, 0)

    module, modules = _modules_of(draft, rows)
    columns = (timeline.kind[rows], position, np.where(is_inner, timeline.kind[top], -1), top_position[top], module)
    code, first = group_codes(*columns)
    operators = []
    for kind_code, own_position, top_kind, outer_position, module_code in zip(
        *(each[first].tolist() for each in columns), strict=True
    ):
        kind = timeline.kinds[kind_code]
        if top_kind >= 0:
            inner = f"{kind.name}#{own_position}" if own_position > 1 else kind.name
            path = f"{timeline.kinds[top_kind].name}#{outer_position}/{inner}"
        else:
            path = f"{kind.name}#{outer_position}" if outer_position else kind.name
        operators.append(draft.operators[Operator(path, *type_and_backend(kind), module=modules[module_code])])
    draft.operator[rows] = np.array(operators, np.int32)[code]
