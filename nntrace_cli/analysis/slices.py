"""The public table of slices."""

from typing import Any

import numpy as np
import pandas as pd

from nntrace_cli.analysis.frames import categorical, nullable
from nntrace_cli.analysis.recordings import Recordings
from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.columns.arrays import Ints, ints
from nntrace_cli.columns.sorting import group_codes
from nntrace_cli.columns.trees import depths
from nntrace_cli.model.timeline import Timeline
from nntrace_cli.model.vocabulary import LAYER_NAMES, PHASE_NAMES


def slice_table(attributed: Attribution) -> pd.DataFrame:
    """A row for each slice that passes the filters, by track and start. `parent` is a position in this table."""
    timeline, annotation = attributed.timeline, attributed.annotation
    rows = slice(None) if attributed.selected.all() else np.flatnonzero(attributed.selected)
    kind, track, operator = timeline.kind[rows], timeline.track[rows], annotation.operator[rows]
    unfinished, inference = ~timeline.finished[rows], attributed.inference[rows]
    parent = timeline.parent[rows]
    if not isinstance(rows, slice):
        is_listed = (parent >= 0) & attributed.selected[parent]
        parent = np.where(is_listed, np.searchsorted(rows, parent), -1).astype(np.int32)
    layer, phase = attributed.slice_cells
    columns = {
        "name": categorical((each.name for each in timeline.kinds), kind),
        "category": categorical((each.category or None for each in timeline.kinds), kind),
        "pid": _ids([each.pid for each in timeline.tracks], track),
        "tid": _ids([each.tid for each in timeline.tracks], track),
        "track": categorical(map(timeline.track_label, timeline.tracks), track),
        "start_ns": timeline.start[rows].copy(),
        "dur_ns": nullable(attributed.duration[rows].copy(), unfinished),
        "parent": nullable(parent.copy(), parent < 0),
        "depth": depths(parent),
        "self_ns": nullable(attributed.self_time[rows].copy(), unfinished.copy()),
        "layer": categorical(LAYER_NAMES, layer[rows]),
        "phase": categorical(PHASE_NAMES, phase[rows]),
        "operator": categorical((each.name for each in annotation.operators), operator),
        "scope": categorical((each.scope or None for each in annotation.operators), operator),
        "op_type": categorical((each.op_type or None for each in annotation.operators), operator),
        "backend": categorical((each.backend for each in annotation.operators), operator),
        "inference": nullable(inference.copy(), inference < 0),
        "module": categorical((each.module or None for each in annotation.operators), operator),
        "shapes": _shapes(timeline, rows, len(kind)),
    }
    return pd.DataFrame(columns, copy=False)


def slices_of(recordings: Recordings) -> pd.DataFrame:
    """With a column `file`, if there are several."""
    tables = list(map(slice_table, recordings.attributions))
    if len(tables) == 1:
        return tables[0]
    first_rows = np.cumsum([0, *map(len, tables)]).tolist()
    texts = {name for each in tables for name in each.select_dtypes("category")}
    tables = [
        table.assign(parent=table["parent"] + row, inference=table["inference"] + inference, file=source)
        for table, row, inference, source in zip(
            tables, first_rows, recordings.first_inferences, recordings.sources, strict=False
        )
    ]
    tables = [each.astype(dict.fromkeys(texts, "string")) for each in tables]
    return pd.concat(tables, ignore_index=True).astype(dict.fromkeys([*texts, "file"], "category"))


def _shapes(timeline: Timeline, rows: Ints | slice, count: int) -> Any:
    if timeline.shape is None:
        return categorical([], np.full(count, -1, np.int8))
    code, first = group_codes(timeline.shape[rows])
    return categorical(map(timeline.shapes_of, np.arange(len(timeline))[rows][first].tolist()), code)


def _ids(ids: list[str], track: Ints) -> Any:
    """Integers if every id of the trace is one; otherwise text."""
    try:
        numbers = ints(int(each or 0) for each in ids)
    except ValueError, OverflowError:
        return categorical((each or None for each in ids), track)
    return nullable(numbers.take(track), np.array([not each for each in ids], np.bool_).take(track))
