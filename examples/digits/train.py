"""Trains the demo's classifier on scikit-learn's handwritten digits (UCI, CC BY 4.0).

Writes digits.onnx and seven.png, a digit that training never sees, beside this file.
It runs in the environment that `./dev zoo` makes.
"""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.datasets import load_digits
from torch import nn

HERE = Path(__file__).parent
TRAINING_IMAGES = 1400


def network() -> nn.Sequential:
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU()),
        *(nn.MaxPool2d(2), nn.Flatten(), nn.Dropout(0.3), nn.Linear(32 * 4 * 4, 10)),
    )


def train(model: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> None:
    optimiser = torch.optim.AdamW(model.parameters(), lr=2e-3)
    for _ in range(20):
        for batch in torch.randperm(len(images)).split(50):
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimiser.step()
    model.eval()


def main() -> None:
    torch.manual_seed(0)
    digits = load_digits()
    # Dark ink on white, from 0 to 1, which is how `kiln run` reads a picture.
    images = torch.tensor(1 - digits.images / 16, dtype=torch.float32)[:, None]
    labels = torch.tensor(digits.target)
    unseen, answers = images[TRAINING_IMAGES:], labels[TRAINING_IMAGES:]

    model = network()
    train(model, images[:TRAINING_IMAGES], labels[:TRAINING_IMAGES])
    right = int((model(unseen).argmax(1) == answers).sum())
    print(f"{right} of {len(unseen)} unseen digits are right")

    torch.onnx.export(
        model.append(nn.Softmax(1)),
        (unseen[:2],),
        HERE / "digits.onnx",
        input_names=["image"],
        output_names=["probabilities"],
        dynamic_axes={"image": {0: "batch"}, "probabilities": {0: "batch"}},
        do_constant_folding=False,  # Leaves the batch normalisations for GraphKiln to fold.
        dynamo=False,
        opset_version=17,
    )
    seven = np.asarray(unseen[answers == 7][0, 0] * 255).round().astype(np.uint8)
    Image.fromarray(seven).resize((64, 64), Image.Resampling.NEAREST).save(HERE / "seven.png")


if __name__ == "__main__":
    main()
