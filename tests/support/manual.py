"""The manual's pages, and the code in them."""

import re

from support.paths import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# In a block of plain text, only such lines are commands.
_PROGRAM = re.compile(r"(\w+=\S+ )*(nntrace|python|pytest|make|pip|adb) ")


def page_id(page):
    return page.name


def blocks(page, language):
    return [text for kind, text in _fenced(page) if kind == language]


def commands_of(page):
    """Each command, with the output that the page shows for it, or None."""
    found = []
    for kind, text in _fenced(page):
        text = text.replace("\\\n", "")
        if text.startswith("$ "):
            found.append(tuple(text.removeprefix("$ ").split("\n", 1)))
        elif kind in ("sh", "text"):
            lines = [line for line in text.splitlines() if line and not line.startswith("#")]
            found += [(line, None) for line in lines if kind == "sh" or _PROGRAM.match(line)]
    return found


def _fenced(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
