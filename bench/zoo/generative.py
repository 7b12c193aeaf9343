"""Models that write text a token at a time: DistilGPT-2, T5 and Whisper."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from bench.zoo import samples, voices
from bench.zoo.entry import Entry, oracle, run
from bench.zoo.export import Axes, Exporter, export
from bench.zoo.store import Array, Tensors

GPT2 = "distilbert/distilgpt2"
T5 = "google-t5/t5-small"
WHISPER = "openai/whisper-tiny"


def _cache_names(prefix: str, layers: int) -> list[str]:
    return [f"{prefix}.{layer}.{kind}" for layer in range(layers) for kind in ("key", "value")]


def empty_cache(source: str, batch: int = 1) -> Tensors:
    """The key-value inputs of a language model that has read nothing yet."""
    config = transformers.AutoConfig.from_pretrained(source)
    shape = (batch, config.n_head, 0, config.n_embd // config.n_head)
    return {name: np.zeros(shape, np.float32) for name in _cache_names("past", config.n_layer)}


def step_inputs(tokens: Array, cache: Tensors) -> Tensors:
    """The inputs that feed `tokens` to a language model after those in `cache`."""
    batch, new = tokens.shape
    past = next(iter(cache.values())).shape[2]
    return {
        "input_ids": tokens,
        "attention_mask": np.ones((batch, past + new), np.int64),
        "position_ids": np.tile(np.arange(past, past + new), (batch, 1)),
        **cache,
    }


def prompt(text: str, most_tokens: int) -> Tensors:
    """The inputs that feed DistilGPT-2 the start of `text`."""
    tokens = transformers.AutoTokenizer.from_pretrained(GPT2)(text).input_ids[:most_tokens]
    return step_inputs(np.array([tokens]), empty_cache(GPT2))


def grown_cache(outputs: Tensors) -> Tensors:
    return {name.replace("present", "past"): outputs[name] for name in list(outputs)[1:]}


def _call_with_cache(module: Any, *inputs: torch.Tensor) -> list[torch.Tensor]:
    tokens, mask, positions, *past = inputs
    cache = transformers.DynamicCache()
    for index, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
        cache.update(keys, values, index)
        # `update` has joined them to an empty tensor, which is no part of the model.
        cache.layers[index].keys, cache.layers[index].values = keys, values
    result = module(tokens, attention_mask=mask, position_ids=positions, past_key_values=cache)
    return [result.logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))]


def _gpt2(
    source: str, path: Path, exporter: Exporter = "torchscript", attention: str = "sdpa"
) -> list[Tensors]:
    module = transformers.AutoModelForCausalLM.from_pretrained(
        source, attn_implementation=attention
    )
    text = transformers.AutoTokenizer.from_pretrained(source)(samples.LONG_TEXT).input_ids
    tokens = np.array([text[:129], text[129:258]])
    names = list(empty_cache(source))
    shape = (2, module.config.n_head, 5, module.config.n_embd // module.config.n_head)
    axes: Axes = {
        "input_ids": {0: "batch", 1: "length"},
        "attention_mask": {0: "batch", 1: "total"},
        "position_ids": {0: "batch", 1: "length"},
        **{name: {0: "batch", 2: "past"} for name in names},
    }
    export(
        module,
        path,
        step_inputs(tokens[:, :3].copy(), {name: np.ones(shape, np.float32) for name in names}),
        ["logits", *_cache_names("present", module.config.n_layer)],
        call=partial(_call_with_cache, module),
        axes=axes,
        exporter=exporter,
    )
    session = oracle(path)

    def after(batch: int, past: int, new: int) -> Tensors:
        prompt = step_inputs(tokens[:batch, :past], empty_cache(source, batch))
        return step_inputs(tokens[:batch, past : past + new], grown_cache(run(session, prompt)))

    return [after(1, 128, 1), step_inputs(tokens[:1, :17], empty_cache(source)), after(2, 6, 3)]


def _t5(source: str) -> tuple[Any, list[Tensors]]:
    tokenise = transformers.AutoTokenizer.from_pretrained(source)
    prompts = [f"translate English to German: {sentence}" for sentence in samples.SENTENCES]
    batches = [
        tokenise(batch, padding=True, return_tensors="np") for batch in (prompts[:1], prompts)
    ]
    return transformers.AutoModelForSeq2SeqLM.from_pretrained(source), list(map(dict, batches))


def _t5_encoder(source: str, path: Path) -> list[Tensors]:
    module, inputs = _t5(source)
    export(
        module.encoder,
        path,
        inputs[1],
        ["last_hidden_state"],
        call=lambda tokens, mask: module.encoder(tokens, attention_mask=mask).last_hidden_state,
        axes={name: {0: "batch", 1: "length"} for name in inputs[1]},
    )
    return inputs


def _t5_decoder(source: str, path: Path) -> list[Tensors]:
    module, prompts = _t5(source)
    inputs = []
    for prompt in prompts:
        tensors = {name: torch.from_numpy(array) for name, array in prompt.items()}
        inputs.append({
            "input_ids": module.generate(**tensors, max_new_tokens=11).numpy(),
            "encoder_hidden_states": module.encoder(**tensors)[0].detach().numpy(),
            "encoder_attention_mask": prompt["attention_mask"],
        })  # fmt: skip

    def call(tokens: torch.Tensor, states: torch.Tensor, mask: torch.Tensor) -> Any:
        return module(
            decoder_input_ids=tokens,
            encoder_outputs=(states,),
            attention_mask=mask,
            use_cache=False,
        ).logits

    axes: Axes = {name: {0: "batch", 1: "source"} for name in inputs[1]}
    axes["input_ids"] = {0: "batch", 1: "length"}
    export(module, path, inputs[1], ["logits"], call=call, axes=axes)
    return inputs


def _whisper(source: str) -> tuple[Any, list[Array]]:
    extract = transformers.AutoFeatureExtractor.from_pretrained(source)
    batches = ([samples.SPOKEN_SENTENCE], samples.SENTENCES[:2])
    features = [
        extract(list(map(voices.speech, batch)), sampling_rate=voices.SPEECH_RATE).input_features
        for batch in batches
    ]
    module = transformers.WhisperForConditionalGeneration.from_pretrained(source)
    return module, [np.asarray(batch, np.float32) for batch in features]


def _whisper_encoder(source: str, path: Path) -> list[Tensors]:
    module, features = _whisper(source)
    encoder = module.model.encoder
    inputs = [{"input_features": batch} for batch in features]
    export(
        encoder,
        path,
        inputs[0],
        ["last_hidden_state"],
        call=lambda mel: encoder(mel).last_hidden_state,
        axes={"input_features": {0: "batch"}},
    )
    return inputs


def whisper_prompt(tokeniser: Any) -> list[int]:
    """The tokens that ask Whisper for an English transcript."""
    tokens = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
    return list(tokeniser.convert_tokens_to_ids(tokens))


def _whisper_decoder(source: str, path: Path) -> list[Tensors]:
    module, features = _whisper(source)
    tokeniser = transformers.AutoTokenizer.from_pretrained(source)
    prompt = whisper_prompt(tokeniser)
    half_done = prompt + tokeniser.encode(" The weather is very nice", add_special_tokens=False)
    with torch.no_grad():
        states = [module.model.encoder(torch.from_numpy(mel))[0].numpy() for mel in features]
    inputs = [
        {"input_ids": np.array([half_done]), "encoder_hidden_states": states[0]},
        {"input_ids": np.array([prompt, prompt]), "encoder_hidden_states": states[1]},
    ]

    def call(tokens: torch.Tensor, encoded: torch.Tensor) -> Any:
        # Without a mask, the model looks for packed sequences in a way that does not export.
        return module(
            decoder_input_ids=tokens,
            decoder_attention_mask=torch.ones_like(tokens),
            encoder_outputs=(encoded,),
            use_cache=False,
        ).logits

    axes = {"input_ids": {0: "batch", 1: "length"}, "encoder_hidden_states": {0: "batch"}}
    export(module, path, inputs[1], ["logits"], call=call, axes=axes)
    return inputs


ENTRIES = (
    Entry("distilgpt2", GPT2, _gpt2),
    Entry("distilgpt2-eager", GPT2, partial(_gpt2, attention="eager")),
    Entry("distilgpt2-dynamo", GPT2, partial(_gpt2, exporter="dynamo")),
    Entry("distilgpt2-dynamo-eager", GPT2, partial(_gpt2, exporter="dynamo", attention="eager")),
    Entry("t5-encoder", T5, _t5_encoder),
    Entry("t5-decoder", T5, _t5_decoder),
    Entry("whisper-encoder", WHISPER, _whisper_encoder),
    Entry("whisper-decoder", WHISPER, _whisper_decoder),
)
