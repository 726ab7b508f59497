"""Names and modules for operators, which PyTorch knows only by type."""

import sys

import numpy as np

from nntrace_cli.columns.arrays import Bools, Codes, Ints, mask_of
from nntrace_cli.columns.sorting import group_codes, occurrence, order_by
from nntrace_cli.columns.trees import nearest_above, nearest_of, outermost
from nntrace_cli.model.annotation import NamedRows
from nntrace_cli.model.vocabulary import Operator
from nntrace_cli.runtimes.draft import Draft
from nntrace_cli.runtimes.kernels import note_launchers, short_kernel_name
from nntrace_cli.runtimes.pytorch.devices import vendor_of
from nntrace_cli.runtimes.pytorch.events import MODULE_PREFIX, is_module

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
    draft.module_frames = NamedRows(rows, np.fromiter(map(paths.get, rows.tolist()), object))


def _modules_of(draft: Draft, rows: Ints) -> tuple[Ints, list[str]]:
    """A kernel's is that of its launch."""
    paths, frames = Codes[str]({"": 0}), draft.module_frames
    if not len(frames.row):
        return np.zeros(len(rows), np.int8), list(paths)
    frame = nearest_of(draft.parent, mask_of(frames.row, len(draft.timeline)), rows)
    return np.where(frame >= 0, paths.of(frames.name)[np.searchsorted(frames.row, frame)], 0), list(paths)


def name_operators(draft: Draft, is_operator: Bools, name: Ints) -> None:
    """Nodes have no identity, so position gives one: `aten::conv2d#3/aten::mkldnn_convolution`.

    That is the third top-level `aten::conv2d` of its inference, and a call inside it. Without inferences, only the name
    is left.
    """
    timeline, is_kernel = draft.timeline, mask_of(draft.device_work, len(draft.timeline))
    is_on_host = is_operator | _stands_for_an_operator(draft, is_operator)
    is_work = is_on_host | is_kernel
    kernel_kinds = set(np.unique(timeline.kind[draft.device_work]).tolist())
    names = [
        short_kernel_name(kind.name) if code in kernel_kinds else kind.name for code, kind in enumerate(timeline.kinds)
    ]
    if kernel_kinds:
        name = Codes[str]().of(names).take(timeline.kind)
    rows, tops = np.flatnonzero(is_work), outermost(draft.parent, is_work)
    tops = tops[order_by(timeline.start[tops])]
    said = draft.with_outer()
    inference = nearest_of(said.parent, mask_of(said.inferences.row, len(timeline)), tops)
    top_position = np.zeros(len(timeline), np.int32)
    top_position[tops] = np.where(inference >= 0, occurrence(inference, name[tops]) + 1, 0)
    top = nearest_of(draft.parent, mask_of(tops, len(timeline)), rows)
    is_inner = (top_position[top] > 0) & (top != rows)
    position = np.where(is_inner, occurrence(top, name[rows]) + 1, 0)

    module, modules = _modules_of(draft, rows)
    code, first = group_codes(name[rows], position, np.where(is_inner, name[top], -1), top_position[top], module)
    vendor, operators = vendor_of(timeline), []
    columns = (timeline.kind[rows], position, timeline.kind[top], top_position[top], module, is_kernel[rows])
    for kind, own_position, top_kind, outer_position, module_code, on_device in zip(
        *(each[first].tolist() for each in columns), strict=True
    ):
        path = f"{names[kind]}#{outer_position}" if outer_position else names[kind]
        if own_position:
            path = f"{names[top_kind]}#{outer_position}/{names[kind]}" + (
                f"#{own_position}" if own_position > 1 else ""
            )
        operators.append(
            draft.operators[Operator(path, names[kind], vendor if on_device else "cpu", module=modules[module_code])]
        )
    draft.operator[rows] = np.array(operators, np.int32)[code]
    note_launchers(draft)


def _stands_for_an_operator(draft: Draft, is_operator: Bools) -> Bools:
    """A graph's launch owns its kernels, and so does any launch that is in no operator."""
    timeline = draft.timeline
    launches = np.unique(draft.parent[np.intersect1d(draft.device_work, draft.callees)])
    is_a_graph = timeline.where(lambda kind: "GraphLaunch" in kind.name)[launches]
    return mask_of(launches[is_a_graph | (nearest_above(timeline.parent, is_operator, launches) < 0)], len(timeline))
