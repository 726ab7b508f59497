"""What changed between two sets of traces."""

import math
from operator import attrgetter

import numpy as np
import pandas as pd

from nntrace_cli.analysis.compare.changes import CERTAIN, Change, ModelChanges
from nntrace_cli.analysis.compare.noise import MACHINE_CEILING, Tolerance
from nntrace_cli.analysis.compare.verdicts import compare_figures
from nntrace_cli.analysis.figures import PartKind
from nntrace_cli.analysis.findings import Finding
from nntrace_cli.analysis.frames import frame_of
from nntrace_cli.analysis.identity import partners
from nntrace_cli.analysis.repeats import (
    Repeats,
    merged_diagnostics,
    missing_repeats,
    models_of,
    require_counted,
    with_one_warmup,
)
from nntrace_cli.model.profile import Profile
from nntrace_cli.support.errors import NO_INFERENCES, UnmeasurableError
from nntrace_cli.support.text import listing

CHANGE_COLUMNS = ["base_ns", "new_ns", "delta_ns", "ratio", "low", "high", "verdict"]
_OPERATOR_COLUMNS = ["name", "scope", "op_type", "backend", "base_name", "base_backend", "matched_by"]
_MOST_SUSPECTS = 3
_numbers = attrgetter(*CHANGE_COLUMNS)


class Comparison:
    def __init__(self, base: list[Profile], new: list[Profile], tolerance: Tolerance) -> None:
        for profile in (*base, *new):
            if not profile.models:
                raise UnmeasurableError(f"{profile.source}: there is nothing to compare. {NO_INFERENCES}")
        self.tolerance, self.base_traces, self.new_traces = tolerance, len(base), len(new)
        self._profiles = [*base, *new]
        self.diagnostics = merged_diagnostics(self._profiles)
        self.base_models, self.new_models = map(models_of, with_one_warmup(base, new))
        self.bounds = different_bounds(base, new)
        self._partners = partners(self.new_models, self.base_models)
        if not self._partners:
            before, after = (listing([each.title for each in side]) for side in (self.base_models, self.new_models))
            raise UnmeasurableError(
                f"the sides have no model in common: {before} against {after}. "
                "Save one of each with 'nntrace baseline --model', and compare those."
            )
        self.changes = {own.title: compare_model(other, own, tolerance) for own, other in self._partners.items()}
        compared = set(self._partners.values())
        self.added = [each for each in self.new_models if each not in self._partners]
        self.removed = [each for each in self.base_models if each not in compared]

        self.latency = self._latency()
        self.layer_phase = self._table("cell", ["layer", "phase"])
        self.backends = self._table("backend", ["name"])
        self.operators = self._table("operator", _OPERATOR_COLUMNS)
        self.setup = self._table("setup", ["name"])

    @property
    def regressed(self) -> bool:
        return any(each.regressed for each in self.changes.values())

    @property
    def obstacles(self) -> list[Finding]:
        """Why the comparison cannot vouch for the new build, whatever it found."""
        obstacles = [Finding("models_gone", titles=[each.title for each in self.removed])] if self.removed else []
        for own, other in self._partners.items():
            obstacles += filter(None, [unlike_recordings(other, own)])
        for subject, source in missing_repeats(self.new_models).items():
            obstacles.append(Finding("repeat_lacks_model", source=source, title=subject.title))
        for profile in self._profiles:
            obstacles += [Finding("data_lost", source=profile.source, loss=each) for each in profile.losses[:1]]
        return obstacles + list(filter(None, map(overrun, self._profiles[self.base_traces :])))

    def ranked(self, part: PartKind) -> list[tuple[str, Change]]:
        """Each model's title with each of its changes, worst regression first."""
        rows = [(title, change) for title, changes in self.changes.items() for change in changes.of(part)]
        return sorted(rows, key=lambda row: row[1].rank)

    def notable(self, part: PartKind, top: int) -> tuple[list[tuple[str, Change]], list[Change], float]:
        """Up to `top` rows that are beyond noise or rose more than the rest; the others; and their sum."""
        rows = self.ranked(part)
        if not top:
            return rows, [], 0
        slower = [row for row in rows if row[1].verdict == "slower"]
        others = sorted(rows[len(slower) :], key=lambda row: -abs(row[1].delta_ns))
        certain = [row for row in others if row[1].verdict in CERTAIN or row[1].base_backend]
        suspects = [row for row in others if self.changes[row[0]].is_suspect(row[1]) and not row[1].base_backend]
        shown = [*slower, *certain, *suspects[:_MOST_SUSPECTS]][:top]
        folded = [change for title, change in (*slower, *others) if not any(change is each for _, each in shown)]
        return shown, folded, sum(change.delta_ns for change in folded)

    def _table(self, part: PartKind, names: list[str]) -> pd.DataFrame:
        named = (change.figure._asdict() | change._asdict() | {"model": title} for title, change in self.ranked(part))
        rows = [(row["model"], *(row[key] or None for key in names), *map(row.get, CHANGE_COLUMNS)) for row in named]
        return frame_of(rows, ["model", *names, *CHANGE_COLUMNS])

    def _latency(self) -> pd.DataFrame:
        """With `shift`, the median part's ratio, and the two changes that no operator accounts for."""
        rows = [
            (title, *_numbers(changes.latency), math.exp(changes.speeds.shift), *_rest_of_change(changes))
            for title, changes in self.changes.items()
        ]
        for subjects, verdict in ((self.added, "added"), (self.removed, "removed")):
            for each in subjects:
                time = compare_model(each, each, self.tolerance).latency.new_ns
                times = (np.nan, time, time) if verdict == "added" else (time, np.nan, -time)
                rows.append((each.title, *times, *[np.nan] * 3, verdict, *[np.nan] * 3))
        return frame_of(rows, ["model", *CHANGE_COLUMNS, "shift", "outside_operators_ns", "stalls_ns"])


def compare_model(base: Repeats, new: Repeats, tolerance: Tolerance) -> ModelChanges:
    for repeat in (*base.repeats, *new.repeats):
        require_counted(repeat)
    return compare_figures([each.figures for each in base.repeats], [each.figures for each in new.repeats], tolerance)


def different_bounds(base: list[Profile], new: list[Profile]) -> Finding | None:
    """If the sides disagree on what an inference is."""
    before, after = (sorted({profile.inference_basis for profile in side}) for side in (base, new))
    return None if before == after else Finding("different_bounds", base=before, new=after)


def unlike_recordings(base: Repeats, new: Repeats) -> Finding | None:
    """If one side's latency says nothing of the other's."""
    before, after = ([each.profile for each in side.repeats] for side in (base, new))
    old, current = (sorted({name for each in side for name in each.runtimes}) for side in (before, after))
    if old and current and set(old).isdisjoint(current):
        return Finding("different_runtimes", base=old, new=current)
    return different_bounds(before, after)


def overrun(profile: Profile, limit_ns: float | None = None) -> Finding | None:
    """An inference that the recording cut is ordinary, unless it had outrun all the others, and any limit."""
    slowest = profile.inferences.latency[profile.counted].max(initial=0) if profile.unfinished_ns else 0
    if profile.unfinished_ns > (slowest * MACHINE_CEILING if limit_ns is None else max(slowest, limit_ns)):
        return Finding("overrun", source=profile.source, ns=profile.unfinished_ns)
    return None


def _rest_of_change(changes: ModelChanges) -> tuple[float, float]:
    """What the operators' changes leave: that of the cells that hold no operator, and what no median shows."""
    rest = changes.latency.delta_ns - sum(change.delta_ns for change in changes.of("operator"))
    if any(cell.layer == "runtime" for cell in changes.operator_cells):  # a delegate's node spans other cells
        return rest, 0
    outside = sum(change.delta_ns for change in changes.of("cell") if change.figure.cell not in changes.operator_cells)
    return outside, rest - outside
