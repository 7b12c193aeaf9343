"""For each GraphEngine operator: inputs, attributes, and what numpy makes of them."""

from .arithmetic import binary, products, quantization, reductions, unary
from .images import Images
from .layout import movement, selection, storage_formats
from .listing import CASES

__all__ = ["CASES"]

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
