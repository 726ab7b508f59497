"""Folding repeated events, so that each is decoded once.

Begins and ends differ from one inference to the next in nothing but their time. With that cut out, a block of fifty
thousand events has a few hundred distinct ones. Here 4,000 events fold into two, beside the first and
the last:

>>> folded = fold(b",".join(b'{"ph":"B","ts":%d},{"ph":"E","ts":%d}' % (n, n + 1) for n in range(2000)))
>>> folded.events.split(b"},")[1:3], folded.original[:5].tolist(), folded.times[:5].to_pylist()
([b'{"ph":"E","ts":-0.0e-0', b'{"ph":"B","ts":-0.0e-0'], [0, 1, 2, 1, 2], [b'0', b'1', b'1', b'2', b'2'])
"""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nntrace_cli.columns.arrays import Column, Ints
from nntrace_cli.columns.sorting import group_codes
from nntrace_cli.ingest.byte_columns import coded_ranges, cut_out, distinct, find_all

PLACEHOLDER = b"-0.0e-0"  # stands where the time was; a decoded event must have it as its own `ts`

_SAMPLE_BYTES = 1 << 13
_TIME_KEY = re.compile(rb'"ts" ?: ?"?')
_SEPARATOR = re.compile(rb"\}\s*,\s*\{")
_LONGEST_TIME = 24


class Folded(NamedTuple):
    events: bytes  # the distinct ones, separated by commas
    distinct: int
    original: Ints  # of each event of the block, among the distinct ones
    times: pa.Array


def fold(block: bytes) -> Folded | None:
    """None where it would not pay, or the events are not evenly laid out."""
    sample = block[:_SAMPLE_BYTES]
    time_key, separator = _TIME_KEY.search(sample), _SEPARATOR.search(sample)
    if len(block) < 8 * _SAMPLE_BYTES or not time_key or not separator or b'"dur"' in sample:
        return None
    data = np.frombuffer(block, np.uint8)
    time_start = find_all(data, time_key[0], rarest=2) + len(time_key[0])
    time_end = _number_ends(data, time_start)
    if np.any(time_end == time_start):
        return None

    # Between two times lie the tail of one event and the head of the next.
    between, texts = coded_ranges(block, time_end[:-1], time_start[1:])
    halves = pc.split_pattern(texts, separator[0])
    if len(texts) > len(between) // 2 or np.any(np.diff(halves.offsets) != 2):
        return None
    half, distinct_halves = distinct(halves.flatten())
    # The first event's head and the last one's tail lie between no two times.
    head, tail = np.append([-1], half[1::2].take(between)), np.append(half[::2].take(between), [-1])
    heads = [b"{" + each for each in distinct_halves] + [block[: time_start[0]].lstrip(b" \t\r\n,")]
    tails = [each + b"}" for each in distinct_halves] + [block[time_end[-1] :]]
    original, first = group_codes(head, tail)
    pairs = zip(head[first].tolist(), tail[first].tolist(), strict=True)
    events = b",".join([heads[before] + PLACEHOLDER + tails[after] for before, after in pairs])
    return Folded(events, len(first), original, cut_out(block, time_start, time_end))


def _number_ends(data: Column, start: Ints) -> Ints:
    length = np.zeros(len(start), np.uint8)
    going = np.ones(len(start), np.bool_)
    for offset in range(_LONGEST_TIME):
        # "-./" come just before the digits. Whatever else belongs to a number spoils the placeholder, and so the fold.
        going &= data[offset:].take(start, mode="clip") - np.uint8(ord("-")) <= ord("9") - ord("-")
        if not going.any():
            break
        length += going
    return start + length
