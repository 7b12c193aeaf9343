"""For each GraphEngine operator: inputs, attributes, and what numpy makes of them."""

import math
from dataclasses import dataclass

import numpy as np

RANDOM = np.random.default_rng(4)
CASES = []


@dataclass
class Case:
    kind: str
    operands: dict
    attributes: dict
    layouts: dict
    expected: list


def case(kinds, operands, expected, layouts=None, **attributes):
    results = expected if isinstance(expected, list) else [expected]
    results = [np.asarray(result) for result in results]
    results = [r.astype(np.float32) if r.dtype == np.float64 else r for r in results]
    CASES.extend(Case(kind, operands, attributes, layouts or {}, results) for kind in kinds.split())


def both_forms(kind, operands, expected, listed, layouts=None, **attributes):
    """The plain form takes `listed` as inputs, and the one that ends in D as attributes."""
    case(kind, operands | listed, expected, layouts, **attributes)
    case(kind + "D", operands, expected, layouts, **attributes, **listed)


def normal(*shape):
    return np.asarray(RANDOM.standard_normal(shape), np.float32)


def whole(*shape, low=-9, high=9, dtype=np.int32):
    return np.asarray(RANDOM.integers(low, high, shape), dtype)


def relayout(x, to, source="NCHW"):
    return np.ascontiguousarray(x.transpose([source.index(axis) for axis in to]))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def unary():
    x, positive = normal(3, 5) * 4, np.abs(normal(3, 5)) + 0.1
    softplus = np.log1p(np.exp(x))
    for kind, y in {
        "Identity StopGradient": x, "Relu": np.maximum(x, 0), "Relu6": np.clip(x, 0, 6),
        "Sigmoid": sigmoid(x), "Tanh": np.tanh(x), "Softplus": softplus,
        "Softsign": x / (1 + abs(x)), "Mish": x * np.tanh(softplus),
        "Selu": 1.050700987 * np.where(x > 0, x, 1.673263242 * np.expm1(x)),
        "Gelu": x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
        "FastGelu": x * sigmoid(1.702 * x), "HardSwish": x * np.clip(x + 3, 0, 6) / 6,
        "Abs": abs(x), "Neg": -x, "Reciprocal": 1 / x, "Erf": np.vectorize(math.erf)(x),
        "Floor": np.floor(x), "Ceil": np.ceil(x), "Sign": np.sign(x), "Sin": np.sin(x),
        "Cos": np.cos(x), "Square": x * x, "ZerosLike": 0 * x, "OnesLike": 0 * x + 1,
        "LeakyRelu": np.maximum(x, 0), "Exp": np.exp(x),
    }.items():  # fmt: skip
        case(kind, {"x": x}, y)
    case("Round", {"x": np.float32([0.5, 1.5, -2.5, 2.6])}, [[0.0, 2, -2, 3]])
    case("Sqrt", {"x": positive}, np.sqrt(positive))
    case("Rsqrt", {"x": positive}, positive**-0.5)
    case("LogicalNot", {"x": x > 0}, x <= 0)
    case("LeakyRelu", {"x": x}, np.where(x > 0, x, x / 4), negative_slope=0.25)
    case("Elu", {"x": x}, np.where(x > 0, x, 2 * np.expm1(x)), alpha=2.0)
    case("HardSigmoid", {"input_x": x}, np.clip(x / 6 + 0.5, 0, 1))
    case("Exp", {"x": x}, 2 ** (x / 2 + 1), base=2.0, scale=0.5, shift=1.0)
    case("Log", {"x": positive}, np.log10(2 * positive + 1), base=10.0, scale=2.0, shift=1.0)
    case("Power", {"x": positive}, (2 * positive + 1) ** 1.5, power=1.5, scale=2.0, shift=1.0)
    case("Muls", {"x": x}, x * 3, value=3.0)
    case("Cast", {"x": x}, x.astype(np.int32), dst_type=3)
    case("Shape", {"x": x}, np.int32([3, 5]))
    case("Size", {"x": x}, np.int64(15), dtype=9)


def binary():
    a, b, c = normal(3, 1, 4), normal(2, 4), normal(3, 2, 4)
    i, j = whole(3, 8), np.int32([-4, -3, -2, -1, 1, 2, 3, 4])
    for kind, y in {
        "Add AddV2": a + b, "Sub": a - b, "Mul": a * b, "Div RealDiv": a / b, "FloorDiv": a // b,
        "FloorMod": a % b, "Maximum": np.maximum(a, b), "Minimum": np.minimum(a, b),
        "SquaredDifference": (a - b) ** 2,
    }.items():  # fmt: skip
        case(kind, {"x1": a, "x2": b}, y)
    for kind, y in {
        "FloorDiv": i // j, "FloorMod": i % j, "Div": (i / j).astype(np.int32), "Equal": i == j,
        "NotEqual": i != j, "Less": i < j, "LessEqual": i <= j, "Greater": i > j,
        "GreaterEqual": i >= j,
    }.items():  # fmt: skip
        case(kind, {"x1": i, "x2": j}, y)
    case("Pow", {"x1": abs(a), "x2": b}, abs(a) ** b)
    case("LogicalAnd", {"x1": a > 0, "x2": b > 0}, (a > 0) & (b > 0))
    case("LogicalOr", {"x1": a > 0, "x2": b > 0}, (a > 0) | (b > 0))
    three = {"x0": a, "x1": b, "x2": c}
    case("AddN", three, a + b + c, N=3)
    case("Eltwise", three, a * b * c, N=3, mode=0)
    case("Eltwise", three, 2 * a - b + c / 2, N=3, coeff=[2.0, -1.0, 0.5])
    case("Eltwise", three, np.maximum(np.maximum(a, b), c), N=3, mode=2)
    p, q, rows = normal(3, 3), normal(3, 3), np.array([True, False, True])
    case("Select", {"condition": rows, "x1": p, "x2": q}, np.where(rows[:, None], p, q))
    case("SelectV2", {"condition": rows, "then": p, "else": q}, np.where(rows, p, q))
    case(
        "ClipByValue",
        {"x": c, "clip_value_min": a, "clip_value_max": b},
        np.minimum(np.maximum(c, a), b),
    )
    bias = normal(2)
    case("BiasAdd", {"x": c, "bias": bias}, c + bias[:, None], data_format="NCHW")
    case("BiasAdd", {"x": c, "bias": b[0]}, c + b[0])
    case("Scale", {"x": c, "scale": bias, "bias": bias}, (c + 1) * bias[:, None])


def products():
    a, b, bias = normal(3, 4), normal(5, 4), normal(5)
    case("MatMul MatMulV2", {"x1": a, "x2": b, "bias": bias}, a @ b.T + bias, transpose_x2=True)
    case("MatMul", {"x1": a.T.copy(), "x2": b.T.copy()}, a @ b.T, transpose_x1=True)
    i, j = whole(3, 4, low=-128, high=127, dtype=np.int8), whole(4, 2, dtype=np.int8)
    case("MatMulV2", {"x1": i, "x2": j}, (i.astype(np.int32) - 5) @ j, offset_x=5)
    p, q = normal(2, 4, 3), normal(2, 4, 5)
    case("BatchMatMul", {"x1": p, "x2": q}, p.swapaxes(1, 2) @ q, adj_x1=True)
    case(
        "BatchMatMulV2",
        {"x1": p.swapaxes(1, 2).copy(), "x2": b, "bias": bias},
        p.swapaxes(1, 2) @ b.T + bias,
        adj_x2=True,
    )
    w = normal(5, 12)
    y = p.reshape(2, 12) @ w.T + bias
    case("FullyConnection", {"x": p, "w": w, "b": bias}, y, num_output=5)
    case("FullyConnection", {"x": p, "w": w.T.copy(), "b": bias}, y, num_output=5, transpose=True)


def windows(x, kernel, strides, pads, dilations=(1, 1), fill=0):
    """[N, C, H, W, kH, kW]. `pads` is top, bottom, left, right."""
    padded = np.pad(x, [(0, 0), (0, 0), pads[:2], pads[2:]], constant_values=fill)
    spans = [(k - 1) * d + 1 for k, d in zip(kernel, dilations, strict=True)]
    views = np.lib.stride_tricks.sliding_window_view(padded, spans, (2, 3))
    return views[:, :, :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]]


def convolve(x, w, strides, pads, dilations=(1, 1), groups=1):
    parts = zip(
        np.split(windows(x, w.shape[2:], strides, pads, dilations), groups, 1),
        np.split(w, groups),
        strict=True,
    )
    return np.concatenate([np.einsum("nchwij,ocij->nohw", v, f) for v, f in parts], 1)


def spread(x, w, strides, pads, size):
    y = np.zeros((x.shape[0], w.shape[1], 20, 20), np.float32)
    for i, j in np.ndindex(x.shape[2:]):
        top, left = i * strides[0], j * strides[1]
        y[:, :, top : top + w.shape[2], left : left + w.shape[3]] += np.einsum(
            "no,ocij->ncij", x[:, :, i, j], w
        )
    return y[:, :, pads[0] : pads[0] + size[0], pads[2] : pads[2] + size[1]]


class Images:
    """Cases stated in NCHW, and run in `layout`."""

    def __init__(self, layout, filter_layout):
        self.layout, self.filter_layout = layout, filter_layout

    def four(self, h, w, n=1, c=1):
        return [{"N": n, "C": c, "H": h, "W": w}[axis] for axis in self.layout]

    def case(self, kinds, operands, expected, **attributes):
        layouts = dict.fromkeys(("x", "out_backprop"), self.layout) | {"filter": self.filter_layout}
        moved = {k: relayout(v, layouts[k]) if k in layouts else v for k, v in operands.items()}
        y, *rest = expected if isinstance(expected, list) else [expected]
        case(kinds, moved, [relayout(y, self.layout), *rest], layouts, **attributes)

    def convolutions(self):
        x, w, bias, pads = normal(2, 4, 7, 8), normal(6, 2, 3, 2), normal(6), [1, 0, 2, 1]
        window = {"strides": self.four(2, 1), "pads": pads}
        y = convolve(x, w, (2, 1), pads, (1, 2), 2) + bias[:, None, None]
        self.case(
            "Conv2D",
            {"x": x, "filter": w, "bias": bias},
            y,
            **window,
            dilations=self.four(1, 2),
            groups=2,
        )
        self.case(
            "Conv2D",
            {"x": x, "filter": w},
            convolve(x, w, (2, 1), [1, 1, 0, 1], groups=2),
            **window,
            groups=2,
            padding="SAME",
        )
        i, j, k = whole(1, 2, 4, 4, dtype=np.int8), whole(3, 2, 3, 2, dtype=np.int8), whole(3)
        y = convolve(i.astype(np.int32) - 3, j.astype(np.int32), (2, 1), pads) + k[:, None, None]
        self.case("Conv2D", {"x": i, "filter": j, "bias": k}, y, **window, offset_x=3)
        multiplied = normal(2, 4, 3, 2)
        y = convolve(x, multiplied.swapaxes(0, 1).reshape(8, 1, 3, 2), (2, 1), pads, groups=4)
        self.case("DepthwiseConv2D", {"x": x, "filter": multiplied}, y, **window)

        g, f, shift = normal(2, 3, 3, 4), normal(3, 5, 3, 2), normal(5)
        y, size = spread(g, f, (2, 1), pads, (7, 2)), self.four(7, 2, 2, 5)
        self.case(
            "Conv2DBackpropInput", {"input_size": size, "filter": f, "out_backprop": g}, y, **window
        )
        self.case(
            "Conv2DBackpropInputD", {"filter": f, "out_backprop": g}, y, **window, input_size=size
        )
        operands, y = {"x": g, "filter": f, "bias": shift}, y + shift[:, None, None]
        self.case("Conv2DTranspose", {"input_size": size} | operands, y, **window)
        self.case(
            "Conv2DTransposeD",
            operands,
            y,
            **window,
            input_size=[0] * 4,
            output_padding=self.four(1, 0, 0, 0),
        )
        self.case("Deconvolution", operands, y[:, :, :6], strides=[2, 1], pads=pads)

    def pooling(self):
        x, layout = normal(2, 3, 6, 7), {"data_format": self.layout}
        window = {"ksize": self.four(3, 2), "strides": self.four(2, 2)} | layout

        def pooled(reduce, pads, fill=np.nan):
            return reduce(windows(x, (3, 2), (2, 2), pads, fill=fill), axis=(4, 5))

        same, pads, rounded_up = [0, 1, 0, 1], [1, 1, 1, 0], [1, 2, 1, 0]
        self.case("MaxPool", {"x": x}, pooled(np.nanmax, same), **window, padding="SAME")
        self.case("AvgPool", {"x": x}, pooled(np.nanmean, same), **window, padding="SAME")
        self.case("AvgPool", {"x": x}, pooled(np.mean, [0] * 4), **window, padding="VALID")
        self.case(
            "MaxPoolV3",
            {"x": x},
            pooled(np.nanmax, rounded_up),
            **window,
            pads=pads,
            ceil_mode=True,
        )
        self.case("AvgPoolV2", {"x": x}, pooled(np.nanmean, pads), **window, pads=pads)
        self.case(
            "AvgPoolV2", {"x": x}, pooled(np.mean, pads, 0), **window, pads=pads, exclusive=False
        )
        self.case(
            "AvgPoolV2", {"x": x}, x.mean((2, 3), keepdims=True), **window, global_pooling=True
        )
        caffe = {"window": [3, 2], "stride": [2, 2], "pad": pads} | layout
        self.case("Pooling", {"x": x}, pooled(np.nanmax, rounded_up), **caffe)
        self.case("Pooling", {"x": x}, pooled(np.mean, pads, 0), **caffe, mode=1, ceil_mode=1)
        self.case(
            "MaxPoolWithArgmax",
            {"x": x},
            pooled(np.nanmax, same),
            ksize=[1, 3, 2, 1],
            strides=[1, 2, 2, 1],
            padding="SAME",
        )

    def norms(self):
        x, scale, offset, mean, variance = (
            normal(2, 4, 3, 4),
            normal(4),
            normal(4),
            normal(4),
            normal(4) ** 2,
        )

        def normed(m, v, epsilon):
            m, v, s, o = (values[:, None, None] for values in (m, v, scale, offset))
            return (x - m) / np.sqrt(v + epsilon) * s + o

        given = {"x": x, "scale": scale, "offset": offset}
        stored = given | {"mean": mean, "variance": variance}
        self.case("BatchNorm", stored, normed(mean, variance, 1e-4), is_training=False)
        m, v = x.mean((0, 2, 3)), x.var((0, 2, 3))
        self.case("BatchNorm", given, [normed(m, v, 1e-4), m, x.var((0, 2, 3), ddof=1), m, v])
        self.case("BNInfer", stored, normed(mean, variance, 0.5), epsilon=0.5)
        self.case(
            "BNInference",
            stored | {"momentum": np.float32([2])},
            normed(mean / 2, variance / 2, 1e-5),
        )
        self.case("PRelu", {"x": x, "weight": scale}, np.where(x > 0, x, x * scale[:, None, None]))
        squares = np.stack([(x[:, max(c - 1, 0) : c + 2] ** 2).sum(1) for c in range(4)], 1)
        self.case(
            "LRN",
            {"x": x},
            x / (2 + squares / 2) ** 0.75,
            depth_radius=1,
            bias=2.0,
            alpha=0.5,
            beta=0.75,
        )
        sums, bits = whole(2, 4, 3, 4), scale.view(np.uint32).astype(np.uint64)
        self.case(
            "AscendDequant",
            {"x": sums, "deq_scale": bits},
            np.maximum(sums * scale[:, None, None], 0),
            relu_flag=True,
        )

    def resampling(self):
        x = normal(1, 2, 3, 5)
        places = {
            None: lambda i, old, new: i * old / new,
            "align_corners": lambda i, old, new: i * (old - 1) / (new - 1),
            "half_pixel_centers": lambda i, old, new: (i + 0.5) * old / new - 0.5,
        }
        for flag, place in places.items():
            rows, columns = place(np.arange(5), 3, 5), place(np.arange(4), 5, 4)
            linear = x
            for axis, at in ((2, rows), (3, columns)):
                linear = np.apply_along_axis(
                    lambda v, at=at: np.interp(at, np.arange(len(v)), v), axis, linear
                )
            r, c = (np.floor(at + (0.5 if flag else 0)).astype(int) for at in (rows, columns))
            flags = {flag: True} if flag else {}
            for kind, y in (
                ("ResizeBilinearV2", linear),
                ("ResizeNearestNeighborV2", x[:, :, r][..., c]),
            ):
                self.case(kind, {"x": x, "size": [5, 4]}, y, **flags)
                self.case(kind + "D", {"x": x}, y, size=[5, 4], **flags)
        deep = normal(1, 8, 2, 3)
        wide = deep.reshape(1, 2, 2, 2, 2, 3).transpose(0, 3, 4, 1, 5, 2).reshape(1, 2, 4, 6)
        self.case("DepthToSpace", {"x": deep}, wide, block_size=2, data_format=self.layout)
        self.case("SpaceToDepth", {"x": wide}, deep, block_size=2, data_format=self.layout)


def reductions():
    x = normal(2, 3, 4)
    for kind, reduce in {
        "Sum": np.sum,
        "Mean": np.mean,
        "Max": np.max,
        "Min": np.min,
        "Prod": np.prod,
    }.items():
        both_forms("Reduce" + kind, {"x": x}, reduce(x, (0, 2)), {"axes": [0, -1]})
    case("ReduceSum", {"x": x, "axes": []}, x)
    case("ReduceSumD", {"x": x}, x.sum(keepdims=True), axes=[], keep_dims=True)
    case("ArgMaxV2", {"x": x, "dimension": 1}, x.argmax(1))
    case("ArgMaxD", {"x": x}, x.argmax(2).astype(np.int32), dimension=-1, dtype=3)
    both_forms("ArgMin", {"x": x}, x.argmin(1), {"dimension": 1})
    case("ArgMaxWithValue", {"x": x}, [x.argmax(1).astype(np.int32), x.max(1)], dimension=1)
    case(
        "TopK", {"x": x, "k": 2}, [-np.sort(-x)[..., :2], np.argsort(-x)[..., :2].astype(np.int32)]
    )
    weights = np.exp(x)
    case("SoftmaxV2", {"x": x}, weights / weights.sum(-1, keepdims=True))
    case("SoftmaxV2", {"x": x}, weights / weights.sum((0, 2), keepdims=True), axes=[0, 2])
    case("LogSoftmaxV2", {"logits": x}, x - np.log(weights.sum(1, keepdims=True)), axes=[1])
    case(
        "L2Normalize",
        {"x": x},
        x / np.sqrt(np.maximum((x * x).sum(1, keepdims=True), 2)),
        axis=[1],
        eps=2.0,
    )
    mean, variance, gamma, beta = (
        x.mean((1, 2), keepdims=True),
        x.var((1, 2), keepdims=True),
        normal(4),
        normal(4),
    )
    y = (x - mean) / np.sqrt(variance + 1e-7) * gamma + beta
    case(
        "LayerNorm",
        {"x": x, "gamma": gamma, "beta": beta},
        [y, mean, variance],
        begin_norm_axis=1,
        begin_params_axis=2,
    )


def movement():
    x, z = normal(2, 6, 4), normal(2, 6, 4)
    case("Reshape", {"x": x, "shape": [0, -1, 3]}, x.reshape(2, 8, 3))
    case("Reshape", {"x": x, "shape": [2, 3]}, x.reshape(2, 2, 3, 4), axis=1, num_axes=1)
    case("Flatten", {"x": x}, x.reshape(2, 24))
    case("FlattenV2", {"x": x}, x.reshape(12, 4), axis=0, end_axis=-2)
    case("Squeeze", {"x": x[None, :, None]}, x)
    case("Squeeze", {"x": x[None, :, None]}, x[None], axis=[2])
    case("Unsqueeze", {"x": x}, x[None, ..., None], axes=[0, -1])
    case("ExpandDims", {"x": x, "axis": 1}, x[:, None])
    both_forms("Transpose", {"x": x}, x.transpose(2, 0, 1), {"perm": [2, 0, 1]})
    both_forms("ConcatV2", {"x0": x, "x1": z}, np.concatenate([x, z], 1), {"concat_dim": 1})
    case("Concat", {"concat_dim": -1, "x0": x, "x1": z}, np.concatenate([x, z], 2))
    case("ConcatD", {"x0": x, "x1": z}, np.concatenate([x, z]), concat_dim=0)
    case("Pack", {"x0": x, "x1": z}, np.stack([x, z], -1), axis=-1, N=2)
    case("Unpack", {"x": x}, list(np.moveaxis(x, 2, 0)), num=4, axis=2)
    both_forms("Split", {"x": x}, np.split(x, 3, 1), {"split_dim": 1}, num_split=3)
    both_forms(
        "SplitV",
        {"x": x},
        np.split(x, [1, 4], 1),
        {"size_splits": [1, -1, 2], "split_dim": 1},
        num_split=3,
    )
    both_forms("Tile", {"x": x}, np.tile(x, (2, 1, 3)), {"multiples": [2, 1, 3]})
    both_forms(
        "BroadcastTo",
        {"x": x[:, :1].copy()},
        np.broadcast_to(x[:, :1], (3, 2, 5, 4)),
        {"shape": [3, 2, 5, 4]},
    )
    case("Fill", {"dims": [2, 3], "value": np.array(1.5, np.float32)}, np.full((2, 3), 1.5))
    case("Range", {"start": whole(low=7, high=8), "limit": 0, "delta": -3}, np.int32([7, 4, 1]))
    pairs = [[0, 1], [2, 0], [1, 3]]
    both_forms("Pad", {"x": x}, np.pad(x, pairs), {"paddings": pairs})
    case(
        "PadV3",
        {"x": x, "paddings": pairs, "constant_values": np.float32([7])},
        np.pad(x, pairs, constant_values=7),
    )
    case(
        "PadV3",
        {"x": x, "paddings": [0, 2, 1, 1, 0, 3]},
        np.pad(x, pairs, "edge"),
        mode="edge",
        paddings_contiguous=False,
    )
    for mode in ("reflect", "symmetric"):
        case("MirrorPad", {"x": x, "paddings": pairs}, np.pad(x, pairs, mode), mode=mode.upper())


def selection():
    x, indices = normal(2, 6, 4), whole(2, 3, low=0, high=2)
    both_forms("Slice", {"x": x}, x[1:, 2:5], {"offsets": [1, 2, 0], "size": [-1, 3, 4]})
    both_forms(
        "StridedSlice",
        {"x": x},
        x[:, 4::-2, 1:],
        {"begin": [1, 4, 1], "end": [2, 0, 0], "strides": [1, -2, 1]},
        begin_mask=1,
        end_mask=6,
    )
    both_forms(
        "StridedSlice",
        {"x": x},
        x[-1, ..., None, 1:3],
        {"begin": [-1, 0, 0, 1], "end": [0, 0, 0, 3], "strides": [1] * 4},
        shrink_axis_mask=1,
        ellipsis_mask=2,
        new_axis_mask=4,
    )
    case("Gather", {"x": x, "indices": indices}, x[indices])
    both_forms("GatherV2", {"x": x, "indices": indices}, x[:, indices], {"axis": 1})
    case(
        "GatherV2",
        {"x": x, "indices": indices, "axis": 2},
        np.stack([x[i][:, indices[i]] for i in (0, 1)]),
        batch_dims=1,
    )
    case("GatherNd", {"x": x, "indices": np.int32([[1, 5], [0, 2]])}, x[[1, 0], [5, 2]])
    values = {"on_value": np.array(5, np.float32), "off_value": np.array(1, np.float32)}
    case(
        "OneHot",
        {"x": np.int32([2, -1]), "depth": 3} | values,
        [[[1.0, 1], [1, 1], [5, 1]]],
        axis=0,
    )


def quantization():
    x = np.float32([-100, -1.25, -0.25, 0.3, 0.75, 100])
    for mode, rounded in {
        "Round": np.round,
        "Floor": np.floor,
        "Ceiling": np.ceil,
        "Trunc": np.trunc,
    }.items():
        case(
            "AscendQuant",
            {"x": x},
            np.clip(rounded(2 * x + 1), -128, 127).astype(np.int8),
            scale=2.0,
            offset=1.0,
            round_mode=mode,
        )
    i = whole(2, 3, dtype=np.int8)
    case("AscendAntiQuant", {"x": i}, (i + 2.0) / 4, scale=0.5, offset=2.0, sqrt_mode=True)
    case(
        "AscendDequant",
        {"x": i.astype(np.int32), "deq_scale": np.float16([0.5])},
        (i / 4).astype(np.float16),
        sqrt_mode=True,
        dtype=1,
    )


def storage_formats():
    x = normal(18, 20, 2, 3)
    stored = {
        "NC1HWC0": ((18, 2, 2, 3, 16), lambda n, c, h, w: (n, c // 16, h, w, c % 16)),
        "NHWC1C0": ((18, 2, 3, 2, 16), lambda n, c, h, w: (n, h, w, c // 16, c % 16)),
        "FRACTAL_Z": (
            (12, 2, 16, 16),
            lambda n, c, h, w: ((c // 16 * 2 + h) * 3 + w, n // 16, n % 16, c % 16),
        ),
    }
    for name, (shape, place) in stored.items():
        blocked = np.zeros(shape, np.float32)
        blocked[place(*np.indices(x.shape))] = x
        for layout in ("NCHW", "NHWC"):
            case(
                "TransData",
                {"src": relayout(x, layout)},
                blocked,
                src_format=layout,
                dst_format=name,
            )
            case(
                "TransData",
                {"src": blocked},
                relayout(x, layout),
                src_format=name,
                dst_format=layout,
            )
    matrices, blocked = whole(2, 17, 35, dtype=np.int8), np.zeros((2, 2, 2, 16, 32), np.int8)
    b, r, k = np.indices(matrices.shape)
    blocked[b, k // 32, r // 16, r % 16, k % 32] = matrices
    case("TransData", {"src": matrices}, blocked, src_format="ND", dst_format="FRACTAL_NZ")
    case("TransData", {"src": blocked}, matrices, src_format="FRACTAL_NZ", dst_format="ND")


for family in (
    unary,
    binary,
    products,
    reductions,
    movement,
    selection,
    quantization,
    storage_formats,
):
    family()
for images in (Images("NCHW", "NCHW"), Images("NHWC", "HWCN")):
    for family in (images.convolutions, images.pooling, images.norms, images.resampling):
        family()
Images("NHWC", "NHWC").convolutions()
