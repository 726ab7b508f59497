"""Which tensors of an ONNX graph are its inputs: those that are no weights, and that no earlier node gave."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

from nntrace_cli.model.annotation import OperatorCall
from nntrace_cli.model.shapes import Tensor

_MOST_SEARCHED = 10  # inputs of one node
_BITS = {"float": 32, "double": 64, "bool": 8}  # other types end in their width


def model_inputs(calls: list[OperatorCall]) -> Iterator[tuple[int, int]]:
    given: set[Tensor] = set()
    records_outputs = any(call.outputs for call in calls)
    for position, call in enumerate(calls):
        if not given.issuperset(call.inputs):
            slots = [slot for slot in _activations(call) if call.inputs[slot] not in given]
            yield from ((position, slot) for slot in slots)
            if slots and not records_outputs:
                return
        if call.kind.arg("op_name") == "NonMaxSuppression":
            return
        given.update(call.outputs)


def _activations(call: OperatorCall) -> Sequence[int]:
    """The profile says only how many bytes the weights have in all. They tend to come last."""
    slots, stated = range(len(call.inputs)), call.kind.arg("parameter_size")
    if stated == "0":
        return slots
    sizes = list(map(_bytes, call.inputs))
    for count in slots if stated and len(slots) <= _MOST_SEARCHED else ():
        for weights in combinations(reversed(slots), count + 1):
            if str(sum(sizes[slot] for slot in weights)) == stated:
                return [slot for slot in slots if slot not in weights]
    op_type = call.kind.arg("op_name")
    if op_type == "Gather":
        return slots[-1:]
    return slots[:1] if stated or any(word in op_type for word in ("Conv", "Gemm", "MatMul")) else slots


def _bytes(tensor: Tensor) -> int:
    width = re.search(r"\d{1,3}", tensor.dtype)
    return -(-tensor.size * (int(width[0]) if width else _BITS.get(tensor.dtype, 0)) // 8)
