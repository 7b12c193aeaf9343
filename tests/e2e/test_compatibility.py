"""What earlier releases wrote, and programs that were written against them, still work."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import PROGRAM
from models import ROOT, floats, save_model

FROZEN = ROOT / "tests/compatibility"
FILES = sorted([*FROZEN.glob("*/*.om"), *FROZEN.glob("*/*.air")])
AFFINE = [FROZEN / "0.1/affine.om", FROZEN / "0.1/affine.onnx"]
LIBRARIES = PROGRAM.parents[1] / "lib"


def output_of(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def compiled(name, *flags):
    compiler = "gcc" if name.endswith(".c") else "g++"
    paths = [f"-I{ROOT}/include", f"-L{LIBRARIES}", f"-Wl,-rpath,{LIBRARIES}"]
    strict = ["-Wall", "-Werror"]
    output_of(compiler, FROZEN / "programs" / name, "-o", "program", *strict, *paths, *flags)
    return "./program"


@pytest.mark.parametrize("isa", ["", "portable"])
@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.name}")
def test_a_frozen_file_gives_its_answers(kiln, file, isa):
    stored = np.load(file.with_name(f"{file.name}.npz"))
    np.save("x.npy", stored["x"])
    kiln("run", file, "-i", "x.npy", "-o", ".", f"--isa={isa}")
    for index, name in enumerate(stored.files[1:]):
        found, expected = np.load(f"output_{index}.npy"), stored[name]
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5 * np.abs(expected).max())


def test_a_newer_format_asks_for_a_newer_release(kiln):
    content = bytearray(AFFINE[0].read_bytes())
    content[content.index(b"KILNPLAN") + 8] = 200
    Path("newer.om").write_bytes(content)
    error = kiln.fails("run", "newer.om", "--random")
    assert "newer.om: the file has format version 200" in error and "use a newer release" in error


def test_the_frozen_cpp_program(workplace):
    program = compiled("kiln_program.cc", "-std=c++20", "-lkiln_compiler", "-lkiln_runtime")
    assert output_of(program, *AFFINE) == "32 48 32 48 stopped refused"


def test_the_frozen_graph_engine_program(kiln):
    program = compiled("ge_program.cc", "-std=c++11", "-lkiln_compiler", "-lkiln_runtime")
    np.save("x.npy", floats([1, 2, 3]))
    for source in (AFFINE[1], AFFINE[1].with_suffix(".air")):
        output_of(program, source, "new")
        assert "32 48" in kiln("run", "new.om", "-i", "x.npy")


def test_the_frozen_ascendcl_program(workplace):
    assert output_of(compiled("acl_program.c", "-lascendcl"), AFFINE[0]) == "32 48"


def test_the_frozen_python_program(workplace):
    script = FROZEN / "programs/python_program.py"
    assert output_of(sys.executable, script, *AFFINE) == "32 48 32 48 stopped refused"


def test_the_frozen_plugin(kiln):
    plugin = compiled("plugin.c", "-shared", "-fPIC")
    model = save_model("(float[2] x) => (float[2] y) { y = acme.Scale<by = 3.0>(x) }")
    np.save("x.npy", floats(1, 2))
    assert "3 6" in kiln("run", model, "-i", "x.npy", "--plugin", plugin)
