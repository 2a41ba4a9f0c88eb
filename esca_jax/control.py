"""Control without retraining (Eq. 8): thresholds mask the finished matrix, and centrality is taken again."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from esca_jax.interaction import Interactions, masked_mean
from evisum_core.scores import BlockScores, Matrix, SentenceScores, Thresholds


def controlled_scores(
    terms: Interactions,
    mask: Array,
    thresholds: Thresholds,
    centrality: Callable[[Array, Array], Array],
    unit: Array | float = 1.0,
) -> BlockScores:
    """A sentence's score is its `centrality` over `unit`, and its novelty is the mean of its row.

    The masks come from the unmasked pass, and a_i is not computed again, so they are nested as a threshold rises.
    """
    novelty, relevance = jax.nn.sigmoid(terms.novelty), jax.nn.sigmoid(terms.relevance)
    novelty_mask = novelty >= thresholds.novelty
    relevance_mask = jnp.broadcast_to((relevance >= thresholds.relevance)[..., None], novelty.shape)
    kept = novelty_mask & relevance_mask & mask[:, None]
    c = centrality(jnp.where(kept, terms.q, 0), mask)
    sentences = SentenceScores(
        score=c / unit,
        informativeness=jax.nn.sigmoid(terms.informativeness),
        relevance=relevance,
        novelty=masked_mean(novelty, mask[:, None], axis=2),
        unmasked=centrality(terms.q, mask) / unit,
        passes=kept.any(-1),
    )
    indices = jnp.broadcast_to(jnp.arange(mask.shape[1]), mask.shape)
    return BlockScores(sentences, Matrix(indices, *terms, novelty_mask, relevance_mask, c))
