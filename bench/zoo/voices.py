"""Text-to-speech models, as published, with their noise turned off."""

import json
import shutil
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from bench.zoo import samples
from bench.zoo.entry import Entry
from bench.zoo.store import Tensors

_PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def _piper(source: str, path: Path) -> list[Tensors]:
    shutil.copyfile(hf_hub_download(source, _PIPER_VOICE), path)
    config = json.loads(Path(hf_hub_download(source, f"{_PIPER_VOICE}.json")).read_text())
    ids = config["phoneme_id_map"]

    def inputs(text: str) -> Tensors:
        symbols = ["^", *(phoneme for phoneme in samples.phonemes(text) if phoneme in ids)]
        tokens = [token for symbol in symbols for token in ids[symbol] + ids["_"]] + ids["$"]
        return {
            "input": np.array([tokens]),
            "input_lengths": np.array([len(tokens)]),
            "scales": np.array([0, 1, 0], np.float32),  # Noise, length, and noise in durations.
        }

    return [inputs(sentence) for sentence in samples.SENTENCES[:2]]


def _kokoro(source: str, path: Path) -> list[Tensors]:
    shutil.copyfile(hf_hub_download(source, "onnx/model.onnx"), path)
    tokeniser = json.loads(Path(hf_hub_download(source, "tokenizer.json")).read_text())
    ids = tokeniser["model"]["vocab"]
    style = np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32)

    def inputs(text: str) -> Tensors:
        tokens = [ids[symbol] for symbol in f"${samples.phonemes(text)}$" if symbol in ids]
        return {"input_ids": np.array([tokens]), "style": style, "speed": np.ones(1, np.float32)}

    return [inputs(sentence) for sentence in (samples.SENTENCES[1], "Good morning to you all.")]


ENTRIES = (
    Entry("piper", "rhasspy/piper-voices", _piper, tolerance=1e-3),
    Entry("kokoro", "onnx-community/Kokoro-82M-v1.0-ONNX", _kokoro, tolerance=1e-3),
)
