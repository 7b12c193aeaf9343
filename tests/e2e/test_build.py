import json
import os
import re
import resource
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import netron
import numpy as np
import onnx
import pytest
from models import DIGITS, SEVEN, save_model

UNSUPPORTED = """(float[2] x) => (float[2] y) {
    [first] a = acme.Frobnicate(x)
    [second] b = acme.Frobnicate(a)
    [third] y = acme.Twiddle(b)
}"""


def test_summary(kiln):
    summary = kiln("build", DIGITS, "-o", "digits.om")
    assert re.search(r"image +f32\[batch,1,8,8\]", summary)
    assert re.search(r"probabilities +f32\[\w+,10\]", summary)
    before, after = map(int, re.search(r"(\d+) nodes? -> (\d+) steps?", summary).groups())
    assert before == len(onnx.load(DIGITS).graph.node)
    assert after == len(json.loads(kiln("inspect", "digits.om", "--json"))["steps"])
    assert f"{Path('digits.om').stat().st_size / 1000:.1f} kB" in summary


def test_explain_names_the_rules_and_nodes(kiln):
    assert re.search(r'applied +\S+ at "/0/Conv"', kiln("build", DIGITS, "--explain"))


def test_progress_shows_only_on_a_terminal(kiln):
    assert kiln.call("build", DIGITS, status=0).stderr == ""
    screen, terminal = os.openpty()
    subprocess.run([kiln.program, "build", DIGITS], stderr=terminal, check=True)
    assert b"% read" in os.read(screen, 4096)


def test_output_is_named_after_the_model(kiln):
    kiln("build", DIGITS)
    assert os.listdir() == ["digits.om"]


def test_building_twice_gives_the_same_bytes(kiln):
    kiln("build", DIGITS, "-o", "a.om")
    Path("elsewhere").mkdir()
    kiln("build", shutil.copy(DIGITS, "elsewhere"), "-o", "elsewhere/a.om")
    assert Path("a.om").read_bytes() == Path("elsewhere/a.om").read_bytes()


def test_netron_opens_the_file(kiln):
    kiln("build", DIGITS)
    shutil.copytree(Path(netron.__file__).parent, "netron")
    Path("netron/package.json").write_text('{"type": "module"}')
    script = Path(__file__).with_name("read_with_netron.mjs")
    shown = json.loads(subprocess.check_output(["node", script, "netron", "digits.om"]))
    steps = json.loads(kiln("inspect", "digits.om", "--json"))["steps"]
    assert Counter(step["type"] for step in steps) <= Counter(shown)


def test_input_shape_fixes_an_axis(kiln):
    assert "f32[4,10]" in kiln("build", DIGITS, "--input_shape=image:4,1,8,8")


def test_an_empty_option_is_not_given(kiln):
    assert "f32[batch,1,8,8]" in kiln("build", "--input_shape=", DIGITS)


def test_out_nodes_replaces_the_outputs(kiln):
    first = onnx.load(DIGITS).graph.node[0]
    summary = kiln("build", DIGITS, f"--out_nodes={first.name}:0")
    assert ",16,8,8]" in summary
    assert "probabilities" not in summary


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--input_shape=picture:1,1,8,8", ["input_shape", "picture", "image"]),
        ("--input_shape=image:1,one,8,8", ["input_shape", "one"]),
        ("--out_nodes=nowhere:0", ["out_nodes", "nowhere"]),
    ],
)
def test_bad_option(kiln, option, words):
    message = kiln.fails("build", DIGITS, option)
    assert all(word in message for word in words), message


def test_all_unsupported_operators_are_listed_at_once(kiln):
    message = kiln.fails("build", save_model(UNSUPPORTED))
    assert re.search(r"Frobnicate.*\b2\b.*first.*second", message)
    assert re.search(r"Twiddle.*\b1\b.*third", message)


def test_a_failed_build_leaves_nothing_and_spares_an_older_file(kiln):
    save_model(UNSUPPORTED)
    kiln.fails("build", "model.onnx", "-o", "new.om")
    assert os.listdir() == ["model.onnx"]
    Path("old.om").write_text("older")
    kiln.fails("build", "model.onnx", "-o", "old.om")
    assert Path("old.om").read_text() == "older"


def test_a_build_that_cannot_finish_writing_spares_an_older_file(kiln):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    Path("digits.om").write_text("older")
    command = [kiln.program, "build", DIGITS]
    result = subprocess.run(command, preexec_fn=limit_file_size, capture_output=True, text=True)
    assert result.returncode == 1
    assert "digits.om" in result.stderr
    assert os.listdir() == ["digits.om"]
    assert Path("digits.om").read_text() == "older"


def test_the_source_is_never_overwritten(kiln):
    shutil.copy(DIGITS, "model.onnx")
    assert "model.onnx" in kiln.fails("build", "model.onnx", "-o", "./model.onnx")
    assert Path("model.onnx").read_bytes() == DIGITS.read_bytes()


@pytest.mark.parametrize("command", ["build", "run", "inspect", "bench"])
@pytest.mark.parametrize(
    "content", [b"", b"just some text\n", SEVEN.read_bytes(), DIGITS.read_bytes()[:20_000]],
    ids=["empty", "text", "picture", "truncated"],
)  # fmt: skip
def test_a_file_that_is_no_model(kiln, command, content):
    Path("bad.onnx").write_bytes(content)
    assert "bad.onnx" in kiln.fails(command, "bad.onnx")


def test_a_missing_file(kiln):
    assert "absent.onnx" in kiln.fails("build", "absent.onnx")


@pytest.mark.parametrize("kept", [100, 300, 2000, -1])
def test_a_truncated_om_file(kiln, kept):
    kiln("build", DIGITS)
    Path("cut.om").write_bytes(Path("digits.om").read_bytes()[:kept])
    assert re.search(r"cut\.om.*truncated", kiln.fails("run", "cut.om", "-i", SEVEN))


def test_a_damaged_weight_is_noticed(kiln):
    kiln("build", DIGITS)
    data = bytearray(Path("digits.om").read_bytes())
    data[-100] ^= 1
    Path("digits.om").write_bytes(data)
    assert re.search("damaged|checksum", kiln.fails("run", "digits.om", "-i", SEVEN))


def test_loading_copies_no_weights(kiln):
    weights = np.random.default_rng(0).random((2048, 4096), np.float32)
    kiln(
        "build",
        save_model("(float[1,2048] x) => (float[1,4096] y) { y = MatMul(x, w) }", w=weights),
    )
    report = json.loads(kiln("bench", "model.om", "--seconds=0", "--threads=1", "--json"))
    assert report["pss_bytes"] > weights.nbytes * 0.9
    assert report["private_bytes"] < weights.nbytes / 4
