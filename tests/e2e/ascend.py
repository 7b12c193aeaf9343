"""What the tests of the options, atc, AIPP and AscendCL share."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from models import ROOT

PUBLISHED = ROOT.parent / "shared/data"
needs_published_files = pytest.mark.skipif(
    not (PUBLISHED / "aipp").is_dir(), reason=f"the published files are not in {PUBLISHED}"
)

# The ways in which people save one and the same text.
SAVED_FORMS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "tabs": lambda text: text.replace(":", "\t:\t").replace("\n", "\t\n\t").encode(),
    "blank-lines": lambda text: ("\n" + text.replace("\n", "\n\n \n")).encode(),
    "no-final-newline": lambda text: text.rstrip().encode(),
}


def write(path, content):
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def call_beside(kiln, name, *arguments):
    """Runs one of the other programs of the same build."""
    command = [kiln.program.with_name(name), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def flags(options):
    return [f"--{name}={value}" for name, value in options.items()]


def input_flags(inputs):
    for name, array in inputs.items():
        np.save(f"{name}.npy", array)
    return [f"--input={name}={name}.npy" for name in inputs]


def run(kiln, *arguments, **inputs):
    """The outputs of model.om."""
    kiln("run", "model.om", "-o", "out", *arguments, *input_flags(inputs))
    files = sorted(Path("out").glob("output_*.npy"))
    outputs = [np.load(file) for file in files]
    for file in files:
        file.unlink()
    return outputs


def run_fails(kiln, **inputs):
    return kiln.fails("run", "model.om", *input_flags(inputs))


def inspect(kiln, path="model.om"):
    return json.loads(kiln("inspect", path, "--json"))


def step_types(kiln, path="model.om"):
    return [step["type"] for step in inspect(kiln, path)["steps"]]


def noise(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(np.float32)


def pixels(*shape):
    return np.random.default_rng(sum(shape)).integers(0, 256, shape, np.uint8)
