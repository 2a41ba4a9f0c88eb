"""Losses that make the selector's relevance and novelty mean what they say. The ranking loss sees only their sum.

The targets need no labels. The one for relevance is word overlap with the document: taught from the frozen features'
resemblance to their mean, relevance favored unimportant sentences.
"""

import jax
import jax.numpy as jnp
import optax
from jax import Array

from esca_jax.interaction import masked_mean
from esca_jax.ranking import document_mean
from evisum_core.method import Term
from evisum_core.nn.products import contract
from evisum_core.scores import Matrix


def term_losses(matrix: Matrix, states: Array, similarity: Array, mask: Array, weight: float) -> dict[str, Term]:
    """Relevance follows `similarity` [B, S] to the document; a pair's novelty falls with the cosine of its `states`."""
    units = jax.nn.standardize(states)
    cosines = contract("bid,bjd->bij", units, units) / states.shape[-1]
    others = mask[:, :, None] & mask[:, None] & ~jnp.eye(mask.shape[1], dtype=bool)
    return {
        "relevance_loss": _rank_loss(matrix.relevance, similarity, mask, weight),
        "novelty_loss": _rank_loss(matrix.novelty, -cosines, others, weight),
    }


def _rank_loss(logits: Array, values: Array, mask: Array, weight: float) -> Term:
    """Cross-entropy against each value's quantile in its document, so that a threshold of t masks a share near t."""
    logits, values, mask = (x.reshape(len(x), -1) for x in (logits, values, mask))
    centered = values - masked_mean(values, mask, axis=1)[:, None]
    spread = jnp.sqrt(masked_mean(centered**2, mask, axis=1)[:, None] + 1e-12)
    losses = optax.sigmoid_binary_cross_entropy(logits, jax.scipy.stats.norm.cdf(centered / spread))
    return document_mean(losses, mask, weight)
