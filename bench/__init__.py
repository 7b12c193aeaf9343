"""GraphKiln's benchmark, and the zoo of real models that it runs."""

import os
import sys

# Done before any engine is imported, so that none reports its use to anyone.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
