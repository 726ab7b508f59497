"""A budget's outcome in words."""

import math

from nntrace_cli.analysis.budgets.outcomes import Outcome
from nntrace_cli.render.document import NOT_RECORDED
from nntrace_cli.render.wording.findings import sentence
from nntrace_cli.support.text import format_quantity


def outcome_figures(outcome: Outcome) -> tuple[str, str, str]:
    """Its figure, limit and headroom."""
    (value, unit), bound = outcome.budget.limit, outcome.budget.bound
    signed = bound == "max_increase"
    limit = f"{'≥' if bound == 'min' else '≤'} {format_quantity(value, unit, signed=signed)}"
    if not math.isfinite(outcome.measured):
        return "up from 0" if outcome.measured > 0 else NOT_RECORDED, limit, NOT_RECORDED
    return format_quantity(outcome.measured, unit, signed=signed), limit, format_quantity(outcome.headroom, unit)


def explanation(outcome: Outcome) -> str:
    return " ".join(map(sentence, outcome.reasons))


def outcome_sentence(outcome: Outcome) -> str:
    if outcome.status == "error":
        return explanation(outcome)
    measured, limit, headroom = outcome_figures(outcome)
    return f"{measured}, limit {limit}, headroom {headroom}. {explanation(outcome)}".strip()
