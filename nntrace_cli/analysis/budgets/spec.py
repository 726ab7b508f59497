"""The budget file. Anything that it does not understand is an error, so that no limit is silently skipped."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import msgspec

from nntrace_cli.model.vocabulary import LAYER_NAMES, PHASE_NAMES
from nntrace_cli.recorder.categories import STAGES
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.files import PathLike
from nntrace_cli.support.patterns import matcher
from nntrace_cli.support.settings import Count, Phrase, Tables, check_version, numbered, one_of, read_toml, validated
from nntrace_cli.support.units import Quantity, parse_fraction, parse_quantity, rate_text

BUDGET_VERSION = 1
type Bound = Literal["max", "min", "max_increase"]

OPERATOR_SELECTORS = ("operator", "op_type", "backend", "module")
MODEL_SELECTORS = ("model", "model_with", "stage")
_OF_INFERENCES = (*MODEL_SELECTORS, "shape")
_SELECTORS = (*_OF_INFERENCES, "layer", "phase", "name", *OPERATOR_SELECTORS, "counter")
_BOUNDS: tuple[Bound, ...] = ("max", "min", "max_increase")
_STATS = ("min", "avg", "max", "total", "count", "first", "last", "p50", "p90", "p99")
_STAT_SYNONYMS = {"median": "p50", "mean": "avg", "sum": "total"}
_PERCENTILE = re.compile(r"p(100|[0-9]{1,2}(\.[0-9]+)?)")


class _Settings(msgspec.Struct):
    version: Any = 1
    warmup: Count | None = None
    noise: Any = None
    inference_marker: Phrase | list[Phrase] | None = None
    rules: Phrase | None = None
    tick_rate: Any = None
    budget: Tables = []


_BudgetTable: Any = msgspec.defstruct(
    "_BudgetTable",
    [
        *((key, Phrase | None, None) for key in ("title", "stat", "figure", *_SELECTORS)),
        *((key, Any, None) for key in _BOUNDS),
    ],
)


@dataclass(frozen=True)
class Budget:
    """One limit."""

    title: str
    selectors: dict[str, str]
    stat: str
    bound: Bound
    limit: Quantity
    figure: str = "time"  # or "calls" or "uninterrupted"
    has_stat: bool = True  # of its own, and not the default

    def by_its_mean(self) -> Budget:
        by_mean = replace(self, stat="avg")
        return replace(by_mean, title=_title(by_mean) if self.title == _title(self) else self.title)

    @property
    def parts(self) -> dict[str, str]:
        """The selectors that choose within an inference."""
        return {key: value for key, value in self.selectors.items() if key not in _OF_INFERENCES}

    @property
    def counts(self) -> bool:
        return self.figure == "calls" or self.stat == "count"

    @property
    def holds_in_every_trace(self) -> bool:
        """Counts have no noise, and an extreme is a promise about every inference. Of the rest, the median holds."""
        return self.counts or self.stat in ("min", "max", "p0", "p100")

    @property
    def is_per_inference(self) -> bool:
        """A sum grows with the length of the recording, which is no change."""
        return self.bound == "max_increase" and self.stat in ("count", "total")

    @property
    def is_share(self) -> bool:
        return self.limit.unit == "percent" and self.bound != "max_increase"


@dataclass(frozen=True)
class BudgetFile:
    path: Path
    budgets: list[Budget]
    warmup: int | None
    noise: float | None
    inference_marker: str | list[str] | None
    rules: Path | None
    tick_rate: str | None

    @property
    def needs_spans(self) -> bool:
        return any("name" in each.parts or (each.counts and each.parts) for each in self.budgets)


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
    settings = validated(document, _Settings, place)
    check_version(settings.version, BUDGET_VERSION, place)
    return BudgetFile(
        Path(path),
        [budget for each in numbered(settings.budget, "budget", place) for budget in _budgets(*each)],
        settings.warmup,
        None if settings.noise is None else parse_fraction(str(settings.noise), f"{place}: noise"),
        settings.inference_marker,
        Path(path).parent / settings.rules if settings.rules else None,
        None if settings.tick_rate is None else rate_text(settings.tick_rate, f"{place}: tick_rate"),
    )


def _budgets(table: object, place: str) -> list[Budget]:
    keys = msgspec.structs.asdict(validated(table, _BudgetTable, place))
    selectors = _checked_selectors({key: keys[key] for key in _SELECTORS if keys[key]}, place)
    stat = (keys["stat"] or "p50").strip().lower()
    stat = _STAT_SYNONYMS.get(stat, stat)
    if not _PERCENTILE.fullmatch(stat):
        one_of(stat, _STATS, "stat", place)
    figure = one_of(keys["figure"] or "time", ("time", "calls", "uninterrupted"), "figure", place)
    if figure == "calls" and (stat == "count" or "counter" in selectors):
        raise NntraceError(f'{place}: figure = "calls" goes with neither a counter nor stat = "count". Try "max".')
    if figure == "uninterrupted" and (stat in ("count", "total", "first", "last") or "counter" in selectors):
        raise NntraceError(
            f'{place}: figure = "uninterrupted" goes with a percentile, "min", "avg" or "max", and no counter.'
        )
    budgets = []
    for bound in (bound for bound in _BOUNDS if keys[bound] is not None):
        budget = Budget(
            "", selectors, stat, bound, parse_quantity(keys[bound], f"{place}: {bound}"), figure, bool(keys["stat"])
        )
        limit = _checked_limit(budget, f"{place}: {bound} = {keys[bound]!r}")
        budgets.append(replace(budget, title=keys["title"] or _title(budget), limit=limit))
    if not budgets:
        raise NntraceError(f'{place}: it sets no limit. Add max = "12ms", min or max_increase.')
    return budgets


def _checked_selectors(selectors: dict[str, str], place: str) -> dict[str, str]:
    for key, names in (("layer", LAYER_NAMES), ("phase", PHASE_NAMES), ("stage", STAGES)):
        if key in selectors:
            selectors[key] = selectors[key].strip().lower()
            if not any(map(matcher(selectors[key]), names)):
                one_of(selectors[key], names, key, place)
    if "counter" in selectors and len(selectors) > 1:
        raise NntraceError(f"{place}: a counter belongs to the whole trace, so it takes no other selector.")
    if "name" in selectors and selectors.keys() & set(OPERATOR_SELECTORS):
        raise NntraceError(
            f"{place}: name selects slices, and cannot be combined with operator, op_type, backend or module."
        )
    return selectors


def _title(budget: Budget) -> str:
    words = [f"{key}={value}" for key, value in budget.selectors.items()]
    if budget.figure != "time":
        words.append(budget.figure)
    elif not budget.parts:
        words.append("inference" if budget.stat == "count" else "latency")
    return " ".join([*words, budget.stat]) + (" increase" if budget.bound == "max_increase" else "")


def _checked_limit(budget: Budget, place: str) -> Quantity:
    limit, is_counter = budget.limit, "counter" in budget.selectors
    is_number = budget.counts or is_counter
    if limit.value < 0 and budget.bound != "max_increase" and not is_counter:
        raise NntraceError(f"{place} is negative.")
    if limit.unit == "number" and not is_number:
        if limit.value:
            raise NntraceError(f'{place} has no unit. Write a time such as "{limit.value:g}ms", or a percentage.')
        return Quantity(0, "ns")
    if limit.unit == "ns" and budget.counts:
        raise NntraceError(f"{place} is a time, but the figure is a count.")
    if budget.figure == "uninterrupted" and (budget.is_share or budget.bound == "min"):
        raise NntraceError(f"{place}: uninterrupted time takes a time as its max, or a max_increase.")
    if budget.is_share and (is_number or not budget.parts):
        raise NntraceError(
            f"{place} is a share, which needs a part of an inference to select. For a rise, use max_increase."
        )
    return limit
