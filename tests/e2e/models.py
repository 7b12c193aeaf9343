"""Small ONNX models and data for the end-to-end tests."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper, parser

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "examples/digits/digits.onnx"
SEVEN = ROOT / "examples/digits/seven.png"
# A loop that never ends. `format` gives the node that takes each value "a" to the next.
ENDLESS = """(float[1] x) => (float[n] y) {{
    yes = Constant<value = bool {{1}}>()
    y = Loop(, yes, x) <body = step (int64 i, bool on, float[n] a) => (bool on, float[m] b) {{
        b = {}
    }}>
}}"""


def save_model(text, path="model.onnx", **weights):
    """Saves a graph given in ONNX's text syntax, from its inputs on."""
    header = '<ir_version: 10, opset_import: ["" : 21, "acme" : 1]> graph '
    model = parser.parse_model(header + text)
    model.graph.initializer.extend(numpy_helper.from_array(w, name) for name, w in weights.items())
    Path(path).parent.mkdir(exist_ok=True)
    onnx.save(model, path)
    return path


def save_identity(dtype, shape):
    """A model that gives back its input "x", to show what `kiln` read."""
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    x, y = (helper.make_tensor_value_info(name, element, shape) for name in "xy")
    graph = helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "identity", [x], [y])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), "model.onnx")
    return "model.onnx"


def save_data_set(case, inputs, outputs, index=0):
    """Lists are saved as sequences."""
    folder = Path(case) / f"test_data_set_{index}"
    folder.mkdir(parents=True, exist_ok=True)
    for stem, values in (("input", inputs), ("output", outputs)):
        for number, value in enumerate(values):
            make = numpy_helper.from_list if isinstance(value, list) else numpy_helper.from_array
            (folder / f"{stem}_{number}.pb").write_bytes(make(value).SerializeToString())


def floats(*values):
    return np.array(values, np.float32)
