"""Whether the profiler's own work is likely to be much of the time that it recorded."""

from collections.abc import Iterator

import numpy as np

from nntrace_cli.analysis.comparable import stage_codes
from nntrace_cli.analysis.finding import Finding
from nntrace_cli.analysis.recordings import Recordings
from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.columns.arrays import Ints, ints, sum_by
from nntrace_cli.columns.sorting import split_by
from nntrace_cli.model.vocabulary import stage_title
from nntrace_cli.runtimes.draft import ProfilingCost
from nntrace_cli.runtimes.registry import RUNTIMES

_MUCH = 0.2  # of the latency; docs/commands.md has the measurements
_WORTH_SWITCHING_OFF = 0.25  # of the cost


def costly_profiling(recordings: Recordings) -> Iterator[Finding]:
    """For each model and stage. The costs are another machine's, so a finding gives only what the trace holds."""
    profile = recordings.profile
    costs = [cost for each in RUNTIMES if each.name in profile.runtimes for cost in each.profiling_costs]
    if not costs:
        return
    # A row for each cost, and a column for each inference.
    events = np.array([np.concatenate([_events(each, cost) for each in recordings.attributions]) for cost in costs])
    spent = events * ints(cost.ns for cost in costs)[:, None]
    inferences, counted = profile.inferences, np.flatnonzero(profile.counted)
    stage, first = stage_codes(profile)
    for rows in filter(len, split_by(stage[counted], counted, len(first))):
        latency = inferences.latency[rows]
        if np.median(spent[:, rows].sum(axis=0) / latency.clip(1)) < _MUCH:
            continue
        by_cost, count = spent[:, rows].sum(axis=1), events[:, rows].sum(axis=0)
        large = [cost for cost, ns in zip(costs, by_cost, strict=True) if ns >= _WORTH_SWITCHING_OFF * by_cost.sum()]
        model, workload = profile.models[inferences.model[rows[0]]], profile.workloads[inferences.workload[rows[0]]]
        yield Finding(
            "costly_profiling",
            stage_title(model.title, workload.stage),
            events=round(np.median(count)),
            every_ns=np.median(latency / count.clip(1)),
            options=[cost.option for cost in large if cost.option],
        )


def _events(attributed: Attribution, cost: ProfilingCost) -> Ints:
    """How many of them each inference has."""
    inference = attributed.inference[attributed.timeline.where(cost.is_paid_by)]
    return sum_by(inference, np.ones(len(inference), np.int64), len(attributed.inferences.latency))
