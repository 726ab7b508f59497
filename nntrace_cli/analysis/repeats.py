"""The models of a set of profiles, each with its repeats."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import pandas as pd

from nntrace_cli.analysis.figures import Figure
from nntrace_cli.analysis.finding import Finding
from nntrace_cli.analysis.frames import diagnostics_frame
from nntrace_cli.analysis.identity import Sighting, Subject, graph_of, shares_of, subjects_of
from nntrace_cli.analysis.means import stated_latency
from nntrace_cli.analysis.measuring import model_figures
from nntrace_cli.analysis.preemption import is_measured, unmeasured
from nntrace_cli.analysis.statistics import statistic
from nntrace_cli.columns.arrays import sum_by, take_rows
from nntrace_cli.model.diagnostics import SEVERITIES, Diagnostic
from nntrace_cli.model.profile import Profile
from nntrace_cli.model.vocabulary import stage_title
from nntrace_cli.support.errors import UnmeasurableError


@dataclass(eq=False)
class Repeat(Sighting):
    trace: int  # a position among the profiles
    profile: Profile  # of this model alone

    @cached_property
    def figures(self) -> list[Figure]:
        return model_figures(self.profile)

    def shared[Result](self, work: Callable[..., Result], *arguments: Hashable) -> Result:
        """`work(*arguments)`, done once for all the budgets that ask this repeat for it."""
        if (key := (work, arguments)) not in self._results:
            self._results[key] = work(*arguments)
        result: Result = self._results[key]
        return result

    @cached_property
    def _results(self) -> dict[Hashable, Any]:
        return {}


type Repeats = Subject[Repeat]


def repeat_of(own: Profile, trace: int, *, is_whole_model: bool = False) -> Repeat:
    """From the profile of one model's stage, or of a whole model whatever its stages and shapes."""
    calls, count = own.calls, len(own.operators)
    always_runs = sum_by(calls.operator, calls.calls, count) >= len(own.counted)
    time = sum_by(calls.operator, calls.self_time, count) * always_runs
    stated = [(each.operator, each.time_ns) for averages in own.averages for each in averages.operators]
    shapes = {each.shape for each in own.workloads}
    return Repeat(
        own.source,
        own.models[0],
        graph_of(own.operators),
        statistic(own.inferences.latency, "p50") if len(own.counted) else stated_latency(own.averages[0]),
        trace,
        own,
        stage="" if is_whole_model else own.workloads[0].stage,
        only_shape="" if is_whole_model or len(shapes) > 1 else shapes.pop(),
        is_summary=not own.has_timeline,
        shares=shares_of(stated or zip(own.operators, time.tolist(), strict=True)),
    )


def repeats_in(profile: Profile, trace: int = 0) -> list[Repeat]:
    repeats = [repeat_of(own, trace) for own in profile.by_stage]
    # Nothing says whose the set-up outside inferences is. It must not pass to another model when they start in turn.
    owner = min(repeats, key=lambda each: ([] if each.model.name else sorted(each.graph), each.stage), default=None)
    for each in repeats:
        if each is not owner:
            each.profile = replace(each.profile, outside_inferences={})
    return repeats


def models_of(profiles: Sequence[Profile]) -> list[Repeats]:
    return subjects_of(repeats_in(profile, trace) for trace, profile in enumerate(profiles))


def missing_repeats(subjects: list[Repeats]) -> dict[Repeats, str]:
    """Traces that share one model are repeats, and should share them all. These are missing, each from a source."""
    held: defaultdict[int, set[Repeats]] = defaultdict(set)
    for subject in subjects:
        for repeat in subject.repeats:
            held[repeat.trace].add(subject)
    missing: dict[Repeats, str] = {}
    pairs = {(own.trace, other.trace): own.source for each in subjects for own, other in _with_first(each.repeats)}
    for (trace, other), source in pairs.items():
        missing |= dict.fromkeys(held[other] - held[trace], source)
    # A capture of a server may well meet no prefill.
    return {
        each: missing[each]
        for each in subjects
        if each in missing and not (each.stage and _has_sibling(each, subjects))
    }


def _has_sibling(subject: Repeats, subjects: list[Repeats]) -> bool:
    return any(
        each.model_title == subject.model_title and len(each.repeats) > len(subject.repeats) for each in subjects
    )


def _with_first(repeats: list[Repeat]) -> Iterator[tuple[Repeat, Repeat]]:
    return (pair for other in repeats[1:] for pair in ((repeats[0], other), (other, repeats[0])))


def read_alike(base: list[Profile], new: list[Profile]) -> tuple[list[Profile], list[Profile], list[Finding]]:
    """Both sides get the longest warm-up that any trace brings, and lose the stages and shapes that only one tells."""
    longest, remarks = max(each.options.warmup for each in (*base, *new)), []
    if any(each.options.warmup < longest for each in new):
        remarks.append(Finding("warm_up_of_base", count=longest))
    sides = [[each.with_warmup(longest) for each in side] for side in (base, new)]
    if base:
        if held_back := max(each.held_back.max(initial=0) for each in (*base, *new)):
            remarks.append(Finding("on_an_idle_device", most_ns=int(held_back)))
            sides = [list(map(_on_an_idle_device, side)) for side in sides]
        if len(set(map(is_measured, (*base, *new)))) > 1:
            remarks.append(Finding("partly_measured"))
            sides = [list(map(unmeasured, side)) for side in sides]
        for side, name in enumerate(("base", "new")):
            is_blind = not any(each.has_timeline or each.operators for each in sides[side])
            if is_blind and any(each.operators for each in sides[1 - side]):
                remarks.append(Finding("no_operators", side=name))
                sides[1 - side] = list(map(_without_operators, sides[1 - side]))
        sides[1], untold = _telling_no_more(sides[1], than=sides[0])
        remarks += [Finding("not_told", what=each, side="base") for each in untold]
        sides[0], untold = _telling_no_more(sides[0], than=sides[1])
        remarks += [Finding("not_told", what=each, side="new") for each in untold]
    return sides[0], sides[1], remarks


def _on_an_idle_device(profile: Profile) -> Profile:
    """How far a backlog adds to latency depends on the loop and its length, and not on the build."""
    latency = profile.inferences.latency - profile.held_back
    return replace(profile, inferences=profile.inferences._replace(latency=latency))


def _without_operators(profile: Profile) -> Profile:
    averages = [each._replace(operators=[]) for each in profile.averages]
    return replace(profile, operators=[], calls=take_rows(profile.calls, slice(0)), averages=averages)


def _told(side: list[Profile], field: str) -> set[str]:
    return {getattr(each, field) for profile in side for each in profile.workloads} - {""}


def _telling_no_more(side: list[Profile], than: list[Profile]) -> tuple[list[Profile], list[str]]:
    """And which of "stage" and "shape" that pools. A side with shapes would have shown any stages."""
    if _told(than, "shape"):
        return side, []
    pooled = ["shape"] if len(_told(side, "shape")) > 1 else []
    side = [each.without("shape") for each in side] if _told(side, "shape") else side
    if _told(side, "stage") and not _told(than, "stage"):
        return [each.without("stage") for each in side], ["stage", *pooled]
    return side, pooled


def require_counted(repeat: Repeat) -> None:
    if not repeat.profile.counted.any() and not repeat.profile.lists_no_inferences:
        count, title = len(repeat.profile.counted), stage_title(repeat.model.title, repeat.stage)
        raise UnmeasurableError(
            f"{repeat.source}: all {count} inferences of {title!r} are warm-up. Record more, or lower warmup."
        )


def merged_diagnostics(profiles: Iterable[Profile]) -> pd.DataFrame:
    return diagnostics_frame(all_diagnostics(profiles))


def all_diagnostics(profiles: Iterable[Profile]) -> list[Diagnostic]:
    merged: dict[str, Diagnostic] = {}
    for each in chain.from_iterable(profile.diagnostics for profile in profiles):
        merged[each.code] = each._replace(count=each.count + (merged[each.code].count if each.code in merged else 0))
    return sorted(merged.values(), key=lambda each: SEVERITIES.index(each.severity))
