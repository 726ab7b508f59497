"""Reading one field of many FlatBuffer tables at once. A table is its position in the data, and 0 stands for none."""

import numpy as np

from nntrace_cli.columns.arrays import Bools, Codes, Column, Ints, spread
from nntrace_cli.ingest.byte_columns import distinct_ranges, text
from nntrace_cli.support.errors import TraceError


def require(is_sound: Bools, place: Ints, fault: str) -> None:
    if not is_sound.all():
        raise TraceError(
            f"byte {place[is_sound.argmin()]:,}: {fault}. Copy the file again in binary mode, or record again."
        )


class FlatTables:
    def __init__(self, data: bytes, tables: Ints) -> None:
        self.data, self.at = data, tables
        self._vtable = tables - self._numbers("<i4", tables, tables)
        self._vtable_size = self._numbers("<u2", self._vtable, tables)

    def scalars(self, field: int, dtype: str, default: int = 0) -> Column:
        at = self._place(field)
        return np.where(at > 0, self._numbers(dtype, at, self.at), default)

    def pointers(self, field: int) -> Ints:
        at = self._place(field)
        return np.where(at > 0, at + self._numbers("<u4", at, self.at), 0)

    def vectors(self, field: int) -> tuple[Ints, FlatTables]:
        """The tables in a vector field, and before them the row that holds each."""
        at = self.pointers(field)
        count = np.where(at > 0, self._numbers("<u4", at, self.at), 0).astype(np.int64)
        # Vectors that shared their bytes could describe any number of tables.
        require(4 * np.cumsum(count) <= len(self.data), at, "a list is longer than the file")
        holder, index = spread(0 * count, count)
        slots = at[holder] + 4 + 4 * index
        return holder, FlatTables(self.data, slots + self._numbers("<u4", slots, at[holder]))

    def strings(self, field: int, known: Codes[str]) -> Ints:
        """Codes in `known`. One that is absent is empty."""
        at = self.pointers(field)
        start, which = np.unique(at[at > 0], return_inverse=True)
        end = start + 4 + self._numbers("<u4", start, start)
        require(end <= np.append(start[1:], [len(self.data)]), start, "a name runs into other data")
        code, values = distinct_ranges(self.data, start + 4, end)
        codes = np.full(len(at), known[""])
        codes[at > 0] = known.of(map(text, values))[code][which]
        return codes

    def _place(self, field: int) -> Ints:
        is_listed = self._vtable_size > (entry := 4 + 2 * field)
        offset = self._numbers("<u2", self._vtable + entry * is_listed, self.at)
        return np.where(is_listed & (offset > 0), self.at + offset, 0)

    def _numbers(self, dtype: str, at: Ints, blamed: Ints) -> Column:
        starts = max(len(self.data) - np.dtype(dtype).itemsize + 1, 0)
        require((at >= 0) & (at < starts), blamed, "an offset leads out of the file")
        numbers: Column = np.ndarray(starts, dtype, self.data, strides=(1,))[at]
        return numbers
