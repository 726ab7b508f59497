"""Recording repeats, and comparing two builds as they are recorded."""

from pathlib import Path
from typing import Unpack

from nntrace_cli.analysis.budgets.spec import BudgetFile, read_budgets
from nntrace_cli.analysis.compare.noise import FEWEST_PAIRS, Tolerance
from nntrace_cli.analysis.compare.stopping import is_clear
from nntrace_cli.api.gating import tolerance_of, with_settings
from nntrace_cli.inputs.options import Options, read_options
from nntrace_cli.inputs.sides import read_sides
from nntrace_cli.model.profile import Profile
from nntrace_cli.render.views.check import Check
from nntrace_cli.render.views.diff import Diff
from nntrace_cli.render.views.run import Run
from nntrace_cli.runner.command import Command
from nntrace_cli.runner.rounds import Rounds
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.files import PathLike
from nntrace_cli.support.units import parse_quantity

_REPEATS, _MOST_PAIRS = 6, 24


def run(
    command: Command,
    output: PathLike,
    *,
    against: Command | None = None,
    repeat: int | None = None,
    threshold: str | float | None = None,
    budget: PathLike | None = None,
    timeout: str | float | None = None,
    **options: Unpack[Options],
) -> Run:
    """Run `command` as a new process for each repeat, with a path in place of `{trace}`.

    With `against`, the base's command, the two take turns until the verdict is clear or `repeat` pairs are done.
    """
    file = None if budget is None else read_budgets(budget)
    tolerance, progress = tolerance_of(file.noise if file else None, threshold), options.pop("progress", None)
    options = with_settings(options, file) if file else options
    read_options(options)  # a mistake should not cost a recording
    most = (_REPEATS if against is None else _MOST_PAIRS) if repeat is None else repeat
    if most < 1:
        raise NntraceError("repeat must be 1 or more.")
    if against is None and file and any(each.bound == "max_increase" for each in file.budgets):
        raise NntraceError(f"{file.path}: max_increase needs something to compare with. Give --against.")

    def read(files: list[Path]) -> list[Profile]:
        return read_sides(files, options=options, needs_spans=bool(file and file.needs_spans))[0].profiles

    commands = {"new": command} | ({} if against is None else {"base": against})
    rounds = Rounds(commands, Path(output), _seconds(timeout), read)
    while True:
        if progress:
            progress("Recording", rounds.count, most)
        rounds.record()
        if rounds.count == most or (against is not None and rounds.count >= FEWEST_PAIRS):
            result = _result(rounds, tolerance, file)
            if rounds.count == most or _is_settled(result, tolerance):
                return result


def _seconds(timeout: str | float | None) -> float | None:
    if timeout is None:
        return None
    value, unit = parse_quantity(timeout, "timeout")
    if unit == "percent" or value <= 0:
        raise NntraceError("timeout must be a time, such as 90s, or a number of seconds.")
    return value / 1e9 if unit == "ns" else value


def _result(rounds: Rounds, tolerance: Tolerance, file: BudgetFile | None) -> Run:
    base, new = rounds.profiles["base"], rounds.profiles["new"]
    diff = Diff(base, new, tolerance) if base else None
    return Run(
        rounds.folder, base + new, rounds.count, diff, Check(file.budgets, new, base, file.noise) if file else None
    )


def _is_settled(result: Run, tolerance: Tolerance) -> bool:
    if result.diff is None or (result.check and result.check.status == "inconclusive"):
        return False
    models = result.diff.changes.values()
    return all(is_clear(each, tolerance) for each in models if each.regressed or not result.regressed)
