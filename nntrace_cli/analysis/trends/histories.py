"""A batch table as histories: one for each model and set of labels, with the steps in each."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse, groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pandas as pd

from nntrace_cli.analysis.compare.mix import Mixes, like_for_like, mix_of
from nntrace_cli.analysis.compare.noise import Tolerance
from nntrace_cli.analysis.figures import Figure
from nntrace_cli.analysis.finding import Finding
from nntrace_cli.analysis.frames import frame_of
from nntrace_cli.analysis.identity import Sighting, Subject, distinct_titles, partners, subjects_of
from nntrace_cli.analysis.statistics import course
from nntrace_cli.analysis.trends.steps import Step, find_steps
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.text import listing

_NOTABLE_RISE = 1.25


@dataclass(eq=False)
class Observation(Sighting):
    """One model in one trace of the table."""

    labels: dict[str, str]
    figures: list[Figure]
    ends_before_its_kernels: bool


def _is_a_sum(observation: Observation) -> bool:
    latency, operators = observation.figures[0], (each for each in observation.figures if each.part == "operator")
    return latency.stall_ns > 0 and math.isclose(latency.typical_ns, sum(each.typical_ns for each in operators))


_OTHER_LATENCIES: list[tuple[str, str, Callable[[Observation], bool]]] = [
    ("split_by_device_time", "on the host", attrgetter("ends_before_its_kernels")),
    ("split_by_latency", "(sum of operators)", _is_a_sum),
]


class History(NamedTuple):
    model: str
    labels: dict[str, str]  # those that it is split by
    builds: dict[str, list[Observation]]
    following: list[str]  # other labels that change along with the builds
    steps: list[Step]


def natural_key(text: str) -> tuple[list[int | str], str]:
    """9 comes before 10, and 1.9 before 1.10."""
    return [int(part) if position % 2 else part for position, part in enumerate(re.split(r"([0-9]{1,99})", text))], text


class Histories:
    def __init__(
        self,
        observations: list[Observation],
        labels: list[str],
        over: str,
        by: Sequence[str],
        pool: Sequence[str],
        tolerance: Tolerance,
    ) -> None:
        self.over, self.by, self.notes = over, list(by), list[Finding]()
        observations = sorted(observations, key=lambda each: natural_key(each.labels[over]))
        if not all(each.figures[0].mix for each in observations):  # rows of version 1 have no shapes
            observations = [replace(each, only_shape="") for each in observations]
        # Nor have they uninterrupted times. And one that was measured is unlike one that was estimated.
        latencies = [each.figures[0] for each in observations]
        is_mixed = len({math.isnan(each.preempted_share) for each in latencies}) > 1
        if is_mixed or any(math.isnan(each.uninterrupted_ns) for each in latencies):
            observations = [replace(each, figures=list(map(_by_its_median, each.figures))) for each in observations]
        others = [key for key in labels if key not in (over, *by, *pool)]
        groups = self._split(observations)
        if not by and (varying := self._mixed(groups, others)):
            self.by = varying
            self.notes.append(Finding("split_by", labels=varying))
            groups = self._split(observations)
        if mixed := self._mixed(groups, others):
            self.notes.append(Finding("pooled", labels=mixed))
        steady = [key for key in others if key not in mixed]
        groups = [each for group in groups for each in self._by_ending(group)]
        self.histories = [self._history(each, steady, tolerance) for group in groups for each in self._by_inputs(group)]
        if changing := list(dict.fromkeys(key for each in self.histories for key in each.following)):
            self.notes.append(Finding("labels_changed", labels=changing, over=over))

    def _split(self, observations: list[Observation]) -> list[Subject[Observation]]:
        groups = defaultdict(list)
        for each in observations:
            groups[tuple(each.labels[key] for key in self.by)].append(each)
        keyed = [((each.title, *values), each) for values, own in groups.items() for each in self._models(own)]
        return [each for _, each in sorted(keyed, key=lambda pair: list(map(natural_key, pair[0])))]

    def _models(self, observations: list[Observation]) -> list[Subject[Observation]]:
        """Each model's observations, followed from one build to the next as `diff` would match them."""
        models: list[list[Observation]] = []
        for _, of_build in groupby(observations, lambda each: each.labels[self.over]):
            subjects = subjects_of(list(trace) for _, trace in groupby(of_build, attrgetter("source")))
            latest = {Subject("", model[-1:]): model for model in models}
            is_alike = len({each.repeats[0].model.title for each in (*subjects, *latest)}) == 1
            known = partners(subjects, list(latest), pairs_lone_models=is_alike)
            for subject in subjects:
                if subject in known:
                    latest[known[subject]] += subject.repeats
                else:
                    models.append(subject.repeats)
        return list(map(Subject, distinct_titles([model[0] for model in models]), models, strict=True))

    def _mixed(self, groups: list[Subject[Observation]], keys: list[str]) -> list[str]:
        """The labels that vary within a build, or go back and forth. A commit or a date does neither."""

        def is_mixed(observations: list[Observation], key: str) -> bool:
            pairs = dict.fromkeys((each.labels[self.over], each.labels[key]) for each in observations)
            stretches = [value for value, _ in groupby(value for _, value in pairs)]
            return len(pairs) > len({build for build, _ in pairs}) or len(stretches) > len(set(stretches))

        return [key for key in keys if any(is_mixed(group.repeats, key) for group in groups)]

    def _by_ending(self, group: Subject[Observation]) -> list[Subject[Observation]]:
        """Rows whose latency means something else have a history of their own."""
        for code, suffix, test in _OTHER_LATENCIES:
            others, usual = list(filter(test, group.repeats)), list(filterfalse(test, group.repeats))
            if others and usual:
                self.notes.append(Finding(code, title=group.title))
                return [Subject(f"{group.model_title} {suffix}", others), Subject(group.model_title, usual)]
        return [group]

    def _by_inputs(self, group: Subject[Observation]) -> list[Subject[Observation]]:
        """Histories whose traces share input shapes with their first, and have their figures at its mix."""
        if not all(each.figures[0].mix for each in group.repeats):
            return [group]
        histories: list[list[Observation]] = []
        for each in group.repeats:
            mix = mix_of(each.figures)
            fitting = (own for own in histories if Mixes([mix_of(own[0].figures)], [mix]).are_comparable)
            if (history := next(fitting, None)) is None:
                histories.append(history := [])
            history.append(each)
        if len(histories) > 1:
            self.notes.append(Finding("split_by_inputs", title=group.title, count=len(histories)))
        for history in (each for each in histories if len(each) > 1):
            first, *rest = (mix_of(each.figures) for each in history)
            if (mixes := Mixes([first], rest)).remark():
                self.notes.append(Finding("at_first_mix", title=group.title))
            for each, figures in zip(history, like_for_like([each.figures for each in history], mixes), strict=True):
                each.figures, each.latency_ns = figures, figures[0].typical_ns
        if len(histories) == 1:
            return [group]
        return [Subject(f"{group.model_title} at {own[0].figures[0].mix[0][0]}", own) for own in histories]

    def _history(self, group: Subject[Observation], others: list[str], tolerance: Tolerance) -> History:
        observations = group.repeats
        builds = {name: list(own) for name, own in groupby(observations, lambda each: each.labels[self.over])}
        following = [key for key in others if len({each.labels[key] for each in observations}) > 1]
        steps = find_steps([[each.figures for each in own] for own in builds.values()], tolerance)
        latencies = np.array([each.latency_ns for each in observations])
        early, *_, late = course(latencies, 3, "p50") if len(builds) > 1 else (1, 1)
        if not steps and late > early * _NOTABLE_RISE:
            self.notes.append(Finding("unconfirmed_rise", title=group.title, early_ns=early, late_ns=late))
        return History(group.title, {key: observations[0].labels[key] for key in self.by}, builds, following, steps)

    @cached_property
    def points(self) -> pd.DataFrame:
        """A row for each build. `series` is a position in `histories`, and `latency_ns` the median of its traces."""
        rows = [
            (series, name, each.latency_ns)
            for series, history in enumerate(self.histories)
            for name, observations in history.builds.items()
            for each in observations
        ]
        times = frame_of(rows, ["series", "build", "ns"]).groupby(["series", "build"], sort=False)["ns"]
        return times.agg(traces="size", latency_ns="median", min_ns="min", max_ns="max").reset_index()


def _by_its_median(figure: Figure) -> Figure:
    return figure._replace(
        uninterrupted_ns=figure.typical_ns,
        uninterrupted_error=figure.typical_error,
        delayed_count=0,
        has_steady_calls=False,
    )


def check_labels(labels: list[str], over: str, by: Sequence[str], pool: Sequence[str]) -> None:
    for key in (over, *by, *pool):
        if key not in labels:
            known = (
                f"Its labels are {listing(labels, 8)}" if labels else "Name folders KEY=VALUE, or give batch --label"
            )
            raise NntraceError(f"the table has no label {key!r}. {known}.")
    if len({over, *by, *pool}) < 1 + len(by) + len(pool):
        raise NntraceError("a label can go to only one of --over, --by and --pool, and only once.")


def caveats(traces: pd.DataFrame, over: str) -> Iterator[Finding]:
    """`traces` has a row of the table for each trace."""
    was_read = traces["error"] == ""
    is_used = was_read & (traces[over] != "")
    if names := traces["trace"][~was_read].tolist():
        yield Finding("unread_traces", traces=names)
    if names := traces["trace"][was_read & ~is_used].tolist():
        yield Finding("unlabelled_traces", traces=names, over=over)
    if names := traces["trace"][is_used & (traces["data_loss"] != "")].tolist():
        yield Finding("lossy_traces", traces=names)
    if len({each.partition(":")[2] for each in traces["fingerprint"][is_used] if each}) > 1:
        yield Finding("mixed_settings")
