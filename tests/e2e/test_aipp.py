import aipp_oracle
import numpy as np
import pytest
from aipp_oracle import block
from ascend import (
    PUBLISHED,
    SAVED_FORMS,
    call_beside,
    flags,
    inspect,
    needs_published_files,
    noise,
    pixels,
    run,
    run_fails,
    step_types,
    write,
)
from models import DIGITS, ROOT, SEVEN, save_identity, save_model

NV12 = {"input_format": "YUV420SP_U8", "csc_switch": True}
RGB = {"input_format": "RGB888_U8"}
SOURCE = {"src_image_size_w": 54, "src_image_size_h": 12}
SCALING = {"mean_chn_0": 7, "min_chn_1": 1.5, "var_reci_chn_2": -0.25, "mean_chn_3": 255}
WINDOW = {"crop": True, "load_start_pos_w": 4, "load_start_pos_h": 2}
BORDER = {"padding": True, "left_padding_size": 1, "right_padding_size": 2, "top_padding_size": 3}

# Fields, and the model's channels, height and width. The widths leave part of a vector over.
CASES = {
    "nv12": (NV12 | SCALING, (3, 6, 38)),
    "nv21-odd-crop": (NV12 | SOURCE | WINDOW | {"rbuv_swap_switch": True}, (3, 7, 37)),
    "nv12-unconverted": ({"input_format": "YUV420SP_U8"}, (2, 4, 18)),
    "rgb-to-yuv": (RGB | {"csc_switch": True, "output_bias_1": 200}, (3, 3, 35)),
    "bgr-crop-pad": (
        RGB | SOURCE | WINDOW | BORDER | SCALING
        | {"rbuv_swap_switch": True, "crop_size_w": 33, "crop_size_h": 5, "padding_value": -2.5},
        (3, 8, 36),
    ),
    "rgbx": ({"input_format": "XRGB8888_U8", "csc_switch": True} | SCALING, (4, 2, 33)),
    "xbgr": (
        {"input_format": "XRGB8888_U8", "ax_swap_switch": True, "rbuv_swap_switch": True},
        (4, 2, 49),
    ),
    "grey-pad": ({"input_format": "YUV400_U8"} | SOURCE | BORDER | SCALING, (1, 15, 57)),
    "one-pixel": (RGB, (3, 1, 1)),
}  # fmt: skip


def build(kiln, text, shape, dtype=np.float32, **options):
    options["insert_op_conf"] = write("aipp.cfg", text)
    kiln("build", save_identity(dtype, shape), *flags(options))


def check_pixels(kiln, fields, size, *run_flags, batch=2):
    images = pixels(batch, *aipp_oracle.image_shape(fields, *size[1:]))
    expected = [aipp_oracle.apply(fields, image, *size) for image in images]
    np.testing.assert_array_equal(
        run(kiln, *run_flags, x=images)[0], np.array(expected), strict=True
    )


@pytest.mark.parametrize("isa", ["portable", "avx2", "avx512", "neon"])
def test_pixels_on_each_instruction_set(kiln, isa):
    if call_beside(kiln, "kiln", "run", DIGITS, "--random", "--isa", isa).returncode != 0:
        pytest.skip(f"this CPU has no {isa}")
    for fields, size in CASES.values():
        build(kiln, block(**fields), [2, *size])
        check_pixels(kiln, fields, size, "--isa", isa)


def test_threads_share_rows_across_images(kiln):
    build(kiln, block(**NV12), [3, 3, 50, 200])
    check_pixels(kiln, NV12, (3, 50, 200), "--threads=4", batch=3)


@needs_published_files
def test_published_files(kiln):
    files = [f for f in sorted((PUBLISHED / "aipp").glob("*.cfg")) if "invalid" not in f.name]
    assert len(files) >= 16
    for file in files:
        fields = aipp_oracle.read_fields(file.read_bytes())
        size = [1 if "grey" in file.name else 3]
        for axis in "hw":
            cropped = fields.get("crop") and fields.get(f"crop_size_{axis}", 64)
            size.append(int(cropped or fields.get(f"src_image_size_{axis}") or 64))
        build(kiln, file.read_bytes(), [1, *size])
        if fields["aipp_mode"] == "static":
            check_pixels(kiln, fields, size, batch=1)
        else:
            assert [port["shape"] for port in inspect(kiln)["inputs"]] == [[260000], [160]]


@needs_published_files
def test_the_invalid_published_file(kiln):
    file = PUBLISHED / "aipp/invalid-wide-colon.cfg"
    assert "line 4: " in kiln.fails("build", DIGITS, f"--insert_op_conf={file}")


def test_the_documented_pixel(kiln):
    matrix = (298, 0, 409, 298, -100, -208, 298, 516, 0)
    fields = {f"matrix_r{i // 3}c{i % 3}": n for i, n in enumerate(matrix)}
    build(kiln, block(**NV12, **fields), [1, 3, 2, 2])
    image = np.uint8([81, 81, 81, 81, 90, 240]).reshape(1, 3, 2, 1)
    assert run(kiln, x=image)[0][0, :, 1, 1].tolist() == [254, 0, 0]


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_files_as_people_save_them(kiln, form):
    fields, size = CASES["nv12"]
    build(kiln, SAVED_FORMS[form]("# 色域转换\n" + block(**fields) + "# end\n"), [2, *size])
    check_pixels(kiln, fields, size)


def test_one_step_feeds_the_first_convolution(kiln):
    weights = noise(8, 3, 3, 3)
    model = "(float[1,3,8,20] x) => (float[1,8,6,18] y) { y = Conv(x, w) }"
    image = pixels(1, 12, 20, 1)
    kiln("build", save_model(model, w=weights))
    (expected,) = run(kiln, x=aipp_oracle.apply(NV12, image[0], 3, 8, 20)[None].copy())
    kiln("build", "model.onnx", f"--insert_op_conf={write('aipp.cfg', block(**NV12))}")
    assert step_types(kiln)[:2] == ["Aipp", "PackedConv"]
    np.testing.assert_allclose(run(kiln, x=image)[0], expected, atol=1e-3)


def test_a_channels_last_model_of_bytes_is_not_normalised(kiln):
    fields = NV12 | SCALING
    build(kiln, block(**fields), [1, 4, 6, 3], np.uint8, input_format="NHWC")
    image = pixels(1, 6, 6, 1)
    expected = aipp_oracle.apply(fields, image[0], 3, 4, 6, normalize=False).transpose(1, 2, 0)
    np.testing.assert_array_equal(run(kiln, x=image)[0][0], expected.astype(np.uint8), strict=True)


def test_the_source_size_follows_the_gear(kiln):
    gears = {"input_shape": "x:2,3,-1,-1", "dynamic_image_size": "4,6;8,2"}
    build(kiln, block(**NV12), [2, 3, 4, 6], **gears)
    check_pixels(kiln, NV12, (3, 4, 6))
    check_pixels(kiln, NV12, (3, 8, 2))
    assert "[2,6,6,1]; [2,12,2,1]" in run_fails(kiln, x=pixels(2, 6, 2, 1))


def test_open_sizes(kiln):
    build(kiln, block(**NV12), ["n", 3, "h", "w"])
    check_pixels(kiln, NV12, (3, 10, 4))
    assert "24 bytes, but the input has 28" in run_fails(kiln, x=pixels(1, 7, 4, 1))
    build(kiln, block(**NV12, **SOURCE), ["n", 3, "h", "w"])
    assert inspect(kiln)["outputs"][0]["shape"] == ["n", 3, 12, 54]


def test_two_blocks_by_name(kiln):
    model = """(float[1,1,2,2] a, float[1] k, float[1,3,2,2] b) => (float[1,3,2,2] y) {
        s = Mul(a, k)  y = Add(s, b) }"""
    text = block(related_input_name='"b"', **RGB) + "multi_shape_op { batch_list: 1 }\n"
    text += block(related_input_name='"a"', input_format="YUV400_U8", input_edge_idx=0)
    kiln("build", save_model(model), f"--insert_op_conf={write('aipp.cfg', text)}")
    assert [port["name"] for port in inspect(kiln)["inputs"]] == ["a", "k", "b"]
    a, b = pixels(1, 2, 2, 1), pixels(1, 2, 2, 3)
    (y,) = run(kiln, a=a, k=np.float32([2]), b=b)
    np.testing.assert_array_equal(y, (2.0 * a + b).transpose(0, 3, 1, 2))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected an aipp_op block"),
        ("aipp_op {\n aipp_mode: static\n", "line 3: expected a field's name"),
        ("aipp_op {\n crop\uff1atrue }", "line 2: found a character that is not ASCII"),
        ("aipp_op { input_format: RGB888_U8 }", "line 1: the block needs aipp_mode"),
        (block(), "needs input_format"),
        (block(aipp_mode="dynamic"), "max_src_image_size"),
        (
            block(**RGB, mean_chn0=1),
            'line 4: there is no field "mean_chn0"; did you mean mean_chn_0',
        ),
        (block(**RGB, crop="true\n crop: false"), "line 5: crop is given twice, first on line 4"),
        (block(**RGB, mean_chn_0=1.5), "line 4: mean_chn_0: expected an integer from 0 to 255"),
        (block(**RGB, left_padding_size=33), "line 4: left_padding_size"),
        (block(**RGB, resize=True), "line 4: resize: true is not supported"),
        (block(**RGB, rotation_angle=90), "line 4: rotation_angle"),
        (block(input_format="RAW10"), "line 3: input_format: RAW10 is not supported"),
        (block(**RGB) * 2, "line 5: this block and that on line 1 must apply to different"),
        (block(**RGB, related_input_rank=1), "the model has 1 inputs"),
        (block(**RGB, input_edge_idx=1), "input_edge_idx"),
        (block(**RGB, **SOURCE), "54x12 (width x height), but the model takes 8x4"),
        (block(**RGB, crop=True), "need src_image_size_w"),
        (block(**RGB, **SOURCE, crop=True, load_start_pos_w=47), "does not lie inside"),
        (block(**NV12, **SOURCE, crop=True, load_start_pos_h=1), "even crop corner"),
        (block(input_format="YUV400_U8"), "takes 3 channels"),
        (block(input_format="YUV400_U8", csc_switch=True), "csc_switch must be off"),
    ],
)
def test_a_bad_file(kiln, text, message):
    save_identity(np.float32, [1, 3, 4, 8])
    error = kiln.fails("build", "model.onnx", f"--insert_op_conf={write('aipp.cfg', text)}")
    assert message in error
    assert "aipp.cfg" in error


def test_the_example_in_c(kiln):
    kiln(
        "build",
        DIGITS,
        "--input_shape=image:1,1,8,8",
        f"--insert_op_conf={ROOT}/examples/classify_c/digits.cfg",
    )
    result = call_beside(kiln, "classify_c", "digits.om", SEVEN)
    assert result.stdout.startswith("class 7: 0."), result.stderr
