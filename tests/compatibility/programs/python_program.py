"""Frozen: written against the Python package of release 0.1. Never edit it.

python_program.py affine.om affine.onnx
"""

import sys

import graphkiln
import numpy as np

graphkiln.build(sys.argv[2], "built.om", input_shape="x:1,3")
for path in (sys.argv[1], "built.om"):
    session = graphkiln.InferenceSession(path, graphkiln.SessionOptions(), threads=1, cache=False)
    feed = {session.get_inputs()[0].name: np.array([[1, 2, 3]], np.float32)}
    (y,) = session.run(["y"], feed, graphkiln.RunOptions(), timeout=600, memory_limit=1 << 20)
    print(*(f"{value:g}" for value in y[0]), end=" ")
options = graphkiln.RunOptions()
options.terminate = True
try:
    session.run(None, feed, options)
except graphkiln.Stopped:
    print("stopped", end=" ")
try:
    graphkiln.inspect("absent.om")
except graphkiln.Error:
    print("refused", end="")
