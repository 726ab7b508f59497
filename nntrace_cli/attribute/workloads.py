"""Each inference's input shape and stage."""

from operator import attrgetter

import numpy as np

from nntrace_cli.attribute.callers import RemoteWork
from nntrace_cli.attribute.growth import with_stages_from_growth
from nntrace_cli.attribute.input_shapes import input_shapes
from nntrace_cli.attribute.membership import Stretches
from nntrace_cli.columns.arrays import Codes, Ints
from nntrace_cli.columns.sorting import group_codes, order_by
from nntrace_cli.model.annotation import Annotation
from nntrace_cli.model.shapes import shape_text
from nntrace_cli.model.vocabulary import Workload


def find_workloads(
    annotation: Annotation, inferences: Stretches, model: Ints, remote: RemoteWork
) -> tuple[Ints, list[Workload]]:
    """What a label states comes first, then the inference's own argument, then the inputs of its operators."""
    stated, timeline = Codes[Workload](), annotation.timeline
    workload = stated.of(map(attrgetter("workload"), inferences.naming))
    if timeline.shape is None or not len(workload):
        return workload, list(stated)
    shape, shapes = input_shapes(annotation, timeline.shape, inferences, model, remote)
    own = np.where(annotation.operator[inferences.row] < 0, timeline.shape[inferences.row], -1)
    code, first = group_codes(model, workload, shape, own)
    by_code, workloads = list(stated), []
    for said, probed, argument in zip(*(column[first].tolist() for column in (workload, shape, own)), strict=True):
        text = shape_text(timeline.shapes[argument]) if argument >= 0 else ""
        workloads.append(by_code[said]._replace(shape=by_code[said].shape or text or shapes[probed]))
    order = order_by(model, inferences.start)
    workloads = with_stages_from_growth(workloads, model[first].tolist(), code[order])
    distinct = Codes[Workload]()
    return distinct.of(workloads)[code], list(distinct)
