"""The tutorial's scripts, with the real ONNX Runtime and a model that needs no download."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

import nntrace_cli

from support.manual import blocks, commands_of
from support.paths import ROOT

PAGE, SCRIPTS = ROOT / "docs/tutorial.md", ROOT / "examples/tutorial"


def save_text_model(path):
    """It embeds tokens, and multiplies them by a matrix."""
    onnx = pytest.importorskip("onnx")
    helper, random = onnx.helper, np.random.default_rng(0)
    graph = helper.make_graph(
        [helper.make_node("Gather", ["words", "tokens"], ["x"]), helper.make_node("MatMul", ["x", "dense"], ["y"])],
        "encoder",
        [helper.make_tensor_value_info("tokens", onnx.TensorProto.INT64, [1, "length"])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [1, "length", 64])],
        [
            onnx.numpy_helper.from_array(random.standard_normal((64, 64), np.float32), name)
            for name in ("words", "dense")
        ],
    )
    path.parent.mkdir()
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)


def test_the_page_shows_the_scripts_whole():
    assert blocks(PAGE, "python") == [(SCRIPTS / name).read_text() for name in ("record.py", "quantise.py")]


def test_the_scripts_record_a_model_and_its_quantised_form(tmp_path):
    pytest.importorskip("onnxruntime")
    shutil.copytree(SCRIPTS, tmp_path, dirs_exist_ok=True)
    save_text_model(tmp_path / "onnx/model.onnx")
    for line, _ in commands_of(PAGE):
        if line.startswith("python "):
            subprocess.run([sys.executable, *line.split()[1:]], cwd=tmp_path, check=True)

    before, after = tmp_path / "float.json", tmp_path / "int8.json"
    assert [len(nntrace_cli.load(each).inferences().inferences) for each in (before, after)] == [30, 30]
    types = nntrace_cli.diff(before, after).op_types
    assert types.set_index("name")["verdict"]["MatMul"] == "removed"
