"""The files that one view shows, with the profile of them all."""

from bisect import bisect_right
from functools import cached_property
from itertools import chain

import numpy as np

from nntrace_cli.analysis.joining import as_one_profile, recordings_in
from nntrace_cli.attribute.attribution import Attribution
from nntrace_cli.columns.arrays import Codes
from nntrace_cli.model.profile import Profile
from nntrace_cli.model.timeline import CounterSamples, Series
from nntrace_cli.support.files import stem_of
from nntrace_cli.support.text import numbered_namesakes


class Recordings:
    def __init__(self, attributions: list[Attribution], profiles: list[Profile]) -> None:
        groups = recordings_in(profiles)
        self.attributions = [attributions[at] for at in chain(*groups)]
        self.sources = [profiles[at].source for at in chain(*groups)]
        self.profile: Profile = as_one_profile([[profiles[at] for at in each] for each in groups])
        self.first_inferences: list[int] = np.cumsum(
            [0, *(len(profiles[at].counted) for at in chain(*groups))]
        ).tolist()
        titles = numbered_namesakes(stem_of(profiles[each[0]].source) for each in groups) if groups[1:] else [""]
        # Of each file's recording; empty if there is only one.
        self.titles = [title for title, group in zip(titles, groups, strict=True) for _ in group]

    def locate(self, index: int) -> tuple[Attribution, int]:
        """The file that holds an inference, and its index there."""
        file = bisect_right(self.first_inferences, index) - 1
        return self.attributions[file], index - self.first_inferences[file]

    @property
    def has_slices(self) -> bool:
        return any(len(each.timeline) for each in self.attributions)

    @cached_property
    def counters(self) -> CounterSamples:
        """Among several recordings, a counter's name starts with that of its own."""
        series, columns = Codes[Series](), []
        for attributed, title in zip(self.attributions, self.titles, strict=True):
            own = attributed.counters
            codes = series.of(each._replace(name=f"{title}: {each.name}") if title else each for each in own.series)
            columns.append((codes[own.of_series], own.time, own.value))
        return CounterSamples(list(series), *map(np.concatenate, zip(*columns, strict=True)))
