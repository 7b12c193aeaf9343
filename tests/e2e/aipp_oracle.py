"""AIPP in numpy, on the fields of a file. It shares nothing with the compiler."""

import re

import numpy as np

YUV_TO_BGR = ((298, 516, 0), (298, -100, -208), (298, 0, 409))
RGB_TO_YUV = ((66, 129, 25), (-38, -74, 112), (112, -94, -18))
BYTES_PER_PIXEL = {"YUV420SP_U8": 1, "XRGB8888_U8": 4, "RGB888_U8": 3, "YUV400_U8": 1}


def read_fields(data):
    text = re.sub(r"#.*", "", data.decode("latin-1"))
    words = {"true": True, "false": False}
    return {
        name: words.get(value, value) if value[0].isalpha() else float(value)
        for name, value in re.findall(r"(\w+)\s*:\s*([-\w.]+)", text)
    }


def block(**fields):
    """The text of an AIPP block."""
    fields = {"aipp_mode": "static"} | fields
    texts = {name: str(v).lower() if isinstance(v, bool) else v for name, v in fields.items()}
    return "aipp_op {\n" + "".join(f"  {name}: {v}\n" for name, v in texts.items()) + "}\n"


def image_shape(fields, height, width):
    """Of the bytes of one image, for a model of that size."""
    rows = int(fields.get("src_image_size_h") or height)
    columns = int(fields.get("src_image_size_w") or width)
    if fields["input_format"] == "YUV420SP_U8":
        rows = rows * 3 // 2
    return rows, columns, BYTES_PER_PIXEL[fields["input_format"]]


def _unpack(fields, image):
    p = image.astype(np.int32)
    swap = fields.get("rbuv_swap_switch")
    if fields["input_format"] == "YUV420SP_U8":
        luma, chroma = np.split(p, [len(p) * 2 // 3])
        chroma = chroma.reshape(len(chroma), -1, 2).repeat(2, 0).repeat(2, 1)
        return np.concatenate([luma, chroma[..., ::-1] if swap else chroma], -1)
    if fields.get("ax_swap_switch") and p.shape[-1] == 4:
        p = np.roll(p, -1, -1)
    if swap and p.shape[-1] > 1:
        p[..., [0, 2]] = p[..., [2, 0]]
    return p


def _convert(fields, p):
    from_yuv = fields["input_format"] == "YUV420SP_U8"
    matrix = np.array(YUV_TO_BGR if from_yuv else RGB_TO_YUV)
    for r, c in np.ndindex(3, 3):
        matrix[r, c] = fields.get(f"matrix_r{r}c{c}", matrix[r, c])
    side = "input" if from_yuv else "output"
    bias = [int(fields.get(f"{side}_bias_{c}", n)) for c, n in enumerate((16, 128, 128))]
    rgb = p[..., :3]
    q = ((rgb - bias) @ matrix.T) // 256 if from_yuv else (rgb @ matrix.T) // 256 + bias
    return np.concatenate([q.clip(0, 255), p[..., 3:]], -1)


def apply(fields, image, channels, height, width, normalize=True):
    """One image, as float32 [channels, height, width]."""

    def whole(name):
        return int(fields.get(name, 0))

    def per_channel(stem, default):
        return np.float32([fields.get(f"{stem}_chn_{c}", default) for c in range(channels)])

    p = _unpack(fields, image)
    if fields.get("crop"):
        p = p[whole("load_start_pos_h") :, whole("load_start_pos_w") :]
        p = p[: whole("crop_size_h") or height, : whole("crop_size_w") or width]
    if fields.get("csc_switch"):
        p = _convert(fields, p)
    out = p[..., :channels].astype(np.float32)
    if normalize:
        out = (out - per_channel("mean", 0) - per_channel("min", 0)) * per_channel("var_reci", 1)
    if fields.get("padding"):
        sides = [
            [whole(f"{s}_padding_size") for s in pair.split()]
            for pair in ("top bottom", "left right")
        ]
        out = np.pad(out, [*sides, (0, 0)], constant_values=fields.get("padding_value", 0))
    return out.transpose(2, 0, 1)
