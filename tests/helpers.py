import hashlib
import json
import re
from functools import cache
from pathlib import Path

import jax
import numpy as np
import tokenizers
from ml_collections import ConfigDict

import ease_jax.presets
import esca_jax.presets
from benchmarks.synthetic import generate_rows
from ease_jax.method import ease_method
from esca_jax.method import esca_method
from evisum_core.data.batches import stack, training_row
from evisum_core.data.examples import Example, annotate
from evisum_core.nn.dropout import Draws
from evisum_core.nn.pretrained import random_architecture
from evisum_core.pipeline import Pipeline
from evisum_core.runtime import data_mesh
from evisum_core.tokenizer import Tokenizer
from evisum_core.training.config import load_config
from evisum_core.training.sharding import Placement
from evisum_core.training.step import KEPT_PADDING, Update

ROOT = Path(__file__).parent.parent
CASES, REFERENCES, CONFIG = ROOT / "tests/cases", ROOT / "tests/references", ROOT / "configs/cnndm.py"
ARTICLE = (CASES / "night_train.txt").read_text(encoding="utf-8")
TOKENIZER_FOLDER = str(REFERENCES / "bart")
METHODS = {"esca": (esca_method, esca_jax.presets.PRESETS), "ease": (ease_method, ease_jax.presets.PRESETS)}
PRETRAINED = {
    "facebook/bart-large-cnn": "bart",
    "facebook/bart-base": "bart",
    "bert-base-uncased": "bert",
    "sentence-transformers/all-MiniLM-L6-v2": "bert",
}


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def case(name):
    return (CASES / name).read_bytes().decode()


def wordpiece(texts):
    """An uncased vocabulary like BERT's, of the words of `texts`."""
    words = sorted({word for text in texts for word in re.findall(r"\w+|\S", text.lower())})
    vocabulary = {word: token for token, word in enumerate(["[UNK]", "[CLS]", "[SEP]", *words])}
    return Tokenizer(tokenizers.BertWordPieceTokenizer(vocabulary).to_str())


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def training_arguments(corpus, workdir, variants="tiny", config=CONFIG, **settings):
    short = {
        "data.max_source_tokens": 128,
        "data.max_target_tokens": 24,
        "decode.min_length": 4,
        "decode.max_length": 24,
    }
    settings = {"data.path": corpus, **short, **settings}
    return [
        f"--config={config}:{variants}",
        f"--workdir={workdir}",
        *(f"--config.{k}={v}" for k, v in settings.items()),
    ]


def selector_arguments(corpus, workdir, steps=100):
    settings = {"data.path": corpus, "model.abstractor": REFERENCES / "bart", "model.block_sentences": 16}
    settings |= {"train.steps": steps, "optimizer.all.learning_rate": 0.01, "model.dropout": 0}
    return [f"--config={CONFIG}", f"--workdir={workdir}", *(f"--config.{k}={v}" for k, v in settings.items())]


def read_metrics(workdir):
    return [json.loads(line) for line in (workdir / "metrics.jsonl").read_text().splitlines()]


def small_pipeline(name, precision="float32", **overrides):
    """A paper's model with weights large enough that every part of it matters. `name` may be "esca,VARIANT"."""
    paper, *variants = name.split(",")
    method_of, presets = METHODS[paper]
    sizes = {"model.random.width": 16, "model.random.hidden": 24, "model.random.layers": 2, "data.max_sentences": 10}
    sizes |= {"data.max_source_tokens": 192, "decode.min_length": 4, "decode.max_length": 12}
    config = load_config(presets, CONFIG, ["tiny", *variants], sizes | overrides)
    method = method_of(config)
    tokenizer = Tokenizer.pretrained(TOKENIZER_FOLDER)
    architectures = {
        part: random_architecture(family, tokenizer.size, 256, config.model.random)
        for part, (family, *_) in method.backbones.items()
    }
    pipeline = Pipeline(method, config, architectures, tokenizer, precision)
    rng = np.random.default_rng(0)
    weights = {
        name: np.asarray(0.3 * rng.standard_normal(shape.shape) + name.endswith("norm/weight"), np.float32)
        for name, shape in pipeline.blueprint.shapes.items()
    }
    return pipeline, weights


def small_batch(pipeline, size=4, layout=None, max_target=48):
    examples = [
        Example(annotate(row["document"], row["summary"][: 30 + 9 * i], pipeline.tokenizer, "bertsum", None))
        for i, row in enumerate(generate_rows(size, seed=1))
    ]
    return stack([training_row(e, pipeline.tokenizer, layout or pipeline.layout, max_target) for e in examples])


def gradient_function(pipeline, microbatches=1, padding=KEPT_PADDING):
    def gradients(weights, batch):
        return update(len(batch.labels)).gradients(weights, {}, batch, 1)

    @cache
    def update(size):
        train = ConfigDict({"seed": 0, "steps": 9, "batch_size": size, "microbatch_size": size // microbatches})
        train.dropout = True
        return Update(pipeline.loss, None, train, Placement(data_mesh()), padding)

    return gradients


def draws(examples):
    return Draws(jax.random.key(0), np.arange(examples))


def assert_close(actual, expected, tolerance=1e-5):
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for (path, a), b in zip(jax.tree.leaves_with_path(actual), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance, equal_nan=False, err_msg=str(path))
