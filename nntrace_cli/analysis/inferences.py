"""A row for each inference."""

from functools import cached_property

import numpy as np
import pandas as pd

from nntrace_cli.analysis.frames import categorical, diagnostics_frame, frame, nullable
from nntrace_cli.analysis.statistics import quartiles_by
from nntrace_cli.analysis.tables import long_cells
from nntrace_cli.columns.arrays import Bools, Floats, Ints
from nntrace_cli.model.profile import Profile
from nntrace_cli.model.vocabulary import LAYER_NAMES

_OUTLIER_RANGES = 3  # interquartile ranges above the upper quartile
_OUTLIER_RATIO = 1.2  # and this many times the median


class InferenceList:
    def __init__(self, profile: Profile) -> None:
        self._profile, inferences = profile, profile.inferences
        columns = {
            "index": np.arange(len(inferences.start)),
            "model": categorical((model.title for model in profile.models), inferences.model),
            "start_ns": inferences.start,
            "dur_ns": inferences.latency,
            "warmup": ~profile.counted,
            "outlier": _outliers(profile),
        }
        for layer in LAYER_NAMES:
            if (time := profile.layer_time(layer)).any():
                columns[f"{layer}_ns"] = nullable(time, time == 0)
        self.inferences = pd.DataFrame(columns)
        self.diagnostics = diagnostics_frame(profile.diagnostics)

    @cached_property
    def layer_phase(self) -> pd.DataFrame:
        return frame(long_cells(self._profile.cells, self._profile.inferences.cell_time, "index"))


def _outliers(profile: Profile) -> Bools:
    model, latency, counted = profile.inferences.model, profile.inferences.latency, profile.counted
    low, median, high = quartiles_by(model[counted], latency[counted], len(profile.models))
    fence: Floats = np.maximum(high + _OUTLIER_RANGES * (high - low), _OUTLIER_RATIO * median)
    return counted & (latency > fence.take(model))


def _by_latency(profile: Profile, model: int, other_than: int = -1) -> Ints:
    """A model's inferences, leaving warm-up out if anything else is there."""
    of_model = profile.inferences.model == model
    if other_than >= 0 and np.count_nonzero(of_model) > 1:
        of_model[other_than] = False
    rows = np.flatnonzero(counted if (counted := of_model & profile.counted).any() else of_model)
    return rows[np.argsort(profile.inferences.latency[rows], kind="stable")]


def median_inference(profile: Profile, model: int, other_than: int = -1) -> int:
    rows = _by_latency(profile, model, other_than)
    return int(rows[(len(rows) - 1) // 2])


def slowest_inference(profile: Profile, model: int) -> int:
    return int(_by_latency(profile, model)[-1])
