"""Reads BART, BERT and RoBERTa checkpoints in the format of transformers. No pickle is read, so no code runs."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors
from flax import serialization, traverse_util

from evisum_core import hub
from evisum_core.errors import InputError
from evisum_core.nn.layers import ACTIVATIONS
from evisum_core.nn.weights import Weights

_Tensors = Iterator[tuple[str, Callable[[], np.ndarray]]]  # Each tensor's name, and a function that reads it.

# Rewrites of a checkpoint's names into ours, applied in order.
_RENAMES = {
    "bart": [
        (r"^model\.", ""),
        (r"^(shared|lm_head|(en|de)coder\.embed_tokens)\.weight", "encoder.tokens"),
        (r"^final_logits_bias", "logit_bias"),
        (r"embed_positions\.weight", "input.positions"),
        (r"layernorm_embedding", "input.norm"),
        (r"^decoder\.input", "decoder_input"),
        (r"^encoder\.layers", "encoder.stack.layers"),
        (r"self_attn(_layer)?", "attention"),
        (r"encoder_attn(_layer)?", "cross_attention"),
        (r"final_layer_norm", "feed_forward_norm"),
        (r"q_proj", "query"),
        (r"k_proj", "key"),
        (r"v_proj", "value"),
        (r"out_proj", "output"),
        (r"fc1", "expand"),
        (r"fc2", "reduce"),
    ],
    "bert": [
        (r"^(bert|roberta)\.", ""),
        (r"gamma$", "weight"),
        (r"beta$", "bias"),
        (r"^embeddings\.word_embeddings\.weight", "tokens"),
        (r"^embeddings\.position_embeddings\.weight", "positions"),
        (r"^embeddings\.token_type_embeddings\.weight", "segments"),
        (r"^embeddings\.LayerNorm", "norm"),
        (r"^encoder\.layer", "stack.layers"),
        (r"attention\.self", "attention"),
        (r"attention\.output\.dense", "attention.output"),
        (r"attention\.output\.LayerNorm", "attention_norm"),
        (r"intermediate\.dense", "expand"),
        (r"output\.dense", "reduce"),
        (r"output\.LayerNorm", "feed_forward_norm"),
    ],
}
_RENAMES["roberta"] = _RENAMES["bert"]

# Settings that would change the function, with the values that are implemented. The first is the default.
_SUPPORTED: dict[str, dict[str, Sequence[Any]]] = {
    "bart": {"activation_function": list(ACTIVATIONS), "tie_word_embeddings": [True]},
    "bert": {"hidden_act": list(ACTIVATIONS), "position_embedding_type": ["absolute"], "is_decoder": [False]},
}
_SUPPORTED["roberta"] = _SUPPORTED["bert"]


def read_architecture(model: str, *families: str) -> dict[str, Any]:
    """The config.json of a model that must be of one of `families`: "bart", "bert" or "roberta"."""
    architecture = hub.read_json(hub.require_file(model, "config.json"))
    if (family := architecture.get("model_type")) not in families:
        raise InputError(f"{model} is a {family} model, where {' or '.join(families)} is needed")
    for key, values in _SUPPORTED[family].items():
        if architecture.get(key, values[0]) not in values:
            raise InputError(f"{model} has {key}={architecture[key]!r}, and only {list(values)} is implemented")
    return architecture


def random_architecture(family: str, vocabulary: int, positions: int, sizes: Mapping[str, int]) -> dict[str, Any]:
    """The config.json of a model without a checkpoint or dropout, from its `width`, `layers`, `heads` and `hidden`."""
    common = {"model_type": family, "vocab_size": vocabulary, "max_position_embeddings": positions}
    if family == "bert":
        names = {
            "hidden_size": "width",
            "num_hidden_layers": "layers",
            "num_attention_heads": "heads",
            "intermediate_size": "hidden",
        }
        rates = ["hidden_dropout_prob", "attention_probs_dropout_prob"]
    else:
        sided = {"layers": "layers", "attention_heads": "heads", "ffn_dim": "hidden"}
        names = {"d_model": "width"} | {f"{side}_{k}": v for side in ("encoder", "decoder") for k, v in sided.items()}
        rates = ["dropout"]
    return common | {name: sizes[size] for name, size in names.items()} | dict.fromkeys(rates, 0.0)


def read_weights(model: str, family: str, shapes: Mapping[str, jax.ShapeDtypeStruct]) -> Weights:
    return {name: jax.device_put(value) for name, value in stored_weights(model, family, shapes)}


def stored_weights(
    model: str, family: str, shapes: Mapping[str, jax.ShapeDtypeStruct]
) -> Iterator[tuple[str, np.ndarray]]:
    """Float32 values for `shapes`, which are some or all of a `Bart` or `Bert`. The latter may gain positions."""
    missing = set(shapes)
    for key, read in _stored_tensors(model):
        if (name := _our_name(key, family)) in missing:
            value, wanted = read()[0] if key == "final_logits_bias" else read(), shapes[name].shape
            if name == "positions":
                value = extended_positions(value, wanted[0])
            if value.shape != wanted:
                raise InputError(f"{model} has {key} of shape {value.shape}, and its config.json says {wanted}")
            missing.remove(name)
            yield name, value.astype("float32", copy=False)
    if lacking := sorted(missing - {"logit_bias"}):  # Many checkpoints leave that one out when it is zero.
        raise InputError(f"{model} lacks {len(lacking)} weights, such as {lacking[0]}")
    yield from ((name, np.zeros(shapes[name].shape, np.float32)) for name in missing)


def extended_positions(table: np.ndarray, rows: int) -> np.ndarray:
    """As in BertSum, new positions start as the last."""
    return np.pad(table, [(0, max(rows - len(table), 0)), (0, 0)], "edge")


def _stored_tensors(model: str) -> _Tensors:
    if single := hub.find_file(model, "model.safetensors"):
        yield from _safetensors(single)
    elif index := hub.find_file(model, "model.safetensors.index.json"):
        for name in sorted(set(hub.read_json(index)["weight_map"].values())):
            yield from _safetensors(hub.require_file(model, name))
    elif packed := hub.find_file(model, "flax_model.msgpack"):  # facebook/bart-large has only this and a pickle.
        for key, value in traverse_util.flatten_dict(
            serialization.msgpack_restore(packed.read_bytes()), sep="."
        ).items():
            stored = value.T if key.endswith(".kernel") else value
            yield re.sub(r"\.(kernel|scale|embedding)$", ".weight", key), stored.copy
    else:
        raise InputError(f"{model} has no model.safetensors; save_pretrained() of transformers writes one")


def _safetensors(path: Path) -> _Tensors:
    try:
        with safetensors.safe_open(path, "numpy", backend="pread") as file:
            yield from ((key, partial(file.get_tensor, key)) for key in file.offset_keys())
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is damaged: {error}") from error


def _our_name(key: str, family: str) -> str:
    for pattern, replacement in _RENAMES[family]:
        key = re.sub(pattern, replacement, key)
    return key.replace(".", "/")
