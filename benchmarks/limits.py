"""What the device can do at most, and what a model must do at least."""

import math
import timeit
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp

from evisum_core.nn.products import matmul
from evisum_core.nn.transformer import Architecture
from evisum_core.precisions import PRECISIONS
from evisum_core.runtime import on_cpu


def measured() -> Callable[[], dict[str, float]]:
    """Operations a second in each precision, from a large product, and bytes a second, from a large sum."""

    def seconds(function: Callable[..., jax.Array], *arrays: jax.Array) -> float:
        compiled = jax.jit(function)
        return min(timeit.repeat(lambda: compiled(*arrays).block_until_ready(), number=1, repeat=32))

    def rate(precision: str) -> float:
        square = jax.random.uniform(jax.random.key(0), (2048 if on_cpu() else 8192,) * 2, maxval=9).astype(precision)
        return 2 * math.pow(len(square), 3) / seconds(partial(matmul, transposed=True), square, square)

    large = jnp.ones((2**14, 2**14), jnp.float32)
    return lambda: (
        {name: rate(name) for name in PRECISIONS} | {"bytes": large.nbytes / seconds(lambda x: x.sum(1), large)}
    )


class Sizes(NamedTuple):
    """Of an encoder and a decoder. Operations are those of a forward pass's products; training takes thrice as many."""

    width: int
    layers: int
    hidden: int
    vocabulary: int = 0

    @classmethod
    def of_bart(cls, architecture: Architecture) -> "Sizes":
        return cls(*(architecture[key] for key in ("d_model", "encoder_layers", "encoder_ffn_dim", "vocab_size")))

    @property
    def step_weights(self) -> int:
        """Those that each decoding step reads."""
        return self.width * (self.layers * (6 * self.width + 2 * self.hidden) + self.vocabulary)

    def encoding(self, tokens: int) -> int:
        return 4 * self.layers * tokens * self.width * (2 * self.width + self.hidden + tokens)

    def decoding(self, source: int, target: int, beams: int = 1) -> int:
        attention = 2 * self.layers * self.width * (source + target // 2)
        return 4 * self.layers * source * self.width**2 + 2 * beams * target * (self.step_weights + attention)
