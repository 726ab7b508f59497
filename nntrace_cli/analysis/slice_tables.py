"""The tables of `stats` that come from single slices. They cover the whole recording, but for `--warmup`."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nntrace_cli.analysis.frames import Columns
from nntrace_cli.analysis.recordings import Recordings
from nntrace_cli.analysis.tables import timings
from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.attribute.waiting import waiting_time
from nntrace_cli.columns.arrays import (
    Bools,
    Codes,
    Ints,
    gather,
    lookup,
    mask_of,
    narrow,
    stack_rows,
    sum_by,
    take_rows,
)


class _Listed(NamedTuple):
    group: Ints
    duration: Ints
    self_time: Ints


def events(recordings: Recordings) -> Columns:
    """By slice name. A name keeps its summary slices only if it has no others, and then it has no self time."""
    names = Codes[str]()
    by_kind = [names.of(kind.name for kind in each.timeline.kinds) for each in recordings.attributions]
    has_work, classified = np.zeros((2, len(names)), np.bool_)
    waiting, parts = np.zeros(len(names), np.int64), []
    for (attributed, listed), of_kind in zip(_listed(recordings), by_kind, strict=True):
        waiters, waited = waiting_time(attributed)  # first, so that the columns below reuse its memory
        annotation, name = attributed.annotation, gather(narrow(of_kind), attributed.timeline.kind)
        chosen, self_time = listed, attributed.self_time
        if annotation.is_summary.any():
            has_work |= mask_of(name[~annotation.is_summary], len(names))
            chosen = listed & ~(annotation.is_summary & has_work.take(name))
            self_time = np.where(annotation.is_summary, 0, self_time)
        else:
            has_work[of_kind] = True
        waiting += sum_by(name[waiters], waited * chosen[waiters], len(names))
        classified |= mask_of(name[annotation.classified], len(names))
        parts.append(take_rows(_Listed(name, attributed.duration, self_time), slice(None) if chosen.all() else chosen))
    columns = stack_rows(*parts)
    return timings(
        {"name": np.array(list(names), object)}, *columns, waiting_ns=waiting, summary=~has_work, classified=classified
    )


def threads(recordings: Recordings) -> Columns:
    names, parts = Codes[str](), []
    for (attributed, listed), title in zip(_listed(recordings), recordings.titles, strict=True):
        timeline = attributed.timeline
        name = names.of(": ".join(filter(None, (title, timeline.track_label(each)))) for each in timeline.tracks)
        own = _Listed(name[timeline.track], attributed.duration, attributed.self_time)
        parts.append(take_rows(own, listed & ~attributed.annotation.is_summary))
    return timings({"name": np.array(list(names), object)}, *stack_rows(*parts))


def _listed(recordings: Recordings) -> Iterator[tuple[Attribution, Bools]]:
    for attributed, first in zip(recordings.attributions, recordings.first_inferences, strict=False):
        listed: Bools = attributed.selected & attributed.timeline.finished
        if attributed.options.warmup:
            listed &= lookup(recordings.profile.counted[first:], attributed.inference, True)
        yield attributed, listed
