"""Encoder and decoder stacks, shared by BART, BERT and the models built on them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from evisum_core.nn.attention import Attention, CudnnKeysValues, KeysValues
from evisum_core.nn.cudnn import KEY_MULTIPLE
from evisum_core.nn.dropout import Draws, dropout
from evisum_core.nn.layers import ACTIVATIONS, LayerNorm, Linear
from evisum_core.runtime import on_cpu

Architecture = Mapping[str, Any]  # A checkpoint's config.json.

_MOST_PIECES, _SHORTEST_PIECE = 3, 32


@dataclass(frozen=True)
class StackConfig:
    width: int
    layers: int
    heads: int
    hidden: int
    activation: str = "gelu"
    dropout: float = 0.0
    attention_dropout: float = 0.0
    activation_dropout: float = 0.0
    norm_epsilon: float = 1e-5
    norm_first: bool = False  # LayerNorm ahead of each block and once at the end, in place of after each block


class Memory(NamedTuple):
    """An encoder's output as one decoder layer reads it. All beams of a document share it."""

    content: KeysValues
    bias: Array  # [B, 1, N]


class DecoderCache(NamedTuple):
    """Each layer's `past` is in pieces, so that a step reads only those that are in use, and copies none.

    A piece has a slot for each beam at each of its positions. A slot is written once and never moved. Every step writes
    to every piece, so each ends with a spare position for the steps that come after its own.
    """

    memory: list[Memory]
    past: list[list[KeysValues]]


class Cursor(NamedTuple):
    """Where a step writes."""

    piece: Array
    slots: Array  # the first in each piece


class Layer(nnx.Module):
    def __init__(self, config: StackConfig, reads_memory: bool, rngs: nnx.Rngs) -> None:
        self.config = config
        self.attention = Attention(config.width, config.heads, config.attention_dropout, rngs)
        self.attention_norm = LayerNorm(config.width, config.norm_epsilon)
        if reads_memory:
            self.cross_attention = Attention(config.width, config.heads, config.attention_dropout, rngs)
            self.cross_attention_norm = LayerNorm(config.width, config.norm_epsilon)
        self.expand = Linear(config.width, config.hidden, rngs)
        self.reduce = Linear(config.hidden, config.width, rngs)
        self.feed_forward_norm = LayerNorm(config.width, config.norm_epsilon)

    def __call__(
        self,
        x: Array,
        bias: Array,
        memory: Memory | None,
        past: list[KeysValues] | None,
        cursor: Cursor | None,
        rngs: Draws | None,
    ) -> tuple[Array, list[KeysValues]]:
        """With `past`, the new keys and values are written into it, and it is read up to them."""
        inner = self._enter(x, self.attention_norm)
        seen, last = [self.attention.keys_values(inner)], None
        if past and cursor:
            seen, last = [piece.written(seen[0], cursor.slots[n]) for n, piece in enumerate(past)], cursor.piece
        x = self._leave(x, self.attention(inner, seen, bias, rngs, last), self.attention_norm, rngs)

        if memory is not None:
            inner = self._enter(x, self.cross_attention_norm)
            update = self.cross_attention(inner, [memory.content], memory.bias, rngs)
            x = self._leave(x, update, self.cross_attention_norm, rngs)

        hidden = ACTIVATIONS[self.config.activation](self.expand(self._enter(x, self.feed_forward_norm)))
        update = self.reduce(dropout(hidden, self.config.activation_dropout, rngs))
        return self._leave(x, update, self.feed_forward_norm, rngs), seen

    def _enter(self, x: Array, norm: LayerNorm) -> Array:
        return norm(x) if self.config.norm_first else x

    def _leave(self, x: Array, update: Array, norm: LayerNorm, rngs: Draws | None) -> Array:
        x = x + dropout(update, self.config.dropout, rngs)
        return x if self.config.norm_first else norm(x)


@jax.jit  # All layers of a stack then share one trace.
def _apply_layer(layer: Layer, draws: tuple[Array, Array] | None, *inputs: Any) -> tuple[Array, list[KeysValues]]:
    return layer(*inputs, rngs=Draws(*draws) if draws else None)  # type: ignore[misc]


def rematerialized[Model: nnx.Module](model: Model) -> Model:
    """Its stacks then keep each layer's input alone, and compute the rest again for the gradient."""
    for _, module in nnx.iter_modules(model):
        if isinstance(module, _Stack):
            module.rematerializes = True
    return model


class _Stack(nnx.Module):
    reads_memory = rematerializes = False

    def __init__(self, config: StackConfig, rngs: nnx.Rngs) -> None:
        self.config = config
        self.layers = nnx.List([Layer(config, self.reads_memory, rngs) for _ in range(config.layers)])
        if config.norm_first:
            self.final_norm = LayerNorm(config.width, config.norm_epsilon)

    def _run(
        self,
        x: Array,
        bias: Array,
        rngs: Draws | None,
        memory: Sequence[Memory] = (),
        past: Sequence[list[KeysValues]] = (),
        cursor: Cursor | None = None,
    ) -> tuple[Array, list[list[KeysValues]]]:
        written, apply = [], jax.checkpoint(_apply_layer) if self.rematerializes else _apply_layer
        for layer, its_memory, its_past in zip_longest(self.layers, memory, past):
            x, seen = apply(layer, rngs and (rngs.next_key(), rngs.examples), x, bias, its_memory, its_past, cursor)
            written.append(seen)
        return self.final_norm(x) if self.config.norm_first else x, written


class Encoder(_Stack):
    def __call__(self, x: Array, key_bias: Array, rngs: Draws | None) -> Array:
        """[B, N, width], with a mask or a bias [B, N] on each key in every layer -> [B, N, width]."""
        return self._run(x, key_bias[:, None], rngs)[0]


class Decoder(_Stack):
    reads_memory = True

    def __call__(self, x: Array, states: Array, key_bias: Array, rngs: Draws | None) -> Array:
        """Teacher forcing: [B, T, width], over states [B, N, width] with a mask or bias [B, N] -> [B, T, width]."""
        causal = jnp.tri(x.shape[1], dtype=bool)[None]
        return self._run(x, causal, rngs, self._memory(states, key_bias))[0]

    def start(self, states: Array, key_bias: Array, beams: int, length: int) -> DecoderCache:
        # A CPU goes document by document, or the projections' scratch arrays would be as large as the cache.
        if on_cpu():
            memory = jax.lax.map(lambda document: self._memory(*document), (states[:, None], key_bias[:, None]))
            memory = jax.tree.map(lambda x: x[:, 0], memory)
        else:
            memory = self._memory(states, key_bias)
        pieces, span = _past_layout(length, beams, memory[0])
        return DecoderCache(memory, [[memory[0].content.empty((span + 1) * beams)] * pieces] * len(memory))

    def step(self, x: Array, cache: DecoderCache, position: Array, ancestry: Array) -> tuple[Array, DecoderCache]:
        """One position for all beams, [B, beams, width]. A beam sees the slots that its ancestors wrote."""
        documents, beams, length = ancestry.shape
        pieces, span = _past_layout(length, beams, cache.memory[0])
        starts, offsets = np.arange(pieces) * span, np.arange(span + 1)
        held = starts[:, None] + offsets  # the position in each slot
        filled = (held <= position) & (offsets < span)
        visible = (ancestry[..., held.clip(max=length - 1), None] == jnp.arange(beams)) & filled[..., None]
        cursor = Cursor(position // span, jnp.clip(position - starts, 0, span) * beams)
        x, past = self._run(x, visible.reshape(documents, beams, -1), None, cache.memory, cache.past, cursor)
        return x, DecoderCache(cache.memory, past)

    def _memory(self, states: Array, key_bias: Array) -> list[Memory]:
        return [Memory(layer.cross_attention.keys_values(states), key_bias[:, None]) for layer in self.layers]


def _past_layout(length: int, beams: int, like: Memory) -> tuple[int, int]:
    """How many pieces, and the positions in each. cuDNN needs one, since it stops at the last visible key."""
    if isinstance(like.content, CudnnKeysValues):
        multiple = KEY_MULTIPLE // math.gcd(beams, KEY_MULTIPLE)
        return 1, length + -(length + 1) % multiple  # With the spare position, no step has to pad the slots.
    pieces = min(_MOST_PIECES, -(-length // _SHORTEST_PIECE))
    return pieces, -(-length // pieces)
