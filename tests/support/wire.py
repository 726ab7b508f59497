"""Protobuf's wire format, for packets that no library would write."""


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, content, *, padded=False):
    """Perfetto's own writer leaves lengths `padded` to four bytes."""
    size = len(content)
    length = bytes([size & 127 | 128, size >> 7 & 127 | 128, size >> 14 | 128, 0]) if padded else varint(size)
    return varint(number << 3 | 2) + length + content
