"""A latency gate for an ONNX Runtime model. Run it with `pytest examples/onnxruntime_gate`."""

from pathlib import Path

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

import nntrace_cli
from nntrace_cli.recorder import Recorder

BUDGET = Path(__file__).with_name("nntrace.toml")


def small_classifier():
    """A convolution with seeded weights. Give the session the path of your own model instead."""
    weights = np.random.default_rng(0).standard_normal((10, 3, 3, 3), np.float32)
    graph = helper.make_graph(
        [
            helper.make_node("Conv", ["image", "weights"], ["features"]),
            helper.make_node("Relu", ["features"], ["active"]),
            helper.make_node("GlobalAveragePool", ["active"], ["scores"]),
        ],
        "classifier",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 64, 64])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, [1, 10, 1, 1])],
        [numpy_helper.from_array(weights, "weights")],
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


def classify(recorder, session, pixels):
    with recorder.inference():
        with recorder.span("normalise", phase="io"):
            image = pixels.astype(np.float32) / 255
        with recorder.span("session.run", layer="runtime"):
            (scores,) = session.run(None, {"image": image})
        recorder.switch("results")
        return int(scores.argmax())


def test_latency(tmp_path):
    trace = tmp_path / "classifier.json"
    pictures = np.random.default_rng(1).integers(0, 256, (33, 1, 3, 64, 64), np.uint8)
    model = small_classifier()

    with Recorder(trace) as recorder, recorder.run("classifier"):
        images = recorder.counter("images", category="input", unit="count")
        with recorder.span("create session", "runtime", "compilation"):
            session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
        with recorder.warm_up():
            for pixels in pictures[:3]:
                classify(recorder, session, pixels)
        for pixels in pictures[3:]:
            classify(recorder, session, pixels)
            images.increment()

    nntrace_cli.assert_budget(trace, BUDGET)
