"""A check's result for CI systems."""

from xml.etree import ElementTree

from nntrace_cli.analysis.budgets.checking import Checked
from nntrace_cli.render.escaping import printable
from nntrace_cli.render.views.check import outcomes, sentence

_JUNIT_ELEMENTS = {"fail": "failure", "error": "error", "inconclusive": "skipped"}
_ANNOTATION_LEVELS = {"fail": "error", "error": "error", "inconclusive": "warning"}


def junit(checked: Checked) -> bytes:
    """A test case for each budget."""
    statuses = checked.budgets["status"].tolist()
    counts = {"failures": "fail", "errors": "error", "skipped": "inconclusive"}
    totals = {"tests": str(len(statuses))} | {key: str(statuses.count(status)) for key, status in counts.items()}
    suites = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(suites, "testsuite", totals, name="nntrace")
    names: list[str] = []
    for each in outcomes(checked):
        names.append(each.name)
        # CI systems merge cases of one name.
        name = each.name if names.count(each.name) == 1 else f"{each.name} ({names.count(each.name)})"
        case = ElementTree.SubElement(suite, "testcase", classname="nntrace.budgets", name=printable(name))
        text = printable(sentence(each))
        if each.status == "pass":
            ElementTree.SubElement(case, "system-out").text = text
        else:
            ElementTree.SubElement(case, _JUNIT_ELEMENTS[each.status], message=text, type=each.status).text = text
    ElementTree.indent(suites)
    return bytes(ElementTree.tostring(suites, "utf-8", xml_declaration=True)) + b"\n"


def github_annotations(checked: Checked) -> str:
    lines = []
    for each in outcomes(checked):
        if each.status != "pass":
            message = printable(f"{each.name}: {sentence(each)}").replace("%", "%25")
            lines.append(f"::{_ANNOTATION_LEVELS[each.status]} title=nntrace budget {each.status}::{message}\n")
    return "".join(lines)
