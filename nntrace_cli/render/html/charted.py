"""The few models of a trace that get charts, and what their charts are made from."""

from functools import cached_property
from typing import Any

import pandas as pd

from nntrace_cli.analysis.finding import Finding
from nntrace_cli.analysis.inferences import InferenceList
from nntrace_cli.model.profile import Profile
from nntrace_cli.model.vocabulary import stage_title
from nntrace_cli.render.views.stats import Stats

MOST_MODELS = 4


class Charted:
    """`models` are the latency rows of those that took most time. `code` is their number."""

    def __init__(self, stats: Stats) -> None:
        self.stats, self.profile = stats, stats.profile
        self.models = sorted(stats.listed_models, key=lambda each: -each["total_ns"])[:MOST_MODELS]

    @cached_property
    def stages(self) -> dict[str, Profile]:
        """Each of their stages, by title. Files that list no inferences have their first models here."""
        titles = [each["model"] for each in self.models] or [each.title for each in self.profile.models[:MOST_MODELS]]
        return {
            stage_title(own.models[0].title, own.workloads[0].stage): own
            for own in self.profile.by_stage
            if own.models[0].title in titles
        }

    @cached_property
    def inferences(self) -> pd.DataFrame:
        return InferenceList(self.profile).inferences

    def inferences_of(self, model: dict[str, Any]) -> pd.DataFrame:
        own: pd.DataFrame = self.inferences[self.inferences["model"] == model["model"]]
        return own

    def findings(self, code: str) -> list[Finding]:
        """About their stages, or the whole trace."""
        return [each for each in self.stats.finding_details if each.code == code and each.model in (None, *self.stages)]

    def suffix(self, model: dict[str, Any]) -> str:
        """For a chart's title."""
        return f" ({model['model']})" if len(self.profile.models) > 1 else ""

    def stage_suffix(self, title: str | None) -> str:
        return f" ({title})" if len(self.profile.by_stage) > 1 else ""
