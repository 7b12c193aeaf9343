import re

import pytest
from models import DIGITS

COMMANDS = ["build", "run", "check", "bench", "inspect", "compare", "dump"]


def test_version(kiln):
    assert re.fullmatch(r"GraphKiln \d+\.\d+\.\d+\n", kiln("--version"))


@pytest.mark.parametrize("command", COMMANDS)
def test_help(kiln, command):
    assert f"\n  {command} " in kiln("--help")
    assert f"Usage: kiln {command}" in kiln(command, "--help")


def test_build_help_lists_the_build_options(kiln):
    assert "--input_shape" in kiln("build", "--help")


def test_no_command_is_bad_usage(kiln):
    assert "Usage: kiln" in kiln.call(status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["bake"], "bake"),
        (["run"], "MODEL"),
        (["build", DIGITS, "--no_such_flag"], "--no_such_flag"),
        (["run", DIGITS, "--threads", "0"], "--threads"),
        (["run", DIGITS, "--threads", "many"], "--threads"),
        (["bench", DIGITS, "--seconds", "nan"], "--seconds"),
        (["check", ".", "--rtol=-1"], "--rtol"),
    ],
)
def test_bad_usage(kiln, arguments, named):
    assert named in kiln.fails(*arguments, status=2)
