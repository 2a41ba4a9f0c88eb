"""From token states [B, N, D] to one state for each sentence, [B, S, D]."""

import jax
import jax.numpy as jnp
from jax import Array

from evisum_core.nn.products import contract
from evisum_core.windows import Source


def marker_states(states: Array, source: Source) -> Array:
    return jnp.take_along_axis(states, source.markers[..., None], axis=1)


def mean_states(states: Array, source: Source) -> Array:
    """Standardized, so that what reads them need not know how small a backbone's states are."""
    members = source.sentence[:, None] == jnp.arange(source.markers.shape[1])[:, None]
    means = contract("bnd,bsn->bsd", states, members) / members.sum(-1, keepdims=True).clip(min=1)
    return jax.nn.standardize(means).astype(states.dtype)


POOLINGS = {"marker": marker_states, "mean": mean_states}
