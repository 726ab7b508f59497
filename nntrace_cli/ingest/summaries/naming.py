"""Names for operators and models."""

from collections import Counter
from collections.abc import Iterable
from pathlib import PureWindowsPath

from nntrace_cli.model.summary_file import OperatorTime


def told_apart(times: Iterable[OperatorTime]) -> list[OperatorTime]:
    """The second node of a name has the scope `#2`. Unlike its index, that survives edits elsewhere in the graph."""
    seen, distinct = Counter[tuple[str, str]](), []
    for each in times:
        name, scope = each.operator.name, each.operator.scope
        seen[name, scope] += 1
        if (place := seen[name, scope]) > 1:
            each = each._replace(operator=each.operator._replace(scope=f"{scope} #{place}".lstrip()))
        distinct.append(each)
    return distinct


def model_named_by(path: str) -> str:
    return PureWindowsPath(path).stem  # which splits at either slash
