"""The one place where two annotations of a timeline become one.

The inner annotation is that of a runtime that the outer one can call, or of the user's rules. The precedence:

- A slice's label, link and claim on time are the inner one's, wherever it gives any.
- The user's inferences take the place of all others. Otherwise the outermost wins, whoever marked it.
- Everything else adds up.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from nntrace_cli.columns.arrays import Codes, bools, lookup, mask_of, stack_rows, take_rows
from nntrace_cli.columns.trees import nearest_above
from nntrace_cli.model.annotation import Annotation, Spans
from nntrace_cli.model.diagnostics import Diagnostics, TraceNote
from nntrace_cli.model.vocabulary import Operator

_ROW_LISTS = (
    "callees",
    "unlinked",
    "switches",
    "switched_off",
    "continued_calls",
    "warm_ups",
    "device_work",
    "idle_launches",
)
_SUMS = ("diagnostics", "waiting", "deadlines", "floors")
_FLAGS = ("is_summary", "inferences_are_the_users", "host_drives_device", "marks_every_inference")
_OUTER_FIRST = ("input_finder", "fragment")
_TABLES = ("runs", "module_frames", "device_waits")


def merge_annotations(outer: Annotation, inner: Annotation) -> Annotation:
    changes: dict[str, Any] = _slice_columns(outer, inner) if outer.classified.any() else {}
    changes |= {name: np.append(getattr(outer, name), getattr(inner, name)) for name in _ROW_LISTS}
    changes |= {name: getattr(outer, name) + getattr(inner, name) for name in _SUMS}
    changes |= {name: getattr(outer, name) | getattr(inner, name) for name in _FLAGS}
    changes |= {name: getattr(outer, name) or getattr(inner, name) for name in _OUTER_FIRST}
    changes |= {name: stack_rows(getattr(outer, name), getattr(inner, name)) for name in _TABLES}
    inferences = outer.inferences if outer.inferences_are_the_users else stack_rows(outer.inferences, inner.inferences)
    return replace(inner, inferences=inferences, **changes)


def _slice_columns(outer: Annotation, inner: Annotation) -> dict[str, Any]:
    timeline, operators = outer.timeline, Codes[Operator]()
    operators.of(outer.operators)
    inner_operator = lookup(operators.of(inner.operators), inner.operator)
    return {
        "classified": outer.classified | inner.classified,
        "layer": np.where(inner.classified, inner.layer, outer.layer),
        "phase": np.where(inner.classified, inner.phase, outer.phase),
        "operator": np.where(inner.classified, inner_operator, outer.operator),
        "operators": operators,
        "until": np.where(inner.until != timeline.end, inner.until, outer.until),
        "parent": np.where(inner.parent != timeline.parent, inner.parent, outer.parent),
    }


def outermost_inferences(annotation: Annotation, notes: Diagnostics) -> Spans:
    """Sorted by row."""
    spans = take_rows(annotation.inferences, np.unique(annotation.inferences.row, return_index=True)[1])
    holder = nearest_above(annotation.parent, mask_of(spans.row, len(annotation.timeline)), spans.row)
    is_inner = holder >= 0
    outer = take_rows(spans, np.searchsorted(spans.row, holder[is_inner]))
    is_alike = bools(own.basis == other.basis for own, other in zip(spans.naming[is_inner], outer.naming, strict=True))
    notes.add(TraceNote.NESTED_INFERENCE, np.count_nonzero(is_alike & outer.finished))
    timeline = annotation.timeline
    lost_its_end = ~outer.finished & ~timeline.gaps.in_lost_start(timeline.track[outer.row], timeline.start[outer.row])
    notes.add(TraceNote.LOST_INFERENCE, np.count_nonzero(is_alike & lost_its_end))  # it swallowed them
    return take_rows(spans, ~is_inner)
