"""The manual's examples of code run, its links lead somewhere, and its lists are whole."""

import re

import pytest

from nntrace_cli.ingest import registry as formats
from nntrace_cli.model.diagnostics import all_notes

from support import internals
from support.manual import PAGES, blocks, page_id
from support.paths import ROOT
from support.seen import Seen


def test_the_recorders_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(ROOT / "docs" / "recorder.md", "python")), {})
    assert Seen("harness.json").warm_ups == [True] + [False] * 20


def test_a_format_and_a_runtime_are_each_one_module_and_one_line(monkeypatch):
    module = {}
    exec("\n".join(blocks(ROOT / "docs" / "architecture.md", "python")), module)
    monkeypatch.setattr(formats, "FORMATS", (module["FORMAT"], *formats.FORMATS))
    internals.register_runtime(monkeypatch, module["RUNTIME"])
    seen = Seen(b"#spans\nacme_run,0,10\nacme_op conv,2,9\n", unit=1)
    assert (seen.stats["format"], seen.stats["runtimes"]) == ("spans", ["acme"])
    assert seen.cells == [{"runtime/execution": 3, "driver/computation": 7}]


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not anchor or not target.exists():
        return target.exists()
    headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=page_id)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:)([^)]+)", prose)
    assert [link for link in links if not leads_somewhere(page, link)] == []


def test_the_manual_lists_every_diagnostic():
    page = (ROOT / "docs" / "diagnostics.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| `(\w+)` \| (\w+) \| (.*) \| (.*) \|$", page, re.MULTILINE)
    assert sorted(listed) == sorted((note.code, *note.value[:3]) for note in all_notes().values())
