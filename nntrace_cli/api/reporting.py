"""The HTML report."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import pandas as pd

from nntrace_cli.analysis.budgets.spec import read_budgets
from nntrace_cli.analysis.repeats import merged_diagnostics
from nntrace_cli.api.gating import tolerance_of, with_settings
from nntrace_cli.api.trace import Trace, load
from nntrace_cli.inputs.options import Options, read_options
from nntrace_cli.inputs.outputs import refuse_to_destroy
from nntrace_cli.inputs.reading import Source
from nntrace_cli.inputs.sides import Traces, read_sides
from nntrace_cli.render.views.check import Check
from nntrace_cli.render.views.diff import Diff
from nntrace_cli.support.errors import NntraceError, UnmeasurableError
from nntrace_cli.support.files import PathLike, replacing


def report(
    trace: Trace | Source | Sequence[PathLike],
    output: PathLike,
    *,
    baseline: Traces | None = None,
    budget: PathLike | None = None,
    noise: str | float | None = None,
    threshold: str | float | None = None,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """Write one HTML page that opens offline, whatever the budget says. Returns the diagnostics that it shows."""
    from nntrace_cli.render.html.report import Report  # other calls need no Jinja2

    named = (*(trace if isinstance(trace, list | tuple) else [trace]), baseline, budget, options.get("rules"))
    refuse_to_destroy(output, "page", [each for each in named if isinstance(each, str | os.PathLike)])
    if Path(output).suffix.lower() not in (".html", ".htm", ""):
        raise NntraceError(f"{output}: a report is an HTML page. End its name with .html.")
    tolerance, file = tolerance_of(noise, threshold), None if budget is None else read_budgets(budget)
    if file:
        options = with_settings(options, file)
        tolerance = replace(tolerance, noise=file.noise) if noise is None else tolerance
    loaded = trace if isinstance(trace, Trace) else load(trace, **options)
    settings = read_options(options, loaded.parts[0].attribution.options)
    shown = Trace([each.with_options(settings) for each in loaded.parts])
    refuse_to_destroy(output, "page", shown.inputs)
    if not shown.recordings.counters.series:
        shown.require_slices()

    # The baseline gets the filters of the trace, wherever they came from.
    options |= {
        "warmup": settings.warmup or options.get("warmup"),
        "model": settings.model,
        "process": settings.process,
        "stage": settings.stage,
        "shape": settings.shape,
    }
    new, base = read_sides(shown, baseline, options=options, needs_spans=bool(file and file.needs_spans))
    comparison: Diff | str | None = None
    try:
        comparison = Diff(base.profiles, new.profiles, tolerance) if base.profiles else None
    except UnmeasurableError as error:
        comparison = f"There is no comparison with the baseline: {str(error).removeprefix(f'{shown.source}: ')}"
    checked = Check(file.budgets, new.profiles, base.profiles, tolerance.noise) if file else None
    diagnostics = merged_diagnostics([*base.profiles, *new.profiles])

    files: dict[str, Sequence[PathLike | None]] = {
        "baseline": base.inputs,
        "budget": [budget],
        "rules": [options.get("rules")],
    }
    page = Report(shown.recordings, comparison, checked, diagnostics, files, tolerance.noise)
    with replacing(output) as stream:
        stream.write(page.render())
    return diagnostics
