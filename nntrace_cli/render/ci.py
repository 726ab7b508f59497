"""A check's result for CI systems."""

from collections import Counter
from xml.etree import ElementTree

from nntrace_cli.analysis.budgets.checking import Checked
from nntrace_cli.render.views.check import outcomes, sentence
from nntrace_cli.support.escaping import log_line, printable

_JUNIT_ELEMENTS = {"fail": "failure", "error": "error", "inconclusive": "skipped"}
_ANNOTATION_LEVELS = {"fail": "error", "error": "error", "inconclusive": "warning"}


def junit(checked: Checked) -> bytes:
    """A test case for each budget."""
    return _suite([(each.name, each.status, sentence(each)) for each in outcomes(checked)])


def junit_of_error(message: str) -> bytes:
    """For a check that could not run."""
    return _suite([("nntrace check", "error", message)])


def is_junit(head: bytes) -> bool:
    return head.startswith((b"<?xml", b"<testsuite")) and b"<testsuite" in head


def _suite(cases: list[tuple[str, str, str]]) -> bytes:
    statuses = [status for _, status, _ in cases]
    counts = {"failures": "fail", "errors": "error", "skipped": "inconclusive"}
    totals = {"tests": str(len(statuses))} | {key: str(statuses.count(status)) for key, status in counts.items()}
    suites = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(suites, "testsuite", totals, name="nntrace")
    seen: Counter[str] = Counter()
    for title, status, message in cases:
        seen[title] += 1
        name = title if seen[title] == 1 else f"{title} ({seen[title]})"  # CI systems merge cases of one name
        case = ElementTree.SubElement(suite, "testcase", classname="nntrace.budgets", name=printable(name))
        text = printable(message)
        if status == "pass":
            ElementTree.SubElement(case, "system-out").text = text
        else:
            ElementTree.SubElement(case, _JUNIT_ELEMENTS[status], message=text, type=status).text = text
    ElementTree.indent(suites)
    return bytes(ElementTree.tostring(suites, "utf-8", xml_declaration=True)) + b"\n"


def github_annotations(checked: Checked) -> str:
    lines = []
    for each in outcomes(checked):
        if each.status != "pass":
            message = log_line(printable(f"{each.name}: {sentence(each)}")).replace("%", "%25")
            lines.append(f"::{_ANNOTATION_LEVELS[each.status]} title=nntrace budget {each.status}::{message}\n")
    return "".join(lines)
