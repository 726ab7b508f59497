"""`diff`."""

from collections import Counter
from typing import Any

import pandas as pd

from nntrace_cli.analysis.compare.answer import answer, remarks
from nntrace_cli.analysis.compare.changes import Change
from nntrace_cli.analysis.compare.diff import CHANGE_COLUMNS, GROUPS, Comparison, change_row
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
    "tail": ("tail", "Tail", "part"),
    "setup": ("setup", "Set-up", "step"),
}
_TONES: dict[str, Tone] = {"slower": "bad", "faster": "good", "added": "warning", "removed": "warning"}
_REST_OF_CHANGE = ("Outside operators", "Stalls and overlap")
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
        rows = [_row(title, change) for title, change in self.latencies]
        is_median = all(change.shown == change.median for _, change in self.latencies)
        figure = "Latency at the steady state's median" if is_median else "Uninterrupted time"
        figure = f"Time per inference ({self.stated_basis})" if self.stated_basis and is_median else figure
        blocks.append(Table(f"{figure}, from {sizes}", _columns("model"), rows))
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
        if not shown and part in ("setup", "tail") and not with_model:
            steps = (f"{each.figure.name} {' to '.join(map(format_ns, each.median))}" for each in folded)
            verdict = "inconclusive" if verdicts["inconclusive"] else "unchanged"
            return Text(f"{title}, {verdict}: {', '.join(steps)}.", "faint")
        if not shown:
            return Text(f"{title}: {counts}.", "faint")
        notes = [f"Not shown: {counts}, {format_ns(folded_ns, signed=True)} in all."] if folded else []
        for words, rest in zip(_REST_OF_CHANGE, self.rest_shown(), strict=True) if part == "operator" else ():
            if abs(rest) >= 1:
                notes.append(f"{words}: {format_ns(rest, signed=True)}.")
        rows = [
            _row(f"{model}: {change.figure.title}" if with_model else change.figure.title, change)
            for model, change in shown
        ]
        return Table(title, _columns(noun), rows, " ".join(notes))

    def payload(self, *, top: int | None = None) -> dict[str, Any]:
        about = ("headline", "remarks", "regressed", "unjudged", "base_traces", "new_traces")
        names = ("latency", *(_SECTIONS[part][0] for part in self._parts), "op_types")
        tables = {name: records(getattr(self, name)) for name in names}
        return {key: getattr(self, key) for key in about} | tables | {"operators": tables["operators"][: top or None]}

    def table(self, *, top: int | None = None) -> pd.DataFrame:
        rows = [("latency", title, title, *change_row(change)) for title, change in self.latencies]
        for part in self._parts:
            section = _SECTIONS[part][0]
            ranked = self.ranked(part)[: top or None] if part == "operator" else self.ranked(part)
            rows += [(section, model, each.figure.title, *change_row(each)) for model, each in ranked]
        return frame_of(rows, ["section", "model", "name", *CHANGE_COLUMNS])


def _columns(noun: str) -> list[Column]:
    figures = map(Column, ("base", "new", "change", "%"))
    return [Column(noun, "name"), *figures, Column("interval", spare=1), Column("verdict", "text")]


def _row(title: str, change: Change) -> Row:
    times, high = change.shown, change.high
    cells = [*map(time_cell, times), time_cell(times.delta_ns, signed=True)]
    cells.append(NOT_RECORDED if pd.isna(times.ratio) else _relative(times.ratio, times.ratio))
    cells.append(
        NOT_RECORDED if pd.isna(times.ratio + high) else f"{_relative(change.low, high)}…{_relative(high, high)}"
    )
    notes = [f"moved from {change.base_backend}"] if change.base_backend else []
    if change.base_name and change.verdict != "faster":
        notes.append(f"was {change.base_name}")
    if change.base_calls != change.new_calls and change.base_calls > 0 < change.new_calls:
        notes.append(f"{change.base_calls:,.4g} to {change.new_calls:,.4g} calls")
    if change.base_share + change.new_share > 0:
        notes.append(
            f"slow in {format_share(change.base_share)} of the inferences, then {format_share(change.new_share)}"
        )
    return Row([title, *cells, change.verdict], _TONES.get(change.verdict, ""), "; ".join(notes))


def _relative(ratio: float, largest: float) -> str:
    """A percentage, or a factor if the largest figure beside it needs one."""
    if largest < 10:
        return format_share(ratio - 1, signed=True)
    return ">999×" if ratio >= 1000 else f"{ratio:.{int(ratio < 10)}f}×"
