"""Export from PyTorch, with either of its exporters, and with no simplifier after it."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

import torch

from bench.zoo.store import Tensors

Exporter = Literal["torchscript", "dynamo"]
Axes = dict[str, dict[int, str]]  # For each input, the names of its dynamic axes.
Forward = Callable[..., torch.Tensor | Sequence[torch.Tensor]]


class _Flat(torch.nn.Module):
    """Gives a module the plain signature that exporters need: tensors in, tensors out."""

    def __init__(self, module: torch.nn.Module, call: Forward) -> None:
        super().__init__()
        self.module = module
        self.call = call

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor | Sequence[torch.Tensor]:
        return self.call(*inputs)


def export(
    module: torch.nn.Module,
    path: Path,
    example: Tensors,
    outputs: Sequence[str],
    *,
    call: Forward | None = None,
    axes: Axes | None = None,
    exporter: Exporter = "torchscript",
) -> None:
    """Exports `call(*example.values())`, which is by default a call of the module itself."""
    axes = axes or {}
    if exporter == "dynamo":
        shapes = tuple(axes.get(name, {}) for name in example)
        settings = {"dynamo": True, "dynamic_shapes": (shapes,), "external_data": False}
    else:
        settings = {"dynamo": False, "dynamic_axes": axes, "opset_version": 17}
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            _Flat(module, call or module.__call__).eval(),
            tuple(map(torch.from_numpy, example.values())),
            path,
            input_names=list(example),
            output_names=list(outputs),
            verbose=False,
            **settings,
        )
