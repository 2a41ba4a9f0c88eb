"""Writes a BART as a folder that transformers loads."""

import json
import re
from pathlib import Path

import numpy as np
import safetensors.numpy

from evisum_core.nn.transformer import Architecture
from evisum_core.nn.weights import Weights
from evisum_core.search import SearchSettings
from evisum_core.tokenizer import Tokenizer

# Rewrites of our names into a checkpoint's, applied in order.
_RENAMES = [
    (r"^encoder\.tokens", "shared.weight"),
    (r"^decoder_input", "decoder.input"),
    (r"input\.positions", "embed_positions.weight"),
    (r"input\.norm", "layernorm_embedding"),
    (r"stack\.", ""),
    (r"cross_attention", "encoder_attn"),
    (r"attention", "self_attn"),
    (r"attn_norm", "attn_layer_norm"),
    (r"feed_forward_norm", "final_layer_norm"),
    (r"\.(q)uery|\.(k)ey|\.(v)alue|\.(out)put", r".\1\2\3\4_proj"),
    (r"expand", "fc1"),
    (r"reduce", "fc2"),
]
# Old checkpoints keep settings of the search in config.json, where they would contradict ours.
_SEARCH_KEYS = re.compile(
    r"early_stopping|length_penalty|m(in|ax)_length|no_repeat_ngram_size|num_beams|force.*|task_specific_params"
)


def write_bart(
    folder: Path, weights: Weights, architecture: Architecture, tokenizer: Tokenizer, search: SearchSettings
) -> None:
    """`weights` are those of a `Bart`."""
    tensors = {_their_name(name): np.asarray(value) for name, value in weights.items() if name != "logit_bias"}
    tensors["final_logits_bias"] = np.asarray(weights["logit_bias"])[None]
    safetensors.numpy.save_file(tensors, folder / "model.safetensors", {"format": "pt"})

    control = {"bos_token_id": tokenizer.bos, "eos_token_id": search.end, "decoder_start_token_id": search.start}
    config = {key: value for key, value in architecture.items() if not _SEARCH_KEYS.fullmatch(key)}
    config = {key: value for key, value in config.items() if key not in ("torch_dtype", "_name_or_path")}
    generation = {
        "pad_token_id": architecture.get("pad_token_id", 1),
        "forced_bos_token_id": search.forced_first,
        "forced_eos_token_id": search.end,
        "num_beams": search.beams,
        "min_length": search.min_length,
        "max_length": search.max_length,
        "no_repeat_ngram_size": search.no_repeat_ngram,
    }
    if search.beams > 1:  # transformers refuses these for a greedy search.
        generation |= {"length_penalty": search.length_penalty, "early_stopping": search.early_stopping}
    files = {
        "config.json": config | control | {"architectures": ["BartForConditionalGeneration"], "dtype": "float32"},
        "generation_config.json": control | generation,
        "tokenizer_config.json": {"model_max_length": architecture["max_position_embeddings"]},
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, indent=1) + "\n")
    (folder / "tokenizer.json").write_text(tokenizer.definition, encoding="utf-8")


def _their_name(name: str) -> str:
    name = name.replace("/", ".")
    for pattern, replacement in _RENAMES:
        name = re.sub(pattern, replacement, name)
    return f"model.{name}"
