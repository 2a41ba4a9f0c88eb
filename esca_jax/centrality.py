"""From the matrix Q [B, S, S], which is 0 on padding, to a centrality c ≥ 0 [B, S]. `mask` is [B, S].

`unit` [B, 1] is what c is divided by for scores that compare between windows of different lengths.
"""

import math

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from evisum_core.nn.products import contract

_DAMPING = 0.8


class WeightedCentrality(nnx.Module):
    """Eq. 3: c = Q W_q, with one weight for each column. W_q is kept positive, as Eq. 5 needs."""

    def __init__(self, max_sentences: int) -> None:
        self.theta = nnx.Param(jnp.full(max_sentences, math.log(math.expm1(0.2)), jnp.float32))

    def __call__(self, q: Array, mask: Array) -> Array:
        return contract("bij,j->bi", q, self._weights(q.shape[-1]))

    def unit(self, mask: Array) -> Array:
        """The largest c that a document with these sentences could have."""
        return jnp.where(mask, self._weights(mask.shape[-1]), 0).sum(-1, keepdims=True)

    def _weights(self, columns: int) -> Array:
        return jax.nn.softplus(self.theta[...][:columns])


class PageRank(nnx.Module):
    """The centrality of the authors' code, which sums to 1. A column that the masks empty votes for all alike."""

    def __call__(self, q: Array, mask: Array) -> Array:
        uniform, totals = (mask * self.unit(mask)).astype(q.dtype)[..., None], q.sum(1, keepdims=True)
        votes = jnp.where(totals > 0, q / jnp.where(totals > 0, totals, 1), uniform)
        return jnp.linalg.solve(jnp.eye(q.shape[-1], dtype=q.dtype) - _DAMPING * votes, (1 - _DAMPING) * uniform)[
            ..., 0
        ]

    def unit(self, mask: Array) -> Array:
        """The mean of c."""
        return 1.0 / mask.sum(-1, keepdims=True).clip(min=1).astype(float)
