"""Matrices in int8, with one scale for each row."""

from dataclasses import dataclass
from types import EllipsisType
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

_LARGEST = 127
_NO_FRACTION = 1.5 * 2**23


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Quantized:
    """It takes a weight's place in a model, which can multiply by it (`products.project`) or look up its rows."""

    values: Array  # [rows, width]
    scales: Array  # [rows]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __getitem__(self, rows: Array | EllipsisType) -> Any:
        return self if rows is ... else self.values[rows] * self.scales[rows][..., None]


def quantized(matrix: Array) -> Quantized:
    largest = jnp.abs(matrix).max(-1).clip(min=1e-30)
    # The sum has no bits left for a fraction, so its last byte is the rounded value. A conversion is slower.
    bits = jax.lax.bitcast_convert_type(matrix * (_LARGEST / largest)[:, None] + _NO_FRACTION, jnp.int32)
    return Quantized(bits.astype(jnp.int8), largest / _LARGEST)
