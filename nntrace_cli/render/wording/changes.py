"""A comparison in sentences."""

import math
from collections.abc import Callable, Iterator

from nntrace_cli.analysis.compare.changes import BothSides, Change, GraphChange, verdict_of
from nntrace_cli.analysis.compare.mix import no_common_shapes
from nntrace_cli.render.wording.amounts import more_or_less
from nntrace_cli.support.text import counted, format_ns, format_share, listing

_MOST_NAMED, _MOST_TYPES = 2, 4
_CONDITIONS = {
    "other_cores": "the sides ran on different cores",
    "other_clocks": "the sides ran at different clocks",
    "preempted_more": "one side was preempted more",
}


def describe(change: Change) -> str:
    """What happened to one part, as a clause."""
    title = change.figure.title
    if change.verdict in ("added", "removed"):
        return f"{title} was {change.verdict} ({format_ns(change.delta_ns, signed=True)})"
    if change.figure.part == "tail":
        return _describe_tail(change)
    moved = f" moved to {change.figure.backend} and" if change.base_backend else ""
    return f"{title}{moved} got {verdict_of(change.delta_ns)} by {_amount(change)}"


def _describe_tail(change: Change) -> str:
    def side(ns: float, share: float) -> str:
        return f"{format_ns(ns)} in {format_share(share)} of the inferences" if share else format_ns(ns)

    before, after = side(change.shown.base_ns, change.base_share), side(change.shown.new_ns, change.new_share)
    return f"the tail got {change.verdict} in {change.figure.title}, from {before} to {after}"


def describe_step(latency: Change, causes: list[Change]) -> str:
    clauses = list(map(describe, causes[:2])) or [f"latency got {latency.verdict}, spread over all its parts"]
    if causes[2:]:
        clauses.append(f"{counted(len(causes) - 2, 'more part')} moved")
    if causes and causes[0].base_backend:
        clauses.append(f"{causes[0].figure.title} moved from {causes[0].base_backend} to {causes[0].figure.backend}")
    return "; ".join(clauses)


def _amount(change: Change) -> str:
    ratio = change.shown.ratio
    return format_ns(abs(change.delta_ns)) + (
        f" ({format_share(ratio - 1, signed=True)})" if math.isfinite(ratio) else ""
    )


def _span(times: BothSides) -> str:
    return f"{format_ns(times.base_ns)} to {format_ns(times.new_ns)}"


def _moved(latency: Change) -> str:
    noun = "latency" if latency.figure.inference_count else "time per inference"
    return f"{noun if latency.shown == latency.median else 'uninterrupted time'} {_span(latency.shown)}"


def _part_moved(latency: Change, cause: Change, share: float = 0) -> str:
    part = f", {format_share(share)} of the change" if share else ""
    return f"{describe(cause)}{part}; {_moved(latency)}."


def _part_offset(latency: Change, cause: Change, against: Change | None, rest_ns: float) -> str:
    clauses = [describe(against)] if against else []
    if round(rest_ns):
        clauses.append(f"the rest took {more_or_less(rest_ns)}")
    return f"{describe(cause)}, while {listing(clauses)}; {_moved(latency)}."


def _tail_moved(latency: Change, cause: Change | None, tail: Change) -> str:
    what = describe(cause) if cause else f"the tail got {tail.verdict}, with no one part to blame"
    return f"{what.replace('the tail got', 'The tail got')}; {_slow_figures(latency, tail)}."


def _slow_figures(latency: Change, tail: Change) -> str:
    if math.isnan(tail.median.ratio):
        return f"{'median' if latency.figure.inference_count else 'mean'} {_span(latency.median)}"
    return f"{tail.figure.name} {_span(tail.median)}, median {_span(latency.median)}"


def _graph_changed(latency: Change, graph: GraphChange, also_slower: Change | None) -> str:
    size = f"from {graph.base_calls:,} to {graph.new_calls:,} calls (net {format_ns(graph.delta_ns, signed=True)})"
    verdicts = {each.verdict for each in graph.parts}
    if verdicts <= {"added", "removed"} and len(graph.parts) <= _MOST_NAMED:
        edit = f"{listing([f'{each.figure.title} was {each.verdict}' for each in graph.parts])}: the graph went {size}"
    elif verdicts <= {"added", "removed"} and graph.place and len(graph.calls_by_type) > 1:
        edit = f"{graph.place} was {verdicts.pop()}: the graph went {size}"
    else:
        edit = f"The graph went {size}: it {', and '.join(_type_edits(graph))}"
    return f"{edit}; {_moved(latency)}." + (f" Also, {describe(also_slower)}." if also_slower else "")


def _type_edits(graph: GraphChange) -> Iterator[str]:
    for verb, sign in (("lost", -1), ("gained", 1)):
        if types := [
            f"{sign * count:,} {kind or 'of unknown type'}"
            for kind, count in graph.calls_by_type.items()
            if sign * count > 0
        ]:
            yield f"{verb} {listing(types, _MOST_TYPES)}"


def _interrupted(latency: Change) -> str:
    before, after = (
        format_ns(max(whole - low, 0)) for whole, low in zip(latency.median, latency.uninterrupted, strict=True)
    )
    return (
        f"Interruptions or waiting add {before} to the base's median latency and {after} to the new one's, "
        f"making {_span(latency.median)}. The tables leave them out."
    )


def _other_mix(shapes: int, new_left_out: int, base_left_out: int) -> str:
    common = counted(shapes, "common shape")
    text = f"The mix of input shapes differs, so both sides are compared at the base's, over {common}."
    if new_left_out or base_left_out:
        text += f" Left out: {counted(new_left_out, 'new inference')} and {base_left_out:,} of the base."
    return text


CHANGE_SENTENCES: dict[str, Callable[..., str]] = {
    "all_moved": lambda latency: (
        f"Inferences got {latency.verdict} by {_amount(latency)}, with no one part to blame: {_moved(latency)}."
    ),
    "waiting_moved": lambda latency: (
        f"Inferences got {latency.verdict} by {_amount(latency)}, but not in their good runs, "
        "as with waiting for a lock: "
        f"{_moved(latency)}, uninterrupted time {_span(latency.uninterrupted)}."
    ),
    "some_processes": lambda latency: (
        f"Some processes of the new build are slower by {_amount(latency)}: {_moved(latency)}."
    ),
    "part_moved": _part_moved,
    "part_offset": _part_offset,
    "tail_moved": _tail_moved,
    "graph_changed": _graph_changed,
    "interrupted": _interrupted,
    "only_interruptions": lambda latency, tail: (
        f"No clear change in uninterrupted time, {_span(latency.uninterrupted)}. Latency is inconclusive: "
        f"{_slow_figures(latency, tail)}, which may be a busy machine or the build's own waiting."
    ),
    "set_up_moved": lambda latency, cause: (
        f"{describe(cause).capitalize()}; the steady state is {latency.verdict}, {_moved(latency)}."
    ),
    "part_in_doubt": lambda latency, cause: (
        f"Inconclusive: {cause.figure.title} rose by {_amount(cause)}, which may be noise; {_moved(latency)}."
    ),
    "other_conditions": lambda latency, why: f"Inconclusive: latency {_span(latency.median)}, but {_CONDITIONS[why]}.",
    "no_change": lambda latency: f"No change beyond noise: {_moved(latency)}.",
    "latency_in_doubt": lambda latency: (
        f"Inconclusive: {_moved(latency)} ({format_share(latency.shown.ratio - 1, signed=True)}), "
        "which may be the machine's noise."
    ),
    "different_bounds": lambda base, new: (
        f"The sides bound an inference differently: by {listing(base)} in the base, and by {listing(new)} in the new."
    ),
    "record_more_inferences": lambda: "To settle what is inconclusive, record more inferences in each trace.",
    "record_pairs": lambda: (
        "To settle what is inconclusive, record nine pairs or more with 'nntrace run --against', "
        "or tell diff the machine's noise (--noise 3%)."
    ),
    "record_more_pairs": lambda pairs: f"These are {pairs} pairs. More of them may settle what is inconclusive.",
    "partly_recorded": lambda title, count, traces, side: f"{title} is in only {count} of the {traces} {side} traces.",
    "operators_moved": lambda operators, base, new: f"{listing(operators)} moved from {base} to {new}.",
    "moved_together": lambda shift, is_in_doubt: (
        f"Most parts moved together, by {format_share(shift, signed=True)} at the median."
        + (" That may be the machine or the build." if is_in_doubt else "")
    ),
    "few_matches": lambda: (
        "Most operators have no match on the other side. Check that the model and the format are the same."
    ),
    "renamed": lambda count, matched_by: (
        f"{counted(count, 'renamed operator')} matched by {', or by '.join(matched_by)}."
    ),
    "different_runtimes": lambda base, new: (
        f"The base is a recording of {listing(base)}, and the new traces are of {listing(new)}."
    ),
    "different_models": lambda base, new: f"The base is of the model {base}, and the new traces are of {new}.",
    "no_common_shapes": lambda base, new: "Nothing is compared: " + no_common_shapes(base, new),
    "on_an_idle_device": lambda most_ns: (
        f"Latencies are compared as on an idle device, which takes up to {format_ns(most_ns)} of backlog off them."
    ),
    "no_device_work": lambda: (
        "The base has kernels and the new traces have none. Profile the device too, or save a new baseline."
    ),
    "one_side_lacks_device_time": lambda: "Only one side knows its operators' time on the device. Record both alike.",
    "other_mix": _other_mix,
    "no_operators": lambda side: f"The {side} side records no operators, so only latency is compared.",
    "is_set_up": lambda: "This is set-up, outside the counted inferences.",
    "not_told": lambda what, side: f"The {side} side does not tell each inference's {what}, so all {what}s are pooled.",
    "warm_up_of_base": lambda count: (
        f"The first {counted(count, 'inference')} of both sides are warm-up, as in the base."
    ),
    "unlike_repeats": lambda count, traces, side, ratio: (
        f"{count} of the {traces} {side} traces ran up to {ratio:.0f} times as slowly as the fastest."
    ),
    "models_gone": lambda titles: f"The base has {listing(titles)}, and the new traces do not.",
    "repeat_lacks_model": lambda source, title: f"{source}: it has no figure for {title}, as other repeats do.",
    "data_lost": lambda source, loss: f"{source}: data was lost ({loss.code}). {loss.message} {loss.remedy}",
    "overrun": lambda source, ns: (
        f"{source}: an inference had run for {format_ns(ns)} without ending when the recording stopped."
    ),
}
