"""`diff`."""

from typing import Any

import pandas as pd

from nntrace_cli.analysis.comparison.diff import Comparison
from nntrace_cli.analysis.operators import operator_title
from nntrace_cli.model.units import counted, format_ns, format_share, listing
from nntrace_cli.render.data import records
from nntrace_cli.render.document import NOT_RECORDED, Column, Document, Row, Table, Text, Tone, time_cell

_SECTIONS = ("latency", "layer_phase", "backends", "operators", "setup")
_TITLES = {
    "latency": ("Latency", "model"),
    "layer_phase": ("Layer × phase, per inference", "cell"),
    "backends": ("Backends", "backend"),
    "operators": ("Operators, by self time per inference", "operator"),
    "setup": ("Set-up, apart from the steady state", "step"),
}
_TONES: dict[str, Tone] = {"slower": "bad", "faster": "good", "added": "warning", "removed": "warning"}
_DEFAULT_TOP, _MOST_INCONCLUSIVE = 10, 3


def row_title(row: dict[str, Any], *, with_model: bool) -> str:
    """The name of a row of any of the comparison's tables."""
    if "layer" in row:
        title = f"{row['layer']} {row['phase']}"
    elif "name" in row:
        title = operator_title(row["name"], row["scope"] if isinstance(row.get("scope"), str) else "")
    else:
        return str(row["model"])
    return f"{row['model']}: {title}" if with_model else title


def document(comparison: Comparison, *, top: int | None = None) -> Document:
    tone: Tone = "bad" if comparison.regressed else "strong"
    blocks: Document = [Text(comparison.headline, tone, wraps=False)]
    blocks += [Text(remark, attached=True) for remark in comparison.remarks]
    for section in _SECTIONS:
        if len(rows := records(getattr(comparison, section))):
            blocks.append(_section(comparison, section, rows, _DEFAULT_TOP if top is None else top))
    return blocks


def _section(comparison: Comparison, section: str, rows: list[dict[str, Any]], top: int) -> Table | Text:
    title, noun = _TITLES[section]
    if section == "latency":
        title += f", from {counted(comparison.base_traces, 'base trace')} and {comparison.new_traces} new"
    shown = rows
    if top and section != "latency":
        by_size = sorted(rows, key=lambda row: (row["verdict"] != "slower", -abs(row["delta_ns"])))
        certain = [row for row in by_size if row["verdict"] in _TONES or isinstance(row.get("base_backend"), str)]
        in_doubt = [
            row for row in by_size if row["verdict"] == "inconclusive" and not isinstance(row.get("base_backend"), str)
        ]
        shown = (certain + in_doubt[:_MOST_INCONCLUSIVE])[:top]
    kept = set(map(id, shown))
    folded = [row for row in rows if id(row) not in kept]
    verdicts = [row["verdict"] for row in folded]
    notes = []
    if folded:
        counts = listing([f"{verdicts.count(each):,} {each}" for each in dict.fromkeys(verdicts)], 6)
        notes.append(
            f"{counts}{' not shown' * bool(shown)}: {format_ns(sum(row['delta_ns'] for row in folded), signed=True)} in all."
        )
    if section == "operators":
        notes.append(
            f"The rest of the change, outside operators: {format_ns(comparison.latency['outside_operators_ns'].sum(), signed=True)}."
        )
    if not shown:
        return Text(f"{title}: {' '.join(notes)}", "faint")
    columns = [
        Column(noun, "name"),
        Column("base"),
        Column("new"),
        Column("change"),
        Column("", spare=2),
        Column("interval", spare=1),
        Column("verdict", "text"),
    ]
    return Table(title, columns, [_row(row, with_model=len(comparison.latency) > 1) for row in shown], " ".join(notes))


def _row(row: dict[str, Any], *, with_model: bool) -> Row:
    ratio, low, high = (NOT_RECORDED if pd.isna(row[key]) else _relative(row[key]) for key in ("ratio", "low", "high"))
    times = (time_cell(row["base_ns"]), time_cell(row["new_ns"]), time_cell(row["delta_ns"], signed=True))
    notes = [
        f"{words} {row[key]}"
        for key, words in (("base_backend", "moved from"), ("base_name", "was"))
        if isinstance(row.get(key), str)
    ]
    cells = [
        row_title(row, with_model=with_model),
        *times,
        ratio,
        NOT_RECORDED if pd.isna(row["ratio"]) else f"{low}…{high}",
        row["verdict"],
    ]
    return Row(cells, _TONES.get(row["verdict"], ""), "; ".join(notes))


def _relative(ratio: float) -> str:
    return format_share(ratio - 1, signed=True) if ratio < 10 else f"{ratio:.0f}×" if ratio < 1000 else ">999×"


def payload(comparison: Comparison, *, top: int | None = None) -> dict[str, Any]:
    sections = {section: records(getattr(comparison, section)) for section in _SECTIONS}
    summary = {"headline": comparison.headline, "remarks": comparison.remarks, "regressed": comparison.regressed}
    sizes = {"base_traces": comparison.base_traces, "new_traces": comparison.new_traces}
    return summary | sizes | sections | {"operators": sections["operators"][: top or None]}


def table(comparison: Comparison, *, top: int | None = None) -> pd.DataFrame:
    figures = ("base_ns", "new_ns", "delta_ns", "ratio", "low", "high", "verdict")
    sections = payload(comparison, top=top)
    rows = [
        (section, row["model"], row_title(row, with_model=False), *map(row.get, figures))
        for section in _SECTIONS
        for row in sections[section]
    ]
    return pd.DataFrame(rows, columns=["section", "model", "name", *figures])
