"""The tensors of an operator's call, and the input shape of an inference."""

import math
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

from nntrace_cli.support.patterns import matcher

_MOST_IN_A_FLAG = 8
_GIVES = " → "
_OUTPUT_KEY = b'"output_type_shape":'
_RAW_TENSOR = re.compile(rb'(?:"(\w+)"\s*:\s*)?\[\s*(-?\d{1,18}(?:\s*,\s*-?\d{1,18})*)?\s*\]')
_WRITTEN_TENSOR = re.compile(r"(?:(\w+) )?(scalar|-?\d{1,18}(?:x-?\d{1,18})*)")


class Tensor(NamedTuple):
    dims: tuple[int, ...]
    dtype: str = ""

    @property
    def size(self) -> int:
        return math.prod(self.dims)

    def __str__(self) -> str:
        return f"{self.dtype} {'x'.join(map(str, self.dims)) or 'scalar'}".lstrip()


def tensors_of(raw: bytes, *, outputs: bool = False) -> list[Tensor]:
    """The inputs or outputs in a timeline's entry: members of a JSON object, or text from `shape_text`."""
    if not raw.startswith(b'"'):
        return tensors_in(raw.decode(errors="replace").partition(_GIVES)[2 * outputs])
    side = raw.partition(_OUTPUT_KEY)[2] if outputs else raw.partition(_OUTPUT_KEY)[0].partition(b":")[2]
    return [
        Tensor(tuple(map(int, dims.split(b","))) if dims else (), dtype.decode())
        for dtype, dims in _RAW_TENSOR.findall(side)
        if dtype or dims  # an untyped, empty list is an argument that is no tensor
    ]


def shape_text(raw: bytes) -> str:
    """
    >>> shape_text(b'"input_type_shape":[{"float":[1,8]},{"int64":[]}],"output_type_shape":[{"float":[8]}]')
    'float 1x8, int64 scalar → float 8'
    >>> shape_text(b'"Input Dims":[[2, 3], []]')
    '2x3'
    """
    if not raw.startswith(b'"'):
        return raw.decode(errors="replace")
    inputs, outputs = (", ".join(map(str, tensors_of(raw, outputs=each))) for each in (False, True))
    return f"{inputs}{_GIVES}{outputs}" if outputs else inputs


@lru_cache(1 << 14)
def tensors_in(text: str) -> list[Tensor]:
    written = filter(None, map(_WRITTEN_TENSOR.fullmatch, text.split(", ")))
    return [
        Tensor(() if each[2] == "scalar" else tuple(map(int, each[2].split("x"))), each[1] or "") for each in written
    ]


def elements_in(shape: str) -> int:
    return sum(each.size for each in tensors_in(shape))


def input_shape(tensors: Iterable[Tensor]) -> str:
    """Without types and repeats, or the flags and lengths that go beside real data.

    >>> input_shape([Tensor((1, 3, 8, 8)), Tensor((1,)), Tensor((1, 32), "int64"), Tensor((1, 32), "bool")])
    '1x32, 1x3x8x8'
    """
    distinct = {each.dims: None for each in tensors}
    data = [dims for dims in distinct if len(dims) > 1 or math.prod(dims) > _MOST_IN_A_FLAG] or distinct
    return ", ".join(["x".join(map(str, dims)) or "scalar" for dims in sorted(data, key=len)])


def shape_test(pattern: str) -> Callable[[str], bool]:
    """A pattern matches a whole input shape, or one of its tensors."""
    matches = matcher(re.sub(r"\s*,\s*", ", ", re.sub(r"\s*[×X]\s*", "x", pattern.strip())))
    return lambda shape: bool(shape) and any(map(matches, (shape, *shape.split(", "))))
