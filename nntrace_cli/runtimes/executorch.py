"""ExecuTorch. Its events name no method, and an operator only by its kernel and its place in the program."""

import re
from collections import Counter

import numpy as np

from nntrace_cli.columns.arrays import Ints, bools, ints, min_by, sum_by
from nntrace_cli.columns.sorting import group_codes, order_by
from nntrace_cli.columns.trees import nearest_above, outermost
from nntrace_cli.model.diagnostics import Note
from nntrace_cli.model.timeline import Kind, Timeline
from nntrace_cli.model.vocabulary import Layer, Operator, Phase
from nntrace_cli.runtimes.draft import Draft, Label, Runtime
from nntrace_cli.runtimes.unnamed_models import kind_weights, numbered_models

_CATEGORY, _XNNPACK_CATEGORY = "executorch", "executorch.xnnpack"
_INSTRUCTION_ARG, _CALLEE_ARG = "et_instruction", "et_callee"
_LOAD, _EXECUTE = "Program::load_method", "Method::execute"
_OPERATOR_CALL, _DELEGATE_CALL, _JUMP = "OPERATOR_CALL", "DELEGATE_CALL", "JF_CALL"
_PORTABLE, _XNNPACK, _OTHER_DELEGATE = "portable", "xnnpack", "delegate"
_PLACE = re.compile(r"([0-9]{1,9}):([0-9]{1,9})(?::([0-9]{1,9}))?")
_METHOD_LEVEL = {
    **dict.fromkeys((_LOAD, "Method::init"), Label(Layer.RUNTIME, Phase.INITIALIZATION)),
    **dict.fromkeys((_EXECUTE, "Method::step"), Label(Layer.RUNTIME, Phase.EXECUTION)),
}


class ExecutorchNote(Note):
    METHODS_ALIKE = (
        "warning",
        "More methods were loaded than can be told apart. Those that run the same operators count as one model.",
        "If they all ran, record each in a file of its own.",
    )


def _operator(kind: Kind) -> Operator | None:
    """Without its number."""
    callee = kind.arg(_CALLEE_ARG)
    if kind.category == _XNNPACK_CATEGORY:
        return Operator(kind.name, kind.name.partition(" (")[0], _XNNPACK)
    if kind.category == _CATEGORY and kind.name == _DELEGATE_CALL:
        return Operator(kind.name, kind.name, callee or _OTHER_DELEGATE)
    if kind.category == _CATEGORY and kind.name == _OPERATOR_CALL:
        op_type = callee.partition(".")[0] or kind.name
        return Operator(op_type, op_type, _PORTABLE)
    return None


def _label_of(kind: Kind) -> Label | None:
    if operator := _operator(kind):
        return Label(Layer.DRIVER if operator.backend == _OTHER_DELEGATE else Layer.CPU, Phase.COMPUTATION)
    return _METHOD_LEVEL.get(kind.name) if kind.category == _CATEGORY else None


def _place(kind: Kind) -> tuple[int, int]:
    """Its instruction's position in the program, or -1; and its own among its namesakes there."""
    place = _PLACE.fullmatch(kind.arg(_INSTRUCTION_ARG))
    return (int(place[1]) << 32 | int(place[2]), int(place[3] or 0)) if place else (-1, 0)


def _annotate(draft: Draft) -> None:
    timeline = draft.timeline
    draft.classify_kinds(_label_of)
    is_execute = timeline.where(lambda kind: kind[:2] == (_EXECUTE, _CATEGORY))
    executes = outermost(timeline.parent, is_execute)
    places, in_partition = map(ints, zip(*map(_place, timeline.kinds), strict=True))
    rows = np.flatnonzero(timeline.of_kinds((places >= 0) | bools(map(_operator, timeline.kinds))))
    holder = nearest_above(timeline.parent, is_execute, rows)
    inference = np.where(holder >= 0, np.searchsorted(executes, holder, "right") - 1, -1)

    held = inference >= 0
    model = _methods(timeline, places, timeline.kind[rows[held]], inference[held], len(executes))
    count = int(model.max(initial=0)) + 1
    namings = numbered_models(count, f"ExecuTorch's {_EXECUTE}")
    draft.inferences, draft.marks_every_inference = draft.spans(executes, namings, model), True
    _number_operators(draft, order_by(places, in_partition).argsort(), rows, np.append(model, [-1])[inference])
    loads = np.count_nonzero(timeline.where(lambda kind: kind.name == _LOAD))
    draft.diagnostics.add(ExecutorchNote.METHODS_ALIKE, loads - count)


def _methods(timeline: Timeline, places: Ints, kind: Ints, inference: Ints, count: int) -> Ints:
    """Of each inference. A method always runs alike up to its first jump, and an instruction never changes."""
    once = group_codes(inference, kind)[1]  # a loop repeats its instructions
    kind, inference = kind[once], inference[once]
    weight = kind_weights(timeline)
    is_jump = bools(each.name == _JUMP for each in timeline.kinds)[kind]
    first_jump = min_by(inference[is_jump], places[kind[is_jump]], count)
    instruction, first = group_codes(inference, places[kind])
    content, inference, place = sum_by(instruction, weight[kind], len(first)), inference[first], places[kind[first]]

    opening = sum_by(inference, content * (place <= first_jump[inference]), count)
    slot = group_codes(opening[inference], place)[0]
    is_disputed = np.bincount(slot[group_codes(slot, content)[1]])[slot] > 1
    return group_codes(opening, sum_by(inference, content * is_disputed, count))[0]


def _number_operators(draft: Draft, rank_of_kind: Ints, rows: Ints, model: Ints) -> None:
    """By order among a method's namesakes, which outlasts a shift of instruction ids or a new partition."""
    every, kind = draft.timeline.kinds, draft.timeline.kind[rows]
    code, first = group_codes(model, kind)
    numbered, seen = np.full(len(first), -1), Counter[tuple[int, str]]()
    for group in order_by(rank_of_kind[kind[first]]).tolist():
        if operator := _operator(every[kind[first[group]]]):
            seen[key := (model[first[group]], operator.name)] += 1
            numbered[group] = draft.operators[operator._replace(name=f"{operator.name} #{seen[key]}")]
    draft.operator[rows] = numbered[code]


RUNTIME = Runtime(
    "executorch",
    lambda kind: kind.category == _CATEGORY,
    _annotate,
    args=(_INSTRUCTION_ARG, _CALLEE_ARG),
    backends=(_PORTABLE, _XNNPACK, _OTHER_DELEGATE),
    op_types=(_DELEGATE_CALL,),
    fall_back=_PORTABLE,
)
