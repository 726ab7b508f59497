"""The models of a trace, and the inferences, runs and slices that the user's filters leave."""

from itertools import compress
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from nntrace_cli.attribute.callers import RemoteWork
from nntrace_cli.attribute.membership import Stretches, find_runs, run_of, whole_inferences
from nntrace_cli.columns.arrays import Bools, Codes, Ints, bools, take_rows
from nntrace_cli.columns.sorting import group_codes, order_by
from nntrace_cli.model.annotation import Annotation, Naming
from nntrace_cli.model.diagnostics import Diagnostics
from nntrace_cli.model.options import ReadOptions
from nntrace_cli.model.profile import Model
from nntrace_cli.model.timeline import Timeline
from nntrace_cli.support.errors import TraceError
from nntrace_cli.support.patterns import matcher, suggestion
from nntrace_cli.support.text import listing


class Scope(NamedTuple):
    runs: Stretches
    inferences: Stretches
    run: Ints  # of each inference; 0 in a trace without runs
    model: Ints
    models: list[Model]
    selected: Bools  # of each slice
    unfinished_ns: int


def find_scope(annotation: Annotation, remote: RemoteWork, options: ReadOptions, notes: Diagnostics) -> Scope:
    timeline = annotation.timeline
    selected = np.ones(len(timeline), np.bool_)
    if pids := chosen_pids(timeline, options.process):
        selected = bools(track.pid in pids for track in timeline.tracks)[timeline.track]
        selected[remote.row] |= selected[remote.call]
    runs = find_runs(annotation, notes)
    runs = take_rows(runs, selected[runs.row])
    inferences, unfinished_ns = whole_inferences(annotation, remote, selected, notes)
    run = run_of(timeline, runs, inferences.row, notes) if len(runs.row) else np.zeros(len(inferences.row), np.int32)
    inferences, run = take_rows(inferences, run >= 0), run[run >= 0]
    scope = Scope(runs, inferences, run, *_name_models(timeline, inferences, run, runs), selected, unfinished_ns)
    return scope if options.model is None else _only_models(scope, remote, chosen_models(scope.models, options.model))


def _name_models(timeline: Timeline, inferences: Stretches, run: Ints, runs: Stretches) -> tuple[Ints, list[Model]]:
    """A model is a run's name, else what the runtime calls it. The same name in two processes is two models."""
    order, in_runs = order_by(inferences.start), len(runs.row) > 0
    own_name = Codes[str]().of(map(attrgetter("name"), inferences.naming))
    place = Codes[Naming]().of(runs.naming)[run] if in_runs else timeline.process(inferences.row)
    code, first = group_codes(own_name[order], place[order])
    examples = order[first]
    shared = (place if in_runs else own_name)[examples]
    models: dict[str, Model] = {}
    for row, has_siblings in zip(examples.tolist(), (np.bincount(shared)[shared] > 1).tolist(), strict=True):
        own, pid = inferences.naming[row], timeline.tracks[timeline.track[inferences.row[row]]].pid
        model = Model(own.name, own.name if own.is_given else "", "")
        if in_runs:
            name = runs.naming[run[row]].name
            model = Model(f"{name}: {own.name}", f"{name}: {model.name}", "") if has_siblings else Model(name, name, "")
        elif has_siblings:
            title = f"{own.name} in {timeline.process_label(pid)}"
            model = Model(title, model.name, timeline.process_names.get(pid, ""))
        while model.title in models:
            model = model._replace(title=f"{model.title} ({pid})")
        models[model.title] = model
    return code[np.argsort(order)], list(models.values())


def _only_models(scope: Scope, remote: RemoteWork, wanted: Bools) -> Scope:
    """With their runs and slices."""
    runs, inferences, run, model, models, selected, unfinished_ns = scope
    kept = wanted[model]
    if len(runs.row):
        in_use = np.unique(run[kept])
        runs, run = take_rows(runs, in_use), np.searchsorted(in_use, run)
    elif kept.all():
        return scope
    inference = inferences.of_every_slice(len(selected))
    of_models = np.where(inference >= 0, kept[inference], runs.of_every_slice(len(selected)) >= 0)
    of_models[remote.row] = of_models[remote.call]
    model, models = (np.cumsum(wanted) - 1)[model[kept]], list(compress(models, wanted))
    return Scope(runs, take_rows(inferences, kept), run[kept], model, models, selected & of_models, unfinished_ns)


def chosen_pids(timeline: Timeline, process: str | None) -> set[str] | None:
    """The processes with this pid or name; None stands for all."""
    if process is None:
        return None
    matches = matcher(process)
    pids = {track.pid for track in timeline.tracks} | {series.pid for series in timeline.counters.series}
    names = {pid: timeline.process_names.get(pid, pid) for pid in pids}
    chosen = {pid for pid, name in names.items() if matches(pid) or matches(name)}
    if not chosen:
        known = sorted(set(names.values()))
        raise TraceError(f"no process matches {process!r}.{suggestion(process, known) or _it_has(known)}")
    return chosen


def chosen_models(models: list[Model], pattern: str) -> Bools:
    titles = [model.title for model in models]
    chosen = bools(map(matcher(pattern), titles))
    if not chosen.any():
        raise TraceError(f"no model matches {pattern!r}.{_it_has(list(dict.fromkeys(titles)))}")
    return chosen


def _it_has(names: list[str]) -> str:
    return f" It has {listing(list(map(repr, names)), 6) or 'none'}."
