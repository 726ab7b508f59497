"""The full names of the kernels that tables and timelines show by a short one."""

from collections.abc import Iterable

import numpy as np

from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.render.document import Column, Row, Table


def kernel_names(attributions: Iterable[Attribution]) -> list[Table]:
    """No table, if no name was shortened."""
    pairs = {pair for attributed in attributions for pair in _short_and_full(attributed)}
    shortened = {(short.rpartition("/")[2], full) for short, full in pairs if full not in short}  # less its launcher
    rows = list(map(Row, sorted(shortened)))
    columns = [Column("listed as", "text"), Column("name in the trace", "name")]
    return [Table("Kernels' full names", columns, rows)] if rows else []


def _short_and_full(attributed: Attribution) -> list[tuple[str, str]]:
    annotation, timeline = attributed.annotation, attributed.timeline
    work, operators = annotation.device_work, list(annotation.operators)
    work = work[attributed.selected[work] & (annotation.operator[work] >= 0)]
    examples = work[np.unique(timeline.kind[work], return_index=True)[1]]
    return [(operators[annotation.operator[row]].name, timeline.kinds[timeline.kind[row]].name) for row in examples]
