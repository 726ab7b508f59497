"""Whether a recording is mostly the machine's interruptions, which its tables then charge to whatever they hit."""

from collections.abc import Iterator

import numpy as np

from nntrace_cli.analysis.finding import Finding
from nntrace_cli.analysis.measuring import model_figures
from nntrace_cli.analysis.statistics import statistic
from nntrace_cli.columns.arrays import mask_of
from nntrace_cli.model.profile import Profile

_MOSTLY = 2  # times the uninterrupted time
_FEWEST_INFERENCES, _MOST_INFERENCES = 9, 100
_MOST_CALLS = 50_000  # so that the question costs little on a large trace


def interruptions(profile: Profile) -> Iterator[Finding]:
    """For one model and stage, from inferences of its commonest input that are spread over the recording."""
    if not profile.operators or profile.host_drives_device or not profile.counted.any():
        return
    workload = profile.inferences.workload
    commonest = np.bincount(workload[profile.counted]).argmax()
    if not profile.workloads[commonest].shape:  # larger inputs would look the same
        return
    alike = np.flatnonzero(profile.counted & (workload == commonest))
    affordable = _MOST_CALLS * len(workload) // max(len(profile.calls.inference), 1)
    count = min(len(alike), affordable, _MOST_INFERENCES)
    if count < _FEWEST_INFERENCES:
        return
    rows = alike[np.linspace(0, len(alike) - 1, count).astype(int)]
    uninterrupted_ns = model_figures(profile.where(mask_of(rows, len(workload))))[0].uninterrupted_ns
    p50_ns = statistic(profile.inferences.latency[alike], "p50")
    if p50_ns > _MOSTLY * uninterrupted_ns:
        yield Finding("mostly_interrupted", p50_ns=p50_ns, uninterrupted_ns=uninterrupted_ns)
