"""The interaction matrix (Eq. 2), in at least float32.

Shapes: B documents, S sentences, D width.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from evisum_core.nn.layers import normal_weights, widened
from evisum_core.nn.products import contract


class Interactions(NamedTuple):
    """The matrix and its named terms, which add up to the logit of q."""

    q: Array  # [B, S, S] the influence of sentence j on sentence i; 0 on padding
    informativeness: Array  # [B, S]
    relevance: Array  # [B, S]
    novelty: Array  # [B, S, S]
    bias: Array  # [B]


def masked_mean(x: Array, mask: Array, axis: int) -> Array:
    return jnp.where(mask, x, 0).sum(axis) / jnp.maximum(mask.sum(axis), 1)


class InteractionMatrix(nnx.Module):
    def __init__(self, width: int, rngs: nnx.Rngs, std: float | None = None) -> None:
        std = width**-0.5 if std is None else std
        self.w_c = normal_weights((width,), rngs, std)
        self.w_r = normal_weights((width, width), rngs, std)
        self.w_s = normal_weights((width, width), rngs, std)
        self.w_n = normal_weights((width, width), rngs, std)
        self.bias = nnx.Param(jnp.zeros((), jnp.float32))

    def __call__(self, h: Array, mask: Array) -> Interactions:
        """Eq. 2, for sentence vectors h [B, S, D] and their mask [B, S].

        q_ij = σ(W_c h_i + h_iᵀ W_r d + h_iᵀ W_s h_j - h_iᵀ W_n tanh(a_i) + b). The bilinear terms are divided by √D,
        or most sigmoids would start saturated.
        """
        h = jnp.where(mask[..., None], widened(h), 0)

        def times(weight: nnx.Param[Array]) -> Array:
            return contract("bid,de->bie", h, weight[...]) / math.sqrt(h.shape[-1])

        informativeness = contract("bid,d->bi", h, self.w_c[...])
        relevance = contract("bie,be->bi", times(self.w_r), masked_mean(h, mask[..., None], axis=1))
        similarity = contract("bie,bje->bij", times(self.w_s), h)
        row_terms = informativeness + relevance + self.bias[...]

        def row(covered: Array, inputs: tuple[Array, ...]) -> tuple[Array, tuple[Array, Array]]:
            """`covered` is a_i [B, D]: the earlier sentences, each weighted by the mean of its row."""
            h_i, h_i_w_n, similarity_i, row_terms_i, real_i = inputs
            novelty_i = similarity_i - (h_i_w_n * jnp.tanh(covered)).sum(-1, keepdims=True)
            q_i = jnp.where(mask & real_i[:, None], jax.nn.sigmoid(row_terms_i[:, None] + novelty_i), 0)
            return covered + h_i * masked_mean(q_i, mask, axis=1)[:, None], (q_i, novelty_i)

        by_row = tuple(x.swapaxes(0, 1) for x in (h, times(self.w_n), similarity, row_terms, mask))
        _, rows = jax.lax.scan(row, jnp.zeros_like(h[:, 0]), by_row)
        q, novelty = (x.swapaxes(0, 1) for x in rows)
        return Interactions(q, informativeness, relevance, novelty, jnp.full(len(h), self.bias[...]))
