"""What a model says about a document's S sentences."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

Array = Any  # A NumPy array on the host, or a JAX array with a batch axis on the device.


class Thresholds(NamedTuple):
    """From 0, which masks nothing, to 1."""

    novelty: float = 0.0
    relevance: float = 0.0


NO_THRESHOLDS = Thresholds()


class SentenceScores(NamedTuple):
    """[S] each, or None where the model has no such score. The three named terms lie between 0 and 1."""

    score: Array
    informativeness: Array = None
    relevance: Array = None
    novelty: Array = None
    unmasked: Array = None  # the score without thresholds, where it is a centrality and so never negative
    passes: Array = None  # False where the thresholds mask the whole row


class Matrix(NamedTuple):
    """How some sentences act on each other: q = σ(informativeness_i + relevance_i + novelty_ij + bias)."""

    sentences: Array  # [S] their indices in the document
    q: Array  # [S, S] the influence of sentence j on sentence i, before the masks
    informativeness: Array  # [S]
    relevance: Array  # [S]
    novelty: Array  # [S, S]
    bias: Array
    novelty_mask: Array  # [S, S] True where a cell is kept
    relevance_mask: Array  # [S, S]
    centrality: Array  # [S] of the masked matrix

    @property
    def masked(self) -> Array:
        return self.q * (self.novelty_mask & self.relevance_mask)


class BlockScores(NamedTuple):
    """A model's output for one padded window or block of sentences."""

    sentences: SentenceScores
    matrix: Matrix | None = None


class DocumentScores(NamedTuple):
    sentences: SentenceScores
    lengths: Sequence[int]  # of each sentence, in tokens
    matrices: Sequence[Matrix] = ()
    tokens: list[Array] | None = None  # of each sentence, if the model scores tokens


def by_sentence(values: Array, lengths: Sequence[int] | Array) -> list[Array]:
    """A value for each token of a document, cut by its sentences' lengths."""
    return np.split(values, np.cumsum(lengths)[:-1])


def token_scores(scores: Array, lengths: Sequence[int]) -> DocumentScores:
    """From a score for each token, and each sentence's length. A sentence scores the mean of its tokens."""
    tokens = by_sentence(scores, lengths)
    means = [part.mean() if len(part) else scores.min(initial=0) for part in tokens]
    return DocumentScores(SentenceScores(np.array(means)), lengths, tokens=tokens)


def document_scores(blocks: Iterable[tuple[Sequence[int], BlockScores]], lengths: Sequence[int]) -> DocumentScores:
    """Joins batches of one block, each with its sentences' indices. A sentence in several has the first's scores."""
    parts: list[SentenceScores] = []
    matrices, scored = [], 0
    for numbers, (batch, matrix) in blocks:
        indices = np.asarray(numbers)
        scores = SentenceScores(*(None if x is None else x[0, : len(indices)] for x in batch))
        if parts and scores.unmasked is not None:
            scores = _on_scale_of(parts[0], scores, indices)
        parts.append(SentenceScores(*(None if x is None else x[indices >= scored] for x in scores)))
        if matrix is not None:
            real = Matrix(*(x[(0, *[slice(len(indices))] * (x.ndim - 1))].copy() for x in matrix))
            matrices.append(real._replace(sentences=indices))
        scored = indices[-1] + 1
    fields = (None if values[0] is None else np.concatenate(values) for values in zip(*parts, strict=True))
    return DocumentScores(SentenceScores(*fields), lengths, matrices)


def _on_scale_of(first: SentenceScores, later: SentenceScores, indices: np.ndarray) -> SentenceScores:
    """A ranking loss leaves each block's level open. The sentences that it shares with the first block settle it."""
    shared = indices < len(first.unmasked)
    here = later.unmasked[shared].sum()
    factor = first.unmasked[indices[shared]].sum() / here if here > 1e-6 else 1
    return later._replace(score=later.score * factor, unmasked=later.unmasked * factor)
