"""Many traces in one table, and the builds where a time stepped."""

import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import Unpack

import numpy as np

from nntrace_cli.analysis.trends.histories import caveats, check_labels
from nntrace_cli.api.gating import tolerance_of
from nntrace_cli.attribute.scope import chosen_inferences
from nntrace_cli.batches.journal import journal_files
from nntrace_cli.batches.sources import checked_labels, find_traces
from nntrace_cli.inputs.options import Options, read_options
from nntrace_cli.model.options import ReadOptions
from nntrace_cli.model.vocabulary import Workload
from nntrace_cli.render.views.batch import Batch
from nntrace_cli.render.views.trend import Trend
from nntrace_cli.store.batch_table import StoredTable, is_csv
from nntrace_cli.store.observations import read_observations
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.files import PathLike


def batch(
    paths: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    labels: Mapping[str, object] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: Unpack[Options],
) -> Batch:
    """Bring the table `output` up to date with these files, folders, globs and URLs.

    A trace that cannot be read raises nothing: see `errors` in the result. `progress` is given counts of traces.
    """
    output = Path(output)
    is_csv(output)  # it refuses an unknown suffix, before any trace is read
    if jobs is not None and (jobs < 1 or scheduler is not None):
        raise NntraceError("jobs must be 1 or more, and cannot go with a scheduler, whose cluster sets the number.")
    given, settings = checked_labels(labels or {}, "--label"), read_options(options)
    others = [*journal_files(output), *map(Path, filter(None, [options.get("rules")]))]
    result = Batch(
        find_traces([paths] if isinstance(paths, str | os.PathLike) else paths, output, others), output, settings
    )
    result.update(given, jobs, scheduler, options.get("progress"))
    return result


def trend(
    table: PathLike,
    over: str = "build",
    *,
    by: str | Sequence[str] = (),
    pool: str | Sequence[str] = (),
    model: str | None = None,
    noise: str | float | None = None,
    threshold: str | float | None = None,
) -> Trend:
    """Each model's history in a table from `batch`, along the label `over`.

    There is a history for each value of the labels `by`: by default, of every label that varies and is not in `pool`.
    """
    tolerance, stored = tolerance_of(noise, threshold), StoredTable(Path(table))
    by, pool = ([each] if isinstance(each, str) else each for each in (by, pool))
    traces, observations = read_observations(stored)
    try:
        check_labels(stored.labels, over, by, pool)
        observations = [each for each in observations if each.labels[over]]
        if not observations:
            raise NntraceError(
                f"no trace has both figures and the label {over!r}. See the column 'error' of the table."
            )
        if model is not None:
            models, every = [each.model for each in observations], np.arange(len(observations))
            chosen = chosen_inferences(models, every, [Workload()], 0 * every, ReadOptions(model=model))
            observations = list(compress(observations, chosen))
    except NntraceError as error:
        raise NntraceError(f"{table}: {error}") from None
    result = Trend(observations, stored.labels, over, by, pool, tolerance)
    result.source, result.notes = Path(table), [*caveats(traces, over), *result.notes]
    return result
