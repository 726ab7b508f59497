"""The entities of a stream and the links between them, the same for every release."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nntrace_cli.columns.arrays import Bools, Ints, ints, lookup
from nntrace_cli.columns.sorting import group_codes
from nntrace_cli.ingest.armnn.messages import TimelineMessages
from nntrace_cli.support.limits import MAX_TIME_NS

_RETENTION = 0
_EXECUTION = 1
_DATA = 2
_LABEL = 3

# Release 20.02 never declares these. They are GNU's 64-bit string hashes.
_STANDARD_NAMES = {
    0x909D3EEBF6BFCD62: "name",
    0xC5031B33CCAC0E68: "type",
    0x96E857C526D091B7: "backendId",
    0xCCDAD13E4A72DA0D: "layer",
    0xD9F0B6A9AF97C96E: "workload",
    0xEA0290C68091F947: "network",
    0xD0893523889C4742: "inference",
    0x8D2AC15CCAA455B3: "workload_execution",
}


class Links(NamedTuple):
    head: Ints
    tail: Ints
    place: Ints  # in the file

    def take(self, rows: Ints | Bools) -> Links:
        return Links._make(column[rows] for column in self)


class Moments(NamedTuple):
    """The start or the end of some entities. All is -1 where there is none."""

    time: Ints
    thread: Ints
    place: Ints


def find(wanted: Ints, among: Ints) -> Ints:
    """The first position of each wanted GUID, else -1."""
    positions: Ints = pc.index_in(wanted, pa.array(among)).fill_null(-1).to_numpy()
    return positions


class Graph:
    def __init__(self, messages: TimelineMessages) -> None:
        self._texts = {guid - (1 << 64): text for guid, text in _STANDARD_NAMES.items()} | messages.labels
        self._texts |= {guid: self._texts.get(label, "") for guid, label in messages.class_labels.items()}
        self._event, self._time, self._thread = map(messages.take, ("event", "time", "thread"))
        self._time[(self._time < 0) | (self._time > MAX_TIME_NS)] = -1

        link_type, links = messages.take("link_type"), Links(*map(messages.take, ("head", "tail", "link_place")))
        self._retentions, self._executions, self._labels = (
            links.take(link_type == each) for each in (_RETENTION, _EXECUTION, _LABEL)
        )
        if messages.layout.links_have_attributes:
            attribute = messages.take("attribute")
            self._label_key, self._event_class = attribute[link_type == _LABEL], attribute[link_type == _EXECUTION]
        else:
            # What the attribute would hold is a second link: from the label link itself, or from the event.
            own_guid, classes = messages.take("link")[link_type == _LABEL], links.take(link_type == _DATA)
            self._label_key = lookup(self._labels.tail, find(own_guid, self._labels.head))
            self._event_class = lookup(classes.tail, find(self._executions.tail, classes.head))
            # Such classes have no names, and their GUIDs differ between platforms. But a life starts before it ends.
            in_order = self._event_class[group_codes(self._event_class >> 32, self._event_class & 0xFFFFFFFF)[1]]
            self._texts |= zip(in_order[in_order != -1].tolist(), ("start_of_life", "end_of_life"), strict=False)
        self._types = self._labels.take(self._reads(self._label_key, "type"))
        self.event_count = len(self._event)

    def entities(self, entity_type: str) -> Links:
        """Their GUIDs as `head`, in order of first mention."""
        links = self._types.take(self._reads(self._types.tail, entity_type))
        return links.take(find(links.head, links.head) == np.arange(len(links.head)))

    def retentions(self, heads: Ints, tails: Ints) -> Links:
        """The links between two sets of entities, as positions in them. The types at its ends say what a link means."""
        tail = find(self._retentions.tail, tails)
        links = self._retentions._replace(tail=tail).take(tail >= 0)
        head = find(links.head, heads)
        return links._replace(head=head).take(head >= 0)

    def texts(self, entities: Ints, key: str) -> list[str]:
        """Each entity's label of one kind, else an empty text."""
        links = self._labels.take(self._reads(self._label_key, key))
        return [self._texts.get(guid, "") for guid in lookup(links.tail, find(entities, links.head)).tolist()]

    def moments(self, entities: Ints, event_class: str) -> Moments:
        links = self._executions.take(self._reads(self._event_class, event_class))
        link = find(entities, links.head)
        event = lookup(find(links.tail, self._event), link)
        return Moments(lookup(self._time, event), lookup(self._thread, event), lookup(links.place, link))

    def _reads(self, guids: Ints, text: str) -> Bools:
        return np.isin(guids, ints(guid for guid, known in self._texts.items() if known == text))
