"""What the user says about slices: `--inference-marker`, and a rules file for a runtime that nntrace does not know."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nntrace_cli.columns.arrays import Ints
from nntrace_cli.columns.trees import outermost
from nntrace_cli.model.diagnostics import TraceNote
from nntrace_cli.model.timeline import Kind
from nntrace_cli.model.vocabulary import LAYER_NAMES, PHASE_NAMES, Layer, Phase
from nntrace_cli.runtimes.labels import Label, Labels, Operator
from nntrace_cli.support.errors import NntraceError, TraceError
from nntrace_cli.support.files import PathLike
from nntrace_cli.support.patterns import matcher, stable_name, suggestion
from nntrace_cli.support.settings import check_version, checked_table, list_of_tables, one_of, read_toml, text_value

RULES_VERSION = 1
_KEYS = ("name", "category", "layer", "phase", "operator", "op_type", "backend", "inference")
_CAPTURE = re.compile(r"\{(\d)\}")


@dataclass(frozen=True)
class Rule:
    name: str
    category: str = "*"
    layer: Layer | None = None
    phase: Phase | None = None
    operator: str | None = None  # `{1}` is what the first `*` matched, and `{0}` the whole name
    op_type: str = ""
    backend: str = ""
    inference: bool = False

    def matches(self, kind: Kind) -> object:
        return self._tests[0](kind.name) and self._tests[1](kind.category)

    def label(self, kind: Kind) -> Label:
        if self.operator is None:
            return Label(self.layer, self.phase)
        found = self._captures.fullmatch(kind.name)
        parts = (self.operator, self.op_type, self.backend)
        operator = Operator(*(_CAPTURE.sub(lambda slot: found[int(slot[1])] if found else "", each) for each in parts))
        layer = self.layer
        if layer is None:
            layer = Layer.CPU if "cpu" in (operator.backend.lower() or "cpu") else Layer.DRIVER
        backend = operator.backend or LAYER_NAMES[layer]
        return Label(layer, Phase.COMPUTATION if self.phase is None else self.phase, operator._replace(backend=backend))

    @cached_property
    def _tests(self) -> tuple[Any, Any]:
        return matcher(self.name), matcher(self.category)

    @cached_property
    def _captures(self) -> re.Pattern[str]:
        return re.compile(re.escape(self.name).replace(r"\*", "(.*?)").replace(r"\?", "."), re.DOTALL)


def read_rules(path: PathLike) -> list[Rule]:
    document = checked_table(read_toml(path), ("version", "rule"), str(path))
    check_version(document, RULES_VERSION, str(path))
    tables = list_of_tables(document, "rule", str(path))
    return [_rule(table, f"{path}: rule {number}") for number, table in enumerate(tables, 1)]


def _rule(table: object, place: str) -> Rule:
    keys = checked_table(table, _KEYS, place)
    name, category, layer, phase, op_type, backend = (
        text_value(keys, key, place) for key in ("name", "category", "layer", "phase", "op_type", "backend")
    )
    if not name and not category:
        raise NntraceError(f'{place}: it needs a pattern, such as name = "npu_op:*".')
    if not isinstance(inference := keys.get("inference", False), bool):
        raise NntraceError(f"{place}: inference must be true or false, without quotes.")
    operator = keys.get("operator", bool(op_type or backend))
    operator = ("{0}" if operator else None) if isinstance(operator, bool) else text_value(keys, "operator", place)
    if not (layer or phase or operator or inference):
        raise NntraceError(f"{place}: it says nothing. Give a layer, phase, operator or backend, or inference = true.")
    for slot in _CAPTURE.findall(f"{operator} {op_type} {backend}"):
        if int(slot) > (name or "*").count("*"):
            raise NntraceError(f"{place}: there is no * in name for {{{slot}}} to stand for.")
    return Rule(
        name or "*",
        category or "*",
        Layer[one_of(layer, LAYER_NAMES, "layer", place).upper()] if layer else None,
        Phase[one_of(phase, PHASE_NAMES, "phase", place).upper()] if phase else None,
        operator,
        op_type or "",
        backend or "",
        inference,
    )


def mark_users_inferences(labels: Labels, marker: str | None, rules: list[Rule]) -> None:
    """The marker, else the rules' inferences, take the place of every runtime's own."""
    timeline = labels.timeline
    for rule in [Rule(marker)] if marker is not None else [rule for rule in rules if rule.inference]:
        rows = outermost(timeline.parent, timeline.where(rule.matches) & ~labels.is_summary)
        if marker is not None and not len(rows):
            nearest = suggestion(marker, (kind.name for kind in timeline.kinds))
            raise TraceError(f"the inference marker {marker!r} matches no slice.{nearest or ' See --by name.'}")
        labels.add_inferences(labels.spans(rows, _models(labels, rows, rule.name)), f"slices named {rule.name!r}")
    labels.inferences_are_the_users = len(labels.inferences.row) > 0


def _models(labels: Labels, rows: Ints, pattern: str) -> Ints:
    """Names that repeat are models. Names that mostly do not, such as `request 17`, are one model."""
    kinds, kind = np.unique(labels.timeline.kind[rows], return_inverse=True)
    names = [stable_name(labels.timeline.kinds[each].name) for each in kinds.tolist()]
    if len(set(names)) > max(len(rows) // 2, 1):
        names = [pattern] * len(names)
    return labels.names.of(names)[kind]


def apply_rules(labels: Labels, rules: list[Rule]) -> None:
    """The first rule that matches a slice labels it, whatever a runtime said."""
    kinds = labels.timeline.kinds
    labelling = [rule for rule in rules if (rule.layer, rule.phase, rule.operator) != (None, None, None)]
    labels.classify_kinds(lambda kind: next((rule.label(kind) for rule in labelling if rule.matches(kind)), None))
    labels.diagnostics.add(TraceNote.UNUSED_RULE, sum(not any(map(rule.matches, kinds)) for rule in rules))
