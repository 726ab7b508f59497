"""The name, categories and arguments of track events, through their sequence's interned tables."""

import numpy as np

from nntrace_cli.columns.arrays import Codes, Floats, Ints, bools
from nntrace_cli.columns.sorting import group_codes, occurrence
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.ingest.perfetto.columns import Messages
from nntrace_cli.ingest.perfetto.sequences import Generation
from nntrace_cli.model.timeline import Kind

_MOST_CATEGORIES = 16


class EventTexts:
    """The texts of one block of events, as codes in `texts`. Code 0 is the empty text."""

    def __init__(
        self, events: Messages, generations: list[Generation], generation: Ints, builder: TimelineBuilder
    ) -> None:
        self._events, self._builder = events, builder
        self._generations, self._generation = generations, generation
        self.texts = Codes[str]({"": 0})
        self.annotated, self._annotations = events.repeated("debug_annotations")
        self.annotation_name = self._text(
            self._annotations, self.annotated, "debug_annotation_names", "name_iid", "name"
        )

    def kinds(self) -> tuple[Ints, list[Kind]]:
        """A code for each event, and the kinds."""
        events, everyone = self._events, np.arange(len(self._events))
        name = self._text(events, everyone, "event_names", "name_iid", "name")
        if "legacy_event" in events:
            name = np.where(name, name, self._text(events.child("legacy_event"), everyone, "event_names", "name_iid"))
        categories = self._categories()
        keys = [key for key in self._builder.wanted_args if key in self.texts]
        columns = [name, *categories, *map(self._argument, keys)]
        code, first = group_codes(*columns)
        texts, kinds = list(self.texts), []
        for row in zip(*(column[first].tolist() for column in columns), strict=True):
            own_name, *rest = (texts[each] for each in row)
            args = tuple((key, value) for key, value in zip(keys, rest[len(categories) :], strict=True) if value)
            kinds.append(Kind(own_name, ",".join(filter(None, rest[: len(categories)])), args))
        return code, kinds

    def annotation_numbers(self) -> Floats:
        """NaN where an annotation is no number."""
        values = np.full(len(self._annotations), np.nan)
        for field in ("uint_value", "int_value", "double_value"):
            values = np.where(self._annotations.has(field), self._annotations.numbers(field), values)
        return values

    def integer(self, key: str) -> Ints:
        """Each event's annotation of this name, or -1."""
        rows = np.flatnonzero(self.annotation_name == self.texts.get(key, -1))
        column = np.full(len(self._events), -1)
        column[self.annotated[rows]] = self._annotations.numbers("int_value", -1)[rows]
        return column

    def _text(self, messages: Messages, event: Ints, table: str, iid_field: str, inline_field: str = "") -> Ints:
        inline, inline_texts = messages.texts(inline_field)
        if iid_field not in messages:
            return self.texts.of(inline_texts).take(inline)
        generation, iid = self._generation.take(event), messages.numbers(iid_field)
        code, first = group_codes(generation, iid, inline)
        rows = zip(generation[first].tolist(), iid[first].tolist(), inline[first].tolist(), strict=True)
        resolved = [self._generations[g].interned.get((table, i)) if i else inline_texts[own] for g, i, own in rows]
        if None in resolved:
            self._builder.diagnostics.add(ReadNote.UNKNOWN_NAME, bools(each is None for each in resolved)[code].sum())
        return self.texts.of(each or "" for each in resolved).take(code)

    def _categories(self) -> list[Ints]:
        """A column for the first category of each event, one for the second, and so on."""
        columns = []
        for iid_field, inline_field in (("category_iids", ""), ("", "categories")):
            event, elements = self._events.repeated(iid_field or inline_field)
            code = self._text(elements, event, "event_categories", iid_field, inline_field)
            position = occurrence(event)
            for index in range(min(position.max(initial=-1) + 1, _MOST_CATEGORIES)):
                columns.append(np.zeros(len(self._events), np.int32))
                columns[-1][event[position == index]] = code[position == index]
        return columns

    def _argument(self, key: str) -> Ints:
        rows = np.flatnonzero(self.annotation_name == self.texts[key])
        chosen, event = self._annotations.take(rows), self.annotated[rows]
        code = self._text(chosen, event, "debug_annotation_string_values", "string_value_iid", "string_value")
        for field in ("uint_value", "int_value"):
            has = chosen.has(field)
            code[has] = self.texts.of(map(str, chosen.numbers(field)[has].tolist()))
        column = np.zeros(len(self._events), np.int32)
        column[event] = code
        return column
