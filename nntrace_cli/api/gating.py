"""Comparing traces, and holding them to budgets."""

from pathlib import Path
from typing import Unpack

import pandas as pd

from nntrace_cli.analysis.budgets.proposing import propose_budgets
from nntrace_cli.analysis.budgets.spec import BudgetFile, read_budgets
from nntrace_cli.analysis.compare.noise import DEFAULT_THRESHOLD, Tolerance
from nntrace_cli.analysis.repeats import merged_diagnostics
from nntrace_cli.inputs.options import Options
from nntrace_cli.inputs.outputs import refuse_to_destroy
from nntrace_cli.inputs.sides import Traces, read_sides
from nntrace_cli.render.budget_file import budget_file
from nntrace_cli.render.views.check import Check
from nntrace_cli.render.views.diff import Diff
from nntrace_cli.store.baseline import encode_baseline
from nntrace_cli.support.errors import NO_INFERENCES, NntraceError
from nntrace_cli.support.files import PathLike, relative_path, replacing
from nntrace_cli.support.units import parse_fraction


def tolerance_of(noise: str | float | None, threshold: str | float | None = None) -> Tolerance:
    return Tolerance(
        DEFAULT_THRESHOLD if threshold is None else parse_fraction(threshold, "threshold"),
        None if noise is None else parse_fraction(noise, "noise"),
    )


def with_settings(options: Options, file: BudgetFile) -> Options:
    """The budget file's settings, wherever the caller gave none."""
    stated: Options = {
        "warmup": file.warmup,
        "inference_marker": file.inference_marker,
        "rules": file.rules,
        "tick_rate": file.tick_rate,
    }
    return stated | {key: value for key, value in options.items() if value is not None}  # type: ignore[return-value]


def diff(
    base: Traces,
    new: Traces,
    *,
    noise: str | float | None = None,
    threshold: str | float | None = None,
    by: str | None = None,
    depth: int | None = None,
    **options: Unpack[Options],
) -> Diff:
    """What changed. Each side is a trace, a folder or glob of repeats, a baseline, or a list of these."""
    tolerance = tolerance_of(noise, threshold)
    after, before = read_sides(new, base, options=options, is_a_gate=True)
    return Diff(before.profiles, after.profiles, tolerance, by, depth)


def check(
    traces: Traces,
    budget: PathLike | None = None,
    *,
    baseline: Traces | None = None,
    noise: str | float | None = None,
    **options: Unpack[Options],
) -> Check:
    """Hold traces to a budget file: by default nntrace.toml, or `[tool.nntrace]` in pyproject.toml."""
    file = read_budgets(budget)
    options, stated_noise = with_settings(options, file), tolerance_of(noise).noise
    new, base = read_sides(traces, baseline, options=options, needs_spans=file.needs_spans, is_a_gate=True)
    result = Check(file.budgets, new.profiles, base.profiles, file.noise if noise is None else stated_noise)
    result.inputs = [file.path, *filter(None, [options.get("rules")]), *new.inputs, *base.inputs]
    return result


def assert_budget(
    traces: Traces,
    budget: PathLike | None = None,
    *,
    baseline: Traces | None = None,
    noise: str | float | None = None,
    **options: Unpack[Options],
) -> Check:
    """`check` for a test: unless every budget passes, it raises an AssertionError that shows the table."""
    __tracebackhide__ = True  # pytest then points at the caller's line
    result = check(traces, budget, baseline=baseline, noise=noise, **options)
    if not result.passed:
        raise AssertionError(result.to_text())
    return result


def save_baseline(traces: Traces, output: PathLike, **options: Unpack[Options]) -> pd.DataFrame:
    """Write a file that stands for these traces in `diff` and `check`. Returns their diagnostics."""
    [side] = read_sides(traces, options=options, needs_spans=True)
    for profile in side.profiles:
        if not profile.models and not profile.counters:
            raise NntraceError(f"{profile.source}: there is nothing to save. {NO_INFERENCES}")
    refuse_to_destroy(output, "baseline", side.inputs)
    with replacing(output) as file:
        file.write(encode_baseline(side.profiles))
    return merged_diagnostics(side.profiles)


def suggest_budget(traces: Traces, output: PathLike | None = None, **options: Unpack[Options]) -> str:
    """A first budget file that these traces pass. It is returned, and written to `output`, which must be new."""
    if output is not None and Path(output).is_file() and Path(output).stat().st_size:
        raise NntraceError(f"{output}: it exists, and may hold your own limits. Delete it, or choose another name.")
    profiles = read_sides(traces, options=options)[0].profiles
    read_with, rules = profiles[0].options, options.get("rules")
    if read_with.rules and not rules:
        raise NntraceError(f"{profiles[0].source}: it was read with rules. Name their file, for the budget to use.")
    settings = {
        "warmup": max(each.options.warmup for each in profiles),
        "inference_marker": read_with.inference_marker[0]
        if len(read_with.inference_marker) == 1
        else read_with.inference_marker or None,
        "rules": rules and relative_path(rules, Path(output or "").parent),
        "tick_rate": read_with.tick_rate,
    }
    proposals = propose_budgets(profiles, is_one_of_several=read_with.model is not None)
    text = budget_file(proposals, {key: value for key, value in settings.items() if value is not None}, len(profiles))
    if output is not None:
        with replacing(output) as file:
            file.write(text.encode())
    return text
