"""What changed between two sets of traces."""

import math
from collections.abc import Callable
from functools import cache, partial
from operator import attrgetter

import numpy as np
import pandas as pd

from nntrace_cli.analysis.compare.changes import CERTAIN, BothSides, Change, ModelChanges
from nntrace_cli.analysis.compare.mix import Mixes, like_for_like, mix_of, no_common_shapes
from nntrace_cli.analysis.compare.noise import CEILING, Tolerance
from nntrace_cli.analysis.compare.pair_names import pairs_among
from nntrace_cli.analysis.compare.processors import processors_of
from nntrace_cli.analysis.compare.verdicts import compare_figures
from nntrace_cli.analysis.figures import Figure, PartKind
from nntrace_cli.analysis.finding import Finding
from nntrace_cli.analysis.frames import frame_of
from nntrace_cli.analysis.identity import are_strangers, partners
from nntrace_cli.analysis.measuring import group_figures
from nntrace_cli.analysis.operator_groups import telling_depth
from nntrace_cli.analysis.repeats import (
    Repeats,
    merged_diagnostics,
    missing_repeats,
    models_of,
    read_alike,
    require_counted,
)
from nntrace_cli.columns.arrays import bools
from nntrace_cli.model.profile import Profile
from nntrace_cli.support.errors import NO_INFERENCES, UnmeasurableError
from nntrace_cli.support.settings import one_of
from nntrace_cli.support.text import listing

CHANGE_COLUMNS = ["base_ns", "new_ns", "delta_ns", "ratio", "low", "high", "verdict"]
CHANGE_COLUMNS += ["base_calls", "new_calls", "decided_by", "base_uninterrupted_ns", "new_uninterrupted_ns"]
_OPERATOR_COLUMNS = ["name", "scope", "op_type", "backend", "base_name", "base_backend", "matched_by"]
GROUPS = ("op-type", "prefix", "module")
_MOST_SUSPECTS = 3
UNLIKE = 3  # how many times slower than another a trace may be, and still be its repeat


def change_row(change: Change) -> tuple[object, ...]:
    """The values of `CHANGE_COLUMNS`."""
    median = change.median
    interval = min(median.ratio, change.low), max(median.ratio, change.high)
    interval = (math.nan, math.nan) if math.isnan(change.low) else interval
    verdict = change.verdict, change.base_calls, change.new_calls, change.decided_by or None
    return *median, median.delta_ns, median.ratio, *interval, *verdict, *change.uninterrupted


class Comparison:
    def __init__(
        self,
        base: list[Profile],
        new: list[Profile],
        tolerance: Tolerance,
        by: str | None = None,
        depth: int | None = None,
    ) -> None:
        for profile in (*base, *new):
            if not profile.models:
                raise UnmeasurableError(f"{profile.source}: there is nothing to compare. {NO_INFERENCES}")
        self.tolerance, self.base_traces, self.new_traces = tolerance, len(base), len(new)
        self._profiles = [*base, *new]
        self.diagnostics = merged_diagnostics(self._profiles)
        self.by = one_of(by.replace("_", "-"), GROUPS, "grouping", "by") if by else "prefix" if depth else None
        self._depth = depth
        base, new, self.reading_remarks = read_alike(base, new)
        self.base_models, self.new_models = models_of(base), models_of(new)
        self.bounds = different_bounds(base, new)
        self._partners = partners(self.new_models, self.base_models)
        if not self._partners:
            before, after = (listing([each.title for each in side]) for side in (self.base_models, self.new_models))
            raise UnmeasurableError(
                f"the sides have no model in common: {before} against {after}. "
                "Save one of each with 'nntrace baseline --model', and compare those."
            )
        mixes = {own: mixes_of(other, own) for own, other in self._partners.items()}
        self.mix_remarks = [
            Finding(remark.code, own.title, **remark.figures) for own in mixes if (remark := mixes[own].remark())
        ]
        self._comparable = {own: other for own, other in self._partners.items() if mixes[own].are_comparable}
        if not self._comparable:
            raise UnmeasurableError(no_common_shapes(**self.mix_remarks[0].figures))
        self.changes = {own.title: compare_model(other, own, tolerance) for own, other in self._comparable.items()}
        self._groups = cache(self._compare_groups)
        compared = set(self._partners.values())
        self.added = [each for each in self.new_models if each not in self._partners]
        self.removed = [each for each in self.base_models if each not in compared]

        self.latency = self._latency()
        self.layer_phase = self._table("cell", ["layer", "phase"])
        self.backends = self._table("backend", ["name"])
        self.operators = self._table("operator", _OPERATOR_COLUMNS)
        self.setup = self._table("setup", ["name"])
        self.tail = self._table("tail", ["name", "base_share", "new_share"])

    @property
    def op_types(self) -> pd.DataFrame:
        return self._table("op-type", ["name"])

    @property
    def prefixes(self) -> pd.DataFrame:
        return self._table("prefix", ["name"])

    @property
    def modules(self) -> pd.DataFrame:
        return self._table("module", ["name", "base_name"])

    def _compare_groups(self, by: PartKind) -> dict[str, ModelChanges]:
        """They only sum up the operators, so they are compared apart and decide no gate."""
        changes = {}
        for own, other in self._comparable.items():
            depth = self._depth or telling_depth(other.repeats[0].profile, by)
            changes[own.title] = compare_model(other, own, self.tolerance, partial(group_figures, by=by, depth=depth))
        return changes

    @property
    def regressed(self) -> bool:
        return any(each.regressed for each in self.changes.values())

    @property
    def obstacles(self) -> list[Finding]:
        """Why the comparison cannot vouch for the new build, whatever it found."""
        obstacles = [Finding("models_gone", titles=[each.title for each in self.removed])] if self.removed else []
        for own, other in self._partners.items():
            obstacles += filter(None, [unlike_recordings(other, own)])
            obstacles += filter(None, [] if self.regressed else [no_device_work(other, own)])
            if _lacks_device_time(other) != _lacks_device_time(own):
                obstacles.append(Finding("one_side_lacks_device_time"))
        for subject, source in missing_repeats(self.new_models).items():
            obstacles.append(Finding("repeat_lacks_model", source=source, title=subject.title))
        for profile in self._profiles:
            obstacles += [Finding("data_lost", source=profile.source, loss=each) for each in profile.losses[:1]]
        obstacles += [each for each in self.mix_remarks if each.code == "no_common_shapes"]
        new = self._profiles[self.base_traces :]
        return obstacles + [hung for each in new for title in each.unfinished_ns if (hung := overrun(each, title))]

    def ranked(self, part: PartKind) -> list[tuple[str, Change]]:
        """Each model's title with each of its changes, worst regression first."""
        by_title = self._groups(part) if part in GROUPS else self.changes
        rows = [(title, change) for title, changes in by_title.items() for change in changes.of(part)]
        for title, changes in by_title.items() if part == "tail" else ():
            rows += [(title, each) for each in changes.slow if each.median.ratio > 0]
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

    @property
    def latencies(self) -> list[tuple[str, Change]]:
        rows = [(title, changes.latency) for title, changes in self.changes.items()]
        return rows + [(each.title, _one_sided(each, each in self.added)) for each in (*self.added, *self.removed)]

    @property
    def stated_basis(self) -> str:
        """What stands for the median latency, if some file lists no inferences."""
        return next((each.inference_basis for each in self._profiles if each.lists_no_inferences), "")

    def rest_shown(self) -> list[float]:
        """`rest_of_change` for all models, in the figures that the tables show."""
        return list(map(sum, zip(*(rest_of_change(each, "shown") for each in self.changes.values()), strict=True)))

    def _table(self, part: PartKind, names: list[str]) -> pd.DataFrame:
        rows = []
        for title, change in self.ranked(part):
            named = change.figure._asdict() | change._asdict()
            rows.append((title, *(None if named[key] == "" else named[key] for key in names), *change_row(change)))
        return frame_of(rows, ["model", *names, *CHANGE_COLUMNS])

    def _latency(self) -> pd.DataFrame:
        """With `shift`, the median part's ratio, and the two changes that no operator accounts for."""
        more = {title: (each.shift, *rest_of_change(each, "median")) for title, each in self.changes.items()}
        rows = [(title, *change_row(change), *more.get(title, [np.nan] * 3)) for title, change in self.latencies]
        return frame_of(rows, ["model", *CHANGE_COLUMNS, "shift", "outside_operators_ns", "stalls_ns"])


def _one_sided(model: Repeats, is_added: bool) -> Change:
    figures = [each.figures[0] for each in model.repeats]
    times = np.median([(each.typical_ns, each.uninterrupted_ns) for each in figures], axis=0).tolist()
    median, low = (BothSides(np.nan, ns) if is_added else BothSides(ns, np.nan) for ns in times)
    return Change(figures[0], median, low, median, "added" if is_added else "removed", "graph")


def mixes_of(base: Repeats, new: Repeats) -> Mixes:
    for repeat in (*base.repeats, *new.repeats):
        require_counted(repeat)
    return Mixes(*([mix_of(each.figures) for each in side.repeats] for side in (base, new)))


def compare_model(
    base: Repeats, new: Repeats, tolerance: Tolerance, more: Callable[[Profile], list[Figure]] = lambda _: []
) -> ModelChanges:
    if not (mixes := mixes_of(base, new)).are_comparable:
        raise UnmeasurableError("the sides have no input shape in common.")
    traces = like_for_like([each.figures + more(each.profile) for each in (*base.repeats, *new.repeats)], mixes)
    paired = pairs_among(*([each.source for each in side.repeats] for side in (base, new)))
    processors = processors_of(*([each.profile for each in side.repeats] for side in (base, new)))
    return compare_figures(traces[: len(base.repeats)], traces[len(base.repeats) :], tolerance, paired, processors)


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
    if are_strangers(base.repeats[0], new.repeats[0]):
        return Finding("different_models", base=base.title, new=new.title)
    return different_bounds(before, after) if not base.stage else None


def no_device_work(base: Repeats, new: Repeats) -> Finding | None:
    """A profile that leaves the device out looks like a much faster build."""
    before, after = ([each.profile.host_drives_device for each in side.repeats] for side in (base, new))
    return Finding("no_device_work") if any(before) and not all(after) else None


def _lacks_device_time(side: Repeats) -> bool:
    return any(each.understates("device time") for repeat in side.repeats for each in repeat.profile.diagnostics)


def require_repeats(base: Repeats) -> None:
    """One graph may serve several models. A median over those would hide a change in all but the middle one."""
    latencies = [each.figures[0] for each in base.repeats]
    times = [each.uninterrupted_ns for each in latencies if each.part == "latency" and len(each.mix) < 2]
    if times and max(times) > UNLIKE * min(times) > 0:
        raise UnmeasurableError(
            f"the base's traces of {base.title} differ {max(times) / min(times):.0f} times over, and are no repeats. "
            "Check each model apart."
        )


def overrun(profile: Profile, title: str, limit_ns: float | None = None) -> Finding | None:
    """A cut inference is ordinary, unless it had outrun its model's others, and any limit on latency."""
    if not (ns := profile.unfinished_ns.get(title)):
        return None
    of_model = bools(each.title == title for each in profile.models)[profile.inferences.model]
    slowest = profile.inferences.latency[profile.counted & of_model].max(initial=0)
    is_over = ns > (slowest * CEILING if limit_ns is None else max(slowest, limit_ns))
    return Finding("overrun", source=profile.source, ns=ns) if is_over else None


def rest_of_change(changes: ModelChanges, figure: str) -> tuple[float, float]:
    """What the operators' changes leave: that of the cells that hold no operator, and what no part's figure shows."""
    delta = attrgetter(f"{figure}.delta_ns")
    rest = delta(changes.latency) - sum(map(delta, changes.of("operator")))
    if any(cell.layer == "runtime" for cell in changes.operator_cells):  # a delegate's node spans other cells
        return rest, 0
    outside = sum(delta(change) for change in changes.of("cell") if change.figure.cell not in changes.operator_cells)
    return outside, rest - outside
