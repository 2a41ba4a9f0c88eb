"""The one attention. Its `bias` is a boolean mask, True on visible keys, or a float to add to the logits."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from evisum_core.errors import InputError
from evisum_core.nn.cudnn import attend_with_cudnn, supports_head_size
from evisum_core.nn.dropout import Draws, dropout
from evisum_core.nn.layers import Linear
from evisum_core.nn.products import matmul, row_major
from evisum_core.nn.quantized import Quantized
from evisum_core.runtime import supports_cudnn

HIDDEN = -1e9  # Far below any soft gate, and finite, so that no row of a softmax is NaN.


class KeysValues(NamedTuple):
    """Head by head, as XLA's products read them."""

    keys: Array  # [B, heads, head width, L]
    values: Array  # [B, heads, L, head width]

    def written(self, new: Self, slot: Array | int) -> Self:
        """These, with `new` in their place from `slot` on."""
        write = jax.lax.dynamic_update_slice_in_dim
        return type(self)(*(write(old, x, slot, axis) for old, x, axis in zip(self, new, self.axes(), strict=True)))

    def empty(self, length: int) -> Self:
        shapes = ((*x.shape[:axis], length, *x.shape[axis + 1 :]) for x, axis in zip(self, self.axes(), strict=True))
        return type(self)(*(jnp.zeros(shape, self.keys.dtype) for shape in shapes))

    def axes(self) -> tuple[int, int]:
        """Those of L."""
        return 3, 2


class CudnnKeysValues(KeysValues):
    """Both are [B, L, heads, head width], as cuDNN reads them."""

    def axes(self) -> tuple[int, int]:
        return 1, 1

    def transpose_for_einsum(self) -> KeysValues:
        return KeysValues(self.keys.transpose(0, 2, 3, 1), self.values.swapaxes(1, 2))


def mask_bias(visible: Array) -> Array:
    return jnp.where(visible, 0.0, HIDDEN).astype(jnp.float32)


def attention_logits(queries: Array, keys: Array) -> Array:
    """[B, heads, Q, d] and [B, heads, d, L] -> [B, heads, Q, L], in at least float32."""
    return matmul(row_major((queries * queries.shape[-1] ** -0.5).astype(keys.dtype)), keys)


class Attention(nnx.Module):
    def __init__(self, width: int, heads: int, dropout_rate: float, rngs: nnx.Rngs) -> None:
        if width % heads:
            raise InputError(f"{heads} attention heads do not divide a width of {width}")
        self.query = Linear(width, width, rngs)
        self.key = Linear(width, width, rngs)
        self.value = Linear(width, width, rngs)
        self.output = Linear(width, width, rngs)
        self.heads = heads
        self.dropout_rate = dropout_rate

    def keys_values(self, x: Array) -> KeysValues:
        """Beside int8 weights they are bfloat16, since reading them is most of a batch's step."""
        if supports_cudnn(x.dtype) and supports_head_size(x.shape[-1] // self.heads):
            return CudnnKeysValues(
                *(layer(x).reshape(*x.shape[:2], self.heads, -1) for layer in (self.key, self.value))
            )
        dtype = jnp.bfloat16 if isinstance(self.key.weight[...], Quantized) else x.dtype
        keys, values = self._split_heads(self.key(x)).swapaxes(2, 3), self._split_heads(self.value(x))
        return KeysValues(row_major(keys.astype(dtype)), row_major(values.astype(dtype)))

    def __call__(
        self, x: Array, memory: Sequence[KeysValues], bias: Array, rngs: Draws | None, last: Array | None = None
    ) -> Array:
        """[B, Q, width] -> [B, Q, width]. The keys come in pieces, and `bias` [B, Q or 1, L] spans them all.

        `last` promises that `bias` hides every piece after that one, which saves reading them.
        """
        if isinstance(first := memory[0], CudnnKeysValues):
            # cuDNN has no dropout that a key can seed, and would round a float bias and its gradient to bfloat16.
            if bias.dtype == bool and not (rngs and self.dropout_rate):
                queries = self.query(x).reshape(*x.shape[:2], self.heads, -1)
                return self.output(attend_with_cudnn(queries, *first, bias).reshape(x.shape))
            memory = [first.transpose_for_einsum()]
        bias = mask_bias(bias) if bias.dtype == bool else bias
        # Without the barrier, all layers would share one copy of the bias for each head, and read it from memory.
        queries, bias = jax.lax.optimization_barrier((self._split_heads(self.query(x)), bias))

        def attend(queries: Array, pieces: Sequence[KeysValues]) -> Array:
            logits = jnp.concatenate([attention_logits(queries, piece.keys) for piece in pieces], axis=-1)
            weights = jax.nn.softmax(logits + bias[:, None, :, : logits.shape[-1]]).astype(pieces[0].values.dtype)
            shares = jnp.split(dropout(weights, self.dropout_rate, rngs), len(pieces), axis=-1)
            return reduce(jnp.add, map(matmul, shares, (piece.values for piece in pieces))).astype(x.dtype)

        if last is not None:
            mixed = jax.lax.switch(last, [partial(attend, queries, memory[: n + 1]) for n in range(len(memory))])
        else:
            mixed = attend(queries, memory)
        return self.output(mixed.swapaxes(1, 2).reshape(x.shape))

    def _split_heads(self, x: Array) -> Array:
        return x.reshape(*x.shape[:2], self.heads, -1).swapaxes(1, 2)
