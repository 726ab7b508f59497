"""A row for each inference."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nntrace_cli.analysis.comparable import expected_latency, most_alike, stage_codes
from nntrace_cli.analysis.frames import categorical, diagnostics_frame, frame, nullable
from nntrace_cli.analysis.scheduling import scheduler_columns
from nntrace_cli.analysis.statistics import quartiles_by
from nntrace_cli.analysis.tables import long_cells
from nntrace_cli.columns.arrays import Bools, Floats
from nntrace_cli.model.profile import NO_START, Profile
from nntrace_cli.model.vocabulary import LAYER_NAMES

_OUTLIER_RANGES = 3  # interquartile ranges above the upper quartile
_OUTLIER_RATIO = 1.2  # and this many times the median


class InferenceList:
    def __init__(self, profile: Profile) -> None:
        self._profile, inferences = profile, profile.inferences
        columns = {
            "index": np.arange(len(inferences.start)),
            "model": categorical((model.title for model in profile.models), inferences.model),
            "stage": _texts(profile, "stage"),
            "shape": _texts(profile, "shape"),
            "start_ns": nullable(inferences.start, unknown)
            if (unknown := inferences.start == NO_START).any()
            else inferences.start,
            "dur_ns": inferences.latency,
            "warmup": ~profile.counted,
            "outlier": _outliers(profile),
        }
        for kind in ("host", "device", "queued"):
            time = profile.device_amounts(kind)
            columns[f"{kind}_ns"] = nullable(time, time < 0)
        columns |= scheduler_columns(profile)
        for layer in LAYER_NAMES:
            if (time := profile.layer_time(layer)).any():
                columns[f"{layer}_ns"] = nullable(time, time == 0)
        self.inferences = pd.DataFrame(columns)
        self.diagnostics = diagnostics_frame(profile.diagnostics)

    @cached_property
    def layer_phase(self) -> pd.DataFrame:
        return frame(long_cells(self._profile.cells, self._profile.inferences.cell_time, "index"))


def _texts(profile: Profile, field: str) -> Any:
    return categorical((getattr(each, field) or None for each in profile.workloads), profile.inferences.workload)


def _outliers(profile: Profile) -> Bools:
    (stage, first), relative = stage_codes(profile), profile.inferences.latency / expected_latency(profile)
    judged = profile.counted & ~np.isnan(relative)
    parts_per_million = (1e6 * np.nan_to_num(relative)).astype(np.int64)
    low, median, high = quartiles_by(stage[judged], parts_per_million[judged], len(first))
    fence: Floats = np.maximum(high + _OUTLIER_RANGES * (high - low), _OUTLIER_RATIO * median)
    return judged & (parts_per_million > fence.take(stage))


def median_inference(profile: Profile, like: int, *, but_itself: bool = False) -> int:
    rows = most_alike(profile, like, but_itself=but_itself)
    return int(rows[(len(rows) - 1) // 2])


def median_and_slowest(profile: Profile, model: int) -> tuple[int, int]:
    """The median is that of the inferences that are comparable with the model's middle one."""
    of_model = profile.inferences.model == model
    rows = np.flatnonzero(counted if (counted := of_model & profile.counted).any() else of_model)
    rows = rows[np.argsort(profile.inferences.latency[rows], kind="stable")]
    return median_inference(profile, int(rows[(len(rows) - 1) // 2])), int(rows[-1])
