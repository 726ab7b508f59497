"""What the user says about slices: `--inference-marker`, and a rules file for a runtime that nntrace does not know."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from nntrace_cli.columns.arrays import Ints, stack_rows
from nntrace_cli.columns.trees import outermost
from nntrace_cli.model.annotation import Naming, Spans
from nntrace_cli.model.diagnostics import TraceNote
from nntrace_cli.model.options import ReadOptions, Rule
from nntrace_cli.model.timeline import Kind
from nntrace_cli.model.vocabulary import LAYER_NAMES, PHASE_NAMES, Layer, Operator, Phase
from nntrace_cli.runtimes.draft import Draft, Label
from nntrace_cli.runtimes.linking import adopt_helpers
from nntrace_cli.runtimes.registry import stable_name
from nntrace_cli.runtimes.stages import stages_of_labels
from nntrace_cli.support.errors import NntraceError, TraceError
from nntrace_cli.support.files import PathLike
from nntrace_cli.support.patterns import matcher, suggestion
from nntrace_cli.support.settings import Tables, check_version, numbered, one_of, read_toml, validated

RULES_VERSION = 1
_CAPTURE = re.compile(r"\{(\d)\}")


class _RulesFile(msgspec.Struct):
    version: Any = 1
    rule: Tables = []


def read_rules(path: PathLike) -> tuple[Rule, ...]:
    file = validated(read_toml(path), _RulesFile, str(path))
    check_version(file.version, RULES_VERSION, str(path))
    return tuple(_rule(*each) for each in numbered(file.rule, "rule", str(path)))


def _rule(table: Any, place: str) -> Rule:
    """With its operator as a template, or None."""
    rule = validated(table, Rule, place)
    if not {"name", "category"} & set(map(str.lower, table)):
        raise NntraceError(f'{place}: it needs a pattern, such as name = "npu_op:*".')
    operator = bool(rule.op_type or rule.backend) if rule.operator is None else rule.operator
    if not (rule.layer or rule.phase or operator or rule.inference):
        raise NntraceError(f"{place}: it says nothing. Give a layer, phase, operator or backend, or inference = true.")
    for slot in _CAPTURE.findall(f"{operator} {rule.op_type} {rule.backend}"):
        if int(slot) > rule.name.count("*"):
            raise NntraceError(f"{place}: there is no * in name for {{{slot}}} to stand for.")
    return msgspec.structs.replace(
        rule,
        layer=rule.layer and one_of(rule.layer, LAYER_NAMES, "layer", place),
        phase=rule.phase and one_of(rule.phase, PHASE_NAMES, "phase", place),
        operator="{0}" if operator is True else operator or None,
    )


def _test_of(rule: Rule) -> Callable[[Kind], object]:
    name, category = matcher(rule.name), matcher(rule.category)
    return lambda kind: name(kind.name) and category(kind.category)


def _label(rule: Rule, kind: Kind) -> Label:
    layer, phase = Layer[rule.layer.upper()] if rule.layer else None, Phase[rule.phase.upper()] if rule.phase else None
    if not isinstance(rule.operator, str):
        return Label(layer, phase)
    captures = re.fullmatch(re.escape(rule.name).replace(r"\*", "(.*?)").replace(r"\?", "."), kind.name, re.DOTALL)
    name, op_type, backend = (
        _CAPTURE.sub(lambda slot: captures[int(slot[1])] if captures else "", template)
        for template in (rule.operator, rule.op_type, rule.backend)
    )
    if layer is None:
        layer = Layer.CPU if "cpu" in (backend.lower() or "cpu") else Layer.DRIVER
    operator = Operator(name, op_type, backend or LAYER_NAMES[layer])
    return Label(layer, Phase.COMPUTATION if phase is None else phase, operator)


def mark_users_inferences(draft: Draft, options: ReadOptions) -> None:
    """The markers, else the rules' inferences, take the place of every runtime's own."""
    timeline, markers = draft.timeline, options.inference_marker
    for rule in list(map(Rule, markers)) or [rule for rule in options.rules if rule.inference]:
        rows = outermost(timeline.parent, timeline.where(_test_of(rule)) & ~draft.is_summary)
        if markers and not len(rows):
            nearest = suggestion(rule.name, (kind.name for kind in timeline.kinds))
            raise TraceError(f"the inference marker {rule.name!r} matches no slice.{nearest or ' See --by name.'}")
        draft.inferences = stack_rows(draft.inferences, _named(draft, rows, rule.name))
    draft.inferences_are_the_users = len(draft.inferences.row) > 0


def _named(draft: Draft, rows: Ints, pattern: str) -> Spans:
    """Names that repeat are models. Names that mostly do not, such as `request 17`, are one model."""
    basis = f"slices named {pattern!r}"
    spans = draft.spans_by_kind(rows, lambda kind: Naming(stable_name(kind.name), basis))
    names = {each.name for each in set(spans.naming)}
    repeats = len(names - stages_of_labels(names).keys()) <= max(len(rows) // 2, 1)
    return spans if repeats else draft.spans(rows, Naming(pattern, basis))


def apply_rules(rules: Sequence[Rule], draft: Draft) -> None:
    """The first rule that matches a slice labels it."""
    tests = [(rule, _test_of(rule)) for rule in rules]
    labelling = [(rule, test) for rule, test in tests if rule.layer or rule.phase or rule.operator]
    draft.classify_kinds(lambda kind: next((_label(rule, kind) for rule, test in labelling if test(kind)), None))
    draft.diagnostics.add(TraceNote.UNUSED_RULE, sum(not any(map(test, draft.timeline.kinds)) for _, test in tests))
    adopt_helpers(draft, any_process=True)
