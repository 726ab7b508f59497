"""A column of integers in JSON, without loss: one number if all are equal, a list if it is short, and else text."""

from base64 import b64decode, b64encode
from compression import zstd
from typing import Annotated

import msgspec
import numpy as np

from nntrace_cli.columns.arrays import Floats, Ints, ints
from nntrace_cli.support.limits import MAX_TIME_NS

Amount = Annotated[int, msgspec.Meta(ge=0, le=MAX_TIME_NS)]
LONGEST_LIST = 250
_MOST_BYTES = 1 << 31
# Times are noise, in which short matches cost more than they save.
_SETTINGS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.min_match: 7,
    zstd.CompressionParameter.hash_log: 6,
    zstd.CompressionParameter.checksum_flag: 1,
}


class Packed(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    least: int
    planes: list[str]  # each byte of the values over `least`, lowest first, in Zstandard and Base64
    are_steps: bool = False  # from each value to the next


type Listed = list[Amount] | Packed
type Amounts = Listed | Amount


def amounts(values: Ints) -> Amounts:
    if len(values) > LONGEST_LIST:
        return int(values[0]) if values.min() == values.max() else packed(values)
    own: list[int] = values.tolist()
    return own[0] if own.count(own[0]) == len(own) else own


def listed(values: Ints) -> Listed:
    return values.tolist() if len(values) <= LONGEST_LIST else packed(values)


def stored_floats(values: Floats) -> list[float] | Packed:
    """A long column is packed as its bits."""
    return values.tolist() if len(values) <= LONGEST_LIST else packed(values.astype(np.float64).view(np.int64))


def floats_of(stored: list[float] | Packed) -> Floats:
    return unpacked(stored).view(np.float64) if isinstance(stored, Packed) else np.array(stored)


def packed(values: Ints) -> Packed:
    if are_steps := bool((values[1:] >= values[:-1]).all()):
        values = np.diff(values, prepend=0)
    least = int(values.min())
    width = max((int(values.max()) - least).bit_length() + 7, 8) // 8
    planes = np.subtract(values, least, dtype="<i8").view(np.uint8).reshape(-1, 8).T[:width]
    frames = (zstd.compress(each.tobytes(), options=_SETTINGS) for each in planes)
    return Packed(least, [b64encode(each).decode() for each in frames], are_steps)


def column_of(stored: Amounts, length: int | None = None) -> Ints:
    """Raises ValueError if it is damaged, or has not that length."""
    if isinstance(stored, Packed):
        values = unpacked(stored)
        if values.min(initial=0) < 0 or values.max(initial=0) > MAX_TIME_NS:
            raise ValueError("a packed amount is out of range")
    else:
        values = ints([stored] if isinstance(stored, int) else stored)
    return values if length is None else np.broadcast_to(values, length)


def unpacked(stored: Packed) -> Ints:
    planes = list(map(_plane, stored.planes))
    table = np.zeros((len(planes[0]), 8), np.uint8)
    for place, plane in enumerate(planes):
        table[:, place] = plane
    values: Ints = table.view("<i8").ravel() + stored.least
    return values.cumsum() if stored.are_steps else values


def _plane(text: str) -> Ints:
    data = b64decode(text, validate=True)
    try:
        if not 0 < (zstd.get_frame_info(data).decompressed_size or 0) <= _MOST_BYTES:
            raise ValueError("a packed column has an impossible length")
        frame = zstd.ZstdDecompressor()  # `zstd.decompress` would go on to further frames, past that limit
        plane = frame.decompress(data)
        if not frame.eof:
            raise ValueError("a packed column is cut short")
        return np.frombuffer(plane, np.uint8)
    except zstd.ZstdError as error:
        raise ValueError(error) from error
