"""The inherit rule: a slice takes the layer or phase that it lacks from what encloses it, or from its caller."""

import numpy as np

from nntrace_cli.columns.arrays import Bools, Ints, mask_of, pick
from nntrace_cli.columns.trees import nearest_above
from nntrace_cli.model.vocabulary import UNSET, Layer, Phase
from nntrace_cli.runtimes.labels import Labels


def settle_labels(labels: Labels) -> None:
    """Fill in the classified slices. The others claim no time, since it would go to the same cell."""
    rows = labels.inferences.row
    labels.classified[rows] = True
    for column, default in ((labels.layer, Layer.APPLICATION), (labels.phase, Phase.EXECUTION)):
        column[rows[column[rows] == UNSET]] = default
        inherit(labels, column, labels.classified)


def inherit(labels: Labels, column: Ints, wanted: Bools) -> None:
    """Fill `column` in place, for the `wanted` slices."""
    lacking = np.flatnonzero(wanted & (column == UNSET))
    if not len(lacking):
        return
    count, start = len(labels.timeline), labels.timeline.start
    is_switch, switched_off = mask_of(labels.switches, count), mask_of(labels.switched_off, count + 1)
    rows = lacking[is_switch[lacking]]
    column[rows] = pick(column, nearest_above(labels.parent, column != UNSET, rows))

    rows, has_value = lacking[~is_switch[lacking]], column != UNSET
    source = nearest_above(labels.parent, has_value, rows)
    # What comes after a switch has ended belongs to whatever encloses the slice that was switched off.
    over = np.arange(len(rows))
    for _ in range(count):
        over = over[switched_off[source[over]] & (labels.until[source[over]] <= start[rows[over]])]
        if not len(over):
            break
        source[over] = nearest_above(labels.parent, has_value, source[over])
    column[rows] = pick(column, source)
