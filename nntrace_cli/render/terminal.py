"""A document as lines of a given width."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len, set_cell_size

from nntrace_cli.render.document import Column, Document, Table, Text, Tone
from nntrace_cli.support.escaping import log_line, printable

_STYLES: dict[Tone, str] = {"strong": "bold", "faint": "dim", "good": "green", "bad": "bold red", "warning": "yellow"}
_ROOM_FOR_NAMES = 36  # spare columns are dropped until names have this much
_NARROWEST_NAMES = 6
_BEFORE_UNIT = re.compile(r"(?<=\d) (?=[nµm]?s\b)")

Line = tuple[str, Tone]


def render(document: Document, width: int, *, colour: bool = False) -> str:
    lines: list[Line] = []
    for block in document:
        if lines and not (isinstance(block, Text) and block.attached):
            lines.append(("", ""))
        if isinstance(block, Table):
            lines += _table(block, width)
        else:
            lines += _paragraph(block.text, block.tone, width) if block.wraps else [(printable(block.text), block.tone)]
    return "".join(f"{_painted(log_line(text), tone) if colour and tone else log_line(text)}\n" for text, tone in lines)


def _painted(text: str, tone: Tone) -> str:
    from rich.style import Style

    return Style.parse(_STYLES[tone]).render(text)


def _paragraph(text: str, tone: Tone, width: int, indent: str = "") -> list[Line]:
    text = _BEFORE_UNIT.sub("\0", printable(text))  # a number and its unit stay on one line
    wrapped = textwrap.wrap(text, width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
    return [(line.replace("\0", " "), tone) for line in wrapped]


def _table(table: Table, width: int) -> Iterator[Line]:
    """Layout is done here because rich's tables take minutes over the rows of a long trace."""
    grid = [
        [column.title for column in table.columns],
        *([printable(cell) for cell in row.cells] for row in table.rows),
    ]
    widths, gap = _fit(table.columns, [max(map(_length, cells)) for cells in zip(*grid, strict=True)], width)
    yield from _paragraph(table.title, "strong", width)
    yield from _row(grid[0], table.columns, widths, gap, width, "faint")
    for row, cells in zip(table.rows, grid[1:], strict=True):
        yield from _row(cells, table.columns, widths, gap, width, row.tone)
        if row.note:
            yield from _paragraph(row.note, "", width, "    ")
    yield from _paragraph(table.note, "faint", width)


def _fit(columns: Sequence[Column], natural: list[int], width: int) -> tuple[dict[int, int], str]:
    """The columns that stay, with their widths, and the gap between them."""
    widths = dict(enumerate(natural))
    name = next((index for index, column in enumerate(columns) if column.kind == "name"), None)

    def room(gap: int) -> int:
        """What the other columns leave for names."""
        return width - sum(each for index, each in widths.items() if index != name) - gap * (len(widths) - 1)

    wanted = 0 if name is None else min(natural[name], _ROOM_FOR_NAMES)
    for index in sorted((index for index in widths if columns[index].spare), key=lambda index: -columns[index].spare):
        # The least spare of them stay for as long as anything fits.
        if room(2) < (wanted if columns[index].spare > 1 else min(wanted, 2 * _NARROWEST_NAMES)):
            del widths[index]
    fits_if_tight = name is not None and room(2) < natural[name] <= room(1)
    gap = 2 if room(2) >= min(wanted, 2 * _NARROWEST_NAMES) and not fits_if_tight else 1
    if name is not None:
        widths[name] = min(natural[name], max(room(gap), _NARROWEST_NAMES))
    return widths, " " * gap


def _row(
    cells: list[str], columns: Sequence[Column], widths: dict[int, int], gap: str, width: int, tone: Tone
) -> Iterator[Line]:
    """A name too long for its column gets a line of its own, above its figures."""
    parts: list[str] = []
    for index, room in widths.items():
        cell, kind = cells[index], columns[index].kind
        if kind == "name" and _length(cell) > room:
            before = gap.join([*parts, ""])
            yield before + _elided(cell, width - _length(before)), tone
            parts, cell = [" " * _length(part) for part in parts], ""
        padding = " " * (room - _length(cell))
        parts.append(padding + cell if kind == "number" else cell + padding)
    yield gap.join(parts).rstrip(), tone


def _length(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def _elided(text: str, room: int) -> str:
    """Both ends of a name tell more than its middle."""
    if _length(text) <= room:
        return text
    tail = set_cell_size(text[::-1][:room], room // 3)[::-1]
    return f"{set_cell_size(text[:room], room - room // 3 - 1)}…{tail}"
