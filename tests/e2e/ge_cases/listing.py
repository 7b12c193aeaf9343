"""The list of cases, and what the families fill it with."""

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
