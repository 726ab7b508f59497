"""Which tensors show a model's inputs. PyTorch records neither outputs nor which tensors are weights."""

import re
from itertools import islice, takewhile

from nntrace_cli.model.annotation import OperatorCall
from nntrace_cli.model.shapes import Tensor

# Where an input enters a network, and in which slot.
_ENTRIES = {"aten::embedding": 1, "aten::embedding_bag": 1, "aten::convolution": 0}
_RESIZES = re.compile(r"aten::(\w*pad|upsample_)")
_DEPENDS_ON_DATA = re.compile(r"::(batched_)?nms|::nonzero|::_?unique|::masked_select")
_ONLY_A_VIEW = re.compile(
    r"aten::(slice|select|narrow|as_strided|view|reshape|expand|(un)?squeeze|t|detach_?|lift_fresh)"
)


def model_inputs(calls: list[OperatorCall]) -> list[tuple[int, int]]:
    entries: dict[object, tuple[int, int]] = {}
    for position, call in enumerate(takewhile(lambda call: not _DEPENDS_ON_DATA.search(call.kind.name), calls)):
        if len(call.inputs) > (slot := _ENTRIES.get(call.kind.name, len(call.inputs))):
            entries.setdefault(slot, (position, slot))
        elif _RESIZES.match(call.kind.name) and call.inputs and len(call.inputs[0].dims) >= 4:
            entries.setdefault(0, (position, 0))  # a model may pad or resize an image before its first convolution
        elif call.kind.name == "aten::cat" and _appends_to_a_cache(call.inputs):
            entries.setdefault("cache", (position, 0))
    computing = (at for at, call in enumerate(calls) if call.inputs and not _ONLY_A_VIEW.fullmatch(call.kind.name))
    return list(entries.values()) or [(position, 0) for position in islice(computing, 1)]


def _appends_to_a_cache(inputs: list[Tensor]) -> bool:
    match [each.dims for each in inputs]:
        case [[batch, heads, length, width], [_, _, new, _] as tokens]:
            return length > new and tokens == (batch, heads, new, width)
    return False
