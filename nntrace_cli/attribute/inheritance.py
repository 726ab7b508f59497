"""The inherit rule: a slice takes the layer or phase that it lacks from what encloses it, or from its caller."""

from dataclasses import replace

import numpy as np

from nntrace_cli.columns.arrays import Bools, Ints, mask_of, pick
from nntrace_cli.columns.trees import nearest_above
from nntrace_cli.model.annotation import Annotation
from nntrace_cli.model.vocabulary import UNSET, Layer, Phase


def with_inherited_cells(annotation: Annotation) -> Annotation:
    """Fill in the classified slices. The others claim no time, since it would go to the same cell."""
    rows = annotation.inferences.row
    classified, layer, phase = annotation.classified.copy(), annotation.layer.copy(), annotation.phase.copy()
    classified[rows] = True
    for column, default in ((layer, Layer.APPLICATION), (phase, Phase.EXECUTION)):
        column[rows[column[rows] == UNSET]] = default
        _inherit(annotation, column, classified)
    return replace(annotation, classified=classified, layer=layer, phase=phase)


def cells_of_all_slices(annotation: Annotation) -> tuple[Ints, Ints]:
    """The layer and phase of every slice, with the unclassified ones inheriting theirs."""
    layer, phase = annotation.layer.copy(), annotation.phase.copy()
    for column in (layer, phase):
        _inherit(annotation, column, ~annotation.classified & ~annotation.is_summary)
    return layer, phase


def _inherit(annotation: Annotation, column: Ints, wanted: Bools) -> None:
    """Fill `column` in place, for the `wanted` slices."""
    lacking = np.flatnonzero(wanted & (column == UNSET))
    if not len(lacking):
        return
    count, start = len(annotation.timeline), annotation.timeline.start
    is_switch, switched_off = mask_of(annotation.switches, count), mask_of(annotation.switched_off, count + 1)
    rows = lacking[is_switch[lacking]]
    column[rows] = pick(column, nearest_above(annotation.parent, column != UNSET, rows))

    rows, has_value = lacking[~is_switch[lacking]], column != UNSET
    source = nearest_above(annotation.parent, has_value, rows)
    # What comes after a switch has ended belongs to whatever encloses the slice that was switched off.
    over = np.arange(len(rows))
    for _ in range(count):
        over = over[switched_off[source[over]] & (annotation.until[source[over]] <= start[rows[over]])]
        if not len(over):
            break
        source[over] = nearest_above(annotation.parent, has_value, source[over])
    column[rows] = pick(column, source)
