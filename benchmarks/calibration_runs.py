"""Record the ONNX Runtime traces that calibration.py compares, each in a new process. Needs onnx and onnxruntime.

python benchmarks/calibration_runs.py FOLDER
"""

import argparse
import gzip
import multiprocessing
import tempfile
from pathlib import Path

import numpy as np

CHANNELS, INFERENCES = 32, 40


def cnn(kernels=None, width=48):
    """Thirteen convolutions, as (name, kernel, groups). `kernels` replaces some kernels, by name."""
    block = (("dw", (3, 3), CHANNELS), ("pw", (1, 1), 1), ("mix", (1, 5), 1))
    layers = [("/stem", (3, 3), 1)]
    layers += [(f"/block.{index}/{name}", kernel, groups) for index in range(4) for name, kernel, groups in block]
    return [(name, (kernels or {}).get(name, kernel), groups) for name, kernel, groups in layers], width


def three(middle):
    return [("/first", (1, 3), 1), ("/middle", middle, 1), ("/last", (1, 3), 1)], 48


# For each model, its builds. calibration.py compares every build with "base".
MODELS = {
    "cnn": {
        "base": cnn(),
        "fifth": cnn({"/block.1/mix": (1, 6)}),  # 20% more multiplications in one operator
        "double": cnn({"/block.1/mix": (1, 10)}),
        "several": cnn({"/block.0/mix": (1, 9), "/block.2/dw": (5, 5), "/block.3/pw": (1, 3)}),
        "everything": cnn(width=72),  # half as many pixels again
    },
    "three": {"base": three((1, 3)), "double": three((1, 6))},
}
# What a diff should name first; None is the latency.
CULPRITS = {
    "fifth": ["/block.1/mix"],
    "double": ["/block.1/mix", "/middle"],
    "several": ["/block.0/mix", "/block.2/dw", "/block.3/pw"],
    "everything": None,
}


def onnx_model(layers, width):
    from onnx import TensorProto, helper, numpy_helper

    random, nodes, weights, source = np.random.default_rng(0), [], [], "input"
    for name, kernel, groups in layers:
        values = random.normal(0, 0.1, (CHANNELS, CHANNELS // groups, *kernel)).astype(np.float32)
        weights.append(numpy_helper.from_array(values, f"{name}/weight"))
        inputs, source = [source, f"{name}/weight"], f"{name}/out"
        nodes.append(helper.make_node("Conv", inputs, [source], f"{name}/Conv", group=groups, auto_pad="SAME_UPPER"))
    ends = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, CHANNELS, 48, width])] for name in ("input", source)
    )
    graph = helper.make_graph(nodes, "model", *ends, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9).SerializeToString()


def record(model, width, output, inferences=INFERENCES):
    import onnxruntime

    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.enable_profiling, options.intra_op_num_threads = True, 1
        options.profile_file_prefix = str(Path(folder, "trace"))
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        image = np.ones((1, CHANNELS, 48, width), np.float32)
        for _ in range(inferences):
            session.run(None, {"input": image})
        Path(output).write_bytes(gzip.compress(Path(session.end_profiling()).read_bytes(), mtime=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=8, help="each records every build once, and the base twice")
    arguments = parser.parse_args()
    jobs = []
    for number in range(arguments.rounds):
        for name, builds in MODELS.items():
            (arguments.folder / name).mkdir(parents=True, exist_ok=True)
            for build, index in [*((build, 2 * number) for build in builds), ("base", 2 * number + 1)]:
                layers, width = builds[build]
                jobs.append((onnx_model(layers, width), width, arguments.folder / name / f"{build}_{index:02}.json.gz"))
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        pool.starmap(record, jobs, chunksize=1)


if __name__ == "__main__":
    main()
