"""The models of a set of profiles, each with its repeats."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import TypeAlias

import pandas as pd

from nntrace_cli.analysis.figures import Figure, model_figures
from nntrace_cli.analysis.frames import diagnostics_frame
from nntrace_cli.analysis.identity import Sighting, Subject, graph_of, subjects_of
from nntrace_cli.analysis.statistics import statistic
from nntrace_cli.model.diagnostics import SEVERITIES, Diagnostic
from nntrace_cli.model.profile import Profile
from nntrace_cli.support.errors import UnmeasurableError


@dataclass(eq=False)
class Repeat(Sighting):
    trace: int  # a position among the profiles
    profile: Profile  # of this model alone

    @cached_property
    def figures(self) -> list[Figure]:
        return model_figures(self.profile)


Repeats: TypeAlias = Subject[Repeat]


def repeats_in(profile: Profile, trace: int = 0) -> list[Repeat]:
    repeats = [
        Repeat(own.source, own.models[0], graph_of(own.operators), statistic(own.inferences.latency, "p50"), trace, own)
        for own in profile.by_model
    ]
    # Nothing says whose the set-up outside inferences is. It must not pass to another model when they start in turn.
    owner = min(repeats, key=lambda each: [] if each.model.name else sorted(each.graph), default=None)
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
    return {each: missing[each] for each in subjects if each in missing}


def _with_first(repeats: list[Repeat]) -> Iterator[tuple[Repeat, Repeat]]:
    return (pair for other in repeats[1:] for pair in ((repeats[0], other), (other, repeats[0])))


def with_one_warmup(base: list[Profile], new: list[Profile]) -> tuple[list[Profile], list[Profile]]:
    """A baseline or a loaded trace may bring a warm-up of its own. Both sides of a comparison get the longest."""
    longest = max(each.options.warmup for each in (*base, *new))
    return [each.with_warmup(longest) for each in base], [each.with_warmup(longest) for each in new]


def require_counted(repeat: Repeat) -> None:
    if not repeat.profile.counted.any():
        count, title = len(repeat.profile.counted), repeat.model.title
        raise UnmeasurableError(
            f"{repeat.source}: all {count} inferences of {title!r} are warm-up. Record more, or lower warmup."
        )


def merged_diagnostics(profiles: Iterable[Profile]) -> pd.DataFrame:
    merged: dict[str, Diagnostic] = {}
    for each in chain.from_iterable(profile.diagnostics for profile in profiles):
        merged[each.code] = each._replace(count=each.count + (merged[each.code].count if each.code in merged else 0))
    return diagnostics_frame(sorted(merged.values(), key=lambda each: SEVERITIES.index(each.severity)))
