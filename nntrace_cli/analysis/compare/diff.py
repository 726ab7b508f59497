"""What changed between two sets of traces."""

from collections import defaultdict
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
import pandas as pd

from nntrace_cli.analysis.compare.changes import ModelChanges, compare_figures
from nntrace_cli.analysis.compare.figures import Part, model_figures
from nntrace_cli.analysis.compare.noise import Tolerance
from nntrace_cli.analysis.compare.samples import ModelSample, Sample
from nntrace_cli.analysis.compare.wording import headline, remarks
from nntrace_cli.analysis.findings import NO_INFERENCES
from nntrace_cli.analysis.frames import diagnostics_frame, frame_of
from nntrace_cli.model.diagnostics import SEVERITIES, Diagnostic
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.units import listing

Repeats = list[tuple[Sample, ModelSample]]  # one model, in each trace that has it

_FIGURES = ["base_ns", "new_ns", "delta_ns", "ratio", "low", "high", "verdict"]
_figures = attrgetter(*_FIGURES)


@dataclass(frozen=True, repr=False)
class Comparison:
    headline: str
    remarks: list[str]
    base_traces: int
    new_traces: int
    # With `shift`, the median part's ratio; and `outside_operators_ns` and `stalls_ns`, which no operator accounts for.
    latency: pd.DataFrame
    layer_phase: pd.DataFrame
    backends: pd.DataFrame
    operators: pd.DataFrame  # worst regression first
    setup: pd.DataFrame  # initialization, compilation and the first inference
    diagnostics: pd.DataFrame

    @property
    def regressed(self) -> bool:
        tables = (self.latency, self.layer_phase, self.backends, self.operators, self.setup)
        return any((table["verdict"] == "slower").any() for table in tables)


def by_model(samples: list[Sample]) -> dict[str, Repeats]:
    models = defaultdict(list)
    for sample in samples:
        for model in sample.models:
            models[sample.key_of(model)].append((sample, model))
    return dict(models)


def match_models(base: list[Sample], new: list[Sample]) -> dict[str, Repeats]:
    """The base's repeats of each new model. Where each side has one model, its name does not matter."""
    before, after = by_model(base), by_model(new)
    return dict(zip(after, before.values(), strict=True)) if len(before) == len(after) == 1 else before


def compare_model(base: Repeats, new: Repeats, tolerance: Tolerance) -> ModelChanges:
    return compare_figures([model_figures(*each) for each in base], [model_figures(*each) for each in new], tolerance)


def merged_diagnostics(samples: list[Sample]) -> list[Diagnostic]:
    merged: dict[str, Diagnostic] = {}
    for sample in samples:
        for each in sample.diagnostics:
            merged[each.code] = each._replace(
                count=each.count + (merged[each.code].count if each.code in merged else 0)
            )
    return sorted(merged.values(), key=lambda each: SEVERITIES.index(each.severity))


def compare(base: list[Sample], new: list[Sample], tolerance: Tolerance) -> Comparison:
    for sample in (*base, *new):
        if not sample.models:
            raise NntraceError(f"{sample.source}: there is nothing to compare. {NO_INFERENCES}")
    before, after = match_models(base, new), by_model(new)
    changes = {name: compare_model(before[name], after[name], tolerance) for name in after if name in before}
    if not changes:
        raise NntraceError(
            f"the sides have no model in common: {listing(list(before))} against {listing(list(after))}. "
            "Save one of each with 'nntrace baseline --model', and compare those."
        )

    latency = [
        (
            name,
            *_figures(each.latency),
            float(np.exp(each.speeds.shift)),
            *_rest_of_change(each, before[name] + after[name]),
        )
        for name, each in changes.items()
    ]
    for repeats, others, verdict in ((after, before, "added"), (before, after, "removed")):
        for name in [name for name in repeats if name not in others]:
            time = compare_model(repeats[name], repeats[name], tolerance).latency.new_ns
            times = (np.nan, time, time) if verdict == "added" else (time, np.nan, -time)
            latency.append((name, *times, *[np.nan] * 3, verdict, *[np.nan] * 3))

    def table(part: Part, *names: str) -> pd.DataFrame:
        rows = [(name, change) for name, each in changes.items() for change in each.of(part)]
        if len(changes) > 1:
            rows.sort(key=lambda row: (row[1].verdict != "slower", -row[1].harm_ns))
        listed = [(name, *[getattr(each, key) or None for key in names], *_figures(each)) for name, each in rows]
        return frame_of(listed, ["model", *names, *_FIGURES])

    cells = table("cell", "name")
    for position, column in enumerate(("layer", "phase")):
        cells.insert(position + 1, column, [name.split("/")[position] for name in cells["name"]])
    return Comparison(
        headline(changes, named=len(latency) > 1) + _presence(before, after),
        remarks(changes, base, new, tolerance) + _partly_recorded(base, new),
        len(base),
        len(new),
        frame_of(latency, ["model", *_FIGURES, "shift", "outside_operators_ns", "stalls_ns"]),
        cells.drop(columns="name"),
        table("backend", "name"),
        table("operator", "name", "scope", "op_type", "backend", "base_name", "base_backend", "matched_by"),
        table("setup", "name"),
        diagnostics_frame(merged_diagnostics([*base, *new])),
    )


def _presence(before: dict[str, Repeats], after: dict[str, Repeats]) -> str:
    """A sentence on the models that only one side has."""
    only = {"Added": [name for name in after if name not in before], "Removed": [n for n in before if n not in after]}
    return "".join(f" {verb}: {listing(names)}." for verb, names in only.items() if names)


def _partly_recorded(base: list[Sample], new: list[Sample]) -> list[str]:
    return [
        f"{name} is in only {len(repeats)} of the {len(samples)} {side} traces."
        for side, samples in (("base", base), ("new", new))
        for name, repeats in by_model(samples).items()
        if len(repeats) < len(samples)
    ]


def _rest_of_change(changes: ModelChanges, repeats: Repeats) -> tuple[float, float]:
    """What the operators' changes leave: that of the cells that hold no operator, and what no median shows."""
    rest = changes.latency.delta_ns - sum(change.delta_ns for change in changes.of("operator"))
    nodes = [node for _, model in repeats for node in model.operator_time.keys]
    if any(node.layer == "runtime" for node in nodes):  # a delegate's node spans other cells
        return rest, 0
    with_operators = {f"{node.layer}/{node.phase}" for node in nodes}
    outside = sum(change.delta_ns for change in changes.of("cell") if change.name not in with_operators)
    return outside, rest - outside
