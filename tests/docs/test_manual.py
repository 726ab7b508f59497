"""The manual's commands and examples run, and the output that it shows is real."""

import re
import shlex
import shutil

import pytest

from nntrace_cli.ingest import registry as formats
from nntrace_cli.model.diagnostics import all_notes

from support import internals
from support.cli import run_cli
from support.paths import ROOT, SAMPLES
from support.seen import Seen

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def pages_with(language, text):
    chosen = [page for page in PAGES if any(text in block for block in blocks(page, language))]
    return pytest.mark.parametrize("page", chosen, ids=[page.name for page in chosen])


@pytest.fixture(autouse=True)
def in_a_copy_of_the_samples(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES, tmp_path / "sample_traces")
    for build in (1041, 1042):
        folder = tmp_path / "farm" / "device=pixel8" / "workload=detector" / f"build={build}"
        folder.mkdir(parents=True)
        shutil.copy(SAMPLES / "nnapi_simulated.pftrace", folder / "run1.pftrace")
    monkeypatch.chdir(tmp_path)


@pages_with("sh", "nntrace ")
def test_commands_run(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    for line in (line for line in lines if line.startswith("nntrace ")):
        expected = re.search(r"# exits (\d)", line)
        result = run_cli(*shlex.split(re.split(r" [|>]", line)[0], comments=True)[1:])
        assert result.exit_code == (int(expected[1]) if expected else 0), f"{line}\n{result.output}"


@pages_with("console", "$ ")
def test_shown_output_is_real(page):
    demo = re.search(r"nntrace stats \S+", (ROOT / "Makefile").read_text())[0]
    for block in blocks(page, "console"):
        command, _, shown = block.replace("\\\n", "").partition("\n")
        printed = run_cli(*shlex.split(command.replace("make demo", demo))[2:]).stdout
        # A last line of "…" stands for the rest.
        assert printed.startswith(shown.removesuffix("…\n")) if shown.endswith("…\n") else printed == shown


@pages_with("python", "import nntrace_cli\n")
def test_python_examples_run(page):
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    assert len(names) > 2


def test_the_recorders_examples_run():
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


@pytest.mark.parametrize("page", PAGES, ids=[page.name for page in PAGES])
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_manual_lists_every_diagnostic():
    page = (ROOT / "docs" / "diagnostics.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| `(\w+)` \| (\w+) \| (.*) \| (.*) \|$", page, re.MULTILINE)
    assert sorted(listed) == sorted((note.code, *note.value[:3]) for note in all_notes().values())
