"""Sentences as vectors, of word counts or from a sentence encoder, and how alike such vectors are."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import jax
import numpy as np

from esca_jax.interaction import masked_mean
from evisum_core.nn.bert import Bert
from evisum_core.nn.pretrained import read_architecture, read_weights
from evisum_core.nn.weights import Blueprint, Weights
from evisum_core.rouge import stems
from evisum_core.text import plain_words
from evisum_core.tokenizer import Tokenizer
from evisum_core.windows import Array, bucket, padded

Vectorizer = Callable[[Sequence[str]], np.ndarray]

_FUNCTION_WORDS = """
    the this that these those some any each every all both few more most other such own same not nor only very too
    and but because while although though than then when where why how what which who whom whose here there now just
    about above after again against before below between down during for from into off once out over through under
    until with you your yours she her hers him his its our ours they them their theirs himself herself itself themselves
    are was were been being has have had having does did doing can could will would shall should may might must
"""
_STOP_WORDS = frozenset(_FUNCTION_WORDS.split())


def term_counts(sentences: Sequence[str]) -> np.ndarray:
    """[sentences, stems], without stop words, numbers and words of under three letters."""
    kept = ([w for w in plain_words(s) if len(w) > 2 and w.isalpha() and w not in _STOP_WORDS] for s in sentences)
    bags = [Counter(stems(" ".join(words))) for words in kept]
    columns = {stem: column for column, stem in enumerate(dict.fromkeys(stem for bag in bags for stem in bag))}
    counts = np.zeros((len(bags), len(columns)))
    for row, bag in zip(counts, bags, strict=True):
        row[[columns[stem] for stem in bag]] = list(bag.values())
    return counts


def sentence_encoder(checkpoint: str) -> Vectorizer:
    """Unit vectors from a BERT that pools by the mean, as all-MiniLM-L6-v2 does, over each sentence's first window."""
    architecture, tokenizer = read_architecture(checkpoint, "bert"), Tokenizer.pretrained(checkpoint)
    blueprint, limit = Blueprint(partial(Bert, architecture, "float32")), architecture["max_position_embeddings"]
    weights = read_weights(checkpoint, "bert", blueprint.shapes)

    @jax.jit
    def mean_state(weights: Weights, ids: Array, mask: Array) -> Array:
        return masked_mean(blueprint(weights)(ids[None], mask[None])[0], mask[:, None], 0)

    def vector(sentence: str) -> Array:
        ids = [tokenizer.bos, *tokenizer.encode(sentence)[: limit - 2], tokenizer.eos]
        length = bucket(len(ids), 32, limit)
        return mean_state(weights, padded(ids, length), np.arange(length) < len(ids))

    return lambda sentences: _units(np.stack([vector(sentence) for sentence in sentences]))


def mutual_overlap(vectors: np.ndarray) -> float:
    """The mean cosine between two different rows; 0 for one row."""
    units = _units(vectors)
    return float(np.triu(units @ units.T, 1).sum() / max(len(units) * (len(units) - 1) / 2, 1))


def similarity_to_rest(vectors: np.ndarray) -> np.ndarray:
    """Each row's cosine with the sum of the others."""
    return np.asarray((_units(vectors) * _units(vectors.sum(0) - vectors)).sum(1))


def _units(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-9))
