import io
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from models import DIGITS, SEVEN, floats, save_identity, save_model
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from PIL import Image

SUBTRACT = "(float[n] a, float[n] b) => (float[n] y) { y = Sub(a, b) }"
PIXELS = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)


def output(kiln, *arguments):
    kiln("run", *arguments, "-o", "out")
    return np.load("out/output_0.npy")


def test_the_demo_reads_its_digit(kiln):
    kiln("build", DIGITS)
    Path("names.txt").write_text(
        "zero one two three four five six seven eight nine ".replace(" ", "\n")
    )
    lines = kiln("run", "digits.om", "-i", SEVEN, "--labels", "names.txt").splitlines()
    assert len(lines) == 6
    assert re.fullmatch(r" +class 7 +0\.[89]\d+ +seven", lines[1])


@pytest.mark.parametrize("batch", [1, 3, 40])
def test_one_file_serves_every_batch(kiln, batch):
    kiln("build", DIGITS)
    images = np.random.default_rng(0).random((batch, 1, 8, 8), np.float32)
    np.save("x.npy", images)
    (expected,) = ReferenceEvaluator(str(DIGITS)).run(None, {"image": images})
    np.testing.assert_allclose(output(kiln, "digits.om", "-i", "x.npy"), expected, atol=1e-5)


def test_prints_the_shape_and_the_first_values(kiln):
    np.save("x.npy", np.arange(12).reshape(3, 4))
    printed = kiln("run", "-i", "x.npy", save_identity(np.int64, [3, 4]))
    assert printed == "y  i64[3,4]\n  0 1 2 3 4 5 6 7 ...\n"


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("code", ["<f4", ">f4", ">f2", "<f8", ">i8", ">u2", "i1", "?"])
def test_npy_in_either_order_and_byte_order(kiln, code, order):
    array = np.asarray((np.arange(24) % 11).reshape(2, 3, 4), code, order)
    np.save("x.npy", array)
    native = array.dtype.newbyteorder("=")
    result = output(kiln, save_identity(native, array.shape), "-i", "x=x.npy")
    np.testing.assert_array_equal(result, array.astype(native), strict=True)


@pytest.mark.parametrize("shape", [(), (3,), (0, 2)])
def test_npy_of_any_shape(kiln, shape):
    np.save("x.npy", np.ones(shape, np.float32))
    assert output(kiln, save_identity(np.float32, shape), "-i", "x.npy").shape == shape


def test_npy_of_strings(kiln):
    words = ["kiln", "", "größe €😀"]
    np.save("x.npy", np.array(words))
    result = output(kiln, save_identity(object, [3]), "-i", "x.npy")
    assert [word.decode() for word in result] == words


def test_pb_in_and_a_type_that_numpy_lacks_out(kiln):
    values = floats(1.5, -256)
    onnx.save_tensor(numpy_helper.from_array(values.astype(ml_dtypes.bfloat16)), "x.pb")
    result = output(kiln, save_identity(ml_dtypes.bfloat16, [2]), "-i", "x.pb")
    np.testing.assert_array_equal(result, values, strict=True)


def test_bin_takes_its_shape_from_its_size_or_the_flag(kiln):
    np.arange(6, dtype=np.float32).tofile("x.bin")
    result = output(kiln, save_identity(np.float32, ["n", 2]), "-i", "x.bin")
    assert result.tolist() == [[0, 1], [2, 3], [4, 5]]
    model = save_identity(np.float32, ["n", "m"])
    assert "--shape" in kiln.fails("run", model, "-i", "x.bin")
    assert output(kiln, model, "-i", "x.bin", "--shape", "x:1,6").shape == (1, 6)
    assert re.search("28 bytes.*24", kiln.fails("run", model, "-i", "x.bin", "--shape", "x:1,7"))


def test_picture_with_mean_and_scale(kiln):
    Image.fromarray(PIXELS).save("x.png")
    model = save_identity(np.float32, ["n", 3, "h", "w"])
    result = output(kiln, model, "-i", "x.png", "--bgr", "--mean", "1,2,3", "--scale", "1/4")
    np.testing.assert_array_equal(result[0].transpose(1, 2, 0), (PIXELS[..., ::-1] - [1, 2, 3]) / 4)
    assert "--mean" in kiln.fails("run", model, "-i", "x.png", "--mean", "1,2")


def test_picture_as_bytes_with_channels_last(kiln):
    Image.fromarray(PIXELS).save("x.bmp")
    result = output(kiln, save_identity(np.uint8, [1, 5, 7, 3]), "-i", "x.bmp")
    np.testing.assert_array_equal(result[0], PIXELS, strict=True)


def test_picture_is_resized(kiln):
    ramp = np.tile(np.arange(0, 240, 4, dtype=np.uint8), (30, 1))
    Image.fromarray(ramp).save("x.png")
    result = output(kiln, save_identity(np.float32, [1, 1, 5, 20]), "-i", "x.png")
    np.testing.assert_allclose(result[0, 0] * 255, ramp[:5, 1::3], atol=1)


def test_inputs_by_name_and_by_position(kiln):
    np.save("five.npy", floats(5))
    np.save("t=2.npy", floats(2))
    assert output(kiln, save_model(SUBTRACT), "-i", "five.npy", "-i", "t=2.npy") == 3
    assert output(kiln, "model.onnx", "-i", "five.npy", "-i", "a=t=2.npy") == -3


def test_made_up_inputs_follow_the_given_ones(kiln):
    np.save("a.npy", floats(1, 2, 3))
    assert output(kiln, save_model(SUBTRACT), "-i", "a.npy", "--random").shape == (3,)


def test_a_sequence_is_saved_tensor_by_tensor(kiln):
    np.save("x.npy", floats(1, 2))
    model = save_model("(float[2] x) => (seq(float[1]) y) { y = SplitToSequence(x) }")
    kiln("run", model, "-i", "x.npy", "-o", ".")
    assert [np.load(f"output_0_{i}.npy").tolist() for i in (0, 1)] == [[1], [2]]


@pytest.mark.parametrize(
    ("array", "flags", "words"),
    [
        (np.zeros((1, 1, 8, 8), "f4"), ["-i", "picture=x.npy"], ["picture", "image"]),
        (np.zeros((1, 1, 8, 9), "f4"), ["-i", "x.npy"], ["image", "1,8,8]", "1,1,8,9]"]),
        (np.zeros((8, 8), "f4"), ["-i", "x.npy"], ["image", "1,8,8]", "[8,8]"]),
        (np.zeros((1, 1, 8, 8), "f8"), ["-i", "x.npy"], ["image", "f32", "f64"]),
        (np.zeros(1, "f4"), [], ["image", "missing"]),
        (np.zeros(1, "f4"), ["-i", "image=x.npy", "-i", "image=x.npy"], ["image", "twice"]),
        (np.zeros(1, "f4"), ["-i", "x.npy", "-i", "x.npy"], ["x.npy", "no input is left"]),
        (np.zeros(1, "f4"), ["-i", "absent.npy"], ["absent.npy"]),
        (np.zeros(1, "M8[s]"), ["-i", "x.npy"], ["x.npy", "M8"]),
    ],
)
def test_wrong_input(kiln, array, flags, words):
    np.save("x.npy", array)
    message = kiln.fails("run", DIGITS, *flags)
    assert all(word in message for word in words), message


def test_every_truncation_of_an_npy_file_is_an_error(kiln):
    kiln("build", DIGITS)
    whole = io.BytesIO()
    np.save(whole, np.zeros((1, 1, 8, 8), np.float32))
    for kept in [0, 3, 6, 7, 9, 40, 128, 383]:
        Path("x.npy").write_bytes(whole.getvalue()[:kept])
        assert "x.npy" in kiln.fails("run", "digits.om", "-i", "x.npy")


def test_a_truncated_picture(kiln):
    Path("x.png").write_bytes(SEVEN.read_bytes()[:100])
    assert "x.png" in kiln.fails("run", DIGITS, "-i", "x.png")


@pytest.mark.parametrize(
    ("flags", "shape"),
    [
        (["--input_shape=x:-1,5", "--dynamic_batch_size=2,4"], (2, 5)),
        (["--input_shape=x:3~9,1~64"], (3, 64)),
    ],
)
def test_made_up_inputs_suit_gears_and_ranges(kiln, flags, shape):
    assert output(kiln, save_identity(np.float32, ["n", "m"]), "--random", *flags).shape == shape


def test_imagenet_keeps_each_colours_constants(kiln):
    Image.fromarray(PIXELS).save("x.png")
    model = save_identity(np.float32, [1, 3, 5, 7])
    rgb = output(kiln, model, "-i", "x.png", "--imagenet")
    np.testing.assert_array_equal(
        output(kiln, model, "-i", "x.png", "--imagenet", "--bgr"), rgb[:, ::-1]
    )
    raw = save_identity(np.uint8, [1, 5, 7, 3])
    assert "--imagenet makes floats" in kiln.fails("run", raw, "-i", "x.png", "--imagenet")


def test_flags_that_could_do_nothing_are_refused(kiln):
    model = save_identity(np.float32, [2])
    assert "has no input_0.pb" in kiln.fails("compare", model, "--inputs", ".")
    assert "no use without --measure" in kiln.fails("inspect", model, "--shape", "x:2")
    kiln("build", model)
    assert "compiled already" in kiln.fails("dump", "model.om", "--input_shape=x:2")
