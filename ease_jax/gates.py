"""The bottleneck: relaxed random gates in training, and a hard budget in validation.

Shapes: B documents, U units (sentences or tokens), N tokens. `logits` are those of the keep probabilities p.
"""

import jax
import jax.numpy as jnp
from jax import Array

from evisum_core.nn.attention import HIDDEN
from evisum_core.selection import EvidenceRule
from evisum_core.windows import Source


def logistic_noise(keys: Array, units: int) -> Array:
    """The difference of two Gumbel draws, [B, U]. Each unit has its own key, so padding changes no draw."""

    def draw(key: Array, unit: Array) -> Array:
        return jax.random.logistic(jax.random.fold_in(key, unit), dtype=jnp.float32)

    return jax.vmap(jax.vmap(draw, (None, 0)), (0, None))(keys, jnp.arange(units))


def log_gates(logits: Array, noise: Array, temperature: Array | float) -> Array:
    """log m for the two-class Gumbel-softmax m = σ((logits + noise) / τ). At τ = 0.01, m itself would underflow."""
    return jax.nn.log_sigmoid((logits + noise) / temperature)


def hard_budget(logits: Array, mask: Array, rule: EvidenceRule) -> Array:
    """[B, U] True on the best units, as many as `rule` allows, the earlier on a tie."""
    counts = jnp.array([rule.count(units) for units in range(mask.shape[1] + 1)])[mask.sum(1)]
    rank = jnp.argsort(jnp.argsort(jnp.where(mask, -logits, jnp.inf), stable=True))
    return rank < counts[:, None]


def by_token(of_sentences: Array, source: Source) -> Array:
    """Hands each token its sentence's value: [B, S] -> [B, N]."""
    return jnp.take_along_axis(of_sentences, source.sentence.clip(min=0), axis=1)


def framed_gates(log_m: Array, source: Source) -> Array:
    """log m [B, N], with <s> and </s> always open and padding always closed."""
    return jnp.where(source.mask, jnp.where(source.sentence >= 0, log_m, 0), HIDDEN)
