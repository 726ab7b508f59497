"""The workloads that calibration_runs.py records. Each function writes one trace of one build."""

import gzip
import hashlib
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

CHANNELS, SIZE, TOKENS, INFERENCES = 24, 64, 24, 30


def cnn_model(kernels=None):
    """Sixteen convolutions. `kernels` replaces some kernels, by name."""
    from onnx import TensorProto, helper, numpy_helper

    block = (("pw", (1, 1), 1), ("dw", (5, 5), CHANNELS), ("mix", (1, 3), 1))
    layers = [("/stem", (3, 3), 1)]
    layers += [(f"/block.{index}/{name}", kernel, groups) for index in range(5) for name, kernel, groups in block]
    random, nodes, weights, source = np.random.default_rng(0), [], [], "input"
    for name, kernel, groups in layers:
        values = random.normal(0, 0.1, (CHANNELS, CHANNELS // groups, *(kernels or {}).get(name, kernel)))
        weights.append(numpy_helper.from_array(values.astype(np.float32), f"{name}/weight"))
        inputs, source = [source, f"{name}/weight"], f"{name}/out"
        nodes.append(helper.make_node("Conv", inputs, [source], f"{name}/Conv", group=groups, auto_pad="SAME_UPPER"))
    shape = [1, CHANNELS, SIZE, SIZE]
    ends = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)] for name in ("input", source))
    graph = helper.make_graph(nodes, "model", *ends, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9).SerializeToString()


def record_onnx(model, inputs, output, inferences=INFERENCES, *, fuses=True):
    import onnxruntime

    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.enable_profiling, options.intra_op_num_threads = True, 1
        options.profile_file_prefix = str(Path(folder, "trace"))
        if not fuses:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        for _ in range(inferences):
            session.run(None, inputs)
        Path(output).write_bytes(gzip.compress(Path(session.end_profiling()).read_bytes(), 1, mtime=0))


def cnn(output, build, inferences=INFERENCES):
    model = cnn_model({"/block.1/mix": (1, 6)} if build == "doubled" else None)
    record_onnx(model, {"input": np.ones((1, CHANNELS, SIZE, SIZE), np.float32)}, output, inferences)


def transformer(output, build):
    """The quantised all-MiniLM-L6-v2, from the model hub."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    place = "Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"
    ones = np.ones((1, TOKENS), np.int64)
    inputs = {"input_ids": 2000 * ones, "attention_mask": ones, "token_type_ids": 0 * ones}
    record_onnx(try_to_load_from_cache(*place) or hf_hub_download(*place), inputs, output, fuses=build != "graph")


def pytorch(output, build):
    """A small ResNet. In the build "lock", each inference waits for a lock that a logger often holds."""
    import torch
    from torch import nn

    torch.set_num_threads(1)
    stem = nn.Sequential(nn.Conv2d(3, 32, 5, 2), nn.ReLU(), nn.MaxPool2d(2)).eval()
    blocks = [
        nn.Sequential(nn.Conv2d(32, 48, 3, 1, 1), nn.BatchNorm2d(48), nn.GELU(), nn.Conv2d(48, 32, 1)).eval()
        for _ in range(4)
    ]
    image, lock = torch.ones(1, 3, 64, 64), threading.Lock()

    def log():
        while True:
            with lock:
                time.sleep(0.004)
            time.sleep(0.001)

    if build == "lock":
        threading.Thread(target=log, daemon=True).start()
    with torch.no_grad(), torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profiler:
        for _ in range(INFERENCES):
            with torch.profiler.record_function("classify"):
                features = stem(image)
                with lock:
                    pass
                for block in blocks:
                    features = torch.relu(features + block(features))
    profiler.export_chrome_trace(str(output))


def nnapi(output, build):
    """A simulated driver: NNAPI's marks around real work, with the times that the work took."""
    lines, block = ["# tracer: nop"], bytes(20_000)

    def mark(tid, text):
        lines.append(f"  app-{tid} ({tid}) [000] ...1 {time.monotonic():.6f}: tracing_mark_write: {text}")

    @contextmanager
    def span(tid, name, work):
        mark(tid, f"B|{tid}|{name}")
        for _ in range(work):
            hashlib.sha256(block).digest()
        yield
        mark(tid, f"E|{tid}")

    for _ in range(INFERENCES):
        with span(100, "[NN_LA_PE]run", 10):
            with span(100, "[NN_LR_PIO]ANeuralNetworksExecution_setInput", 10):
                pass
            with (
                span(100, "[NN_LR_PE]ANeuralNetworksExecution_compute", 30),
                span(100, "HIDL::IPreparedModel::executeSynchronously::client", 12),
                span(200, "HIDL::IPreparedModel::executeSynchronously::server", 120),
            ):
                pass
    Path(output).write_bytes(gzip.compress("\n".join([*lines, ""]).encode(), mtime=0))


# Each workload, with its builds other than "base".
WORKLOADS = {cnn: ["doubled"], transformer: ["graph"], pytorch: ["lock"], nnapi: []}
