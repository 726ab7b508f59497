"""Comparing traces, and holding them to budgets."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

import pandas as pd

from nntrace_cli.analysis.budgets.checking import Checked, check_budgets
from nntrace_cli.analysis.budgets.proposing import propose_budgets
from nntrace_cli.analysis.budgets.spec import BudgetFile, read_budgets
from nntrace_cli.analysis.compare.diff import Comparison, compare, merged_diagnostics
from nntrace_cli.analysis.compare.noise import DEFAULT_THRESHOLD, Tolerance
from nntrace_cli.analysis.findings import NO_INFERENCES
from nntrace_cli.analysis.frames import diagnostics_frame
from nntrace_cli.api.results import Result
from nntrace_cli.inputs.reading import Options
from nntrace_cli.inputs.sides import Traces, read_side, refuse_to_replace_a_trace
from nntrace_cli.render import ci
from nntrace_cli.render.views import check as check_view
from nntrace_cli.render.views import diff as diff_view
from nntrace_cli.store.baseline import encode_baseline
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.files import PathLike, refuse_to_overwrite, replacing
from nntrace_cli.support.units import parse_fraction


@dataclass(frozen=True, repr=False)
class Diff(Comparison, Result):
    document, payload, table = diff_view.document, diff_view.payload, diff_view.table


@dataclass(frozen=True, repr=False)
class Check(Checked, Result):
    inputs: list[PathLike]

    document, payload, table = check_view.document, check_view.payload, check_view.table

    def write_junit(self, output: PathLike) -> None:
        with replacing(output, self.inputs) as file:
            file.write(ci.junit(self))

    def to_github_annotations(self) -> str:
        return ci.github_annotations(self)


@contextmanager
def no_stale_junit(output: PathLike) -> Iterator[None]:
    """Remove an earlier run's JUnit file, and report an error in its place. Any other file may be an input."""
    path = Path(output)
    if path.is_file():
        with path.open("rb") as earlier:
            is_stale = ci.is_junit(earlier.read(256))
        if is_stale:
            path.resolve().unlink()
    try:
        yield
    except NntraceError as error:
        if not path.exists() and path.parent.is_dir():
            with replacing(output) as file:
                file.write(ci.junit_of_error(str(error)))
        raise


def tolerance_of(noise: str | float | None, threshold: str | float | None) -> Tolerance:
    return Tolerance(
        DEFAULT_THRESHOLD if threshold is None else parse_fraction(threshold, "threshold"),
        None if noise is None else parse_fraction(noise, "noise"),
    )


def with_settings(options: Options, file: BudgetFile) -> Options:
    """The budget file's settings, wherever the caller gave none."""
    stated: Options = {"warmup": file.warmup, "inference_marker": file.inference_marker, "rules": file.rules}
    return stated | {key: value for key, value in options.items() if value is not None}  # type: ignore[return-value]


def diff(
    base: Traces,
    new: Traces,
    *,
    noise: str | float | None = None,
    threshold: str | float | None = None,
    **options: Unpack[Options],
) -> Diff:
    """What changed. Each side is a trace, a folder or glob of repeats, a baseline, or a list of these."""
    tolerance = tolerance_of(noise, threshold)
    return Diff(**vars(compare(read_side(base, options).samples, read_side(new, options).samples, tolerance)))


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
    options = with_settings(options, file)
    tolerance = file.tolerance if noise is None else replace(file.tolerance, noise=parse_fraction(noise, "noise"))
    sides = [read_side(each, options) for each in (traces, baseline) if each is not None]
    checked = check_budgets(file.budgets, sides[0].samples, sides[1].samples if sides[1:] else [], tolerance)
    rules = [path] if (path := options.get("rules")) else []
    return Check(**vars(checked), inputs=[file.path, *rules, *(path for side in sides for path in side.inputs)])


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
    side = read_side(traces, options)
    for sample in side.samples:
        if not sample.models and not sample.counters:
            raise NntraceError(f"{sample.source}: there is nothing to save. {NO_INFERENCES}")
    refuse_to_overwrite(output, side.inputs)
    refuse_to_replace_a_trace(output)
    with replacing(output, side.inputs) as file:
        file.write(encode_baseline(side.samples))
    return diagnostics_frame(merged_diagnostics(side.samples))


def suggest_budget(traces: Traces, output: PathLike | None = None, **options: Unpack[Options]) -> str:
    """A first budget file that these traces pass. It is returned, and written to `output`, which must be new."""
    if output is not None and Path(output).is_file() and Path(output).stat().st_size:
        raise NntraceError(f"{output}: it exists, and may hold your own limits. Delete it, or choose another name.")
    side = read_side(traces, options)
    settings: dict[str, int | str] = {"warmup": options.get("warmup") or 0}
    if marker := options.get("inference_marker"):
        settings["inference_marker"] = marker
    if rules := options.get("rules"):
        settings["rules"] = Path(os.path.relpath(rules, Path(output or "").parent)).as_posix()
    text = propose_budgets(side.samples, settings, options.get("model"))
    if output is not None:
        with replacing(output, side.inputs) as file:
            file.write(text.encode())
    return text
