"""`check`."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from nntrace_cli.analysis.budgets.checking import Checked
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
_OUTCOMES = {"error": "could not be judged", "fail": "exceeded", "inconclusive": "inconclusive"}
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
        statuses = [each.status for each in self.outcomes]
        if self.passed:
            return Text(
                f"PASS: {'the budget holds' if len(statuses) == 1 else f'all {len(statuses)} budgets hold'}.", "good"
            )
        problems = [f"{statuses.count(status)} {words}" for status, words in _OUTCOMES.items() if status in statuses]
        return Text(
            f"{self.status.upper()}: of {counted(len(statuses), 'budget')}, {listing(problems)}.", _TONES[self.status]
        )

    def document(self) -> Document:
        columns = [Column("status", "text"), Column("budget", "name"), *map(Column, ("measured", "limit", "headroom"))]
        rows = [
            Row([each.status, each.budget.title, *outcome_figures(each)], _TONES[each.status], explanation(each))
            for each in self.outcomes
        ]
        return [self.headline(), Table("", columns, rows)]

    def payload(self) -> dict[str, Any]:
        return {"status": self.status, "budgets": records(self.budgets)}

    def table(self) -> pd.DataFrame:
        return self.budgets

    def write_junit(self, output: PathLike) -> None:
        refuse_to_destroy(output, "other", self.inputs)
        with replacing(output) as file:
            file.write(ci.junit(self.outcomes))

    def to_github_annotations(self) -> str:
        return ci.github_annotations(self.outcomes)
