"""The top level of the wire format: a run of tagged, length-prefixed packets."""

from collections.abc import Iterator

_PACKET_TAG = 0x0A
_FIXED_SIZES = {1: 8, 5: 4}
_PACKETS_TO_RECOGNISE = 8


class DamagedError(Exception):
    """Bytes that cannot start a field."""


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        byte = data[at]
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, at
    raise DamagedError


def field_at(data: bytes, at: int) -> tuple[int, int, int]:
    """A field's tag, and where its value starts and ends. The end lies beyond the data if the field is cut."""
    try:
        tag, start = _varint(data, at)
        if not 8 <= tag < 1 << 32 or tag & 7 not in (0, 1, 2, 5):
            raise DamagedError
        if tag & 7 in _FIXED_SIZES:
            return tag, start, start + _FIXED_SIZES[tag & 7]
        value, after = _varint(data, start)
    except IndexError:
        return _PACKET_TAG, len(data), len(data) + 1
    return (tag, after, after + value) if tag & 7 == 2 else (tag, start, after)


def field_ends(data: bytes, at: int = 0) -> Iterator[int]:
    """The end of each whole field from `at`, up to the first that is cut or damaged."""
    try:
        while (at := field_at(data, at)[2]) <= len(data):
            yield at
    except DamagedError:
        return


def framed(packet: bytes) -> bytes:
    """With its tag, and its length padded to five bytes."""
    return bytes([_PACKET_TAG, *(len(packet) >> shift & 0x7F | 0x80 for shift in range(0, 28, 7)), 0]) + packet


def likely_end(data: bytes, window: int = 1 << 13) -> int:
    """A guess at the end of the last whole packet, from a chain of packets near the end; 0 if none shows."""
    at = max(len(data) - window, 0)
    while (at := data.find(_PACKET_TAG, at + 1, len(data) - window // 2)) > 0:
        last = at
        for end in field_ends(data, at):
            if data[last] != _PACKET_TAG:
                break
            last = end
        if last > len(data) - window // 8:
            return last
    return 0


def recognises(head: bytes) -> bool:
    """The first few packets hold fields that end exactly where the packet does. Text with a leading newline fails."""
    at = whole = 0
    is_binary = any(byte < 9 or 13 < byte < 27 for byte in head[:4096])
    try:
        while whole < _PACKETS_TO_RECOGNISE and at < len(head):
            tag, start, end = field_at(head, at)
            if tag != _PACKET_TAG and not whole:
                return False
            if end > len(head):  # cut, or larger than the head: judge it by the fields that are here
                while start < len(head):
                    start = field_at(head, start)[2]
                return is_binary and (whole > 0 or start <= end)
            if tag == _PACKET_TAG and max(field_ends(head[start:end]), default=0) != end - start:
                break
            at, whole = end, whole + 1
    except DamagedError:
        pass
    return is_binary and (whole >= 2 or (whole == 1 and at == len(head)))
