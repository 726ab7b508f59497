"""The HTML report."""

import os
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Unpack

import pandas as pd

from nntrace_cli.analysis.budgets.checking import check_budgets
from nntrace_cli.analysis.budgets.spec import BudgetFile, read_budgets
from nntrace_cli.analysis.compare.diff import Comparison, compare
from nntrace_cli.analysis.counters import summarize_counters
from nntrace_cli.api.gating import tolerance_of, with_settings
from nntrace_cli.api.trace import Trace
from nntrace_cli.inputs.reading import Options, Source
from nntrace_cli.inputs.sides import Side, Traces, read_side
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.files import PathLike, refuse_to_overwrite, replacing
from nntrace_cli.support.units import format_share, listing


def report(
    trace: Trace | Source,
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

    tolerance = tolerance_of(noise, threshold)
    file = None if budget is None else read_budgets(budget)
    if file:
        options = with_settings(options, file)
        tolerance = replace(tolerance, noise=file.tolerance.noise) if noise is None else tolerance
    if isinstance(trace, Trace):
        options = _as_loaded(options, trace)
    else:
        refuse_to_overwrite(output, [trace] if isinstance(trace, str | os.PathLike) else [])  # before a long read
        trace = Trace(trace, options)
    found = trace.attribution
    counters = summarize_counters(found.timeline, trace.pids)
    summary = trace.stats() if len(found.timeline) or counters.counters.empty else None

    base = Side([], []) if baseline is None else read_side(baseline, options)
    samples = read_side(trace, options).samples if file or base.samples else []
    comparison: Comparison | str | None = None
    if base.samples and found.models:
        comparison = compare(base.samples, samples, tolerance)
    elif base.samples:
        comparison = "Without inferences, there is nothing to compare with the baseline."
    checked = None
    if file:
        checked = check_budgets(file.budgets, samples, base.samples, replace(file.tolerance, noise=tolerance.noise))
    # A gate's diagnostics include the baseline's.
    diagnostics = (checked or (comparison if isinstance(comparison, Comparison) else trace)).diagnostics

    settings = _in_words(options, base, file)
    settings += [] if tolerance.noise is None else [f"noise {format_share(tolerance.noise)}"]
    page = Report(trace.source, found, summary, counters, trace.counters, comparison, checked, diagnostics, settings)
    others = [path for path in (budget, options.get("rules")) if path is not None]
    refuse_to_overwrite(output, inputs := [*trace.inputs, *base.inputs, *others])
    if Path(output).suffix.lower() not in (".html", ".htm", ""):
        raise NntraceError(f"{output}: a report is an HTML page. End its name with .html.")
    with replacing(output, inputs) as stream:
        stream.write(page.render())
    return diagnostics


def _as_loaded(options: Options, trace: Trace) -> Options:
    """A loaded trace is already filtered. Its baseline gets the same filters, and no part of the page gets others."""
    filters = trace.attribution.filters
    loaded: Options = {"warmup": filters.warmup, "model": filters.model, "process": filters.process}
    for key, value in loaded.items():
        if (wanted := options.get(key)) and wanted != value:
            raise NntraceError(f"{trace.source}: it was not loaded with {key}={wanted!r}. Do so, or pass its path.")
    return options | loaded


def _in_words(options: Options, base: Side, file: BudgetFile | None) -> list[str]:
    """Files go by name alone, since the page will be sent on."""
    rules = options.get("rules")
    settings = {
        "baseline": listing([PurePath(path).name for path in base.inputs]),
        "budget": file and file.path.name,
        "warm-up": options.get("warmup"),
        "model": options.get("model"),
        "process": options.get("process"),
        "inference marker": options.get("inference_marker"),
        "rules": rules and PurePath(rules).name,
    }
    return [f"{key} {value}" for key, value in settings.items() if value]
