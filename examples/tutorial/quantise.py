"""Give a model 8-bit weights: python quantise.py MODEL OUTPUT"""

import sys

from onnxruntime.quantization import quantize_dynamic

model, output = sys.argv[1:]
quantize_dynamic(model, output)
