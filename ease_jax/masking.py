"""m ⊙ x: the two ways in which the abstractor is kept from the rest of the source (Section 2.1)."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from evisum_core.generation import ENCODER_BUCKET
from evisum_core.method import Reading
from evisum_core.nn.attention import HIDDEN
from evisum_core.nn.bart import BartEncoder
from evisum_core.nn.dropout import Draws
from evisum_core.windows import Array as HostArray
from evisum_core.windows import bucket, padded


class Gated(NamedTuple):
    """The abstractor's input: N slots."""

    ids: HostArray
    positions: HostArray
    log_m: HostArray  # from 0, which is open, down to HIDDEN
    mask: HostArray  # False on padding


def encode_gated(
    encoder: BartEncoder, x_mask: Array | None, gated: Gated, rngs: Draws | None = None
) -> tuple[Array, Array]:
    """The states [B, N, D], and the bias or mask [B, N] under which cross-attention reads them.

    Without `x_mask`, log m is that bias, in every layer of the encoder too. With it, z = m x + (1 - m) x_mask.
    """
    vectors, bias = encoder.tokens[...][gated.ids], gated.log_m
    if x_mask is not None:
        m = jnp.exp(gated.log_m)[..., None]
        vectors, bias = m * vectors + (1 - m) * x_mask, gated.mask
    return encoder.read(vectors, bias, rngs, gated.positions), bias


def excerpt(reading: Reading, keeps_slots: bool, keeps_positions: bool) -> Gated:
    """One window under a hard mask, with no hidden id in it. Masked attention needs no slot for a hidden token."""
    source = reading.source.plain
    is_open = reading.kept | (source.mask & (source.sentence < 0))
    slots = np.flatnonzero(source.mask if keeps_slots else is_open)
    length = bucket(len(slots), ENCODER_BUCKET, len(source.ids))
    return Gated(
        ids=padded(np.where(is_open, source.ids, 0)[slots], length),
        positions=padded(slots if keeps_positions else range(len(slots)), length),
        log_m=padded(np.where(is_open, 0, HIDDEN)[slots], length, int(HIDDEN), np.float32),
        mask=np.arange(length) < len(slots),
    )
