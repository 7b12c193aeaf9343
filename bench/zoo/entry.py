"""What the zoo knows about one model, and how it becomes a folder of the cache."""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import onnxruntime

from bench.zoo import store
from bench.zoo.store import Tensors

# Writes the model from the named source to the path, and returns sets of inputs for it.
Recipe = Callable[[str, Path], list[Tensors]]


@dataclass(frozen=True)
class Entry:
    name: str
    source: str  # A Hugging Face repository, an architecture, or a file in a Python package.
    recipe: Recipe
    pretrained: bool = True
    # Of the largest magnitude in each output. None for a noisy model, which only a task can judge.
    tolerance: float | None = 1e-4

    def fetch(self) -> None:
        """Fills the model's folder, which appears only once it is complete."""
        final = store.folder(self.name)
        partial = store.CACHE / "partial" / self.name
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        _record(partial, self.recipe(self.source, partial / "model.onnx"))
        facts = {
            "source": self.source,
            "weights": "pretrained" if self.pretrained else "synthetic",
        } | ({"of_largest": self.tolerance} if self.tolerance else {})
        (partial / "data.json").write_text(json.dumps(facts, indent=2) + "\n")
        final.parent.mkdir(exist_ok=True)
        partial.rename(final)


def oracle(model: Path) -> onnxruntime.InferenceSession:
    """The ONNX Runtime session whose outputs count as right."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def run(session: onnxruntime.InferenceSession, inputs: Tensors) -> Tensors:
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))


def _record(directory: Path, input_sets: list[Tensors]) -> None:
    session = oracle(directory / "model.onnx")
    for index, given in enumerate(input_sets):
        inputs = {port.name: given[port.name] for port in session.get_inputs()}
        data_set = directory / f"test_data_set_{index}"
        store.write_tensors(data_set, "input", inputs)
        store.write_tensors(data_set, "output", run(session, inputs))
