"""The tensors of an operator's call, and the input shape of an inference."""

import math
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from nntrace_cli.support.patterns import matcher

_MOST_IN_A_FLAG = 8
_GIVES = " → "
_RAW_TENSOR = re.compile(r"""(?:"(\w+)"\s*:\s*)?\[([-\d\s,]*)\]""")
_WRITTEN_TENSOR = re.compile(r"(?:(\w+) )?(scalar|-?\d{1,18}(?:x-?\d{1,18})*)")


class Tensor(NamedTuple):
    dims: tuple[int, ...]
    dtype: str = ""

    @property
    def size(self) -> int:
        return math.prod(self.dims)

    def __str__(self) -> str:
        return f"{self.dtype} {'x'.join(map(str, self.dims)) or 'scalar'}".lstrip()


def shape_text(raw: bytes) -> str:
    """From JSON for the inputs, a NUL, and JSON for the outputs.

    >>> shape_text(b'[{"float":[1,8]},{"int64":[]}]\\0[{"float":[8]}]'), shape_text(b"[[2, 3], []]\\0")
    ('float 1x8, int64 scalar → float 8', '2x3')
    """
    if b"\0" not in raw:
        return raw.decode(errors="replace")
    inputs, outputs = (
        ", ".join(
            f"{dtype} {'x'.join(dims.replace(',', ' ').split()) or 'scalar'}".lstrip()
            for dtype, dims in _RAW_TENSOR.findall(side)
            if dtype or dims.strip()  # an untyped, empty list is an argument that is no tensor
        )
        for side in raw.decode(errors="replace").split("\0", 1)
    )
    return f"{inputs}{_GIVES}{outputs}" if outputs else inputs


def tensors_in(text: str) -> list[Tensor]:
    written = filter(None, map(_WRITTEN_TENSOR.fullmatch, text.split(", ")))
    return [
        Tensor(() if each[2] == "scalar" else tuple(map(int, each[2].split("x"))), each[1] or "") for each in written
    ]


def input_shape(tensors: Iterable[Tensor]) -> str:
    """Without types and repeats, or the flags and lengths that go beside real data.

    >>> input_shape([Tensor((1, 3, 8, 8)), Tensor((1,)), Tensor((1, 32), "int64"), Tensor((1, 32), "bool")])
    '1x32, 1x3x8x8'
    """
    distinct = [Tensor(dims) for dims in dict.fromkeys(each.dims for each in tensors)]
    data = [each for each in distinct if len(each.dims) > 1 or each.size > _MOST_IN_A_FLAG] or distinct
    return ", ".join(map(str, sorted(data, key=lambda each: len(each.dims))))


def shape_test(pattern: str) -> Callable[[str], bool]:
    """A pattern matches a whole input shape, or one of its tensors."""
    matches = matcher(re.sub(r"\s*,\s*", ", ", re.sub(r"\s*[×X]\s*", "x", pattern.strip())))
    return lambda shape: bool(shape) and any(map(matches, (shape, *shape.split(", "))))


def inputs_and_outputs(text: str) -> tuple[list[Tensor], list[Tensor]]:
    inputs, _, outputs = text.partition(_GIVES)
    return tensors_in(inputs), tensors_in(outputs)
