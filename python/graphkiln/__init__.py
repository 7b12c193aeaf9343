"""GraphKiln compiles neural networks ahead of time and runs them on the CPU.

`import graphkiln as onnxruntime` serves programs that were written for ONNX Runtime.
"""

from graphkiln._native import Error, Stopped
from graphkiln._native import version as __version__
from graphkiln._onnxruntime import (
    ExecutionMode,
    GraphOptimizationLevel,
    ModelMetadata,
    NodeArg,
    RunOptions,
    SessionOptions,
    disable_telemetry_events,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)
from graphkiln._session import InferenceSession
from graphkiln._tools import build, compare, inspect

__all__ = [
    "Error",
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "Stopped",
    "__version__",
    "build",
    "compare",
    "disable_telemetry_events",
    "get_available_providers",
    "get_device",
    "inspect",
    "set_default_logger_severity",
]
