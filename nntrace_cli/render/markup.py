"""A document as Markdown, and as HTML for a notebook."""

from html import escape

import pandas as pd

from nntrace_cli.model.diagnostics import NO_ACTION
from nntrace_cli.render.document import Document, Table, Text, Tone
from nntrace_cli.support.escaping import markdown_text, printable

_SEVERITY_TONES: dict[str, Tone] = {"error": "bad", "warning": "warning", "info": "faint"}
_EMPHASISED = ("strong", "bad")


def diagnostic_lines(diagnostics: pd.DataFrame) -> Document:
    lines: Document = []
    for code, severity, count, message, remedy in diagnostics.itertuples(index=False):
        advice = "" if remedy == NO_ACTION else f" {remedy}"
        lines.append(Text(f"{severity}: {code} ({count:,}): {message}{advice}", _SEVERITY_TONES[severity], bool(lines)))
    return lines


def markdown(document: Document) -> str:
    blocks = []
    for block in document:
        if isinstance(block, Text):
            blocks.append(_emphasised(block.text, block.tone))
        else:
            blocks += [_emphasised(block.title, "strong"), _markdown_table(block), markdown_text(block.note)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _emphasised(text: str, tone: Tone) -> str:
    content = text.strip(" ")
    indent = "&nbsp;" * (text.index(content) if content else 0)
    return (
        f"{indent}**{markdown_text(content)}**" if content and tone in _EMPHASISED else indent + markdown_text(content)
    )


def _with_notes(table: Table) -> Table:
    """Row notes become a last column."""
    if not any(row.note for row in table.rows):
        return table
    columns = [*table.columns, table.columns[0]._replace(title="", kind="text")]
    return table._replace(columns=columns, rows=[row._replace(cells=[*row.cells, row.note]) for row in table.rows])


def _markdown_table(table: Table) -> str:
    table = _with_notes(table)
    rows = [
        [markdown_text(column.title) for column in table.columns],
        ["---:" if column.kind == "number" else "---" for column in table.columns],
        *(
            [_emphasised(row.cells[0], row.tone), *(_emphasised(cell, "") for cell in row.cells[1:])]
            for row in table.rows
        ),
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in rows)


def html(document: Document) -> str:
    def element(tag: str, text: str, tone: Tone = "", align: str = "left") -> str:
        weight = ";font-weight:bold" if tone in _EMPHASISED else ""
        return (
            f'<{tag} style="white-space:pre-wrap;text-align:{align}{weight}">{escape(printable(text))}</{tag}>'
            if text or tag != "p"
            else ""
        )

    parts = []
    for block in document:
        if isinstance(block, Text):
            parts.append(element("p", block.text, block.tone))
            continue
        table = _with_notes(block)
        aligns = ["right" if column.kind == "number" else "left" for column in table.columns]
        rows = [[element("th", column.title, "", align) for column, align in zip(table.columns, aligns, strict=True)]]
        rows += [
            [element("td", cell, row.tone, align) for cell, align in zip(row.cells, aligns, strict=True)]
            for row in table.rows
        ]
        body = "".join(f"<tr>{''.join(cells)}</tr>" for cells in rows)
        parts += [element("p", table.title, "strong"), f"<table>{body}</table>", element("p", table.note)]
    # The classes keep notebooks from reading `$` in a name as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
