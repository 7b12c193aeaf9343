"""Models that ship inside Python packages: rapidocr, silero-vad, magika and onnx."""

import importlib.metadata
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from bench.zoo import samples, voices
from bench.zoo.entry import Entry, oracle, run
from bench.zoo.store import Array, Tensors

_VAD_STATE = 128
_VAD_WINDOW = 576  # 512 new samples after 64 old ones, at 16 kHz.


def _entry(
    name: str, source: str, inputs: Callable[[Path], list[Tensors]], pretrained: bool = True
) -> Entry:
    """`source` is the path of a file below site-packages. `inputs` is given the model's path."""

    def recipe(file: str, path: Path) -> list[Tensors]:
        distribution = importlib.metadata.distribution(file.partition("/")[0])
        shutil.copyfile(str(distribution.locate_file(file)), path)
        return inputs(path)

    return Entry(name, source, recipe, pretrained, tolerance=1e-3)


def _page(boxes: list[tuple[int, int, int, int]], size: tuple[int, int]) -> Tensors:
    """A batch of parts of a scanned page, each resized to `size` (width, height)."""
    page = Image.open(samples.photo_path("page.png")).convert("RGB")
    batch = np.stack([np.asarray(page.crop(box).resize(size)) for box in boxes]) / 127.5 - 1
    return {"x": np.ascontiguousarray(batch.transpose(0, 3, 1, 2), np.float32)}


def _whole_pages(_: Path) -> list[Tensors]:
    return [_page([(0, 0, 384, 191)], size) for size in ((768, 384), (480, 224))]


def _text_lines(width: int) -> Callable[[Path], list[Tensors]]:
    lines = [(0, 8, 300, 36), (0, 46, 384, 68), (0, 64, 384, 86)]
    return lambda _: [_page(lines[:1], (width, 48)), _page(lines, (width + 64, 48))]


def _speech_windows(count: int) -> Array:
    return voices.speech()[: count * _VAD_WINDOW].reshape(count, _VAD_WINDOW)


def _vad_steps(path: Path, rates: tuple[int, ...] = (16_000,)) -> list[Tensors]:
    """A step in mid-sentence, and a batch of first steps at each sample rate."""
    session = oracle(path)
    windows = _speech_windows(12)

    def first(batch: Array, rate: int) -> Tensors:
        state = np.zeros((2, len(batch), _VAD_STATE), np.float32)
        return {"input": batch[:, :: 16_000 // rate].copy(), "state": state, "sr": np.array(rate)}

    step = first(windows[:1], 16_000)
    for window in windows[1:]:
        step = {**step, "input": window[None], "state": run(session, step)["stateN"]}
    return [step, *(first(windows[5:8], rate) for rate in rates)]


def _vad_sequences(_: Path) -> list[Tensors]:
    state = np.zeros((1, 1, _VAD_STATE), np.float32)
    return [{"input": _speech_windows(count), "h": state, "c": state} for count in (80, 7)]


def _file_ends(_: Path) -> list[Tensors]:
    files = [samples.photo_path(name).read_bytes() for name in ("rocket.jpg", "page.png")]
    files.append(samples.LONG_TEXT.encode())
    ends = np.array([list(file[:1024] + file[-1024:]) for file in files], np.int32)
    return [{"bytes": ends[:1]}, {"bytes": ends}]


def _one_photo(path: Path) -> list[Tensors]:
    return [{oracle(path).get_inputs()[0].name: samples.photos(samples.PHOTOS[:1], (224, 224))}]


_LIGHT_MODELS = (
    *("bvlc_alexnet", "densenet121", "inception_v1", "inception_v2", "resnet50"),
    *("shufflenet", "squeezenet", "vgg19", "zfnet512"),
)

ENTRIES = (
    _entry("rapidocr-det", "rapidocr/models/PP-OCRv6_det_small.onnx", _whole_pages),
    _entry("rapidocr-rec", "rapidocr/models/PP-OCRv6_rec_small.onnx", _text_lines(512)),
    _entry(
        "rapidocr-cls", "rapidocr/models/ch_ppocr_mobile_v2.0_cls_mobile.onnx", _text_lines(192)
    ),
    _entry(
        "silero-vad",
        "silero_vad/data/silero_vad.onnx",
        lambda path: _vad_steps(path, (16_000, 8_000)),
    ),
    _entry("silero-vad-16k", "silero_vad/data/silero_vad_16k_op15.onnx", _vad_steps),
    _entry("silero-vad-sequence", "silero_vad/data/silero_vad_16k_sequence.onnx", _vad_sequences),
    _entry("magika", "magika/models/standard_v3_3/model.onnx", _file_ends),
    *(
        _entry(
            f"light-{name.replace('_', '-')}",
            f"onnx/backend/test/data/light/light_{name}.onnx",
            _one_photo,
            pretrained=False,
        )
        for name in _LIGHT_MODELS
    ),
)
