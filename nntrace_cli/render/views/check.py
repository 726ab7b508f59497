"""`check`."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from nntrace_cli.analysis.budgets.checking import Checked
from nntrace_cli.analysis.budgets.outcomes import Status
from nntrace_cli.analysis.frames import frame_of
from nntrace_cli.inputs.outputs import refuse_to_destroy
from nntrace_cli.render import ci
from nntrace_cli.render.data import records
from nntrace_cli.render.document import Column, Document, Row, Table, Text, Tone
from nntrace_cli.render.result import Result
from nntrace_cli.render.wording.outcomes import explanation, outcome_figures
from nntrace_cli.support.files import PathLike, replacing
from nntrace_cli.support.text import counted, listing

_TONES: dict[str, Tone] = {"pass": "good", "fail": "bad", "error": "bad", "inconclusive": "warning"}
_OUTCOMES: dict[Status, str] = {"error": "could not be judged", "fail": "exceeded", "inconclusive": "inconclusive"}
_COLUMNS = ("name", "measured", "limit", "status", "unit", "bound", "headroom", "model", "message")


class Check(Checked, Result):
    inputs: Sequence[PathLike] = ()

    @cached_property
    def budgets(self) -> pd.DataFrame:
        rows = []
        for outcome in self.outcomes:
            budget, status, measured, headroom, subject, _ = outcome
            (limit, unit), why = budget.limit, explanation(outcome)
            rows.append((budget.title, measured, limit, status, unit, budget.bound, headroom, subject or None, why))
        return frame_of(rows, _COLUMNS)

    def headline(self) -> Text:
        count, titles = len(self.outcomes), defaultdict(list)
        if self.passed:
            return Text(f"PASS: {'the budget holds' if count == 1 else f'all {count} budgets hold'}.", "good")
        for each in self.worst_first:
            titles[each.status].append(each.budget.title)
        problems = (f"{len(own)} {words}: {listing(own)}" for key, words in _OUTCOMES.items() if (own := titles[key]))
        text = f"{self.status.upper()}: of {counted(count, 'budget')}, {'; '.join(problems)}."
        return Text(text, _TONES[self.status], wraps=False)

    def document(self) -> Document:
        columns = [Column("status", "text"), Column("budget", "name"), *map(Column, ("measured", "limit", "headroom"))]
        rows = [
            Row([each.status, each.budget.title, *outcome_figures(each)], _TONES[each.status], explanation(each))
            for each in self.worst_first
        ]
        read = f"Read {counted(self.inference_count, 'counted inference')} in {counted(self.trace_count, 'trace')}"
        against = f", and a baseline of {counted(self.baseline_count, 'trace')}" if self.baseline_count else ""
        return [self.headline(), Text(f"{read}{against}.", "faint", attached=True), Table("", columns, rows)]

    def payload(self) -> dict[str, Any]:
        about = {key: getattr(self, key) for key in ("status", "trace_count", "inference_count", "baseline_count")}
        return about | {"budgets": records(self.budgets)}

    def table(self) -> pd.DataFrame:
        return self.budgets

    def write_junit(self, output: PathLike) -> None:
        refuse_to_destroy(output, "other", self.inputs)
        with replacing(output) as file:
            file.write(ci.junit(self.outcomes))

    def to_github_annotations(self) -> str:
        return ci.github_annotations(self.worst_first)
