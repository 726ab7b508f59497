"""The rows of the profiler's tables, with tabs, spaces or commas between their cells."""

import re
from typing import NamedTuple

from nntrace_cli.ingest.summaries.decoding import AS_WRITTEN, number, whole_number
from nntrace_cli.support.errors import TraceError

_HEADER = re.compile(r"\[[nN]ode type]|node type(?=\W{1,4}(start|first|count)\W)")


class ProfilerRow(NamedTuple):
    op_type: str
    name: str  # a row of the by-type table has none
    avg_ms: float
    percent: float
    calls: int
    nodes: int


class TableHeader(NamedTuple):
    prefix_words: int  # that logcat or a CI system puts before every line
    separator: str | None  # None for any white space
    is_by_type: bool
    numbers_to_percent: int

    def row(self, line: str, place: str) -> ProfilerRow | None:
        """A type or a name can hold the separator, so cells are counted from the two percentages."""
        if line.count("%") < 2:
            return None
        content = line.split(None, self.prefix_words)[-1]
        parts = content.split("%", 2)
        op_type, *before = parts[0].rsplit(self.separator, self.numbers_to_percent) or [""]
        after = parts[-1].lstrip(",").split(self.separator, 2)
        if len(parts) < 3 or len(before) < self.numbers_to_percent or len(after) < (2 if self.is_by_type else 3):
            return None  # another program's line; if it is a row that was cut, the count of rows shows that
        number(parts[1].lstrip(","), place)
        return ProfilerRow(
            op_type.strip(' \t"'),
            "" if self.is_by_type else self._name(after[2]),
            number(before[-2], place),
            number(before[-1], place),
            whole_number(after[1], place),
            whole_number(before[0], place) if self.is_by_type else 1,
        )

    def _name(self, cell: str) -> str:
        name = cell.strip(' \t",')
        return name.replace("\t", ",") if self.separator else name  # the CSV writer's way of keeping commas out


def header_in(line: str, place: str) -> TableHeader | None:
    found = _HEADER.search(line)
    if not found:
        return None
    is_csv, columns = not found[0].startswith("["), line[found.end() :]
    if not columns.startswith("," if is_csv else (" ", "\t")) or "times called" not in columns:
        raise TraceError(f"{place}: this is not a table's header as LiteRT or TFLite writes it. {AS_WRITTEN}")
    numbers = 4 if "start" in columns else 3
    return TableHeader(len(line[: found.start()].split()), "," if is_csv else None, "count" in columns, numbers)
