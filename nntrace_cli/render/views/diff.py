"""`diff`."""

from typing import Any

import pandas as pd

from nntrace_cli.analysis.compare.diff import Comparison
from nntrace_cli.analysis.compare.wording import is_suspect
from nntrace_cli.attribute.calls import operator_title
from nntrace_cli.render.data import records
from nntrace_cli.render.document import NOT_RECORDED, Column, Document, Row, Table, Text, Tone, time_cell
from nntrace_cli.support.units import counted, format_ns, format_share, listing

_SECTIONS = ("latency", "layer_phase", "backends", "operators", "setup")
_TITLES = {
    "latency": ("Latency", "model"),
    "layer_phase": ("Layer × phase", "cell"),
    "backends": ("Backends", "backend"),
    "operators": ("Operators", "operator"),
    "setup": ("Set-up", "step"),
}
_TONES: dict[str, Tone] = {"slower": "bad", "faster": "good", "added": "warning", "removed": "warning"}
_REST_OF_CHANGE = {"outside_operators_ns": "Outside operators", "stalls_ns": "Stalls and overlap"}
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
    sections: Document = []
    for section in _SECTIONS:
        if len(getattr(comparison, section)):
            block = _section(comparison, section, _DEFAULT_TOP if top is None else top)
            follows_text = isinstance(block, Text) and isinstance(sections[-1], Text)
            sections.append(block._replace(attached=True) if isinstance(block, Text) and follows_text else block)
    return blocks + sections


def _worth_showing(comparison: Comparison, section: str, top: int) -> pd.DataFrame:
    """What is beyond noise, and the few inconclusive rows that rose more than the rest."""
    rows: pd.DataFrame = getattr(comparison, section)
    if not top or section == "latency":
        return rows
    rows = rows.loc[rows["delta_ns"].abs().sort_values(ascending=False, kind="stable").index]
    slower = rows["verdict"] == "slower"
    certain = rows["verdict"].isin(list(_TONES)) | (rows["base_backend"].notna() if section == "operators" else False)
    doubted = rows[~certain & (rows["verdict"] == "inconclusive") & (section != "setup")]
    models = {row["model"]: (row["shift"], row["base_ns"]) for row in records(comparison.latency)}
    suspects = [
        index
        for index, model, base, new in doubted[["model", "base_ns", "new_ns"]].itertuples()
        if is_suspect(base, new, *models[model])
    ]
    return rows.loc[[*sorted(rows.index[slower]), *rows.index[certain & ~slower], *suspects[:_MOST_INCONCLUSIVE]][:top]]


def _section(comparison: Comparison, section: str, top: int) -> Table | Text:
    title, noun = _TITLES[section]
    if section == "latency":
        sizes = f"{counted(comparison.base_traces, 'base trace')} and {comparison.new_traces} new"
        title += f" at the steady state's median, from {sizes}"
    shown, with_model = _worth_showing(comparison, section, top), len(comparison.latency) > 1
    folded = getattr(comparison, section).drop(index=shown.index)
    counts = listing([f"{count:,} {verdict}" for verdict, count in folded["verdict"].value_counts().items()], 6)
    if shown.empty:
        if section == "setup" and not with_model:
            steps = [
                f"{row['name']} {format_ns(row['base_ns'])} to {format_ns(row['new_ns'])}" for row in records(folded)
            ]
            verdict = "unchanged" if (folded["verdict"] == "unchanged").all() else "inconclusive (once in a trace)"
            return Text(f"{title}, {verdict}: {', '.join(steps)}.", "faint")
        return Text(f"{title}: {counts}.", "faint")
    notes = [f"Not shown: {counts}, {format_ns(folded['delta_ns'].sum(), signed=True)} in all."] * bool(counts)
    for column, words in _REST_OF_CHANGE.items() if section == "operators" else ():
        if abs(rest := comparison.latency[column].sum()) >= 1:
            notes.append(f"{words}: {format_ns(rest, signed=True)}.")
    columns = [Column(noun, "name"), *map(Column, ("base", "new", "change", "%")), Column("interval", spare=1)]
    rows = [_row(row, with_model=with_model) for row in records(shown)]
    return Table(title, [*columns, Column("verdict", "text")], rows, " ".join(notes))


def _row(row: dict[str, Any], *, with_model: bool) -> Row:
    ratio = NOT_RECORDED if pd.isna(row["ratio"]) else _relative(row["ratio"], row["ratio"])
    low, high = (_relative(row[key], row["high"]) for key in ("low", "high"))
    times = (time_cell(row["base_ns"]), time_cell(row["new_ns"]), time_cell(row["delta_ns"], signed=True))
    notes = [
        f"{words} {row[key]}"
        for key, words in (("base_backend", "moved from"), ("base_name", "was"))
        if isinstance(row.get(key), str) and (key == "base_backend" or row["verdict"] != "faster")
    ]
    cells = [
        row_title(row, with_model=with_model),
        *times,
        ratio,
        NOT_RECORDED if pd.isna(row["ratio"]) else f"{low}…{high}",
        row["verdict"],
    ]
    return Row(cells, _TONES.get(row["verdict"], ""), "; ".join(notes))


def _relative(ratio: float, largest: float) -> str:
    """A percentage, or a factor if the largest figure beside it needs one."""
    if largest < 10:
        return format_share(ratio - 1, signed=True)
    return ">999×" if ratio >= 1000 else f"{ratio:.{int(ratio < 10)}f}×"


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
