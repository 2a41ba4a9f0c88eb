"""BART and BERT against stored outputs of transformers."""

import json
import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import serialization, traverse_util
from safetensors.numpy import load_file, save_file

from evisum_core.errors import InputError
from evisum_core.nn.attention import mask_bias
from evisum_core.nn.bart import Bart
from evisum_core.nn.bert import Bert
from evisum_core.nn.pretrained import read_architecture, read_weights
from evisum_core.nn.weights import Blueprint
from evisum_core.tokenizer import Tokenizer
from tests.helpers import ARTICLE, REFERENCES, assert_close


def load(folder, family, dtype="float32"):
    architecture = read_architecture(str(folder), family)
    blueprint = Blueprint(lambda rngs: (Bart if family == "bart" else Bert)(architecture, dtype, rngs))
    return blueprint, read_weights(str(folder), family, blueprint.shapes)


def bart_logits(model, stored):
    bias = mask_bias(stored["mask"])
    return model.logits(stored["previous"], model.encoder(stored["ids"], bias), bias)


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(REFERENCES / "bart", tmp_path / "bart")


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_bart_outputs_and_gradients():
    (blueprint, weights), stored = load(REFERENCES / "bart", "bart"), load_file(REFERENCES / "bart_outputs.safetensors")

    def loss(weights):
        logits = bart_logits(blueprint(weights), stored)
        target = np.roll(stored["previous"], -1, 1)[..., None]
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), target, -1).mean(), logits

    gradients, logits = jax.jit(jax.grad(loss, has_aux=True))(weights)
    assert_close(logits, stored["logits"], 1e-4)
    expected = load(REFERENCES / "bart_gradients", "bart")[1]
    assert_close(gradients, expected | {"logit_bias": 0 * expected["logit_bias"]})


def test_bert_outputs_and_gradients():
    (blueprint, weights), stored = load(REFERENCES / "bert", "bert"), load_file(REFERENCES / "bert_outputs.safetensors")

    def loss(weights):
        states = blueprint(weights)(stored["ids"], mask_bias(stored["mask"]), None, stored["segments"])[stored["mask"]]
        return jnp.sin(states).mean(), states

    gradients, states = jax.jit(jax.grad(loss, has_aux=True))(weights)
    assert_close(states, stored["states"][stored["mask"]], 1e-4)
    assert_close(gradients, load(REFERENCES / "bert_gradients", "bert")[1])


def test_roberta_outputs():
    blueprint, weights = load(REFERENCES / "roberta", "roberta")
    stored = load_file(REFERENCES / "roberta_outputs.safetensors")
    states = blueprint(weights)(stored["ids"], mask_bias(stored["mask"]))
    assert_close(states[stored["mask"]], stored["states"][stored["mask"]], 1e-4)


def test_bfloat16_is_close_and_not_float32():
    stored = load_file(REFERENCES / "bart_outputs.safetensors")
    blueprint, weights = load(REFERENCES / "bart", "bart", "bfloat16")
    logits = jax.jit(lambda weights: bart_logits(blueprint(weights), stored))(weights)
    assert logits.dtype == np.float32
    assert 1e-3 < np.abs(logits - stored["logits"]).mean() < 0.05


def test_long_inputs_attend_head_by_head_to_the_same_result():
    blueprint, weights = load(REFERENCES / "bart", "bart")
    ids, mask = np.random.default_rng(0).integers(3, 300, (2, 300)), np.arange(300) < np.array([[200], [150]])
    encode = jax.jit(lambda ids, mask: blueprint(weights).encoder(ids, mask_bias(mask))[:, :150])
    assert_close(encode(ids, mask), encode(ids[:, :200], mask[:, :200]))


@pytest.mark.parametrize("form", ["sharded", "bfloat16", "msgpack"])
def test_other_forms_of_a_checkpoint(copy, form):
    tensors, expected = load_file(copy / "model.safetensors"), load(REFERENCES / "bart", "bart")[1]
    (copy / "model.safetensors").unlink()
    if form == "sharded":
        shards = {name: f"part-{index % 2}.safetensors" for index, name in enumerate(tensors)}
        for shard in set(shards.values()):
            save_file({name: value for name, value in tensors.items() if shards[name] == shard}, copy / shard)
        (copy / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    elif form == "bfloat16":
        save_file({name: value.astype(jnp.bfloat16) for name, value in tensors.items()}, copy / "model.safetensors")
        expected = jax.tree.map(lambda value: value.astype(jnp.bfloat16).astype(jnp.float32), expected)
    else:
        flax_tensors = {}
        for name, value in tensors.items():
            leaf = "scale" if "norm" in name else "embedding" if "embed" in name or "shared" in name else "kernel"
            name = name.replace(".weight", f".{leaf}")
            flax_tensors[name] = value.T if name.endswith("kernel") else value
        packed = serialization.msgpack_serialize(traverse_util.unflatten_dict(flax_tensors, sep="."))
        (copy / "flax_model.msgpack").write_bytes(packed)
    assert_close(load(copy, "bart")[1], expected, 0)


def test_a_tokenizer_from_vocabulary_files(copy):
    expected = Tokenizer.pretrained(str(copy)).encode(ARTICLE)
    model = json.loads((copy / "tokenizer.json").read_text())["model"]
    (copy / "tokenizer.json").unlink()
    (copy / "vocab.json").write_text(json.dumps(model["vocab"]))
    (copy / "merges.txt").write_text("#version: 0.2\n" + "".join(f"{a} {b}\n" for a, b in model["merges"]))
    assert Tokenizer.pretrained(str(copy)).encode(ARTICLE) == expected


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "model.safetensors").rename(f / "pytorch_model.bin"), "has no model.safetensors"),
        (lambda f: (f / "model.safetensors").write_bytes(b"cut short"), "is damaged"),
        (lambda f: edit_json(f / "config.json", model_type="t5"), "is a t5 model"),
        (lambda f: edit_json(f / "config.json", encoder_layers=3), "lacks 16 weights"),
        (lambda f: edit_json(f / "config.json", encoder_ffn_dim=8), "its config.json says"),
        (lambda f: edit_json(f / "config.json", tie_word_embeddings=False), "tie_word_embeddings"),
    ],
)
def test_unusable_checkpoints_are_refused(copy, damage, message):
    damage(copy)
    with pytest.raises(InputError, match=message):
        load(copy, "bart")
