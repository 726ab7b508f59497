"""A batch table as histories: one for each model and set of labels, with the steps in each."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from nntrace_cli.analysis.compare.figures import Figure
from nntrace_cli.analysis.compare.noise import Tolerance
from nntrace_cli.analysis.compare.wording import describe
from nntrace_cli.analysis.frames import diagnostics_frame, frame_of
from nntrace_cli.analysis.trends.steps import Step, causes_of, find_steps
from nntrace_cli.columns.arrays import Column
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.units import counted, listing

FIGURE_COLUMNS = ["part", "name", "scope", "op_type", "backend", "layer", "phase"]
FIGURE_COLUMNS += ["typical_ns", "typical_error", "typical_of_few"]
_TIMES = ["base_ns", "new_ns", "delta_ns", "ratio"]


@dataclass(frozen=True, repr=False)
class Histories:
    """Every table has `series`, a position in the table of that name. `build` holds the values of the label `over`."""

    over: str
    by: list[str]
    remarks: list[str]
    series: pd.DataFrame  # series, model, labels (a dict), title, builds, traces
    points: pd.DataFrame  # series, build, traces, latency_ns (the median of its traces), min_ns, max_ns
    steps: pd.DataFrame  # latency on each side, and the main cause
    causes: pd.DataFrame  # every part that moved at each step
    diagnostics: pd.DataFrame


class _Run(NamedTuple):
    """One model in one trace."""

    model: str
    labels: dict[str, str]
    rows: list[int]


def natural_key(text: str) -> tuple[list[int | str], str]:
    """9 comes before 10, and 1.9 before 1.10."""
    return [int(part) if position % 2 else part for position, part in enumerate(re.split(r"([0-9]{1,99})", text))], text


def find_histories(
    rows: pd.DataFrame, labels: list[str], over: str, by: Sequence[str], pool: Sequence[str], tolerance: Tolerance
) -> Histories:
    """`rows` is a batch table in which missing text is empty."""
    for key in (over, *by, *pool):
        if key not in labels:
            known = (
                f"Its labels are {listing(labels, 8)}" if labels else "Name folders KEY=VALUE, or give batch --label"
            )
            raise NntraceError(f"the table has no label {key!r}. {known}.")
    if len({over, *by, *pool}) < 1 + len(by) + len(pool):
        raise NntraceError("a label can go to only one of --over, --by and --pool, and only once.")
    remarks = _caveats(rows.drop_duplicates("trace"), over)
    rows = rows[rows["typical_ns"].notna() & (rows[over] != "")]
    if rows.empty:
        raise NntraceError(f"no trace has both figures and the label {over!r}. See the column 'error' of the table.")
    values, figures = rows[labels].to_numpy(), _figure_fields(rows)
    runs = [
        _Run(str(key[1]), dict(zip(labels, values[own[0]], strict=True)), own.tolist())  # type: ignore[index,union-attr]
        for key, own in rows.groupby(["trace", "model"]).indices.items()
        if "latency" in figures[0][own]
    ]
    runs.sort(key=lambda run: natural_key(run.labels[over]))

    others = [key for key in labels if key not in (over, *by, *pool)]
    if not by and (by := [key for key in others if any(_is_mixed(each, key, over) for each in _split(runs, []))]):
        remarks.append(f"Split by {listing(by, 8)}. If a label only tells repeats apart, name it with --pool.")
    groups = _split(runs, by)
    if mixed := [key for key in others if any(_is_mixed(group, key, over) for group in groups)]:
        remarks.append(f"Traces that differ in {listing(mixed, 8)} were pooled as repeats. To split them, add --by.")

    series, points, steps, causes = [], [], [], []
    changing: dict[str, None] = {}
    for number, group in enumerate(groups):
        members = [list(own) for _, own in groupby(group, lambda run: run.labels[over])]
        names = [own[0].labels[over] for own in members]
        builds = [
            [list(map(Figure, *(column[run.rows].tolist() for column in figures))) for run in own] for own in members
        ]
        own_labels = {key: group[0].labels[key] for key in by}
        title = " ".join([group[0].model, *(f"{key}={value}" for key, value in own_labels.items())])
        series.append((number, group[0].model, own_labels, title, len(builds), len(group)))
        for name, build in zip(names, builds, strict=True):
            times = [next(each.typical_ns for each in trace if each.part == "latency") for trace in build]
            points.append((number, name, len(times), float(np.median(times)), min(times), max(times)))
        following = [key for key in others if key not in mixed and len({run.labels[key] for run in group}) > 1]
        changing |= dict.fromkeys(following)
        for step in find_steps(builds, tolerance):
            old, new = (members[step.build + offset][0].labels for offset in (-1, 0))
            note = "; ".join(
                f"{key} went from {old[key] or 'none'} to {new[key] or 'none'}"
                for key in following
                if old[key] != new[key]
            )
            steps.append((number, group[0].model, title, new[over], old[over], *_step_figures(step), note))
            causes += [
                (number, new[over], each.part, each.title, each.verdict, *(getattr(each, name) for name in _TIMES))
                for each in causes_of(step.changes)
            ]
    if changing:
        remarks.append(f"{listing(list(changing), 8)} changed along with {over}, within one history.")
    step_columns = ["verdict", "latency_verdict", *_TIMES, "cause", "description", "base_traces", "new_traces", "note"]
    return Histories(
        over,
        list(by),
        remarks,
        frame_of(series, ["series", "model", "labels", "title", "builds", "traces"]),
        frame_of(points, ["series", "build", "traces", "latency_ns", "min_ns", "max_ns"]),
        frame_of(steps, ["series", "model", "title", "build", "previous_build", *step_columns]),
        frame_of(causes, ["series", "build", "part", "name", "verdict", *_TIMES]),
        diagnostics_frame([]),
    )


def _figure_fields(rows: pd.DataFrame) -> list[Column]:
    is_operator = rows["part"] == "operator"
    fields = rows.assign(
        error=rows["typical_error"],
        is_single=rows["typical_of_few"].astype(bool),
        backend=rows["backend"].where(is_operator, ""),
        cell=(rows["layer"] + "/" + rows["phase"]).where(is_operator, ""),
    )
    return [fields[name].to_numpy() for name in Figure._fields]


def _step_figures(step: Step) -> tuple[object, ...]:
    latency, causes = step.changes.latency, causes_of(step.changes)
    rise = causes[0].delta_ns if causes else latency.delta_ns
    description = "; ".join(map(describe, causes[:2])) or f"latency got {latency.verdict}, spread over all its parts"
    if causes[2:]:
        description += f"; {counted(len(causes) - 2, 'more part')} moved"
    if causes and causes[0].base_backend:
        description += f"; {causes[0].title} moved from {causes[0].base_backend} to {causes[0].backend}"
    verdicts = ("slower" if rise > 0 else "faster", latency.verdict)
    times = (getattr(latency, name) for name in _TIMES)
    return *verdicts, *times, causes[0].title if causes else None, description, step.base_traces, step.new_traces


def _split(runs: list[_Run], by: Sequence[str]) -> list[list[_Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[run.model, *(run.labels[key] for key in by)].append(run)
    return [groups[key] for key in sorted(groups, key=lambda key: list(map(natural_key, key)))]


def _is_mixed(runs: list[_Run], key: str, over: str) -> bool:
    """Whether a label varies within a build, or goes back and forth. A commit or a date does neither."""
    pairs = dict.fromkeys((run.labels[over], run.labels[key]) for run in runs)
    stretches = [value for value, _ in groupby(value for _, value in pairs)]
    return len(pairs) > len({build for build, _ in pairs}) or len(stretches) > len(set(stretches))


def _caveats(traces: pd.DataFrame, over: str) -> list[str]:
    was_read = traces["error"] == ""
    is_used = was_read & (traces[over] != "")
    caveats = [
        f"{words}: {counted(int(chosen.sum()), 'trace')} ({listing(traces['trace'][chosen].tolist(), 1)})."
        for chosen, words in (
            (~was_read, "Left out for an error"),
            (was_read & ~is_used, f"Left out for want of the label {over}"),
            (is_used & (traces["data_loss"] != ""), "Used despite data loss, which can bias figures"),
        )
        if chosen.any()
    ]
    if len({each.partition(":")[2] for each in traces["fingerprint"][is_used] if each}) > 1:
        caveats.append("The traces were not all read with the same filters, rules and version of nntrace.")
    return caveats
