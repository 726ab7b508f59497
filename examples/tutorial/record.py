"""Record a text model with ONNX Runtime's profiler: python record.py MODEL TRACE"""

import shutil
import sys

import numpy as np
import onnxruntime

model, trace = sys.argv[1:]

options = onnxruntime.SessionOptions()
options.enable_profiling = True
options.profile_file_prefix = trace
options.intra_op_num_threads = 1  # steadier on a shared machine
session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

# One sentence of 32 tokens. For your own model, give inputs of the size that it meets in use.
inputs = {each.name: np.ones((1, 32), np.int64) for each in session.get_inputs()}
for _ in range(30):
    session.run(None, inputs)

# The profiler adds the date to the file's name.
shutil.move(session.end_profiling(), trace)
