"""What a budget's selectors choose in one model of one trace."""

import difflib
from collections.abc import Callable
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from nntrace_cli.analysis.budgets.known_names import could_mean
from nntrace_cli.analysis.budgets.spec import OPERATOR_SELECTORS, Budget
from nntrace_cli.analysis.compare.samples import Cell, ModelSample, Named, Sample
from nntrace_cli.attribute.calls import Node
from nntrace_cli.columns.arrays import Ints, bools
from nntrace_cli.model.vocabulary import PHASE_NAMES, SUBPHASES
from nntrace_cli.support.patterns import matcher, stable_name, suggestion
from nntrace_cli.support.units import listing

_SUBPHASES = [PHASE_NAMES[phase] for phase in SUBPHASES]
_LOOKS_MISSPELT = 0.9


class Selection(NamedTuple):
    amounts: Ints  # for each inference: nanoseconds, or slices if the stat is a count
    operators: set[str]  # the titles of those that it holds
    cells: set[str]  # as "layer/phase"


def _key_test(selectors: dict[str, str]) -> Callable[[Any], bool]:
    """A test of a cell, a node or a named slice."""
    tests = {key: matcher(pattern, ignore_case=key in ("op_type", "backend")) for key, pattern in selectors.items()}
    any_cpu = means_any_cpu(selectors)

    def passes(key: str, part: Any) -> object:
        if key == "phase":  # execution includes its subphases, as in the tables
            return tests[key](part.phase) or (part.phase in _SUBPHASES and selectors[key] == "execution")
        if key == "operator":
            return tests[key](part.name) or tests[key](part.title)
        if key == "backend" and any_cpu:
            return part.is_cpu_work
        return tests[key](getattr(part, key))

    return lambda part: all(passes(key, part) for key in selectors)


def means_any_cpu(selectors: dict[str, str]) -> bool:
    return selectors.get("backend", "").strip().lower() == "cpu"


def select(budget: Budget, model: ModelSample) -> Selection | None:
    """None if it matches nothing."""
    selectors, count, counts = budget.parts, len(model.latency), budget.stat == "count"
    cells, nodes = model.cell_time.keys, model.operator_time.keys
    if not selectors:
        return Selection(
            np.ones(count, np.int64) if counts else model.latency,
            {node.title for node in nodes},
            set(map("/".join, cells)),
        )
    if means_any_cpu(selectors) and not selectors.keys() & {"operator", "op_type"} and _has_unnamed_cpu_work(model):
        selectors = {key: value for key, value in selectors.items() if key != "backend"} | {"layer": "cpu"}
    test = _key_test(selectors)

    if selectors.keys() & set(OPERATOR_SELECTORS):
        chosen = bools(map(test, nodes))
        ledger = model.operator_calls if counts else model.operator_time
        titles = {node.title for node, kept in zip(nodes, chosen, strict=True) if kept}
        return Selection(ledger.per_inference(chosen, count), titles, set()) if titles else None
    if "name" in selectors or counts:
        slices, stacks = model.coverage()
        chosen = bools(map(test, slices.keys))
        if not chosen.any():
            return None
        wanted = set(np.flatnonzero(chosen).tolist())
        holds_one = bools(not wanted.isdisjoint(stack) for stack in stacks.keys)
        amounts = slices.per_inference(chosen, count) if counts else stacks.per_inference(holds_one, count)
        # What encloses the chosen slices is also open without them.
        together = wanted.union(*compress(stacks.keys, holds_one))
        elsewhere = set[int]().union(*compress(stacks.keys, ~holds_one))
        inside = [slices.keys[name] for name in together - elsewhere]
        return Selection(amounts, _operators_named(nodes, inside), {f"{each.layer}/{each.phase}" for each in inside})
    chosen = bools(map(test, cells))
    if not chosen.any():
        return None
    titles = {node.title for node in nodes if test(node)}
    return Selection(
        model.cell_time.per_inference(chosen, count), titles, {"/".join(cell) for cell in filter(test, cells)}
    )


def _has_unnamed_cpu_work(model: ModelSample) -> bool:
    """NNAPI's fall-back shows in the CPU layer, but has no operators."""
    with_operators = {Cell(node.layer, node.phase) for node in model.operator_time.keys}
    return any(cell.layer == "cpu" and cell not in with_operators for cell in model.cell_time.keys)


def _operators_named(nodes: list[Node], slices: list[Named]) -> set[str]:
    names = {each.name for each in slices}
    # A runtime may add a few words to a node's name to make its slice's.
    stems = {name.rsplit("_", words)[0] for name in names for words in range(3)}
    return {node.title for node in nodes if node.name in stems or node.op_type in names}


def outside_inferences(budget: Budget, sample: Sample) -> float | None:
    """For a layer or phase that no inference holds, such as compilation: its time in a run."""
    if not budget.parts or budget.parts.keys() - {"layer", "phase"}:
        return None
    times = [time for cell, time in sample.outside_inferences.items() if _key_test(budget.parts)(cell)]
    return sum(times) if times else None


def may_match_nothing(budget: Budget, sample: Sample) -> bool:
    """A count limit may, if it names a real backend or type, and the trace would show it."""
    if budget.stat != "count" or not budget.parts or budget.parts.keys() - {"backend", "op_type"}:
        return False
    nodes = [node for model in sample.models for node in model.operator_time.keys]
    shows_devices = any(cell.layer == "driver" for model in sample.models for cell in model.cell_time.keys)
    if not nodes:
        return shows_devices and list(budget.parts) == ["backend"] and means_any_cpu(budget.parts)
    for key, pattern in budget.parts.items():
        present = {getattr(node, key).lower() for node in nodes}
        if any(map(matcher(pattern, ignore_case=True), present)):
            continue
        is_near_miss = pattern.startswith("aten::") and difflib.get_close_matches(pattern, present, 1, _LOOKS_MISSPELT)
        if is_near_miss or not any(present) or not could_mean(key, pattern):
            return False
    return True


def why_nothing(budget: Budget, sample: Sample) -> str:
    """The selector that is at fault, with the nearest name."""
    nodes = [node for model in sample.models for node in model.operator_time.keys]
    cells = [*(cell for model in sample.models for cell in model.cell_time.keys), *sample.outside_inferences]
    for key, pattern in budget.parts.items():
        if key == "name":
            names = sample.names()
            if any(map(matcher(pattern), names)):
                if len(budget.parts) > 1:
                    continue
                return f"the slices named {pattern!r} are all outside inferences. To limit set-up, select its phase."
            return f"no slice is named {pattern!r}.{suggestion(pattern, map(stable_name, names))}"
        if key in ("layer", "phase"):
            if not any(map(_key_test({key: pattern}), cells)):
                recorded = listing(sorted({getattr(cell, key) for cell in cells}), 9)
                return f"this trace does not record the {key} {pattern!r}. It has {recorded}."
        elif not nodes:
            return f"this trace has no operators, so {key} matches nothing. Select a layer or a name."
        elif not any(map(_key_test({key: pattern}), nodes)):
            known = sorted({node.name if key == "operator" else getattr(node, key) for node in nodes} - {""})
            hint = suggestion(pattern, known) or f" It has {listing(known, 5) or 'none'}."
            return f"no {key} matches {pattern!r}.{hint}"
    return "nothing in an inference matches all of its selectors."
