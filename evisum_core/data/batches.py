"""Batches as a pure function of the seed and the step."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import jax
import numpy as np

from evisum_core.data.examples import Example
from evisum_core.tokenizer import Tokenizer
from evisum_core.views import Views, views
from evisum_core.windows import Array, Layout, Source, bucket, padded, split_windows

_SHORTEST_SOURCE, _SOURCE_STEP, _TARGET_STEP = 384, 128, 96  # tokens
_BY_TOKEN = "ids", "mask", "sentence", "segment"


class Batch(NamedTuple):
    source: Views
    labels: Array  # [B, S] True on the oracle's sentences
    previous: Array  # [B, T] the decoder's input: </s> <s> y
    target: Array  # [B, T] <s> y </s>
    target_mask: Array  # [B, T]


def stack[Tree](rows: Sequence[Tree]) -> Tree:
    stacked: Tree = jax.tree.map(lambda *arrays: np.stack(arrays), *rows)
    return stacked


def training_row(
    example: Example,
    tokenizer: Tokenizer,
    layout: Layout,
    max_target: int,
    extractor_tokenizer: Tokenizer | None = None,
) -> Batch:
    """One row of a batch. As in both papers, a model trains on the start of a document: its first window."""
    window = next(split_windows(example.sentence_tokens, layout))
    target = [tokenizer.bos, *example.target[: max_target - 2], tokenizer.eos]
    return Batch(
        source=views(window, tokenizer, layout, layout.max_tokens, extractor_tokenizer),
        labels=padded(example.labels[window.indices], layout.max_sentences, dtype=bool),
        previous=padded([tokenizer.eos, *target[:-1]], max_target),
        target=padded(target, max_target),
        target_mask=np.arange(max_target) < len(target),
    )


def source_lengths(batch: Batch) -> np.ndarray:
    """[B], on the scale of the plain view, of the view that fills more of its room."""
    marked, plain, _ = batch.source
    scaled = -(-marked.mask.sum(1) * plain.mask.shape[1] // marked.mask.shape[1])
    return np.asarray(np.maximum(scaled, plain.mask.sum(1)))


def trimmed(batch: Batch) -> Batch:
    """Without most of the padding that no row needs. Each shape is compiled once, so there are few."""
    marked, plain, places = batch.source
    room = plain.mask.shape[1]
    tokens = bucket(max(source_lengths(batch).max(), _SHORTEST_SOURCE), _SOURCE_STEP, room)
    words = bucket(batch.target_mask.sum(1).max(), _TARGET_STEP, batch.target.shape[1])

    def cut(source: Source) -> Source:
        size = tokens * source.mask.shape[1] // room
        return source._replace(**{name: getattr(source, name)[:, :size] for name in _BY_TOKEN})

    targets = (field[:, :words] for field in (batch.previous, batch.target, batch.target_mask))
    return Batch(Views(cut(marked), cut(plain), places[:, :tokens]), batch.labels, *targets)


def batch_indices(size: int, batch_size: int, seed: int, step: int) -> list[int]:
    """The examples of a step, counted from 1. Each epoch visits every example once, in an order of its own."""
    places = range((step - 1) * batch_size, step * batch_size)
    return [int(_epoch_order(size, seed, place // size)[place % size]) for place in places]


@lru_cache(maxsize=2)
def _epoch_order(size: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(size)
