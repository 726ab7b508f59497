"""Findings about one trace, and the sentence for any finding."""

from collections.abc import Callable
from typing import Any

from nntrace_cli.analysis.finding import Finding
from nntrace_cli.render.wording.amounts import more_or_less, offset_sentence
from nntrace_cli.render.wording.budgets import BUDGET_SENTENCES
from nntrace_cli.render.wording.changes import CHANGE_SENTENCES
from nntrace_cli.render.wording.devices import DEVICE_SENTENCES
from nntrace_cli.render.wording.histories import HISTORY_SENTENCES
from nntrace_cli.render.wording.scheduling import SCHEDULER_SENTENCES
from nntrace_cli.support.errors import NO_INFERENCES
from nntrace_cli.support.text import counted, format_ns, format_share, listing


def sentence(finding: Finding, *, with_model: bool = False) -> str:
    text = _SENTENCES[finding.code](**finding.figures)
    return f"{finding.model}: {text}" if with_model and finding.model else text


def _unlike_the_median(
    index: int,
    median_index: int,
    latency_ns: int,
    extra_ns: int,
    layer: str,
    phase: str,
    delta_ns: int,
    offset_ns: int,
    call: str = "",
    call_ns: int = 0,
) -> str:
    led_by = f", led by {call} ({format_ns(call_ns, signed=True)})" if call else ""
    return (
        f"Inference {index} took {format_ns(latency_ns)}, {more_or_less(extra_ns)} than the median "
        f"(inference {median_index}). The largest difference is "
        f"{format_ns(delta_ns, signed=True)} in {layer} {phase}{led_by}.{offset_sentence(offset_ns)}"
    )


def _groups(groups: list[dict[str, Any]]) -> str:
    near = listing([f"{each['count']:,} near {format_ns(each['p50_ns'])}" for each in groups], 6)
    return f"Latencies fall into {len(groups)} separate groups: {near}. Inputs, backends or load may differ."


def _costly_profiling(events: int, every_ns: float, options: list[str]) -> str:
    advice = f"Record without {listing(options)}, and take" if options else "Take"
    return (
        f"Profiling itself is likely to be much of this time: an inference records {counted(events, 'event')}, one "
        f"every {format_ns(every_ns)}. {advice} the latency from a run without the profiler."
    )


_SENTENCES: dict[str, Callable[..., str]] = {
    **BUDGET_SENTENCES,
    **CHANGE_SENTENCES,
    **DEVICE_SENTENCES,
    **HISTORY_SENTENCES,
    **SCHEDULER_SENTENCES,
    "no_inferences": lambda: NO_INFERENCES,
    "no_whole_inference": lambda: "The trace holds no whole inference.",
    "operators_on_cpu": lambda operators, backends, share: (
        f"{counted(len(operators), 'operator')} ran on the CPU beside {listing(backends)}, for "
        f"{format_share(share)} of operator time: {listing(operators)}."
    ),
    "outside_delegate": lambda operators, backend, backends, share: (
        f"{counted(len(operators), 'operator')} fell back from {listing(backends)} to {backend}, for "
        f"{format_share(share)} of operator time: {listing(operators)}."
    ),
    "inferences_on_cpu": lambda count, inference_count, share: (
        f"{count:,} of {counted(inference_count, 'inference')} ran wholly or partly on the CPU beside the driver, "
        f"for {format_share(share)} of inference time."
    ),
    "always_sets_up": lambda phase, p50_ns, share: (
        f"Every inference pays for {phase}: {format_ns(p50_ns)} at the median, {format_share(share)} of its time."
    ),
    "stated_set_up": lambda times: f"Set-up: {listing([f'{phase} {format_ns(ns)}' for phase, ns in times.items()])}.",
    "first_sets_up": lambda phase, ns: f"Only the first inference pays for {phase}: {format_ns(ns)}.",
    "slow_first": lambda first_ns, ratio, layer, phase: (
        f"The first inference is slow: {format_ns(first_ns)}, {ratio:.1f}× the median of the rest, "
        f"with the most added in {layer} {phase}."
    ),
    "all_warm_up": lambda: (
        "Every inference is warm-up, so there is no latency to report. Record more, or lower --warmup."
    ),
    "drift": lambda early_ns, late_ns: (
        f"Latency drifts {'up' if late_ns > early_ns else 'down'}, from {format_ns(early_ns)} in the first third "
        f"to {format_ns(late_ns)} in the last."
    ),
    "groups": _groups,
    "mostly_interrupted": lambda p50_ns, uninterrupted_ns: (
        f"Most of this time looks like interruptions or waiting: an inference of {format_ns(p50_ns)} takes about "
        f"{format_ns(uninterrupted_ns)} without them. They count for the operators that they hit; "
        "'nntrace stats --sort min' ranks by the fastest call."
    ),
    "costly_profiling": _costly_profiling,
    "left_out": lambda ns, share: (
        f"{format_ns(ns)} of operator time ({format_share(share)}) lies outside every inference, and is left out of "
        "the tables of operators. --by name shows it, and --inference-marker sets other bounds."
    ),
    "unlike_any": lambda index, median_index, latency_ns, nearest_ns, shapes: (
        f"Inference {index} took {format_ns(latency_ns)}, and no other has an input like its {shapes[0]}. The nearest "
        f"is inference {median_index}, which took {format_ns(nearest_ns)} for {shapes[1]}."
    ),
    "like_the_median": lambda index, median_index, latency_ns: (
        f"Inference {index} took {format_ns(latency_ns)}, "
        f"{'and is the only one' if index == median_index else 'as does the median'}."
    ),
    "unlike_the_median": _unlike_the_median,
}
