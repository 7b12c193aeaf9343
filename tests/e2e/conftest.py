"""End-to-end tests drive the program that the KILN environment variable names, as a user would."""

import os
import subprocess
from pathlib import Path

import pytest
from models import ROOT


class Kiln:
    def __init__(self, folder):
        self.program = Path(os.environ.get("KILN", ROOT / "build/release/bin/kiln")).resolve()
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
def kiln(tmp_path, monkeypatch):
    """Runs `kiln`. The test and the program both work in a new, empty folder."""
    monkeypatch.chdir(tmp_path)
    return Kiln(tmp_path)
