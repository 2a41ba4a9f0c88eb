"""The extractor's losses."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from esca_jax.interaction import masked_mean
from evisum_core.method import Term


def document_mean(losses: Array, mask: Array, weight: float = 1.0) -> Term:
    """Averages losses [B, L] within each document, then over the documents that have any."""
    return Term(masked_mean(losses, mask, axis=1).sum(), jnp.any(mask, axis=1).sum(), weight)


def pairwise_loss(centrality: Array, labels: Array, mask: Array) -> Term:
    """Eq. 4: -log σ(c_i - c_j) for an oracle sentence i and another sentence j. All arguments are [B, S].

    It is averaged over a document's pairs, then over the documents that have one.
    """
    pairs = ((labels & mask)[:, :, None] & (~labels & mask)[:, None, :]).reshape(len(mask), -1)
    losses = jax.nn.softplus(centrality[:, None, :] - centrality[:, :, None]).reshape(len(mask), -1)
    return document_mean(losses, pairs)


def pointwise_loss(logits: Array, labels: Array, mask: Array) -> Term:
    """Table 3's ablation: each sentence's cross-entropy, averaged over a document and then over documents."""
    losses = jax.nn.softplus(jnp.where(labels, -logits, logits))
    return document_mean(losses, mask)


class RankingLoss(nnx.Module):
    def __init__(self, kind: str, typical: float) -> None:
        """`typical` is the centrality of an average sentence before training."""
        self.pointwise = kind == "pointwise"
        if self.pointwise:  # c ≥ 0, so σ(c) alone could never fall below a half, and few sentences are the oracle's.
            self.offset = nnx.Param(jnp.full((), -typical - 2, jnp.float32))

    def __call__(self, centrality: Array, labels: Array, mask: Array) -> Term:
        if self.pointwise:
            return pointwise_loss(centrality + self.offset[...], labels, mask)
        return pairwise_loss(centrality, labels, mask)
