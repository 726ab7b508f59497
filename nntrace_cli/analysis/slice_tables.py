"""The tables of `stats` that come from single slices. They cover the whole recording, but for `--warmup`."""

import numpy as np

from nntrace_cli.analysis.frames import Columns
from nntrace_cli.analysis.tables import timings
from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.attribute.waiting import waiting_time
from nntrace_cli.columns.arrays import Bools, Codes, gather, lookup, mask_of, narrow, sum_by


def events(attributed: Attribution) -> Columns:
    """By slice name. A name keeps its summary slices only if it has no others, and then it has no self time."""
    names, annotation, timeline = Codes[str](), attributed.annotation, attributed.timeline
    name = gather(narrow(names.of(kind.name for kind in timeline.kinds)), timeline.kind)
    chosen, self_time, has_work = _listed(attributed), attributed.self_time, np.ones(len(names), np.bool_)
    if annotation.is_summary.any():
        has_work = mask_of(name[~annotation.is_summary], len(names))
        chosen &= ~(annotation.is_summary & has_work.take(name))
        self_time = np.where(annotation.is_summary, 0, self_time)
    rows = slice(None) if chosen.all() else chosen
    waiters, waited = waiting_time(attributed)
    return timings(
        {"name": np.array(list(names), object)},
        name[rows],
        attributed.duration[rows],
        self_time[rows],
        waiting_ns=sum_by(name[waiters], waited * chosen[waiters], len(names)),
        summary=~has_work,
        classified=mask_of(name[annotation.classified], len(names)),
    )


def threads(attributed: Attribution) -> Columns:
    timeline, rows = attributed.timeline, _listed(attributed) & ~attributed.annotation.is_summary
    names = {"name": np.array(list(map(timeline.track_label, timeline.tracks)), object)}
    return timings(names, timeline.track[rows], attributed.duration[rows], attributed.self_time[rows])


def _listed(attributed: Attribution) -> Bools:
    listed: Bools = attributed.selected & attributed.timeline.finished
    if warmup := attributed.options.warmup:
        inferences = attributed.inferences
        listed &= ~lookup(inferences.is_marked_warm_up | (inferences.position < warmup), attributed.inference, False)
    return listed
