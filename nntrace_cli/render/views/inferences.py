"""`inferences`, with and without an index."""

from typing import Any

import pandas as pd

from nntrace_cli.analysis.call_tree import CallTree
from nntrace_cli.analysis.inferences import InferenceList
from nntrace_cli.model.vocabulary import LAYER_NAMES
from nntrace_cli.render.data import records, with_cells
from nntrace_cli.render.document import NOT_RECORDED, Column, Document, Row, Table, Text, Tone, time_cell
from nntrace_cli.render.result import Result
from nntrace_cli.render.wording.findings import sentence
from nntrace_cli.support.errors import NO_INFERENCES
from nntrace_cli.support.text import counted, format_ns

_DEFAULT_CALLS = 40
_DEEPEST_INDENT = 16
_STATES = ("running", "runnable", "sleeping")
_SCHEDULER_COLUMNS = (*map(Column, _STATES), Column("core", spare=1), Column("MHz", spare=1))
_NOTABLE_WAIT = 0.1  # of the latency
_TONES: dict[str, Tone] = {"warm-up": "faint", "outlier": "warning", "": ""}


class Inferences(InferenceList, Result):
    def document(self, *, top: int | None = None) -> Document:
        table = self.table(top=top)
        if table.empty:
            return [Text(NO_INFERENCES)]
        names = [name for name in ("model", "stage", "shape") if self.inferences[name].nunique() > 1]
        if table["host_ns"].notna().any():
            noun, parts = "host and device time", ["host", "device", "queued"]
        else:
            noun, parts = "self time by layer", [name for name in LAYER_NAMES if f"{name}_ns" in table]
        has_states = bool(table["running_ns"].notna().any())
        columns = [
            Column("index"),
            *(Column(name, "name") for name in names),
            Column("start", spare=2),
            Column("latency"),
            *(Column(name.replace("application", "app"), spare=3 if has_states else 0) for name in parts),
            *(_SCHEDULER_COLUMNS if has_states else ()),
            Column("", "text"),
        ]
        origin, rows = self.inferences["start_ns"].min(), []
        for row in records(table):
            remark = "warm-up" if row["warmup"] else "outlier" if row["outlier"] else ""
            cells = [
                str(row["index"]),
                *(_text(row[name]) for name in names),
                time_cell(row["start_ns"] - origin, signed=True),
                *(time_cell(row[f"{name}_ns"]) for name in ("dur", *parts)),
                *(_scheduler_cells(row) if has_states else ()),
                remark,
            ]
            rows.append(Row(cells, _TONES[remark], _preemption_note(row)))
        note = f"To see why one is slow, add its index: nntrace inferences TRACE {table['dur_ns'].idxmax()}"
        note = "" if table["start_ns"].hasnans else note
        if len(table) < len(self.inferences):
            note = f"These are the {len(table):,} slowest. {note}"
        return [Table(f"{counted(len(self.inferences), 'inference')}, with {noun}", columns, rows, note)]

    def table(self, *, top: int | None = None) -> pd.DataFrame:
        return self.inferences.nlargest(top, "dur_ns") if top else self.inferences

    def payload(self, *, top: int | None = None) -> dict[str, Any]:
        rows = with_cells(_without_layers(self.inferences), self.layer_phase, "index")
        return {"inferences": [rows[index] for index in self.table(top=top)["index"]] if top else rows}


class Inference(CallTree, Result):
    @property
    def finding(self) -> str:
        return sentence(self.cause)

    def document(self, *, top: int | None = None) -> Document:
        cells = [
            Row([f"{layer} {phase}", time_cell(own or None), time_cell(usual or None), time_cell(delta, signed=True)])
            for _, layer, phase, own, usual, delta in self.layer_phase.itertuples(index=False)
        ]
        cell_columns = [Column("cell", "name"), *map(Column, ("this", "median", "change"))]
        rows = _call_rows(records(self.weightiest(_DEFAULT_CALLS if top is None else top)))
        columns = [Column("call", "name"), Column("start", spare=2), Column("time"), Column("median")]
        columns += [Column("self", spare=2), Column("self change")]
        title = f"Calls ({NOT_RECORDED} is not in the median inference)" if self.tree["median_ns"].hasnans else "Calls"
        note = f"{len(rows):,} of {counted(len(self.tree), 'call')}: the longest and most changed. --top 0 shows all."
        return [
            Text(self.finding, "strong"),
            Table("Layer × phase", cell_columns, cells),
            Table(title, columns, rows, note if len(rows) < len(self.tree) else ""),
        ]

    def table(self, *, top: int | None = None) -> pd.DataFrame:
        return self.weightiest(top)

    def payload(self, *, top: int | None = None) -> dict[str, Any]:
        own = self.layer_phase[self.layer_phase["self_ns"] > 0]
        return {
            "inferences": with_cells(_without_layers(self.inferences), own, "index", self.index),
            "median_index": self.median_index,
            "finding": self.finding,
            "tree": records(self.weightiest(top)),
        }


def _text(value: object) -> str:
    return value if isinstance(value, str) else NOT_RECORDED


def _scheduler_cells(row: dict[str, Any]) -> list[str]:
    numbers = (NOT_RECORDED if pd.isna(row[key]) else f"{row[key]:,.0f}" for key in ("cpu", "cpu_mhz"))
    return [*(time_cell(row[f"{state}_ns"]) for state in _STATES), *numbers]


def _preemption_note(row: dict[str, Any]) -> str:
    is_held_up = isinstance(row["preempted_by"], str) and row["runnable_ns"] > _NOTABLE_WAIT * row["dur_ns"]
    return f"preempted by {row['preempted_by']}" if is_held_up else ""


def _without_layers(inferences: pd.DataFrame) -> pd.DataFrame:
    return inferences.drop(columns=[f"{name}_ns" for name in LAYER_NAMES], errors="ignore")


def _call_rows(calls: list[dict[str, Any]]) -> list[Row]:
    worst = max(calls, key=lambda call: call["self_delta_ns"])
    rows, tracks = [], [calls[0]["track"]]
    for call in calls:
        del tracks[call["depth"] + 1 :]
        hop = f"  ⇢ {call['track']}" if call["track"] != tracks[-1] else ""
        tracks.append(call["track"])
        name = " " * min(call["depth"], _DEEPEST_INDENT) + call["name"] + hop
        start, change = (format_ns(call[key], signed=True) for key in ("offset_ns", "self_delta_ns"))
        cells = [name, start, *(time_cell(call[key]) for key in ("dur_ns", "median_ns", "self_ns")), change]
        shapes = call["shapes"] if isinstance(call["shapes"], str) else ""
        rows.append(Row(cells, "warning" if call is worst and call["self_delta_ns"] > 0 else "", shapes))
    return rows
