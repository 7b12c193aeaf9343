"""The network of examples/resnet, with the same made-up weights, as an ONNX model."""

from itertools import pairwise

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Twin:
    def __init__(self, layout):
        self.layout = layout
        self.nodes, self.weights, self.drawn = [], [], 0

    def draw(self, shape, centre, spread):
        count = int(np.prod(shape))
        scrambled = np.arange(self.drawn + 1, self.drawn + count + 1, dtype=np.uint32) * np.uint32(
            2654435761
        )
        self.drawn += count
        even = (scrambled * (scrambled >> 15) >> 16).astype(np.float32) / 32768 - 1
        return (centre + np.float32(spread) * even).reshape(shape)

    def add(self, kind, *inputs, **attributes):
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self.weights.append(numpy_helper.from_array(value, f"w{len(self.weights)}"))
            names.append(value if isinstance(value, str) else self.weights[-1].name)
        self.nodes.append(helper.make_node(kind, names, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def conv_and_norm(self, x, before, after, side, stride):
        spread = (4 / (before * side * side)) ** 0.5
        if self.layout == "NHWC":
            w = self.draw((side, side, before, after), 0, spread).transpose(3, 2, 0, 1).copy()
        else:
            w = self.draw((after, before, side, side), 0, spread)
        y = self.add("Conv", x, w, strides=[stride] * 2, pads=[side // 2] * 4)
        return self.add(
            "BatchNormalization", y, *(self.draw([after], centre, 0.1) for centre in (1, 0, 0, 1))
        )

    def block(self, x, before, after):
        stride = 1 if before == after else 2
        y = self.conv_and_norm(
            self.add("Relu", self.conv_and_norm(x, before, after, 3, stride)), after, after, 3, 1
        )
        shortcut = x if before == after else self.conv_and_norm(x, before, after, 1, stride)
        return self.add("Relu", self.add("Add", y, shortcut))


def save_resnet_twin(path, layout):
    net = Twin(layout)
    x = net.add("Transpose", "image", perm=[0, 3, 1, 2]) if layout == "NHWC" else "image"
    x = net.add("Relu", net.conv_and_norm(x, 3, 64, 7, 2))
    x = net.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    for before, after in pairwise(widths):
        x = net.block(x, before, after)
    x = net.add("ReduceMean", x, axes=[2, 3], keepdims=0)
    y = net.add("Gemm", x, net.draw((1000, 512), 0, 0.1), net.draw([1000], 0, 0.1), transB=1)
    shape = [1, 224, 224, 3] if layout == "NHWC" else [1, 3, 224, 224]
    ends = [
        [helper.make_tensor_value_info(name, 1, dims)]
        for name, dims in (("image", shape), (y, [1, 1000]))
    ]
    graph = helper.make_graph(net.nodes, "twin", *ends, net.weights)
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), path
    )
