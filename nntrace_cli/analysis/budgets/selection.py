"""What a budget's selectors choose in one model of one trace."""

import re
from collections.abc import Callable, Iterable
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from nntrace_cli.analysis.budgets.spec import OPERATOR_SELECTORS, Budget
from nntrace_cli.analysis.operator_groups import module_test
from nntrace_cli.columns.arrays import Bools, Ints, bools, sum_by, take_rows
from nntrace_cli.columns.intervals import covered, overlap
from nntrace_cli.model.profile import Profile
from nntrace_cli.model.vocabulary import Cell, Operator
from nntrace_cli.runtimes.registry import could_mean, stable_name
from nntrace_cli.support.patterns import matcher, suggestion
from nntrace_cli.support.text import listing


class Selection(NamedTuple):
    time: Ints  # in each inference
    calls: Ints
    parts: set[tuple[str, str]]  # the kind and title of the operators and cells that it holds
    is_on_a_device: bool = False


def part_test(selectors: dict[str, str]) -> Callable[[Any], bool]:
    """A test of a cell, an operator or a slice's name."""
    tests: dict[str, Callable[[str], object]] = {
        key: matcher(pattern, ignore_case=key in ("op_type", "backend")) for key, pattern in selectors.items()
    }

    if "module" in selectors:
        tests["module"] = module_test(selectors["module"])

    def passes(key: str, part: Any) -> object:
        if key == "phase":  # execution includes its subphases, as in the tables
            return tests[key](part.phase) or tests[key](Cell(part.layer, part.phase).main_phase)
        if key == "operator":
            return tests[key](part.name) or tests[key](part.title)
        if key == "backend" and _means_any_cpu(selectors):
            return part.is_cpu_work
        return tests[key](getattr(part, key))

    return lambda part: all(passes(key, part) for key in selectors)


def _means_any_cpu(selectors: dict[str, str]) -> bool:
    return selectors.get("backend", "").strip().lower() == "cpu"


def select(budget: Budget, profile: Profile) -> Selection | None:
    """None if it matches nothing."""
    selectors, latency = budget.parts, profile.inferences.latency
    if not selectors and budget.figure == "calls":
        return _operators(profile, np.ones(len(profile.operators), np.bool_))
    if not selectors:
        return Selection(latency, np.ones_like(latency), _titles(profile.operators, profile.cells))
    if (
        _means_any_cpu(selectors)
        and not selectors.keys() & {"operator", "op_type", "module"}
        and has_unnamed_cpu_work(profile)
    ):
        selectors = {key: value for key, value in selectors.items() if key != "backend"} | {"layer": "cpu"}
    test = part_test(selectors)
    if list(selectors) == ["module"]:
        return _modules(profile, _with_kernels(profile, test), module_test(selectors["module"]))
    if selectors.keys() & set(OPERATOR_SELECTORS):
        return _with_kernels(profile, test)
    if "name" in selectors:
        return _slices(profile, bools(map(test, profile.names)))
    if not (cells := list(filter(test, profile.cells))):
        return None
    spans = take_rows(profile.spans, bools(map(test, profile.names))[profile.spans.name])
    calls = sum_by(spans.inference, spans.slices, len(latency))
    return _selection(profile.cell_time(test), calls, filter(test, profile.operators), cells)


def _selection(time: Ints, calls: Ints, operators: Iterable[Operator], cells: Iterable[Cell] = ()) -> Selection:
    operators, cells = list(operators), list(cells)
    is_on_a_device = any(each.layer == "driver" for each in cells) or any(
        each.layer in ("driver", "runtime") for each in operators
    )
    return Selection(time, calls, _titles(operators, cells), is_on_a_device)


def _titles(operators: Iterable[Operator], cells: Iterable[Cell]) -> set[tuple[str, str]]:
    return {("operator", each.title) for each in operators} | {("cell", " ".join(each)) for each in cells}


def has_unnamed_cpu_work(profile: Profile) -> bool:
    """Some runtimes show a fall-back in the CPU layer, but mark no operators."""
    with_operators = {operator.cell for operator in profile.operators}
    return any(cell.layer == "cpu" and cell not in with_operators for cell in profile.cells)


def _operators(profile: Profile, chosen: Bools) -> Selection | None:
    if not chosen.any():
        return None
    calls, count = take_rows(profile.calls, chosen[profile.calls.operator]), len(profile.counted)
    time, called = (sum_by(calls.inference, column, count) for column in (calls.self_time, calls.calls))
    return _selection(time, called, compress(profile.operators, chosen))


def _with_kernels(profile: Profile, test: Callable[[Any], bool]) -> Selection | None:
    """An operator takes the kernels that it launched. They add to its time, but not to its calls."""

    def is_launched(kernel: Operator) -> bool:
        return any(test(kernel._replace(name=name, op_type=op_type)) for name, op_type in kernel.launched_by)

    chosen = bools(test(each) or is_launched(each) for each in profile.operators)
    on_the_host = chosen & bools(not each.launched_by for each in profile.operators)
    selection = _operators(profile, chosen)
    if selection and (chosen != on_the_host).any() and (calling := _operators(profile, on_the_host)):
        return selection._replace(calls=calling.calls)
    return selection


def _modules(profile: Profile, operators: Selection | None, test: Callable[[str], bool]) -> Selection | None:
    """Their operators, and their own time between those."""
    own = take_rows(profile.module_time, bools(map(test, profile.modules))[profile.module_time.part])
    time = sum_by(own.inference, own.amount, len(profile.counted))
    if operators is None:
        return Selection(time, 0 * time, set()) if time.any() else None
    return operators._replace(time=operators.time + time)


def _slices(profile: Profile, chosen: Bools) -> Selection | None:
    if not chosen.any():
        return None
    every, count = profile.spans, len(profile.counted)
    spans = take_rows(every, chosen[every.name])
    cover = spans.inference, spans.start, spans.end
    outside = every.end - every.start - overlap(every.inference, every.start, every.end, *cover)
    inside = list(compress(profile.names, sum_by(every.name, outside, len(chosen)) == 0))
    # A slice's name is that of its operator or its type, perhaps with a suffix.
    stems = {each.name[: end.start()] for each in inside for end in re.finditer(r"_|$", each.name)}
    operators = (each for each in profile.operators if each.name in stems or each.op_type in stems)
    cells = (Cell(each.layer, each.phase) for each in inside)
    return _selection(covered(*cover, count), sum_by(spans.inference, spans.slices, count), operators, cells)


def may_match_nothing(budget: Budget, profiles: list[Profile]) -> bool:
    """A count limit may, if it names a real backend or type, and these models would show it."""
    if not budget.counts or not budget.parts or budget.parts.keys() - {"backend", "op_type"}:
        return False
    operators = [operator for profile in profiles for operator in profile.operators]
    if not operators:
        shows_devices = any(cell.layer == "driver" for profile in profiles for cell in profile.cells)
        return shows_devices and list(budget.parts) == ["backend"] and _means_any_cpu(budget.parts)
    runtimes = {name for profile in profiles for name in profile.runtimes}
    for key, pattern in budget.parts.items():
        present = {getattr(operator, key).lower() for operator in operators}
        is_present = any(map(matcher(pattern, ignore_case=True), present))
        if not is_present and not (any(present) and could_mean(key, pattern, present, runtimes)):
            return False
    return True


def unplaced_share(profile: Profile) -> float:
    """Of the counted inferences' time, what lies in no operator and no known layer."""
    if profile.lists_no_inferences:
        times = [(each.operator.layer, each.time_ns) for each in profile.averages[0].operators]
        return sum(ns for layer, ns in times if layer == "other") / max(sum(ns for _, ns in times), 1)
    unplaced = profile.cell_time(lambda cell: cell.layer == "other")[profile.counted].sum()
    return float(unplaced / max(profile.inferences.latency[profile.counted].sum(), 1))


def is_blind(budget: Budget, profiles: list[Profile]) -> bool:
    """Whether these models of one trace record nothing of the kind that the budget selects."""
    of_operators = budget.parts.keys() & set(OPERATOR_SELECTORS) or (budget.figure == "calls" and not budget.parts)
    if of_operators and not any(profile.operators for profile in profiles):
        return not may_match_nothing(budget, profiles) and not any(select(budget, profile) for profile in profiles)
    cells = (cell for profile in profiles for cell in (*profile.cells, *profile.outside_inferences))
    return "layer" in budget.parts and not any(map(part_test({"layer": budget.parts["layer"]}), cells))


def why_nothing(budget: Budget, profiles: list[Profile]) -> str:
    """The selector that is at fault, with the nearest name."""
    operators = [operator for profile in profiles for operator in profile.operators]
    cells = [cell for profile in profiles for cell in (*profile.cells, *profile.outside_inferences)]
    for key, pattern in budget.parts.items():
        test = part_test({key: pattern})
        if key == "name":
            names = [name for profile in profiles for name in profile.names]
            if not any(map(test, names)):
                hint = suggestion(pattern, (stable_name(each.name) for each in names))
                return f"no slice in an inference is named {pattern!r}.{hint} To limit set-up, select its phase."
        elif key in ("layer", "phase"):
            if not any(map(test, cells)):
                recorded = listing(sorted({getattr(cell, key) for cell in cells}), 9)
                return f"this trace does not record the {key} {pattern!r}. It has {recorded}."
        elif not operators:
            return f"this trace has no operators, so {key} matches nothing. Select a layer or a name."
        elif not any(map(test, operators)):
            known = sorted({each.name if key == "operator" else getattr(each, key) for each in operators} - {""})
            hint = (key != "backend" and suggestion(pattern, known)) or f" It has {listing(known, 5) or 'none'}."
            return f"no {key} matches {pattern!r}.{hint}"
    if not budget.parts:
        return "this trace has no operators whose calls could be counted. Select a layer or a name."
    return "nothing in a counted inference matches all of its selectors."
