"""The stream's timeline directory, and its timeline messages as columns."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from nntrace_cli.columns.arrays import Column, Ints, join
from nntrace_cli.columns.sorting import group_codes
from nntrace_cli.ingest.armnn.binary import MAX_STRING_BYTES, Body, DamagedPacketError

_LABEL = 0  # 1 declares an entity, which its links mention anyway
_EVENT_CLASS = 2
_RELATIONSHIP = 3
_EVENT = 4
_LABEL_TEXT_AT = 12


class MessageLayout(NamedTuple):
    """What differs between releases."""

    thread_id_bytes: int
    classes_have_names: bool
    links_have_attributes: bool

    def message_sizes(self) -> Ints:
        """By message id, without a label's text. The last entry stands for unknown ids."""
        event_class = 20 if self.classes_have_names else 12
        link = 40 if self.links_have_attributes else 32
        return np.array([16, 12, event_class, link, 20 + self.thread_id_bytes, 1 << 32])


def read_layout(directory: Body) -> MessageLayout:
    _, guid_bytes, thread_id_bytes, count = directory.fields("3BI", 0)
    types, at = {}, 7
    # Arm NN leaves the end of the last string out of the packet, so that one is never read.
    for index in range(count):
        at = directory.after_string(at) if index else at
        (message,) = directory.fields("I", at)
        at = directory.after_string(directory.after_string(at + 4))
        types[message] = directory.counted_string(at)
        at = directory.after_string(at)
    known = {_LABEL: ["ps"], _EVENT_CLASS: ["p", "pp"], _RELATIONSHIP: ["Ippp", "Ipppp"], _EVENT: ["@tp"]}
    if guid_bytes != 8 or thread_id_bytes not in (4, 8) or any(types.get(key) not in known[key] for key in known):
        raise DamagedPacketError
    return MessageLayout(thread_id_bytes, types[_EVENT_CLASS] == "pp", types[_RELATIONSHIP] == "Ipppp")


class TimelineMessages:
    """All messages of a stream. GUIDs keep their 64 bits in an int64; a `place` is an offset in the file."""

    def __init__(self, layout: MessageLayout) -> None:
        self.layout = layout
        self.labels: dict[int, str] = {}
        self.class_labels: dict[int, int] = {}
        self._parts: defaultdict[str, list[Column]] = defaultdict(list)

    def take(self, column: str) -> Ints:
        """A column of the links, events or damage, which is then forgotten."""
        return join(self._parts.pop(column, []))

    def add_packets(self, block: Body, begin: Ints, end: Ints, place: int) -> None:
        """Decode the packet bodies [begin, end) of a block at `place`. One may end beyond it, if the file is cut."""
        at = self._find_messages(block, begin, end, place)
        message = block.gather(4, at)

        labels = at[message == _LABEL]
        guids = block.gather(8, labels + 4)
        for row in group_codes(guids >> 32, guids & 0xFFFFFFFF)[1]:
            self.labels.setdefault(int(guids[row]), block.counted_string(int(labels[row]) + _LABEL_TEXT_AT))
        if self.layout.classes_have_names:
            classes = at[message == _EVENT_CLASS]
            self.class_labels |= zip(*(block.gather(8, classes + field).tolist() for field in (4, 12)), strict=True)

        links, events = at[message == _RELATIONSHIP], at[message == _EVENT]
        thread_id_bytes = self.layout.thread_id_bytes
        columns = {
            "link_place": links + place,
            "link_type": np.minimum(block.gather(4, links + 4), 255).astype(np.uint8),
            "head": block.gather(8, links + 16),
            "tail": block.gather(8, links + 24),
            "time": block.gather(8, events + 4),
            "thread": block.gather(thread_id_bytes, events + 12),
            "event": block.gather(8, events + 12 + thread_id_bytes),
        }
        if self.layout.links_have_attributes:
            columns["attribute"] = block.gather(8, links + 32)
        else:
            columns["link"] = block.gather(8, links + 8)
        for name, column in columns.items():
            self._parts[name].append(column)

    def _find_messages(self, block: Body, at: Ints, end: Ints, place: int) -> Ints:
        """Messages have no length of their own, so each packet must be walked: all take one step at a time."""
        sizes, starts = self.layout.message_sizes(), []
        last_word = len(block.data) - 4
        while len(at := at[unfinished := at < end]):
            end = end[unfinished]
            message = np.minimum(block.gather(4, np.minimum(at, last_word)), len(sizes) - 1)
            after = at + sizes[message]
            labels = np.flatnonzero(message == _LABEL)
            if len(labels):
                length = block.gather(4, np.minimum(at[labels] + _LABEL_TEXT_AT, last_word))
                after[labels] += np.where(length > MAX_STRING_BYTES, sizes[-1], (length + 3) // 4 * 4)
            readable = after <= np.minimum(end, len(block.data))
            if not readable.all():
                self._parts["damage"].append(at[~readable & (end <= len(block.data))] + place)
            starts.append(at[readable])
            at, end = after[readable], end[readable]
        return np.sort(join(starts))
