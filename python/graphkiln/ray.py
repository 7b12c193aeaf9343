"""Batch inference on Ray Data. It needs the extra `graphkiln[ray]`."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import ray

from graphkiln import _native
from graphkiln._tools import PathLike, build


@dataclass(frozen=True)
class SharedModel:
    """A compiled model in Ray's object store. It stays there as long as this does."""

    reference: Any


def share(model: PathLike, **options: object) -> SharedModel:
    """Puts an `.om` into the object store. A source model is first compiled with `options`."""
    if options or not _native.is_compiled(Path(model)):
        with tempfile.TemporaryDirectory() as folder:
            build(model, Path(folder, "model.om"), **options)
            return share(Path(folder, "model.om"))
    # Ray keeps an array's bytes aligned in shared memory, where the runtime can use them in place.
    return SharedModel(ray.put(np.fromfile(model, np.uint8)))


def _stacked(column: Any) -> Any:
    """Ray gives a column of lists as an array of arrays."""
    is_nested = column.dtype == object and len(column) and isinstance(column[0], np.ndarray | list)
    return np.stack(column) if is_nested else column


class Predictor:
    """For `map_batches`: adds the model's outputs, or those named, to each batch as columns."""

    def __init__(self, model: SharedModel, outputs: Sequence[str] | None = None) -> None:
        cpus = ray.get_runtime_context().get_assigned_resources().get("CPU", 1)
        self.threads = max(1, int(cpus))
        loaded = _native.load(ray.get(model.reference), self.threads)
        self._inputs = [port.name for port in loaded.inputs]
        self._outputs = list(outputs or (port.name for port in loaded.outputs))
        self._session = _native.Session(loaded, self.threads)

    def __call__(self, batch: Mapping[str, Any]) -> dict[str, Any]:
        feed = {name: _stacked(batch[name]) for name in self._inputs if name in batch}
        results = self._session.run(self._outputs, feed)
        return {**batch, **dict(zip(self._outputs, results, strict=True))}
