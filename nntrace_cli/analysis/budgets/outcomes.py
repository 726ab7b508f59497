"""One figure against its limit, and what it is made of."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Literal, NamedTuple

import numpy as np

from nntrace_cli.analysis.budgets.readings import Reading
from nntrace_cli.analysis.budgets.spec import Budget
from nntrace_cli.analysis.compare.changes import EXPLAINS
from nntrace_cli.analysis.figures import Figure
from nntrace_cli.analysis.finding import Finding
from nntrace_cli.analysis.statistics import statistic
from nntrace_cli.columns.arrays import Ints, ints, sum_by, take_rows
from nntrace_cli.model.vocabulary import Operator

type Status = Literal["pass", "fail", "inconclusive", "error"]

# Worst first.
EXIT_CODES: dict[Status, int] = {"error": 2, "fail": 1, "inconclusive": 3, "pass": 0}
_MOST_PARTS = 3
ROUNDING = 1e-9  # so that a figure exactly at its limit passes


class Outcome(NamedTuple):
    budget: Budget
    status: Status
    measured: float = np.nan
    headroom: float = np.nan  # in the limit's unit; negative if it is over
    subject: str = ""  # the model or counter; of several, the worst
    reasons: tuple[Finding, ...] = ()

    @property
    def badness(self) -> tuple[int, float]:
        """The worst sorts first."""
        share_left = self.headroom / (abs(self.budget.limit.value) or ROUNDING)
        return list(EXIT_CODES).index(self.status), 0 if math.isnan(share_left) else share_left

    def because(self, *reasons: Finding | None) -> Outcome:
        return self._replace(reasons=(*self.reasons, *filter(None, reasons)))


def outcome_of(budget: Budget, measured: float, subject: str = "") -> Outcome:
    limit, unit = budget.limit
    headroom = measured - limit if budget.bound == "min" else limit - measured
    holds = headroom >= -(0 if unit == "ns" else ROUNDING)
    return Outcome(budget, "pass" if holds else "fail", measured, max(headroom, 0) if holds else headroom, subject)


def worst_reading(budget: Budget, readings: list[Reading]) -> Reading:
    return (min if budget.bound == "min" else max)(readings, key=attrgetter("value"))


def over_traces(budget: Budget, readings: list[Reading]) -> float:
    if budget.holds_in_every_trace:
        return worst_reading(budget, readings).value
    return statistic(np.array([each.value for each in readings]), "p50")


def traces_over(budget: Budget, readings: list[Reading], measure: Callable[[float], float]) -> Finding | None:
    """`measure` gives the figure to hold to the limit, from a reading's value."""
    count = sum(outcome_of(budget, measure(each.value)).status == "fail" for each in readings)
    if not count or len(readings) == 1:
        return None
    return Finding("traces_over", count=count, traces=len(readings), worst=worst_reading(budget, readings).source)


def largest_parts(budget: Budget, reading: Reading) -> Finding | None:
    """The few selected operators, else cells, that hold most of a sum, or of the inference nearest to the reading."""
    if reading.repeat is None:
        return None
    profile = reading.repeat.profile
    nearest = reading.values.argmax() if budget.counts else np.abs(reading.values - reading.value).argmin()
    rows = reading.rows if budget.stat in ("avg", "total", "count") else reading.rows[[nearest]]
    calls = take_rows(profile.calls, np.isin(profile.calls.inference, rows))
    by_operator = sum_by(calls.operator, calls.calls if budget.counts else calls.self_time, len(profile.operators))
    operators = _selected(reading, "operator", (each.title for each in profile.operators), by_operator)
    cells = _selected(reading, "cell", map(" ".join, profile.cells), profile.inferences.cell_time[rows].sum(axis=0))
    if budget.figure == "uninterrupted":
        operators, cells = (
            _uninterrupted_parts(reading, reading.repeat.figures, kind) for kind in ("operator", "cell")
        )
    if budget.counts and len(operators) > _MOST_PARTS:
        operators = _by_type(operators, profile.operators)  # most are called once, so no few of them stand out
    whole = operators.total() if budget.counts else max(operators.total(), cells.total())
    parts = operators if operators.total() > EXPLAINS * whole or budget.counts else cells
    largest: dict[str, int] = {}
    for title, amount in parts.most_common(_MOST_PARTS):
        largest[title] = amount
        if sum(largest.values()) > EXPLAINS * whole:
            break
    unit = "number" if budget.counts else "ns"
    amounts = {
        title: amount / (len(rows) if budget.stat == "avg" and budget.figure != "uninterrupted" else 1)
        for title, amount in largest.items()
    }
    return Finding("largest_parts", parts=amounts, unit=unit, share=sum(largest.values()) / whole) if largest else None


def _by_type(amounts: Counter[str], operators: Iterable[Operator]) -> Counter[str]:
    types = {each.title: each.op_type for each in operators}
    by_type: Counter[str] = Counter()
    for title, amount in amounts.items():
        by_type[types[title] or title] += amount
    return by_type


def _uninterrupted_parts(reading: Reading, figures: list[Figure], kind: str) -> Counter[str]:
    own = [each for each in figures if each.part == kind]
    return _selected(reading, kind, (each.title for each in own), ints(round(each.uninterrupted_ns) for each in own))


def _selected(reading: Reading, kind: str, titles: Iterable[str], amounts: Ints) -> Counter[str]:
    selected: Counter[str] = Counter()
    for title, amount in zip(titles, amounts.tolist(), strict=True):
        if amount and (kind, title) in reading.parts:
            selected[title] += amount
    return selected
