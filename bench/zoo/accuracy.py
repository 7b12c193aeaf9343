"""How far a quantised model of the zoo is from the fp32 one that it was made of."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from bench import kiln
from bench.zoo import store
from bench.zoo.entry import oracle
from bench.zoo.store import Array, Tensors

_MOST_ERROR = 1.5  # Times ONNX Runtime's.


def errors(name: str, compiled: Path) -> tuple[float, float]:
    """GraphKiln's and ONNX Runtime's RMS error against the fp32 model, relative to its output.

    Raises `EngineError` if ours is much the larger.
    """
    original = store.facts(name)["source"]
    store.ensure([original])
    data_sets = sorted(store.folder(original).glob("test_data_set_*"))
    inputs = [store.read_tensors(each, "input") for each in data_sets]
    outputs = (next(iter(store.read_tensors(each, "output").values())) for each in data_sets)
    wanted = np.concatenate([each.ravel() for each in outputs])

    def error(engine: Callable[[Tensors], Sequence[Array]]) -> float:
        found = np.concatenate([engine(each)[0].ravel() for each in inputs])
        return float(np.linalg.norm(found - wanted) / np.linalg.norm(wanted))

    session = oracle(store.model_path(name))
    ours = error(lambda each: kiln.run(compiled, each))
    theirs = error(lambda each: session.run(None, each))
    if not ours <= _MOST_ERROR * theirs:
        raise kiln.EngineError(f"off by {ours:.1%} from fp32, and ONNX Runtime by {theirs:.1%}")
    return ours, theirs


def stay_near_original(name: str, compiled: Path) -> str:
    ours, theirs = errors(name, compiled)
    return f"off by {ours:.1%} from fp32, where ONNX Runtime is off by {theirs:.1%}"
