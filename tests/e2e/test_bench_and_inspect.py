import json
from pathlib import Path

import onnx
from models import DIGITS

NODES = {node.name for node in onnx.load(DIGITS).graph.node}


def test_profile_speaks_in_the_users_names_and_counts_the_work(kiln):
    flags = ["--shape=image:3,1,8,8", "--seconds=0", "--profile", "--json"]
    report = json.loads(kiln("bench", DIGITS, *flags))
    origins = {name for step in report["steps"] for name in step["origins"]}
    assert {name for name in NODES if name.endswith("/Conv")} <= origins <= NODES
    products = 2 * 3 * (64 * 9 * 16 + 64 * 9 * 16 * 32 + 512 * 10)
    assert products <= report["flops"] <= products * 1.1
    assert report["live_bytes"] <= report["arena_bytes"]


def test_trace_has_one_event_a_step_in_order(kiln):
    report = json.loads(
        kiln("bench", DIGITS, "--seconds=0", "--profile", "--trace=t.json", "--json")
    )
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    assert [event["name"] for event in events] == [step["name"] for step in report["steps"]]
    assert [event["ts"] for event in events] == sorted(event["ts"] for event in events)


def test_bench_as_text(kiln):
    text = kiln("bench", DIGITS, "--seconds=0", "--threads=1", "--isa=portable", "--profile")
    assert all(word in text for word in ["median", "1 thread", "portable", "/0/Conv"])


def test_an_instruction_set_that_the_cpu_lacks(kiln):
    assert "portable" in kiln.fails("bench", DIGITS, "--isa=mmx")


def test_inspect_shows_a_source_and_its_om_file_alike(kiln):
    kiln("build", DIGITS)
    source, compiled = (json.loads(kiln("inspect", m, "--json")) for m in (DIGITS, "digits.om"))
    assert source == compiled
    assert source["inputs"] == [{"name": "image", "type": "f32", "shape": ["batch", 1, 8, 8]}]
    assert "f32[batch,1,8,8]" in kiln("inspect", "digits.om")


def test_build_options_are_refused_for_a_compiled_model(kiln):
    kiln("build", DIGITS)
    assert "input_shape" in kiln.fails("inspect", "digits.om", "--input_shape=image:2,1,8,8")
