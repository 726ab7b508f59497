"""One page that needs no other file and no network: sections of sentences, tables and charts."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
import msgspec
from plotly.offline import get_plotlyjs

from nntrace_cli.render.document import BAR_WIDTH, Table, Text, bar
from nntrace_cli.render.html.paged_table import PagedTable
from nntrace_cli.support.escaping import printable

type Plot = dict[str, Any]

LONGEST_TEXT = 4000
_LONGEST_CELL = 120  # a longer one opens to show the whole
_SCRIPTS = ("tables.js", "figures.js", "tooltip.js", "chart.js", "controls.js", "page.js")
_BAR_STEPS = BAR_WIDTH * 8
# The page draws the terminal's bars with CSS.
_BAR_PERCENTS = {bar(step / _BAR_STEPS): 100 * step / _BAR_STEPS for step in range(1, _BAR_STEPS + 1)}


class Chart(NamedTuple):
    """A Plotly figure: `{"data": [...], "layout": {...}}`, of plain lists and dicts.

    Pass all text from a trace through `chart_text`. A colour may be `var(--NAME)`, for a variable of page.css, and
    then follows the theme. The page supplies fonts, margins, grid lines and a height of 300, unless the layout does.
    Tooltips and the keyboard read the texts of `charting.hovering`. On a phone, the `ticktext` of horizontal bars goes
    above them.
    """

    title: str
    figure: Plot
    note: str = ""
    half: bool = False  # two such charts in a row stand side by side


type Block = Text | Table | Chart


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]


def shortened(text: str, most: int) -> str:
    """Printable, and without its middle if it is long: names tend to differ at their ends."""
    text = printable(text)
    return text if len(text) <= most else f"{text[: (most - 1) // 2]}…{text[-(most // 2) :]}"


def chart_text(text: str, most: int = 80) -> str:
    """Plotly reads tags and `$...$` in any label, and `%{...}` in templates. Entities show as their characters."""
    return escape(shortened(text, most), quote=False).replace("%{", "&#37;{").replace("$", "&#36;")


def render_page(title: str, sections: Iterable[Section], subtitle: str = "") -> bytes:
    """The page as UTF-8. A section without blocks is left out."""
    shown = [section for section in sections if section.blocks]
    scripts = list(map(_asset, _SCRIPTS))
    if any(isinstance(block, Chart) for section in shown for block in section.blocks):
        scripts.insert(0, get_plotlyjs())
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters.update(
        text=lambda text: shortened(text, LONGEST_TEXT),
        cell=lambda text: shortened(text, _LONGEST_CELL),
        script_json=_script_json,
        paged=PagedTable.of,
    )
    environment.tests.update(
        long=lambda text: len(printable(text)) > _LONGEST_CELL,
        chart=lambda block: isinstance(block, Chart),
        table=lambda block: isinstance(block, Table),
    )
    page = environment.from_string(_asset("page.html.jinja")).render(
        title=title,
        subtitle=subtitle,
        sections=shown,
        style=_asset("page.css"),
        scripts=scripts,
        policy=_policy(scripts),
        bar_percents=_BAR_PERCENTS,
    )
    return page.encode()


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _script_json(figure: Plot) -> str:
    """Without `<`, nothing in it can end the script element."""
    return msgspec.json.encode(figure, enc_hook=lambda array: array.tolist()).decode().replace("<", "\\u003c")


def _policy(scripts: list[str]) -> str:
    """Only these scripts run, and nothing is fetched. Plotly sets styles inline, and saves pictures through blobs."""
    hashes = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    allowed = " ".join(f"'sha256-{each}'" for each in hashes)
    return (
        f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; img-src data: blob:; "
        "base-uri 'none'; form-action 'none'"
    )
