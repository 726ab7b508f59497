"""The reasons for a budget's outcome, in sentences."""

from collections.abc import Callable

from nntrace_cli.analysis.compare.changes import EXPLAINS
from nntrace_cli.render.wording.changes import describe
from nntrace_cli.support.text import counted, format_ns, format_quantity, format_share, listing
from nntrace_cli.support.units import Unit


def _budget_parts(parts: dict[str, float], unit: Unit, share: float) -> str:
    names = listing([f"{title} ({format_quantity(amount, unit)})" for title, amount in parts.items()])
    if share > EXPLAINS:
        return f"It is {names}." if share >= 1 else f"Most of it is {names}."
    return f"No few parts are most of it. The largest, {format_share(share)} in all, are {names}."


BUDGET_SENTENCES: dict[str, Callable[..., str]] = {
    "new_baseline": lambda: "Save a new baseline.",
    "traces_over": lambda count, traces, worst: (
        f"{count} of the {traces} traces {'breaks' if count == 1 else 'break'} the limit; the worst is {worst}."
    ),
    "more_often": lambda base, new: f"It is in {format_share(new)} of the inferences, against {format_share(base)}.",
    "not_in_all": lambda count, inferences: f"It is in {count:,} of {counted(inferences, 'inference')}.",
    "cannot_judge": lambda cause: cause,
    "in_models": lambda worst, others: f"In {worst} (and {listing(others)})." if others else f"In {worst}.",
    "grown_parts": lambda causes: f"Since the baseline, {listing(list(map(describe, causes)))}.",
    "largest_parts": _budget_parts,
    "mean_taken": lambda: "This is the mean, as the file has no single inferences and the budget no stat.",
    "hidden_rise": lambda: "This is the rise in uninterrupted time, which interruptions in the baseline hide.",
    "mostly_interruptions": lambda ns: f"Without interruptions it is {format_ns(ns)}.",
    "uninterrupted_rise": lambda share: f"Uninterrupted time moved by {format_share(share, signed=True)}.",
    "within_noise": lambda: "Over the limit, but within noise.",
    "within_sampling_error": lambda: "The baseline's sample cannot show that it holds. Give the traces themselves.",
}
