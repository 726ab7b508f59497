"""The budget file. Anything that it does not understand is an error, so that no limit is silently skipped."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

from nntrace_cli.analysis.compare.noise import DEFAULT_THRESHOLD, Tolerance
from nntrace_cli.model.vocabulary import LAYER_NAMES, PHASE_NAMES
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.files import PathLike
from nntrace_cli.support.patterns import matcher
from nntrace_cli.support.settings import check_version, checked_table, list_of_tables, one_of, read_toml, text_value
from nntrace_cli.support.units import Quantity, parse_fraction, parse_quantity

VERSION = 1
Bound: TypeAlias = Literal["max", "min", "max_increase"]

OPERATOR_SELECTORS = ("operator", "op_type", "backend")
_SELECTORS = ("model", "layer", "phase", "name", *OPERATOR_SELECTORS, "counter")
_BOUNDS: tuple[Bound, ...] = ("max", "min", "max_increase")
_STATS = ("min", "avg", "max", "total", "count", "first", "last", "p50", "p90", "p99")
_STAT_SYNONYMS = {"median": "p50", "mean": "avg", "sum": "total"}
_PERCENTILE = re.compile(r"p(100|[0-9]{1,2}(\.[0-9]+)?)")


@dataclass(frozen=True)
class Budget:
    """One limit."""

    title: str
    selectors: dict[str, str]
    stat: str
    bound: Bound
    limit: Quantity

    @property
    def parts(self) -> dict[str, str]:
        """The selectors that choose within an inference."""
        return {key: value for key, value in self.selectors.items() if key != "model"}


@dataclass(frozen=True)
class BudgetFile:
    path: Path
    budgets: list[Budget]
    warmup: int | None
    tolerance: Tolerance
    inference_marker: str | None
    rules: Path | None


def read_budgets(path: PathLike | None) -> BudgetFile:
    """Without a path, nntrace.toml, else `[tool.nntrace]` in pyproject.toml, in the current folder."""
    if path is None:
        path = next((each for each in ("nntrace.toml", "pyproject.toml") if Path(each).is_file()), None)
    if path is None:
        raise NntraceError(
            "there is no nntrace.toml or pyproject.toml here. Give --budget FILE; 'nntrace budget' writes one."
        )
    document, place = read_toml(path), str(path)
    if Path(path).name == "pyproject.toml" or ("tool" in document and "budget" not in document):
        if not isinstance(tools := document.get("tool"), dict) or "nntrace" not in tools:
            raise NntraceError(f"{place}: it has no [tool.nntrace]. Give --budget FILE; 'nntrace budget' writes one.")
        document = tools["nntrace"]
    keys = checked_table(document, ("version", "warmup", "noise", "inference_marker", "rules", "budget"), place)
    check_version(keys, VERSION, place)
    warmup = keys.get("warmup")
    if warmup is not None and not (str(warmup).isdecimal() and len(str(warmup)) < 18):
        raise NntraceError(f"{place}: warmup must be a whole number of inferences, not {warmup!r}.")
    tables = list_of_tables(keys, "budget", place)
    rules = text_value(keys, "rules", place)
    return BudgetFile(
        Path(path),
        [budget for number, table in enumerate(tables, 1) for budget in _budgets(table, f"{place}: budget {number}")],
        None if warmup is None else int(warmup),
        Tolerance(
            DEFAULT_THRESHOLD, parse_fraction(str(keys["noise"]), f"{place}: noise") if "noise" in keys else None
        ),
        text_value(keys, "inference_marker", place),
        Path(path).parent / rules if rules else None,
    )


def _budgets(table: object, place: str) -> list[Budget]:
    keys = checked_table(table, ("title", "stat", *_BOUNDS, *_SELECTORS), place)
    selectors = {key: value for key in _SELECTORS if (value := text_value(keys, key, place))}
    for key, names in (("layer", LAYER_NAMES), ("phase", PHASE_NAMES)):
        if key in selectors:
            selectors[key] = selectors[key].strip().lower()
            if not any(map(matcher(selectors[key]), names)):
                one_of(selectors[key], names, key, place)
    if "counter" in selectors and len(selectors) > 1:
        raise NntraceError(f"{place}: a counter belongs to the whole trace, so it takes no other selector.")
    if "name" in selectors and selectors.keys() & set(OPERATOR_SELECTORS):
        raise NntraceError(f"{place}: name selects slices, and cannot be combined with operator, op_type or backend.")
    stat = (text_value(keys, "stat", place) or "p50").strip().lower()
    stat = _STAT_SYNONYMS.get(stat, stat)
    if not _PERCENTILE.fullmatch(stat):
        one_of(stat, _STATS, "stat", place)
    if not keys.keys() & set(_BOUNDS):
        raise NntraceError(f'{place}: it sets no limit. Add max = "12ms", min or max_increase.')

    subject = " ".join(f"{key}={value}" for key, value in selectors.items())
    if selectors.keys() <= {"model"}:
        subject = f"{subject} {'inference' if stat == 'count' else 'latency'}".strip()
    title = text_value(keys, "title", place)
    return [
        Budget(
            title or f"{subject} {stat}{' increase' * (bound == 'max_increase')}",
            selectors,
            stat,
            bound,
            _limit(keys, bound, selectors, stat, place),
        )
        for bound in _BOUNDS
        if bound in keys
    ]


def _limit(keys: dict[str, Any], bound: Bound, selectors: dict[str, str], stat: str, place: str) -> Quantity:
    limit, place = parse_quantity(keys[bound], f"{place}: {bound}"), f"{place}: {bound} = {keys[bound]!r}"
    is_number = stat == "count" or "counter" in selectors
    if limit.value < 0 and bound != "max_increase" and "counter" not in selectors:
        raise NntraceError(f"{place} is negative.")
    if limit.unit == "number" and not is_number:
        if limit.value:
            raise NntraceError(f'{place} has no unit. Write a time such as "{keys[bound]}ms", or a percentage.')
        return Quantity(0, "ns")
    if limit.unit == "ns" and stat == "count":
        raise NntraceError(f"{place} is a time, but the stat is a count.")
    if limit.unit == "percent" and bound != "max_increase" and (is_number or selectors.keys() <= {"model"}):
        raise NntraceError(
            f"{place} is a share, which needs a part of an inference to select. For a rise, use max_increase."
        )
    return limit
