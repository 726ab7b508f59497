"""A first budget file, as TOML."""

import msgspec

from nntrace_cli.analysis.budgets.proposing import Proposal
from nntrace_cli.analysis.budgets.spec import BUDGET_VERSION
from nntrace_cli.support.text import counted, format_ns, format_quantity, format_share

_PURPOSES = {
    "median": "Latency without interruptions",
    "mean": "Mean latency",
    "operators": "All operators",
    "tail": "The same in the slow inferences, with the delays that belong to the model",
    "by_the_clock": "On a machine that runs nothing else, limit the tail by the clock too",
    "costly_type": "A costly operator type",
    "overhead": "Overhead",
    "calls": "Operators in an inference, which a lost fusion adds to",
    "fall_back": "Operators that fall back to the CPU",
}


def budget_file(proposals: list[Proposal], settings: dict[str, object], traces: int) -> str:
    """`settings` are the top-level keys that the traces were read with."""
    lines = [
        f"# Limits for 'nntrace check', from {counted(traces, 'trace')}.",
        "# Each is the worst figure seen, plus headroom for noise. Tighten them to what your product needs.",
        *_keys({"version": BUDGET_VERSION} | settings),
    ]
    for proposal in proposals:
        lines += ["", *_table(proposal)]
    lines += ["", "# With --baseline, a limit can be relative:", "# [[budget]]", '# max_increase = "10%"', ""]
    return "\n".join(lines)


def _table(proposal: Proposal) -> list[str]:
    budget, (value, unit) = proposal.budget, proposal.budget.limit
    headroom = f"; {format_share(proposal.headroom)} headroom" if proposal.headroom else ""
    limit = format_ns(value).replace(" ", "").replace("µ", "u") if unit == "ns" else value
    figure = {} if budget.figure == "time" else {"figure": budget.figure}
    table = ["[[budget]]", *_keys({**budget.selectors, **figure, "stat": budget.stat, "max": limit})]
    comment = f"# {_PURPOSES[budget.title]}: {format_quantity(proposal.measured, unit)} measured{headroom}."
    return [comment, *(f"# {each}" if budget.title == "by_the_clock" else each for each in table)]


def _keys(keys: dict[str, object]) -> list[str]:
    """JSON's numbers and strings are TOML's too, but for one character."""
    return [f"{key} = {msgspec.json.encode(value).decode()}".replace("\x7f", "\\u007f") for key, value in keys.items()]
