"""Which inferences can stand beside each other: those of one model, stage and shape, or else of a near shape."""

import numpy as np
import pandas as pd

from nntrace_cli.analysis.statistics import OUTVOTES_A_STALL, quartiles_by
from nntrace_cli.columns.arrays import Floats, Ints
from nntrace_cli.columns.sorting import group_codes
from nntrace_cli.model.profile import Profile
from nntrace_cli.model.shapes import elements_in

_NEIGHBOURS = 7
_NEAR = 1.5  # the largest input among them, over the smallest


def sizes(profile: Profile) -> Floats:
    """The elements in each inference's inputs; 0 if they are unknown."""
    of_workload = [float(elements_in(workload.shape)) for workload in profile.workloads]
    return np.array(of_workload)[profile.inferences.workload]


def stage_codes(profile: Profile) -> tuple[Ints, Ints]:
    """For each model and stage, as `group_codes` gives them."""
    return group_codes(profile.inferences.model, profile.of_workloads("stage")[0])


def expected_latency(profile: Profile) -> Floats:
    """The median of the counted inferences that are comparable with each; NaN if too few are."""
    stage, latency, counted = stage_codes(profile)[0], profile.inferences.latency, profile.counted
    shape, first = group_codes(stage, profile.of_workloads("shape")[0])
    expected = quartiles_by(shape[counted], latency[counted], len(first))[1][shape]
    is_rare = (np.bincount(shape[counted], minlength=len(first)) < OUTVOTES_A_STALL)[shape]
    is_rare &= (np.bincount(stage[first]) > 1)[stage]
    if is_rare.any():
        table = pd.DataFrame({"stage": stage, "size": sizes(profile), "latency": latency})[counted].sort_values("size")
        window = table.groupby("stage").rolling(_NEIGHBOURS, OUTVOTES_A_STALL, center=True)
        is_near = window["size"].max() <= _NEAR * window["size"].min()
        near = window["latency"].median().where(is_near).droplevel(0).reindex(range(len(latency)))
        expected = np.where(is_rare, near, expected)
    return expected


def most_alike(profile: Profile, index: int, *, but_itself: bool = False) -> Ints:
    """By latency. Warm-up, other stages and other shapes are left out, each if anything else is there."""
    shape, stage, size = profile.of_workloads("shape")[0], profile.of_workloads("stage")[0], sizes(profile)
    rows = np.flatnonzero(profile.inferences.model == profile.inferences.model[index])
    others = np.arange(len(shape)) != index if but_itself else np.ones(len(shape), np.bool_)
    for wanted in (stage == stage[index], others, profile.counted, shape == shape[index]):
        rows = rows[wanted[rows]] if wanted[rows].any() else rows
    distance = np.abs(size[rows] - size[index])
    nearest: Ints = rows[distance == distance.min()]
    return nearest[np.argsort(profile.inferences.latency[nearest], kind="stable")]


def are_near(profile: Profile, one: int, other: int) -> bool:
    smaller, larger = sorted(sizes(profile)[[one, other]])
    return bool(larger <= _NEAR**0.25 * smaller)
