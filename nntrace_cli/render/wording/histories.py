"""How a trend's histories were put together, in sentences."""

from collections.abc import Callable

from nntrace_cli.support.text import counted, format_ns, listing


def _traces(names: list[str]) -> str:
    return f"{counted(len(names), 'trace')} ({listing(names, 1)})"


HISTORY_SENTENCES: dict[str, Callable[..., str]] = {
    "split_by": lambda labels: (
        f"Split by {listing(labels, 8)}. If a label only tells repeats apart, name it with --pool."
    ),
    "split_by_device_time": lambda title: (
        f"{title} has two histories, as its rows of format version 1 end an inference before its kernels."
    ),
    "split_by_latency": lambda title: (
        f"{title} has two histories, as some of its files have no latency, and only the operators' sum."
    ),
    "split_by_inputs": lambda title, count: (
        f"{title} has {count} histories, whose input shapes have nothing in common."
    ),
    "at_first_mix": lambda title: (
        f"The mix of input shapes of {title} varies, so all traces are shown at the first one's."
    ),
    "pooled": lambda labels: (
        f"Traces that differ in {listing(labels, 8)} were pooled as repeats. To split them, add --by."
    ),
    "labels_changed": lambda labels, over: f"{listing(labels, 8)} changed along with {over}, within one history.",
    "unread_traces": lambda traces: f"Left out for an error: {_traces(traces)}.",
    "unlabelled_traces": lambda traces, over: f"Left out for want of the label {over}: {_traces(traces)}.",
    "lossy_traces": lambda traces: f"Used despite data loss, which can bias figures: {_traces(traces)}.",
    "unconfirmed_rise": lambda title, early_ns, late_ns: (
        f"The latency of {title} went from {format_ns(early_ns)} to {format_ns(late_ns)}, which may be the machine."
    ),
    "mixed_settings": lambda: "The traces were not all read with the same filters, rules and version of nntrace.",
}
