"""Small files that ask for much. Each command gets 4 GiB and ten seconds of CPU time."""

import contextlib
import os
import resource
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from ge_text import Graph, descriptor, node
from models import DIGITS, ENDLESS, floats, save_model
from onnx import parser


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def capped(kiln, *arguments, status=1):
    command = [kiln.program, *arguments]
    result = subprocess.run(command, preexec_fn=cap, capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result.stderr


def save_functions(count, body):
    """Each function is `body`, in which NEXT calls the following one."""
    header = '<domain: "local", opset_import: ["" : 21, "local" : 1]>'
    bodies = [body.replace("NEXT", f"local.F{i + 1}") for i in range(count)] + ["y = Neg(x)"]
    text = '<ir_version: 10, opset_import: ["" : 21, "local" : 1]>'
    text += "main (float[1] x) => (float[n] y) { y = local.F0(x) }"
    text += "".join(f"{header} F{i} (x) => (y) {{ {each} }}" for i, each in enumerate(bodies))
    onnx.save(parser.parse_model(text), "model.onnx")
    return "model.onnx"


def test_functions_that_multiply(kiln):
    model = save_functions(40, "a = NEXT(x) y = NEXT(a)")
    assert "more than 2000000 nodes" in capped(kiln, "build", model)


def test_functions_that_nest(kiln):
    capped(kiln, "build", save_functions(63, "y = NEXT(x)"), status=0)
    assert "more than 64 deep" in capped(kiln, "build", save_functions(64, "y = NEXT(x)"))


@pytest.mark.parametrize("depth", [65, 10_000])
def test_subgraphs_that_nest(kiln, depth):
    def field(number, content):
        """In protobuf's wire format, with the length padded to four bytes."""
        length = [len(content) >> shift & 127 | 128 * (shift < 21) for shift in (0, 7, 14, 21)]
        return bytes([number << 3 | 2, *length]) + content

    graph = b""
    for _ in range(depth):
        graph = field(1, field(5, field(6, graph)))  # A node, its attribute, and that one's graph.
    Path("model.onnx").write_bytes(b"\x08\x01" + field(7, graph))
    assert "more than 64 deep" in capped(kiln, "build", "model.onnx")


def test_nested_loops_that_each_widen_a_type_build_in_polynomial_time(kiln):
    body = """once = Constant<value = int64 {1}>()
        one = Constant<value = float[1] {1}>()
        y = Loop(once, , one) <body = step (int64 i, bool on, float[n] a) => (bool on, float[m] b) {
            inner = NEXT(a)
            b = Concat<axis = 0>(a, inner)
        }>"""
    capped(kiln, "run", save_functions(30, body), "--random", "-o", "out", status=0)
    assert np.load("out/output_0.npy").tolist() == [1] * 30 + [-1]


def test_nested_bodies_that_are_each_tried_first(kiln):
    body = """items = SequenceConstruct(x)
        mapped = SequenceMap(items) <body = each (float[1] a) => (float[1] b) { b = NEXT(a) }>
        y = ConcatFromSequence<axis = 0>(mapped)"""
    assert "built more than 4096 times" in capped(kiln, "build", save_functions(30, body))


def test_too_many_axes(kiln):
    model = save_model("(float x) => (float y) { y = Unsqueeze(x, axes) }", axes=np.arange(17))
    assert "rank 17, above the limit of 16" in capped(kiln, "build", model)


def test_too_large_a_tensor(kiln):
    model = save_model("(float x) => (float y) { y = Expand(x, to) }", to=np.array([2**20] * 2))
    assert "above the limit of 1 TiB" in capped(kiln, "build", model)


def test_constants_that_grow_by_steps(kiln):
    steps = " ".join(f"c{i + 1} = Tile(c{i}, four)" for i in range(18))
    text = f"(float x) => (float y) {{ {steps} y = Add(x, c18) }}"
    model = save_model(text, c0=floats(1), four=np.array([4]))
    assert "folding the model's constants takes more than" in capped(kiln, "build", model)


def test_a_long_product_of_constants_is_left_to_the_run(kiln):
    text = """() => (float y) {
        x = ConstantOfShape<value = float[1] {1}>(long)
        w = ConstantOfShape<value = float[1] {1}>(half)
        y = Conv(x, w)
    }"""
    model = save_model(text, long=np.array([1, 1, 2**18]), half=np.array([1, 1, 2**17]))
    capped(kiln, "build", model, status=0)


def test_a_window_far_larger_than_its_image(kiln):
    window = f"kernel_shape = {[2**20] * 3}, pads = {[2**19] * 6}, count_include_pad = 1"
    text = f"(double[1,1,1,1,1] x) => (double y) {{ y = AveragePool<{window}>(x) }}"
    np.save("x.npy", np.full([1] * 5, 2.0**60))
    capped(kiln, "run", save_model(text), "-i", "x.npy", "-o", "out", status=0)
    assert np.load("out/output_0.npy").ravel().tolist() == [1] * 8


def test_an_endless_loop_ends_at_its_timeout(kiln):
    model = save_model(ENDLESS.format("Neg(a)"))
    assert "deadline" in capped(kiln, "run", model, "--random", "--timeout=0.05")


def test_a_loop_that_grows_ends_at_its_memory_limit(kiln):
    model = save_model(ENDLESS.format("Concat<axis = 0>(a, a)"))
    assert "memory limit of 5.0 MB" in capped(kiln, "run", model, "--random", "--memory_limit=5")


def test_a_dump_that_claims_more_ports_than_it_shows(kiln):
    count = 'attribute { name: "input_desc_nums" type: INT i: 65536 }'
    graph = f'graph {{ node {{ name: "sum" op_type: "ge:AddN" {count} }} }}'
    Path("dump.pbtxt").write_text(f'producer_name: "GE" {graph}')
    assert "expected at most 1 ports, found port 65535" in capped(kiln, "build", "dump.pbtxt")


def test_a_node_with_very_many_inputs(kiln):
    graph = Graph()
    graph.operand("x", floats(1))
    graph.text += node("y", "Neg", {}, 'input: "x:0" ' * 60_000 + "output_desc {}")
    Path("model.txt").write_text(graph.model())
    assert "input" in capped(kiln, "build", "model.txt")[:300]


def test_the_weights_of_an_air_file_cannot_leave_its_folder(kiln):
    def save(location):
        graph = Graph()
        weights = floats(1, 2)
        value = f'attr {{ key: "value" value {{ t {{ desc {{ {descriptor(weights)} }} }} }} }}'
        place = {"location": location, "length": weights.nbytes}
        graph.text = node("w", "Const", place, f"{value} output_desc {{}}")
        graph.text += node("y", "Neg", {}, 'input: "w:0" input_desc {} output_desc {}')
        Path("model/m.txt").write_text(graph.model())
        return "model/m.txt"

    Path("model/air_weight").mkdir(parents=True)
    for path in ("model/air_weight/inside", "outside"):
        floats(1, 2).tofile(path)
    Path("model/air_weight/link").symlink_to("../../outside")
    assert "-1 -2" in kiln("run", save("inside"))
    for location in ("../../outside", str(Path("outside").resolve()), "link"):
        assert "expected external data inside the model's" in kiln.fails("run", save(location))


def test_a_killed_build_leaves_the_older_file_and_nothing_else(kiln):
    def has_begun_to_write(pid):
        with contextlib.suppress(OSError):
            files = [link for link in Path(f"/proc/{pid}/fd").iterdir() if int(link.name) > 2]
            return any(f.readlink().parent.name == "out" and f.stat().st_size for f in files)

    Path("out").mkdir()
    kiln("build", DIGITS, "-o", "out/model.om")
    older = Path("out/model.om").read_bytes()
    text = "(float[1,8192] x) => (float y) { w = ConstantOfShape(shape) y = MatMul(x, w) }"
    model = save_model(text, shape=np.array([8192, 4096]))
    with subprocess.Popen([kiln.program, "build", model, "-o", "out/model.om"]) as build:
        while not has_begun_to_write(build.pid):
            assert build.poll() is None
        build.kill()
    assert os.listdir("out") == ["model.om"]
    assert Path("out/model.om").read_bytes() == older


@pytest.mark.parametrize(
    ("body", "weights"),
    [
        ("y = DFT(w, n)", {"w": np.ones((1, 1, 1), np.float32), "n": np.array(131_071)}),
        ("y = ReduceSum(w, n)", {"w": np.ones((2**36, 2, 0), np.float32), "n": np.array([0, 2])}),
        (
            'y = Resize<mode="linear">(w, , , n)',
            {"w": np.ones((1, 100_000), np.float32), "n": np.array([100_000, 1])},
        ),
    ],
    ids=["a prime length", "many empty rows", "one axis for another"],
)
def test_small_constants_that_would_fold_for_long(kiln, body, weights):
    capped(kiln, "build", save_model(f"() => (float[] y) {{ {body} }}", **weights), status=0)
