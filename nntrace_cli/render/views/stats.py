"""`stats`."""

from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from nntrace_cli.analysis.summary import GROUPINGS, Summary
from nntrace_cli.attribute.calls import operator_title
from nntrace_cli.columns.arrays import Ints
from nntrace_cli.render.data import records
from nntrace_cli.render.document import Column, Document, Row, Table, Text, bar, sparkline, time_cell
from nntrace_cli.render.views.cell_tables import per_execution_tables, run_records, run_tables
from nntrace_cli.support.units import counted, format_ns, format_share

_DEFAULT_TOP, _TOP_TYPES = 10, 5
_BINS, _FEWEST_FOR_HISTOGRAM, _MOST_HISTOGRAMS = 30, 5, 4
_NOUNS = {
    "name": "name",
    "operator": "operator",
    "op-type": "operator type",
    "backend": "backend",
    "thread": "thread",
    "prefix": "group",
}


def document(
    summary: Summary,
    *,
    top: int | None = None,
    per_run: bool = False,
    total_times: bool = False,
    per_execution: bool = False,
) -> Document:
    blocks: Document = [Text(about(summary), "strong")]
    if len(summary.latency):
        blocks.append(latency_table(summary))
        models = [(name, each) for name, each in summary.latencies.items() if len(each) >= _FEWEST_FOR_HISTOGRAM]
        blocks += [
            Text(_histogram(each, f"  {name}" * (len(summary.latency) > 1)), attached=True)
            for name, each in models[:_MOST_HISTOGRAMS]
            if np.ptp(each)
        ]
    blocks += [Text(finding, "warning", attached=index > 0) for index, finding in enumerate(summary.findings)]
    if per_execution:
        blocks += per_execution_tables(summary, total_times=total_times)
    if per_run or not per_execution:
        blocks += run_tables(summary, per_run=per_run, total_times=total_times)
    if len(summary.backends) and summary.by != "backend":
        blocks.append(backend_table(summary))
    if summary.op_types is not None and summary.op_types["name"].any():
        blocks.append(groups_table(replace(summary, by="op-type", sort="self", groups=summary.op_types), _TOP_TYPES))
    blocks.append(groups_table(summary, _DEFAULT_TOP if top is None else top))
    return blocks


def about(summary: Summary) -> str:
    runtimes = f"runtime {' + '.join(summary.runtimes)}" if summary.runtimes else "no known runtime"
    return f"{PurePath(summary.source).name}: {summary.format}, {runtimes}, {counted(summary.slice_count, 'slice')}"


def latency_table(summary: Summary) -> Table:
    figures = ("first", "min", "avg", "p50", "p90", "p99", "max")
    columns = [
        Column("model", "name"),
        Column("count"),
        *(Column(each, spare=each in ("avg", "p99")) for each in figures),
    ]
    rows = []
    for model in records(summary.latency):
        notes = [f"{counted(model['warmup_count'], 'warm-up inference')} left out."] * bool(model["warmup_count"])
        if (
            model["execution_p50_ns"] < model["p50_ns"]
            and (summary.diagnostics["code"] == "set_up_in_every_inference").any()
        ):
            notes.append(f"Execution alone: p50 {format_ns(model['execution_p50_ns'])}.")
        rows.append(
            Row(
                [model["model"], f"{model['count']:,}", *(time_cell(model[f"{each}_ns"]) for each in figures)],
                "",
                " ".join(notes),
            )
        )
    return Table(f"Latency of {summary.inference_basis}", columns, rows)


def _histogram(latencies: Ints, suffix: str) -> str:
    """On a logarithmic axis, so that one stall does not squeeze the rest into a single bin."""
    counts = np.histogram(np.log(latencies.clip(1)), min(_BINS, 2 * len(latencies)))[0]
    return (
        f"histogram  {format_ns(latencies.min())} {sparkline(counts.tolist(), 0)} {format_ns(latencies.max())}{suffix}"
    )


def backend_table(summary: Summary) -> Table:
    total = max(summary.backends["self_ns"].sum(), 1)
    rows = [
        Row(
            [
                row["name"],
                f"{row['operator_count']:,}",
                format_ns(row["self_ns"]),
                format_share(row["self_ns"] / total),
                bar(row["self_ns"] / total),
            ]
        )
        for row in records(summary.backends)
    ]
    overlaps = len(rows) > 1 and total > summary.run_cells["self_ns"].sum()
    note = "Backends work at the same time, so these add up to more than the time that passed." * bool(overlaps)
    columns = [Column("backend", "name"), Column("operators"), Column("self"), Column("share"), Column("", "chart", 1)]
    return Table("", columns, rows, note)


def groups_table(summary: Summary, top: int) -> Table | Text:
    groups, noun = summary.groups, _NOUNS[summary.by]
    if "summary" in groups:
        groups = groups[~groups["summary"]]
    unrelated = groups[~groups["classified"]] if summary.only_classified else groups[:0]
    if summary.only_classified:
        groups = groups.assign(self_ns=groups["self_ns"] - groups["waiting_ns"]).drop(index=unrelated.index)
        groups = groups.sort_values("self_ns", ascending=False, kind="stable") if summary.sort == "self" else groups
    if groups.empty:
        return Text(
            "No slice is finished."
            if summary.by in ("name", "thread")
            else "This trace has no operators. See --by name."
        )
    shown, total = groups.head(top) if top else groups, max(int(groups["self_ns"].sum()), 1)
    figures = ["min", "avg", "max", "total"]
    if summary.sort not in (*figures, "self", "count", "name"):
        figures.insert(2, summary.sort)
    if (shown["self_ns"] != shown["total_ns"]).any():
        figures.append("self")
    columns = [Column(noun, "name"), Column("count"), *map(Column, figures), Column("share"), Column("", "chart", 2)]
    several = "model" in groups and groups["model"].nunique() > 1
    rows = []
    for row in records(shown):
        title, share = operator_title(row["name"], row.get("scope", "")), row["self_ns"] / total
        times = [format_ns(row[f"{each}_ns"]) for each in figures]
        rows.append(
            Row(
                [
                    f"{row['model']}: {title}" if several else title,
                    f"{row['count']:,}",
                    *times,
                    format_share(share),
                    bar(share),
                ]
            )
        )
    note = (
        f"Shares are of {format_ns(total)} of self time{', less waiting for other threads' * summary.only_classified}."
    )
    if hidden := len(groups) - len(shown):
        rest = int(groups["self_ns"].sum() - shown["self_ns"].sum())
        note += f" Left out: {counted(hidden, noun)}, {format_ns(rest)} ({format_share(rest / total)})."
    if len(unrelated):
        note += f" --by name adds {counted(len(unrelated), 'name')} from outside the runtime."
    order = {"self": "self time", "total": "total time"}.get(summary.sort, summary.sort)
    return Table(
        f"Top {len(shown):,} of {counted(len(groups), noun)} by {order}"
        if hidden
        else f"{counted(len(groups), noun)} by {order}",
        columns,
        rows,
        note,
    )


def payload(summary: Summary, *, top: int | None = None, total_times: bool = False, **_: bool) -> dict[str, Any]:
    runs = [
        {key: value for key, value in run.items() if total_times or key != "total_times"}
        for run in run_records(summary)
    ]
    tables = {"events": summary.events, "operators": summary.operators, GROUPINGS[summary.by]: summary.groups}
    return {
        "format": summary.format,
        "runtimes": summary.runtimes,
        "slice_count": summary.slice_count,
        "inference_basis": summary.inference_basis or None,
        "findings": summary.findings,
        "latency": records(summary.latency),
        "runs": runs,
        "layer_phase": records(summary.layer_phase),
        **({"total_layer_phase": records(summary.total_layer_phase())} if total_times else {}),
        "backends": records(summary.backends),
        **{key: records(each.head(top) if top else each) for key, each in tables.items()},
    }


def table(
    summary: Summary,
    *,
    top: int | None = None,
    per_run: bool = False,
    total_times: bool = False,
    per_execution: bool = False,
) -> pd.DataFrame:
    """The cells if an option asks about them; otherwise the table that `by` names."""
    if per_execution:
        return summary.total_layer_phase() if total_times else summary.layer_phase
    if per_run or total_times:
        cells = summary.run_total_cells if total_times else summary.run_cells
        return cells.join(summary.runs["name"], on="run")[["run", "name", *cells.columns[1:]]]
    return summary.groups.head(top) if top else summary.groups
