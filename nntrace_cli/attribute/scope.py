"""The models of a trace, and the inferences, runs and slices that the user's filters leave."""

from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np

from nntrace_cli.attribute.callers import RemoteWork
from nntrace_cli.attribute.membership import Stretches, find_runs, run_of, whole_inferences
from nntrace_cli.attribute.workloads import find_workloads
from nntrace_cli.columns.arrays import Bools, Codes, Ints, bools, take_rows
from nntrace_cli.columns.sorting import group_codes, occurrence, order_by
from nntrace_cli.model.annotation import Annotation, Naming
from nntrace_cli.model.diagnostics import Diagnostics
from nntrace_cli.model.options import ReadOptions
from nntrace_cli.model.profile import Model
from nntrace_cli.model.shapes import shape_test
from nntrace_cli.model.timeline import Timeline
from nntrace_cli.model.vocabulary import Workload
from nntrace_cli.support.errors import NoMatchError, TraceError
from nntrace_cli.support.patterns import matcher, suggestion
from nntrace_cli.support.text import listing


class Scope(NamedTuple):
    runs: Stretches
    inferences: Stretches
    run: Ints  # of each inference; 0 in a trace without runs
    model: Ints
    models: list[Model]
    position: Ints  # among its model's inferences, before any filter
    workload: Ints
    workloads: list[Workload]
    selected: Bools  # of each slice
    unfinished_ns: dict[str, int]


def find_scope(annotation: Annotation, remote: RemoteWork, options: ReadOptions, notes: Diagnostics) -> Scope:
    timeline = annotation.timeline
    selected = np.ones(len(timeline), np.bool_)
    if pids := chosen_pids(timeline, options.process):
        selected = bools(track.pid in pids for track in timeline.tracks)[timeline.track]
        selected[remote.row] |= selected[remote.call]
    runs = find_runs(annotation, notes)
    runs = take_rows(runs, selected[runs.row])
    inferences, cut = whole_inferences(annotation, remote, selected, notes)
    run = run_of(timeline, runs, inferences.row, notes) if len(runs.row) else np.zeros(len(inferences.row), np.int32)
    inferences, run = take_rows(inferences, run >= 0), run[run >= 0]
    model, models = _name_models(timeline, inferences, run, runs)
    by_start, position = order_by(inferences.start), np.zeros_like(model)
    position[by_start] = occurrence(model[by_start])
    workload, workloads = find_workloads(annotation, inferences, model, remote)
    unfinished_ns = _by_model(cut, inferences, model, models)
    scope = Scope(runs, inferences, run, model, models, position, workload, workloads, selected, unfinished_ns)
    if options.model is options.stage is options.shape is None:
        return scope
    return _only(scope, remote, chosen_inferences(models, model, workloads, workload, options))


def _by_model(cut: list[tuple[str, int]], inferences: Stretches, model: Ints, models: list[Model]) -> dict[str, int]:
    """Of the models that a cut inference may be, it counts for the slowest."""
    if not cut or not models:
        return {}
    slowest = order_by(inferences.end - inferences.start)
    model_named = dict(zip((each.name for each in inferences.naming[slowest]), model[slowest].tolist(), strict=True))
    by_length = sorted(cut, key=itemgetter(1))
    return {models[model_named.get(name, model[slowest[-1]])].title: ns for name, ns in by_length}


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


def _only(scope: Scope, remote: RemoteWork, kept: Bools) -> Scope:
    """These inferences, with their models, runs and slices."""
    runs, run, count = scope.runs, scope.run, len(scope.selected)
    if len(runs.row):
        in_use = np.unique(run[kept])
        runs, run = take_rows(runs, in_use), np.searchsorted(in_use, run)
    elif kept.all():
        return scope
    inference = scope.inferences.of_every_slice(count)
    selected = np.where(inference >= 0, kept[inference], runs.of_every_slice(count) >= 0)
    selected[remote.row] = selected[remote.call]
    in_use, model = np.unique(scope.model[kept], return_inverse=True)
    return scope._replace(
        runs=runs,
        inferences=take_rows(scope.inferences, kept),
        run=run[kept],
        model=model,
        models=[scope.models[each] for each in in_use.tolist()],
        position=scope.position[kept],
        workload=scope.workload[kept],
        selected=scope.selected & selected,
    )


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


def chosen_inferences(
    models: list[Model], model: Ints, workloads: list[Workload], workload: Ints, options: ReadOptions
) -> Bools:
    """Those of the model, stage and shape that the options ask for."""
    kept = np.ones(len(model), np.bool_)
    for key in ("model", "stage", "shape"):
        if (pattern := getattr(options, key)) is None:
            continue
        matches = shape_test(pattern) if key == "shape" else matcher(pattern)
        values = [getattr(each, key.replace("model", "label")) for each in workloads]
        chosen = bools(each and matches(each) for each in values)[workload]
        if key == "model":
            values = [each.title for each in models]
            chosen |= bools(map(matches, values))[model]
        if not (kept := kept & chosen).any():
            raise NoMatchError(f"no {key} matches {pattern!r}.{_it_has(list(dict.fromkeys(filter(None, values))))}")
    return kept


def _it_has(names: list[str]) -> str:
    return f" It has {listing(list(map(repr, names)), 6) or 'none'}."
