"""Several files as one profile: the pieces of one recording, or all that a view shows side by side."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import PurePath
from typing import Any

import numpy as np

from nntrace_cli.analysis.identity import subjects_of
from nntrace_cli.analysis.means import pooled
from nntrace_cli.analysis.repeats import all_diagnostics, repeat_of
from nntrace_cli.attribute.attribution import WHOLE_TRACE
from nntrace_cli.columns.arrays import Codes, Ints, bools, ints, stack_rows
from nntrace_cli.columns.sorting import occurrence
from nntrace_cli.model.profile import PART_TABLES, Averages, CounterValues, Model, Profile, RunTable
from nntrace_cli.model.vocabulary import CELLS, Cell, Workload
from nntrace_cli.support.files import stem_of


def recordings_in(profiles: Sequence[Profile]) -> list[list[int]]:
    """The positions of each recording's files, in order. A profiler may write a file for each run or cycle."""
    groups: defaultdict[object, list[int]] = defaultdict(list)
    for position, each in enumerate(profiles):
        process = each.fragment and (PurePath(each.source).parent, *each.runtimes, each.fragment.pid)
        groups[process or position].append(position)
    recordings = []
    for group in groups.values():
        steps = {
            at: fragment.first_step
            for at in group
            if (fragment := profiles[at].fragment) and fragment.first_step is not None
        }
        if len(set(steps.values())) < len(steps):  # containers give each repeat the same pid
            recordings += [[each] for each in group]
        else:
            recordings.append(sorted(group, key=lambda at: (steps.get(at, 0), profiles[at].source)))
    return recordings


def as_one_profile(recordings: list[list[Profile]]) -> Profile:
    """Inferences stay in the order of the files, and each recording has its own warm-up."""
    profiles = list(chain(*recordings))
    if len(profiles) == 1:
        return profiles[0]
    models, model_codes = _models(profiles)
    sizes = [len(each.counted) for each in profiles]
    cells = [cell for cell in CELLS if any(cell in each.cells for each in profiles)]
    workloads, tables = Codes[Workload](), []
    for each, model in zip(profiles, model_codes, strict=True):
        own = each.inferences
        workload, cell_time = workloads.of(each.workloads)[own.workload], _in_columns(own.cell_time, each.cells, cells)
        tables.append(own._replace(model=model[own.model], workload=workload, cell_time=cell_time))
    inferences = stack_rows(*tables)
    recording = np.repeat(np.repeat(np.arange(len(recordings)), list(map(len, recordings))), sizes)
    is_in_pieces = bools(len(each) > 1 for each in recordings)[recording]
    position = np.where(is_in_pieces, occurrence(recording, inferences.model), inferences.position)

    unfinished: Counter[str] = Counter()
    for each, model in zip(profiles, model_codes, strict=True):
        unfinished |= {
            models[code].title: each.unfinished_ns.get(own.title, 0)
            for own, code in zip(each.models, model, strict=True)
        }
    return replace(
        profiles[0],
        source=f"{profiles[0].source} and {len(profiles) - 1:,} more",
        format=" + ".join(dict.fromkeys(each.format for each in profiles)),
        runtimes=list(dict.fromkeys(name for each in profiles for name in each.runtimes)),
        inference_basis=", or ".join(dict.fromkeys(each.inference_basis for each in profiles if each.inference_basis)),
        diagnostics=all_diagnostics(profiles),
        counters=_counters(profiles),
        models=models,
        workloads=list(workloads),
        inferences=inferences._replace(position=position),
        cells=cells,
        outside_inferences={
            cell: ns / len(recordings)
            for cell, ns in sum((Counter(each.outside_inferences) for each in profiles), Counter[Cell]()).items()
        },
        runs=_runs(recordings, cells),
        unfinished_ns=unfinished,
        left_out_ns=sum(each.left_out_ns for each in profiles),
        host_drives_device=any(each.host_drives_device for each in profiles),
        fragment=None,
        has_timeline=all(each.has_timeline for each in profiles),
        averages=_averages(profiles, model_codes),
        **_part_tables(profiles, np.cumsum([0, *sizes[:-1]]).tolist()),
    )


def _models(profiles: list[Profile]) -> tuple[list[Model], list[Ints]]:
    """And for each profile, the new code of each of its own."""
    sightings = [
        [repeat_of(own, trace, is_whole_model=True) for own in each.by_model] for trace, each in enumerate(profiles)
    ]
    subjects = subjects_of(sightings)
    code = {each: position for position, subject in enumerate(subjects) for each in subject.repeats}
    models = [each.repeats[0].model._replace(title=each.model_title) for each in subjects]
    return models, [ints(map(code.__getitem__, own)) for own in sightings]


def _averages(profiles: list[Profile], model_codes: list[Ints]) -> list[Averages]:
    repeats = defaultdict(list)
    for each, codes in zip(profiles, model_codes, strict=True):
        for own in each.averages:
            model = int(codes[own.model])
            repeats[model].append(own._replace(model=model))
    return list(map(pooled, repeats.values()))


def _in_columns(table: Ints, own: list[Cell], cells: list[Cell]) -> Ints:
    wide = np.zeros((len(table), len(cells)), np.int64)
    wide[:, ints(map(cells.index, own))] = table
    return wide


def _part_tables(profiles: list[Profile], first_inferences: list[int]) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    for table, parts in PART_TABLES.items():
        codes, pieces = Codes[Any](), []
        for each, first in zip(profiles, first_inferences, strict=True):
            part, inference, *rest = own = getattr(each, table)
            inference = np.where(inference < 0, -1, inference + first)
            pieces.append(own._make([codes.of(getattr(each, parts))[part], inference, *rest]))
        changes |= {table: stack_rows(*pieces), parts: list(codes)}
    return changes


def _counters(profiles: list[Profile]) -> list[CounterValues]:
    values = defaultdict(list)
    for name, unit, own in chain.from_iterable(each.counters for each in profiles):
        values[name, unit].append(own)
    return [CounterValues(*key, np.concatenate(own)) for key, own in values.items()]


def _runs(recordings: list[list[Profile]], cells: list[Cell]) -> RunTable:
    names, tables = [], []
    for recording in recordings:
        for each in recording:
            names += [stem_of(recording[0].source) if name == WHOLE_TRACE else name for name in each.runs.name]
            tables.append((*each.runs[1:-1], _in_columns(each.runs.cell_time, each.cells, cells)))
    return RunTable(names, *map(np.concatenate, zip(*tables, strict=True)))
