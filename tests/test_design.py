"""What docs/architecture.md says of the code."""

import ast
import re
from collections import Counter

from support.paths import ROOT

PACKAGE = ROOT / "nntrace_cli"
NAMES = re.compile(
    r"nnapi|tflite|litert|arm ?nn|onert|neurun|onnx|torch|kineto|perfetto|systrace|atrace\b|chrome|etdump|xnnpack", re.I
)


def test_the_middle_names_no_runtime_and_no_format():
    files = [file for part in ("model", "attribute", "analysis", "render") for file in (PACKAGE / part).rglob("*.py")]
    assert len(files) > 50
    assert [(file.name, name) for file in files for name in NAMES.findall(file.read_text(encoding="utf-8"))] == []


def test_no_two_classes_share_a_name():
    trees = (ast.parse(file.read_bytes()) for file in PACKAGE.rglob("*.py"))
    names = Counter(
        node.name.lstrip("_") for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []
