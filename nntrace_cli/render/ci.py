"""A check's result for CI systems."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

from nntrace_cli.analysis.budgets.outcomes import Outcome
from nntrace_cli.inputs.outputs import refuse_to_destroy
from nntrace_cli.render.wording.outcomes import outcome_sentence
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.escaping import log_line, printable
from nntrace_cli.support.files import PathLike, real_path, replacing
from nntrace_cli.support.text import listing, numbered_namesakes

_MOST_ANNOTATIONS = 10
_JUNIT_ELEMENTS = {"fail": "failure", "error": "error", "inconclusive": "skipped"}
_ANNOTATION_LEVELS = {"fail": "error", "error": "error", "inconclusive": "warning"}


def junit(outcomes: list[Outcome]) -> bytes:
    """A test case for each budget."""
    return _suite([(each.budget.title, each.status, outcome_sentence(each)) for each in outcomes])


@contextmanager
def no_stale_junit(output: PathLike) -> Iterator[None]:
    """Remove an earlier run's JUnit file, and report an error in its place. Any other file may be an input."""
    refuse_to_destroy(output, "other")
    path = Path(output)
    if path.is_file():
        with path.open("rb") as earlier:
            is_stale = re.match(rb"(<\?xml.*)?<testsuite", earlier.read(256), re.DOTALL)
        if is_stale:
            real_path(path).unlink()
    try:
        yield
    except NntraceError as error:
        if not path.exists() and path.parent.is_dir():
            with replacing(output) as file:
                file.write(_suite([("nntrace check", "error", str(error))]))
        raise


def _suite(cases: list[tuple[str, str, str]]) -> bytes:
    statuses = [status for _, status, _ in cases]
    counts = {"failures": "fail", "errors": "error", "skipped": "inconclusive"}
    totals = {"tests": str(len(statuses))} | {key: str(statuses.count(status)) for key, status in counts.items()}
    suites = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(suites, "testsuite", totals, name="nntrace")
    names = numbered_namesakes(title for title, _, _ in cases)  # CI systems merge cases of one name
    for name, (_, status, message) in zip(names, cases, strict=True):
        case = ElementTree.SubElement(suite, "testcase", classname="nntrace.budgets", name=printable(name))
        text = printable(message)
        if status == "pass":
            ElementTree.SubElement(case, "system-out").text = text
        else:
            ElementTree.SubElement(case, _JUNIT_ELEMENTS[status], message=text, type=status).text = text
    ElementTree.indent(suites)
    return bytes(ElementTree.tostring(suites, "utf-8", xml_declaration=True)) + b"\n"


def github_annotations(outcomes: list[Outcome]) -> str:
    """The outcomes come worst first. GitHub keeps only so many of a level, so the last names the rest."""
    lines = []
    for level in dict.fromkeys(_ANNOTATION_LEVELS.values()):
        own = [each for each in outcomes if _ANNOTATION_LEVELS.get(each.status) == level]
        messages = [(f"budget {each.status}", f"{each.budget.title}: {outcome_sentence(each)}") for each in own]
        if len(own) > _MOST_ANNOTATIONS:
            rest = [each.budget.title for each in own[_MOST_ANNOTATIONS - 1 :]]
            messages[_MOST_ANNOTATIONS - 1 :] = [("budgets", f"{len(rest)} more: {listing(rest, 20)}.")]
        for title, message in messages:
            lines.append(f"::{level} title=nntrace {title}::{log_line(printable(message)).replace('%', '%25')}\n")
    return "".join(lines)
