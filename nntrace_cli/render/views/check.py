"""`check`."""

import math
from typing import Any

import pandas as pd

from nntrace_cli.analysis.budgets.checking import Checked, Outcome
from nntrace_cli.render.data import records
from nntrace_cli.render.document import NOT_RECORDED, Column, Document, Row, Table, Text, Tone
from nntrace_cli.support.units import counted, format_quantity, listing

_TONES: dict[str, Tone] = {"pass": "good", "fail": "bad", "error": "bad", "inconclusive": "warning"}
_OUTCOMES = {"error": "could not be judged", "fail": "exceeded", "inconclusive": "inconclusive"}
_VERDICTS = {0: "pass", 1: "fail", 2: "error", 3: "inconclusive"}


def outcomes(checked: Checked) -> list[Outcome]:
    return list(map(Outcome._make, checked.budgets.itertuples(index=False)))


def figures(outcome: Outcome) -> tuple[str, str, str]:
    """Its figure, limit and headroom."""
    signed = outcome.bound == "max_increase"
    limit = f"{'≥' if outcome.bound == 'min' else '≤'} {format_quantity(outcome.limit, outcome.unit, signed=signed)}"
    if not math.isfinite(outcome.measured):
        return "up from 0" if outcome.measured > 0 else NOT_RECORDED, limit, NOT_RECORDED
    return (
        format_quantity(outcome.measured, outcome.unit, signed=signed),
        limit,
        format_quantity(outcome.headroom, outcome.unit),
    )


def sentence(outcome: Outcome) -> str:
    measured, limit, headroom = figures(outcome)
    return (
        outcome.message
        if outcome.status == "error"
        else f"{measured}, limit {limit}, headroom {headroom}. {outcome.message}".strip()
    )


def headline(checked: Checked) -> Text:
    statuses, verdict = checked.budgets["status"].tolist(), _VERDICTS[checked.exit_code]
    problems = [f"{statuses.count(status)} {words}" for status, words in _OUTCOMES.items() if status in statuses]
    if problems:
        return Text(f"{verdict.upper()}: of {counted(len(statuses), 'budget')}, {listing(problems)}.", _TONES[verdict])
    return Text(f"PASS: {'the budget holds' if len(statuses) == 1 else f'all {len(statuses)} budgets hold'}.", "good")


def document(checked: Checked) -> Document:
    columns = [
        Column("status", "text"),
        Column("budget", "name"),
        Column("measured"),
        Column("limit"),
        Column("headroom"),
    ]
    rows = [
        Row([each.status, each.name, *figures(each)], _TONES[each.status], each.message) for each in outcomes(checked)
    ]
    return [headline(checked), Table("", columns, rows)]


def payload(checked: Checked) -> dict[str, Any]:
    return {"status": _VERDICTS[checked.exit_code], "budgets": records(checked.budgets)}


def table(checked: Checked) -> pd.DataFrame:
    return checked.budgets
