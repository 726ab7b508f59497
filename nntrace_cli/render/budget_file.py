"""A first budget file, as TOML."""

import msgspec

from nntrace_cli.analysis.budgets.proposing import Proposal
from nntrace_cli.analysis.budgets.spec import BUDGET_VERSION
from nntrace_cli.support.text import counted, format_ns, format_quantity, format_share

_PURPOSES = {
    "median": "Median latency",
    "tail": "The slow tail",
    "costly_type": "A costly operator type",
    "overhead": "Overhead, as a share of each inference",
}


def budget_file(proposals: list[Proposal], settings: dict[str, object], traces: int) -> str:
    """`settings` are the top-level keys that the traces were read with."""
    lines = [
        f"# Limits for 'nntrace check', from {counted(traces, 'trace')}.",
        "# Each is the worst figure seen, plus headroom for noise. Tighten them to what your product needs.",
        *_keys({"version": BUDGET_VERSION} | settings),
    ]
    for budget, measured, headroom in proposals:
        value, unit = budget.limit
        comment = "Nothing falls back to the CPU today."
        if budget.title in _PURPOSES:
            figures = f"{format_quantity(measured, unit)} measured; {format_share(headroom)} headroom"
            comment = f"{_PURPOSES[budget.title]}: {figures}."
        limit = {"ns": format_ns(value).replace(" ", "").replace("µ", "u"), "percent": f"{value:g}%"}.get(unit, value)
        lines += ["", f"# {comment}", "[[budget]]", *_keys({**budget.selectors, "stat": budget.stat, "max": limit})]
    return "\n".join(
        [*lines, "", "# With --baseline, a limit can be relative:", "# [[budget]]", '# max_increase = "10%"', ""]
    )


def _keys(keys: dict[str, object]) -> list[str]:
    """JSON's numbers and strings are TOML's too, but for one character."""
    return [f"{key} = {msgspec.json.encode(value).decode()}".replace("\x7f", "\\u007f") for key, value in keys.items()]
