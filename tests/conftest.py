"""End-to-end tests drive the program that the KILN environment variable names, as a user would."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from models import ROOT

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Some tests take ONNX Runtime as their oracle.

PROGRAM = Path(os.environ.get("KILN", ROOT / "build/release/bin/kiln")).resolve()

# The same build holds the Python package, for the tests and for the processes that they start.
os.environ["PYTHONPATH"] = str(PROGRAM.parents[1] / "python")
sys.path.insert(0, os.environ["PYTHONPATH"])


class Kiln:
    def __init__(self, folder):
        self.program = PROGRAM
        self.folder = folder

    def call(self, *arguments, status):
        command = [self.program, *map(str, arguments)]
        result = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def __call__(self, *arguments):
        """Expects success, and returns standard output."""
        return self.call(*arguments, status=0).stdout

    def fails(self, *arguments, status=1):
        """Expects an error and no results, and returns the message."""
        result = self.call(*arguments, status=status)
        assert result.stdout == ""
        assert result.stderr.count("error: ") == 1, result.stderr
        return result.stderr


@pytest.fixture
def workplace(tmp_path, tmp_path_factory, monkeypatch):
    """Moves the test into a new, empty folder, with a model cache of its own elsewhere."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KILN_CACHE", str(tmp_path_factory.mktemp("cache")))
    return tmp_path


@pytest.fixture
def kiln(workplace):
    """Runs `kiln` in the test's folder."""
    return Kiln(workplace)
