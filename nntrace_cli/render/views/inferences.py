"""`inferences`, with and without an index."""

from typing import Any

import numpy as np
import pandas as pd

from nntrace_cli.analysis.findings import NO_INFERENCES
from nntrace_cli.analysis.inferences import InferenceList, InferenceTree
from nntrace_cli.model.vocabulary import LAYER_NAMES
from nntrace_cli.render.data import records, with_cells
from nntrace_cli.render.document import NOT_RECORDED, Column, Document, Row, Table, Text, time_cell
from nntrace_cli.support.units import counted, format_ns

_DEFAULT_CALLS = 40
_DEEPEST_INDENT = 16


def list_document(found: InferenceList, *, top: int | None = None) -> Document:
    table = list_table(found, top=top)
    if table.empty:
        return [Text(NO_INFERENCES)]
    layers = [name for name in LAYER_NAMES if f"{name}_ns" in table]
    several, origin = found.inferences["model"].nunique() > 1, found.inferences["start_ns"].min()
    columns = [Column("index"), *[Column("model", "name")] * several, Column("start", spare=2), Column("latency")]
    columns += [*(Column(name.replace("application", "app")) for name in layers), Column("", "text")]
    rows = [
        Row(
            [
                str(row["index"]),
                *[row["model"]] * several,
                format_ns(row["start_ns"] - origin, signed=True),
                format_ns(row["dur_ns"]),
                *(time_cell(row[f"{name}_ns"]) for name in layers),
                "warm-up" if row["warmup"] else "outlier" * row["outlier"],
            ],
            "faint" if row["warmup"] else "warning" if row["outlier"] else "",
        )
        for row in records(table)
    ]
    title = f"{counted(len(found.inferences), 'inference')}, with self time by layer"
    slowest = table["index"].iloc[table["dur_ns"].argmax()]
    shown = f"These are the {len(table):,} slowest. " * (len(table) < len(found.inferences))
    return [
        Table(title, columns, rows, f"{shown}To see why one is slow, add its index: nntrace inferences TRACE {slowest}")
    ]


def list_table(found: InferenceList, *, top: int | None = None) -> pd.DataFrame:
    return found.inferences.nlargest(top, "dur_ns") if top else found.inferences


def list_payload(found: InferenceList, *, top: int | None = None) -> dict[str, Any]:
    rows = with_cells(_without_layers(found.inferences), found.layer_phase, "index")
    return {"inferences": [rows[index] for index in list_table(found, top=top)["index"]] if top else rows}


def _without_layers(inferences: pd.DataFrame) -> pd.DataFrame:
    return inferences.drop(columns=[f"{name}_ns" for name in LAYER_NAMES], errors="ignore")


def tree_document(found: InferenceTree, *, top: int | None = None) -> Document:
    cells = [
        Row(
            [
                f"{row['layer']} {row['phase']}",
                *(time_cell(row[key] or None) for key in ("self_ns", "median_ns")),
                time_cell(row["delta_ns"], signed=True),
            ]
        )
        for row in records(found.layer_phase)
    ]
    calls = records(tree_table(found, top=_DEFAULT_CALLS if top is None else top))
    worst = max(calls, key=lambda call: call["self_delta_ns"])
    rows, tracks = [], [calls[0]["track"]]
    for call in calls:
        del tracks[call["depth"] + 1 :]
        hop = f"  ⇢ {call['track']}" if call["track"] != tracks[-1] else ""
        tracks.append(call["track"])
        figures = [
            time_cell(call["dur_ns"]),
            time_cell(call["median_ns"]),
            time_cell(call["self_ns"]),
            time_cell(call["self_delta_ns"], signed=True),
        ]
        name = " " * min(call["depth"], _DEEPEST_INDENT) + call["name"] + hop
        rows.append(
            Row(
                [name, format_ns(call["offset_ns"], signed=True), *figures],
                "warning" if call is worst and call["self_delta_ns"] > 0 else "",
            )
        )
    columns = [
        Column("call", "name"),
        Column("start", spare=2),
        Column("time"),
        Column("median"),
        Column("self", spare=2),
        Column("self change"),
    ]
    note = f"{len(calls):,} of {counted(len(found.tree), 'call')}: the longest and most changed. --top 0 shows all."
    return [
        Text(found.finding, "strong"),
        Table("Layer × phase", [Column("cell", "name"), Column("this"), Column("median"), Column("change")], cells),
        Table(
            f"Calls ({NOT_RECORDED} is not in the median inference)" if found.tree["median_ns"].hasnans else "Calls",
            columns,
            rows,
            note * (len(calls) < len(found.tree)),
        ),
    ]


def tree_table(found: InferenceTree, *, top: int | None = None) -> pd.DataFrame:
    """With `top`, that many of the calls that weigh most, and the calls around them."""
    tree = found.tree
    if not top or len(tree) <= top:
        return tree
    kept = np.zeros(len(tree), np.bool_)
    kept[np.argsort(-(tree["self_ns"] + 4 * tree["self_delta_ns"].abs()).to_numpy())[: max(top // 2, 1)]] = True
    depths, needed_depth = tree["depth"].tolist(), -1
    for row in reversed(range(len(tree))):
        if kept[row] or depths[row] <= needed_depth:
            kept[row], needed_depth = True, depths[row] - 1
    return tree[kept]


def tree_payload(found: InferenceTree, *, top: int | None = None) -> dict[str, Any]:
    own = found.layer_phase[found.layer_phase["self_ns"] > 0]
    return {
        "inferences": with_cells(_without_layers(found.inferences), own, "index", found.index),
        "median_index": found.median_index,
        "finding": found.finding,
        "tree": records(tree_table(found, top=top)),
    }
