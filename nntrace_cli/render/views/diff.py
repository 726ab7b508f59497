"""`diff`."""

from collections import Counter
from operator import attrgetter
from typing import Any

import pandas as pd

from nntrace_cli.analysis.compare.answer import answer, remarks
from nntrace_cli.analysis.compare.diff import CHANGE_COLUMNS, GROUPS, Comparison
from nntrace_cli.analysis.figures import PartKind
from nntrace_cli.analysis.frames import frame_of
from nntrace_cli.render.data import records
from nntrace_cli.render.document import NOT_RECORDED, Column, Document, Row, Table, Text, Tone, time_cell
from nntrace_cli.render.result import Result
from nntrace_cli.render.wording.findings import sentence
from nntrace_cli.support.text import counted, format_ns, format_share, listing

# The name of each table in the result, its title, and what a row is.
_SECTIONS: dict[PartKind, tuple[str, str, str]] = {
    "cell": ("layer_phase", "Layer × phase", "cell"),
    "backend": ("backends", "Backends", "backend"),
    "operator": ("operators", "Operators", "operator"),
    "op-type": ("op_types", "Operator types", "operator type"),
    "prefix": ("prefixes", "Groups", "group"),
    "module": ("modules", "Modules", "module"),
    "setup": ("setup", "Set-up", "step"),
}
_TONES: dict[str, Tone] = {"slower": "bad", "faster": "good", "added": "warning", "removed": "warning"}
_REST_OF_CHANGE = {"outside_operators_ns": "Outside operators", "stalls_ns": "Stalls and overlap"}
_DEFAULT_TOP = 10


class Diff(Comparison, Result):
    @property
    def headline(self) -> str:
        only = {"Added": self.added, "Removed": self.removed}
        presence = (f" {verb}: {listing([each.title for each in models])}." for verb, models in only.items() if models)
        return sentence(answer(self), with_model=len(self.latency) > 1) + "".join(presence)

    @property
    def remarks(self) -> list[str]:
        return [sentence(each, with_model=len(self.changes) > 1) for each in remarks(self)]

    @property
    def unjudged(self) -> list[str]:
        return list(dict.fromkeys(map(sentence, self.obstacles)))

    @property
    def exit_code(self) -> int:
        """That of `--fail-on-regression`."""
        return 2 if self.obstacles else int(self.regressed)

    @property
    def _parts(self) -> list[PartKind]:
        return [part for part in _SECTIONS if part not in GROUPS or part == self.by]

    def document(self, *, top: int | None = None) -> Document:
        blocks: Document = [Text(self.headline, "bad" if self.regressed else "strong", wraps=False)]
        blocks += [Text(remark, attached=True) for remark in self.remarks]
        sizes = f"{counted(self.base_traces, 'base trace')} and {self.new_traces} new"
        rows = [_row(row["model"], row) for row in records(self.latency)]
        blocks.append(Table(f"Latency at the steady state's median, from {sizes}", _columns("model"), rows))
        for part in filter(self.ranked, (each for each in self._parts if each != "operator" or not self.by)):
            block = self._section(part, _DEFAULT_TOP if top is None else top)
            follows_text = isinstance(block, Text) and isinstance(blocks[-1], Text)
            blocks.append(block._replace(attached=True) if isinstance(block, Text) and follows_text else block)
        return blocks

    def _section(self, part: PartKind, top: int) -> Table | Text:
        (_, title, noun), with_model = _SECTIONS[part], len(self.latency) > 1
        shown, folded, folded_ns = self.notable(part, top)
        verdicts = Counter(change.verdict for change in folded)
        counts = listing([f"{count:,} {verdict}" for verdict, count in verdicts.most_common()], 6)
        if not shown and part == "setup" and not with_model:
            steps = (f"{each.figure.name} {format_ns(each.base_ns)} to {format_ns(each.new_ns)}" for each in folded)
            verdict = "inconclusive (once in a trace)" if verdicts["inconclusive"] else "unchanged"
            return Text(f"{title}, {verdict}: {', '.join(steps)}.", "faint")
        if not shown:
            return Text(f"{title}: {counts}.", "faint")
        notes = [f"Not shown: {counts}, {format_ns(folded_ns, signed=True)} in all."] if folded else []
        for column, words in _REST_OF_CHANGE.items() if part == "operator" else ():
            if abs(rest := self.latency[column].sum()) >= 1:
                notes.append(f"{words}: {format_ns(rest, signed=True)}.")
        rows = [
            _row(f"{model}: {change.figure.title}" if with_model else change.figure.title, change._asdict())
            for model, change in shown
        ]
        return Table(title, _columns(noun), rows, " ".join(notes))

    def payload(self, *, top: int | None = None) -> dict[str, Any]:
        about = ("headline", "remarks", "regressed", "unjudged", "base_traces", "new_traces")
        tables = {
            name: records(getattr(self, name)) for name in ("latency", *(_SECTIONS[part][0] for part in self._parts))
        }
        return {key: getattr(self, key) for key in about} | tables | {"operators": tables["operators"][: top or None]}

    def table(self, *, top: int | None = None) -> pd.DataFrame:
        rows = [("latency", row["model"], row["model"], *map(row.get, CHANGE_COLUMNS)) for row in records(self.latency)]
        for part in self._parts:
            section = _SECTIONS[part][0]
            ranked = self.ranked(part)[: top or None] if part == "operator" else self.ranked(part)
            rows += [(section, model, each.figure.title, *attrgetter(*CHANGE_COLUMNS)(each)) for model, each in ranked]
        return frame_of(rows, ["section", "model", "name", *CHANGE_COLUMNS])


def _columns(noun: str) -> list[Column]:
    figures = map(Column, ("base", "new", "change", "%"))
    return [Column(noun, "name"), *figures, Column("interval", spare=1), Column("verdict", "text")]


def _row(title: str, row: dict[str, Any]) -> Row:
    times = (time_cell(row["base_ns"]), time_cell(row["new_ns"]), time_cell(row["delta_ns"], signed=True))
    interval = "…".join(_relative(row[key], row["high"]) for key in ("low", "high"))
    ratios = (NOT_RECORDED,) * 2 if pd.isna(row["ratio"]) else (_relative(row["ratio"], row["ratio"]), interval)
    notes = [f"moved from {row['base_backend']}"] if row.get("base_backend") else []
    if row.get("base_name") and row["verdict"] != "faster":
        notes.append(f"was {row['base_name']}")
    return Row([title, *times, *ratios, row["verdict"]], _TONES.get(row["verdict"], ""), "; ".join(notes))


def _relative(ratio: float, largest: float) -> str:
    """A percentage, or a factor if the largest figure beside it needs one."""
    if largest < 10:
        return format_share(ratio - 1, signed=True)
    return ">999×" if ratio >= 1000 else f"{ratio:.{int(ratio < 10)}f}×"
